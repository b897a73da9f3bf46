import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.special import expit

from omop_pu.stats.intervals import proportion_interval
from omop_pu.validation.chart_review import Tally, design_sample


def tally(*bands):
    return Tally(*np.array(bands).T)


def test_bands_are_weighted_by_their_persons():
    found = tally((100, 50, 45), (100, 50, 25), (800, 100, 5))
    assert found.prevalence().estimate == pytest.approx((90 + 50 + 40) / 1000)
    assert found.positive_predictive_value().estimate == 0.9
    assert found.sensitivity().estimate == pytest.approx(0.5)


def test_a_band_without_a_case_still_widens_the_intervals():
    found = tally((4000, 50, 50), (96_000, 250, 0))
    assert found.prevalence().upper > 0.048
    assert found.sensitivity().lower < 0.85
    assert found.sensitivity().estimate == found.sensitivity().upper == 1


def test_it_covers_and_beats_a_simple_sample_when_some_cases_look_like_nobody():
    rng = np.random.default_rng(0)
    cases = rng.random(20_000) < 0.08
    visible = cases & (rng.random(20_000) < 0.85)
    coded = visible & (rng.random(20_000) < 0.6)
    design = design_sample(coded, expit(rng.normal(4 * visible - 2)), 300)
    intervals = []
    for seed in range(300):
        drawn = design.draw(seed)
        found = np.bincount(design.bands[drawn], cases[drawn]).astype(int)
        intervals.append(Tally(design.persons, design.charts, found).prevalence())
    simple = proportion_interval(24, 300)
    assert np.mean([each.lower <= cases.mean() <= each.upper for each in intervals]) >= 0.9
    assert np.mean([each.upper - each.lower for each in intervals]) < simple.upper - simple.lower
    assert np.mean([each.estimate for each in intervals]) == pytest.approx(cases.mean(), rel=0.03)


@settings(max_examples=40)
@given(st.integers(20, 900), st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_every_design_draws_its_size_from_every_band(persons, coded_share, fraction, scored):
    rng = np.random.default_rng(persons)
    coded, size = rng.random(persons) < coded_share, 20 + int(fraction * (persons - 20))
    design = design_sample(coded, rng.beta(0.3, 0.6, persons) if scored else None, size)
    assert len(set(design.draw(0))) == size
    assert ((design.charts > 0) == (design.persons > 0)).all()
    assert ((design.bands == 0) == coded).all()


@settings(max_examples=40)
@given(st.lists(st.lists(st.integers(0, 40), min_size=3, max_size=3), min_size=2, max_size=5))
def test_intervals_hold_their_estimates(counts):
    found = tally(*((a + b + c + 1, a + b + 1, a) for a, b, c in counts))
    for each in filter(None, [found.prevalence(), found.sensitivity()]):
        assert 0 <= each.lower <= each.estimate <= each.upper <= 1
        assert each.lower < each.upper
