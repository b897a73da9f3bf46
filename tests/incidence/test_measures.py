"""Risks and rates against plain counts, statsmodels and values that can be worked out by hand."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats
from statsmodels.duration.survfunc import CumIncidenceRight

from omop_pu.incidence.draws import by_stated_accuracy, with_sampling_error
from omop_pu.incidence.measures import Grouping
from omop_pu.incidence.onsets import Onsets, median_draws
from omop_pu.incidence.regression_rows import FollowedPersons
from omop_pu.incidence.time_at_risk import Outcomes, TimeAtRisk
from omop_pu.results.estimate import proportion, rate_estimate, risk_estimate

NOBODY = np.empty(0, dtype=np.int64)
NEW_YEAR_2019 = 17897


def followed(days, cases=(), onsets=(), died=None, start=0, weights=None):
    days = np.array(days)
    return TimeAtRisk(
        np.broadcast_to(start, len(days)),
        days,
        np.zeros(len(days), dtype=bool) if died is None else np.array(died),
        np.ones(len(days)) if weights is None else np.array(weights, dtype=float),
        Outcomes(np.array(cases, dtype=np.int64), np.array(onsets, dtype=np.int64), NOBODY),
    )


def whole(times, horizon, year=None):
    return Grouping(times, np.zeros(len(times.days), dtype=np.int64), horizon, year)


def random_persons(seed, size=300):
    rng = np.random.default_rng(seed)
    days = rng.integers(1, 60, size)
    cases = np.flatnonzero(rng.random(size) < 0.3)
    start = NEW_YEAR_2019 + rng.integers(-70, 10, size)
    return followed(days, cases, rng.integers(1, days[cases] + 1), rng.random(size) < 0.2, start)


def test_a_risk_by_hand_with_censoring_and_a_death():
    # Onsets on days 2 and 6, a death on day 3, and one person censored on day 4.
    times = followed([10, 10, 3, 4, 10], [0, 1], [2, 6], [False, False, True, False, False])
    tally = whole(times, 10).tally(times.coded)
    assert tally.risk == pytest.approx(1 / 5 + 3 / 5 * 1 / 2)
    assert tally.person_years == pytest.approx((2 + 6 + 3 + 4 + 10) / 365.25)


def test_an_earlier_case_was_never_at_risk():
    times = followed([10] * 4)
    tally = whole(times, 10).tally(Outcomes(np.array([0]), np.array([5]), np.array([1, 2])))
    assert (tally.risk, tally.earlier) == (0.5, 2)
    assert tally.person_years == pytest.approx(15 / 365.25)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10_000))
def test_the_risk_and_its_error_are_those_of_statsmodels(seed):
    times = random_persons(seed)
    status = np.where(times.died, 2, 0)
    status[times.coded.cases] = 1
    theirs = CumIncidenceRight(times.days_at_risk(times.coded), status)
    last = np.searchsorted(theirs.times, 40, side="right") - 1
    tally = whole(times, 40).tally(times.coded)
    error = risk_estimate(tally.risk[0], tally.effective_persons[0]).standard_error
    assert tally.risk[0] == pytest.approx(theirs.cinc[0][last])
    assert error == pytest.approx(theirs.cinc_se[0][last], rel=0.02)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10_000))
def test_the_years_add_up_and_censoring_weights_give_the_same_risk(seed):
    times = random_persons(seed)
    total = whole(times, 40).tally(times.coded)
    years = [whole(times, 40, year).tally(times.coded) for year in times.years()]
    assert list(times.years()) == [2018, 2019]
    assert sum(each.cases for each in years) == total.cases
    assert sum(each.person_years for each in years) == pytest.approx(total.person_years)
    cases, days, _ = times.coded
    assert years[1].cases == np.sum(times.start[cases] + days - 1 >= NEW_YEAR_2019)

    # Here onset tells of the censoring, so the weights must come from the time up to onset.
    seen = followed(times.days_at_risk(times.coded), cases, days, times.died.copy())
    seen.died[cases] = True
    observed = FollowedPersons(seen, np.zeros(len(seen.days), dtype=int), 40).for_risks(seen.coded)
    assert np.average(observed.cases, weights=observed.weights) == pytest.approx(total.risk[0])


def test_a_weight_of_two_is_two_persons():
    once = followed([5, 9, 9], [1], [4], weights=[1, 2, 1])
    twice = followed([5, 9, 9, 9], [1, 3], [4, 4])
    one, other = (whole(each, 9).tally(each.coded) for each in (once, twice))
    assert np.allclose([one.risk, one.person_years], [other.risk, other.person_years])


def test_without_censoring_the_limits_are_wilsons_and_the_exact_poisson_ones():
    times = followed([30] * 200, range(13), range(1, 14))
    tally = whole(times, 30).tally(times.coded)
    risk = risk_estimate(tally.risk[0], tally.effective_persons[0])
    assert risk.ends == pytest.approx(proportion(13, 200).ends)
    _, lower, upper = rate_estimate(13, 1).ends
    assert stats.poisson.sf(12, lower) == pytest.approx(0.025)
    assert stats.poisson.cdf(13, upper) == pytest.approx(0.025)
    assert rate_estimate(0, 10).ends == pytest.approx([0, 0, -np.log(0.025) / 10])


def test_the_horizon_is_as_long_as_a_tenth_of_each_arm_can_be_followed():
    times = followed([*range(1, 101), *[500] * 100])
    assert times.horizon(np.zeros(200, dtype=int)) == 500
    assert times.horizon(np.repeat([0, 1], 100)) in (90, 91)
    # The dead are not censored.
    assert followed([1] * 99 + [500], died=[True] * 99 + [False]).horizon(np.zeros(100, int)) == 500
    short = Grouping(times, np.repeat([0, 1], 100), 500).tally(times.coded)
    assert np.isnan(short.risk[0]) and short.risk[1] == 0


def test_a_stated_accuracy_multiplies_the_cases_and_takes_their_time_away():
    times = followed([100] * 100, range(10), [50] * 10)
    grouping = whole(times, 100)
    coded = with_sampling_error([grouping.tally(times.coded)], grouping, np.random.default_rng(0))
    corrected = by_stated_accuracy(coded, np.array([[2.0]]), grouping)
    assert corrected.risk[0] == pytest.approx(0.2)
    assert corrected.rate[0] == pytest.approx(20 / (9000 / 365.25))
    assert np.isnan(by_stated_accuracy(coded, np.array([[11.0]]), grouping).risk[0])


def test_onsets_follow_the_charts_and_stay_in_the_time_at_risk():
    size = 2000
    coded = np.arange(size // 2)
    times = followed([200] * size, coded, np.where(coded % 2, 150, 20))
    # The coded charts show a delay of 30 days, and the uncoded ones begin late.
    rows = np.r_[1:100:2, 1000:1200]
    onsets = Onsets(times, rows, np.r_[[120] * 50, [180] * 200], np.ones(len(rows)))
    days = onsets.draw(np.arange(size), np.random.default_rng(0))
    assert set(days[1:1000:2]) == {120}
    assert set(days[0:1000:2]) <= set(range(1, 21))
    assert np.mean(days[1200:] == 180) > 0.9 and 1 <= days.min() <= days.max() <= 200


def test_a_weighted_median():
    draws = median_draws(np.array([9, 1, 5]), np.array([5.0, 1, 1]), 50, np.random.default_rng(0))
    assert draws[0] == 9 and set(draws) == {1, 5, 9}
