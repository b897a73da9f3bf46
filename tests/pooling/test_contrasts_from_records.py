"""A pool of contrasts from records alone never has a clear direction."""

import numpy as np
import pytest

from omop_pu.pooling.network import pooled_figures
from omop_pu.pooling.random_effects import Measurement, pool
from omop_pu.results.estimate import Contrast
from omop_pu.results.models import Regression, Term
from tests.report import stored_results

# Many sites whose ranges differ in width, on the log scale.
CODED_CONTRASTS = np.linspace(0.1, 1.5, 60)


def contrasts(coded, measure):
    """The coded contrast, and a range that just covers it and no difference."""
    back = np.asarray if measure == "difference" else np.exp
    of_codes = back(coded + np.array([0, -0.02, 0.02]))
    corrected = back([0.9 * coded, min(coded, 0), max(coded, 0)])
    return Contrast.against(back(0), of_codes), Contrast.against(back(0), corrected)


def site_with_ratio(results, coded):
    of_codes, corrected = contrasts(coded, "ratio")
    ratios = {"coded_ratio": of_codes, "corrected_ratio": corrected}
    difference = results.differences[0].model_copy(update=ratios)
    return results.model_copy(update={"strata": [], "differences": [difference]})


def site_with_term(results, of_codes, corrected, measure):
    term = Term(**dict(corrected), of_codes=of_codes, reference={})
    fit = Regression(formula="y ~ x", measure=measure, persons=900, coded=90, terms={"x": term})
    return results.model_copy(update={"strata": [], "differences": [], "regressions": [fit]})


def pooled_contrast(sites):
    pools, _ = pooled_figures({str(number): site for number, site in enumerate(sites)})
    [contrast] = [each for each in pools if each.kind in ("ratio", "regression")]
    return contrast


def test_the_shared_bias_alone_would_give_a_direction():
    ranges = [contrasts(coded, "ratio")[1] for coded in CODED_CONTRASTS]
    sites = {str(number): [Measurement(each, "records")] for number, each in enumerate(ranges)}
    assert pool(sites, "ratio").mean.lower > 1


@pytest.mark.parametrize("sign", [1, -1])
def test_a_pooled_ratio_covers_1_and_the_coded_ratio(sign):
    results = stored_results.records()
    ratio = pooled_contrast(site_with_ratio(results, sign * coded) for coded in CODED_CONTRASTS)
    assert ratio.range_only
    for interval in (ratio, ratio.prediction):
        assert interval.lower <= 1 <= interval.upper
        assert interval.lower <= ratio.of_codes.estimate <= interval.upper


@pytest.mark.parametrize(("measure", "no_difference"), [("odds", 1), ("difference", 0)])
def test_a_pooled_term_covers_no_difference(measure, no_difference):
    results = stored_results.records()
    term = pooled_contrast(
        site_with_term(results, *contrasts(coded, measure), measure) for coded in CODED_CONTRASTS
    )
    assert term.lower <= no_difference < term.of_codes.estimate <= term.upper


def test_a_term_that_is_clear_at_every_site_stays_clear():
    clear = Contrast.against(1, [2, 1.9, 2.1])
    term = pooled_contrast([site_with_term(stored_results.records(), clear, clear, "ratio")] * 5)
    assert term.lower > 1
    assert not term.range_only


def test_ratios_from_charts_can_have_a_direction():
    results = stored_results.reviewed()
    ratio = pooled_contrast(site_with_ratio(results, coded) for coded in CODED_CONTRASTS)
    assert ratio.lower > 1
    assert not ratio.range_only
