"""A table with code days and strata, from its run to the words that are shared."""

import numpy as np
import pandas as pd
import pytest

from omop_pu import estimate_table, suppress
from omop_pu.disclosure.digits import half_step
from omop_pu.report.share import rendered_files
from omop_pu.report.text import evidence, wording
from omop_pu.report.text.methods_paragraph import methods_paragraph

pytestmark = pytest.mark.slow

SITE = "../<b>Site</b> 2"
METHODS = ["roc_mixture", "repeat_codes"]


def persons(size=3003):
    rng = np.random.default_rng(0)
    case, severity = rng.random(size) < 0.35, rng.exponential(size=size)
    days = rng.poisson(1.5 * severity) * case
    site = rng.choice(["=North", "<i>south"], size).astype(object)
    site[np.r_[np.flatnonzero(days)[:2], np.flatnonzero(days == 0)[:30]]] = "tiny"
    return pd.DataFrame(
        {
            "coded": days > 0,
            "days": days,
            "lab": rng.normal(case * (1.5 + severity)),
            "visits": days + rng.poisson(4, size),
            "Age": rng.integers(18, 90, size),
            "year": rng.choice([2018, 2019], size),
            SITE: site,
        }
    )


@pytest.fixture(scope="module")
def run():
    roles = {"code_days": "days", "visits": "visits", "by": ["age", "year", SITE]}
    return estimate_table(persons(), "coded", methods=METHODS, jobs=1, **roles)


def test_the_repeat_codes_lead_and_every_stratum_adds_up(run):
    headline = run.prevalence.corrected
    assert (headline.method, headline.estimate) == ("repeat_codes", pytest.approx(0.35, rel=0.15))
    for name in ("age_group", "year_column"):
        rows = [row for row in run.strata if name in row.levels]
        cases = sum(row.population.persons * row.prevalence.corrected.estimate for row in rows)
        assert cases == pytest.approx(headline.estimate * run.population.persons)


def test_the_shared_files_say_what_led_and_keep_text_as_text(run):
    files = rendered_files(suppress(run, 5))
    page, paragraph = files["report.html"], files["methods.txt"]
    assert "figures/strata_b_site_b2.svg" in files
    assert "<i>south" not in page
    assert "<b>Site" not in page
    assert "'=north" in files["strata.csv"]
    assert "comes from the repeat-code count, because" in page
    assert "Thinning the codes" in page
    assert "The headline divides" not in page
    assert evidence.RULE in paragraph
    assert "calibrated on real records" in paragraph
    assert "label removal" not in paragraph
    assert "model_uncoded_cases_plausible_upper" in files["summarised_result.csv"]


def test_a_named_headline_and_a_useless_range_are_said_to_be_so(run):
    wide = run.prevalence.plausible.model_copy(update={"too_wide": True})
    changes = {"prevalence": run.prevalence.model_copy(update={"plausible": wide})}
    shared = suppress(run.model_copy(update={**changes, "headline_named": True}), 5)
    assert "was named" in evidence.why_it_leads(shared)
    assert evidence.RULE not in methods_paragraph(shared)
    assert ">no usable figure<" in rendered_files(shared)["report.html"]
    answer = wording.answer(shared)
    assert answer.startswith("Records alone cannot give a usable figure")
    assert wording.limits(wide) in answer
    assert wording.percent(run.prevalence.corrected.estimate) not in answer


def test_no_feature_gives_a_hidden_cell_back(run):
    shared = suppress(run, 5)
    assert [row.coded for row in shared.characteristics if row.level == "tiny"] == [None]
    assert {row.coded for row in shared.classifier.top_features} == {None}
    assert None not in {row.coded for row in suppress(run, 0).classifier.top_features}


def test_thinning_gives_no_small_or_exact_count_back(run):
    def lost(results):
        points = results.methods["repeat_codes"].label_removal.points
        return [point.removed * results.population.persons for point in points]

    fewest = round(min(filter(None, lost(run))))
    assert min(filter(None, lost(suppress(run, fewest + 1)))) > fewest + 0.5
    assert lost(suppress(run, 5, 10)) == pytest.approx(
        [10 * int(n / 10 + 0.501) for n in lost(run)], abs=0.6
    )


def test_rounded_ranges_follow_from_the_figures_that_are_shown(run):
    shared = suppress(run, 5, 100)
    for row in [shared, *(each for each in shared.strata if each.prevalence.uncoded_cases)]:
        found, (size, coded) = row.prevalence, (row.population.persons, row.population.coded)
        implied = size * found.plausible.upper - coded, coded / size / found.plausible.upper
        shown = found.uncoded_cases_plausible.upper, found.coding_sensitivity_plausible.lower
        for value, exact in zip(shown, implied, strict=True):
            assert abs(value - exact) <= 1.001 * half_step(exact, 2)


def test_a_second_count_of_the_codes_is_no_feature():
    table = persons().assign(late=lambda each: np.random.default_rng(1).binomial(each.days, 0.5))
    found = estimate_table(table, "coded", code_days="days", methods=["pulscar"], jobs=1)
    assert not {"late", "days"} & set(found.inputs.features["name"])
    [warning] = [each for each in found.warnings if each.code == "code_count_column"]
    assert 'itself: "late". Check' in warning.message
    assert found.headline_named
