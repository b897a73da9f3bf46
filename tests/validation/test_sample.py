import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.special import expit

from omop_pu.stats.intervals import proportion_interval
from omop_pu.validation.answers.sample import Sample
from omop_pu.validation.answers.tally import Tally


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


def hidden_cases():
    rng = np.random.default_rng(0)
    cases = rng.random(20_000) < 0.08
    visible = cases & (rng.random(20_000) < 0.85)
    coded = visible & (rng.random(20_000) < 0.6)
    return cases, Sample.undrawn(coded, expit(rng.normal(4 * visible - 2)))


@pytest.mark.parametrize("waves", [[300], [100, 200]])
def test_it_covers_and_beats_a_simple_sample_when_some_cases_look_like_nobody(waves):
    cases, undrawn = hidden_cases()
    intervals = []
    for seed in range(300):
        sample = undrawn
        for size in waves:
            sample = sample.with_wave(size, seed, cases[sample.rows] * 1.0)
        assert len(set(sample.rows)) == 300
        intervals.append(sample.tally(cases[sample.rows] * 1.0).prevalence())
    simple, width = proportion_interval(24, 300), np.mean([x.upper - x.lower for x in intervals])
    assert np.mean([each.lower <= cases.mean() <= each.upper for each in intervals]) >= 0.9
    assert width < simple.upper - simple.lower
    assert np.mean([each.estimate for each in intervals]) == pytest.approx(cases.mean(), rel=0.03)
    planned = undrawn.expected_interval(300)
    assert planned.upper - planned.lower == pytest.approx(width, rel=0.25)


@pytest.mark.parametrize("unread", [0, 150])
def test_a_wave_for_one_group_does_not_pull_the_total_toward_it(unread):
    cases, undrawn = hidden_cases()
    sicker = cases | (np.arange(len(cases)) % 4 == 0)
    found = []
    for seed in range(100):
        sample = undrawn.with_wave(200, seed).with_wave(200, seed, eligible=sicker)
        assert sicker[sample.rows[200:]].all()
        answers = np.where(np.arange(400) < 400 - unread, cases[sample.rows], np.nan)
        found.append(sample.tally(answers).prevalence().estimate)
    assert np.mean(found) == pytest.approx(cases.mean(), rel=0.04)


@settings(max_examples=40)
@given(st.integers(20, 900), st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_every_design_draws_its_size_from_every_band(persons, coded_share, fraction, scored):
    rng = np.random.default_rng(persons)
    coded, size = rng.random(persons) < coded_share, 20 + int(fraction * (persons - 20))
    design = Sample.undrawn(coded, rng.beta(0.3, 0.6, persons) if scored else None)
    rows = design.with_wave(size, 0).rows
    charts = np.bincount(design.bands[rows], minlength=len(design.persons))
    assert len(set(rows)) == size
    assert ((charts > 0) == (design.persons > 0)).all()
    assert charts[0] >= min(0.15 * size, coded.sum())
    assert ((design.bands == 0) == coded).all()


@settings(max_examples=40)
@given(st.lists(st.lists(st.integers(0, 40), min_size=3, max_size=3), min_size=2, max_size=5))
def test_intervals_hold_their_estimates(counts):
    found = tally(*((a + b + c + 1, a + b + 1, a) for a, b, c in counts))
    for each in filter(None, [found.prevalence(), found.sensitivity()]):
        assert 0 <= each.lower <= each.estimate <= each.upper <= 1
        assert each.lower < each.upper
