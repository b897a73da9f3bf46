from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

from omop_pu.validation.contrasts import MEASURES, change, difference
from omop_pu.validation.standardisation import OUTSIDE, standardise
from omop_pu.validation.subgroups import EstimatedTotal, Subgroup, rake
from tests.support.mixtures import coded_population


def group(persons, coded, uncoded, error=0.001):
    return Subgroup(persons, coded, uncoded, (), np.diag([error**2, error**2]))


def test_unequal_coding_is_not_taken_for_unequal_disease():
    persons, scores = coded_population(40_000)
    persons["coded"] &= (persons.sex == "female") | (persons.person_id % 2 == 0)
    scores = replace(scores, labels=persons.coded.to_numpy())
    uncoded = (persons.case & ~persons.coded).sum()
    groups = EstimatedTotal(scores, uncoded, 0).split(persons.groupby("sex").indices)
    gaps = {
        name: difference(m(groups["male"]), m(groups["female"])) for name, m in MEASURES.items()
    }
    assert sum(each.uncoded for each in groups.values()) == pytest.approx(uncoded)
    assert gaps["coded"].upper < 0
    assert gaps["coding_sensitivity"].upper < 0
    assert gaps["corrected"].lower < 0 < gaps["corrected"].upper


def test_a_small_part_is_not_estimable_but_keeps_its_share_of_the_total():
    persons, scores = coded_population(6000)
    groups = EstimatedTotal(scores, 300, 0).split(
        {"few": np.arange(400), "rest": np.arange(400, 6000)}
    )
    assert not groups["few"].estimable
    assert [check.code for check in groups["few"].checks if check.notice] == ["too_few_coded"]
    assert groups["rest"].uncoded == pytest.approx(
        300 * persons.coded[400:].sum() / persons.coded.sum(), rel=0.01
    )


@given(st.lists(st.tuples(st.integers(0, 50), st.floats(0, 90)), min_size=1), st.floats(0, 1))
def test_shares_reach_their_total_and_exceed_no_part(cells, fill):
    groups = [group(10 + room, 10, uncoded) for room, uncoded in cells]
    rooms = np.array([room for room, _ in cells])
    shares = np.array(rake(groups, [(np.ones(len(groups), dtype=bool), fill * rooms.sum())]))
    assert shares.sum() == pytest.approx(fill * rooms.sum(), abs=1e-4)
    assert (shares >= -1e-9).all()
    assert (shares <= rooms).all()


def test_a_steady_rise_is_given_as_last_over_first_year():
    years = {2015 + k: group(10_000, 400, 800 * 1.1**k - 400) for k in range(4)}
    assert change(years, MEASURES["corrected"]).estimate == pytest.approx(1.1**3)
    assert change(years, MEASURES["coding_sensitivity"]).estimate == pytest.approx(1.1**-3)
    assert change(years, MEASURES["coded"]).estimate == pytest.approx(1)


def test_years_that_stray_from_the_line_show_no_clear_trend():
    years = dict(enumerate((group(10_000, 400, each) for each in (400, 900, 300, 1000, 500)), 2015))
    found = change(years, MEASURES["corrected"])
    assert found.lower < 1 < found.upper


def test_standardisation_weights_each_cell_as_the_standard_does():
    cells = np.repeat([0, 1, OUTSIDE], [900, 100, 50])
    coded = np.r_[np.arange(900) < 9, np.arange(100) < 20, np.ones(50, dtype=bool)]
    weights = np.array([1000.0, 3000.0])
    found = standardise(cells, weights, coded)
    assert found.estimate == pytest.approx(0.25 * 0.01 + 0.75 * 0.2)
    error = np.sqrt(0.25**2 * 9 / 900**2 + 0.75**2 * 20 / 100**2)
    assert found.upper - found.lower == pytest.approx(2 * 1.96 * error, rel=0.1)
    half_coded = [(np.arange(900, 1000), group(100, 20, 20))]
    corrected = standardise(cells, weights, coded, half_coded)
    assert corrected.estimate == pytest.approx(0.25 * 0.01 + 0.75 * 0.4)


def test_one_person_in_a_heavy_cell_cannot_decide_a_standardised_rate():
    cells, weights = np.repeat([0, 1], [2000, 1]), np.array([0.95, 0.05])
    with_code, without = (
        standardise(cells, weights, np.r_[np.arange(2000) < 60, last]) for last in (True, False)
    )
    assert with_code.lower < without.estimate < with_code.estimate < without.upper


def test_parts_share_the_error_of_another_methods_total():
    _, scores = coded_population(8000)
    halves = {"first": np.arange(4000), "second": np.arange(4000, 8000)}
    group = EstimatedTotal(scores, 400, 0, other_error=0.5).split(halves)["first"]
    assert group.cases[1] > 0.5 * group.uncoded / group.persons


def test_a_group_at_the_floor_supports_no_claim_of_better_coding():
    persons, scores = coded_population(20_000)
    # In the first 3,000, the uncoded cases leave no trace, so the mixture finds none there.
    unseen = (persons.case & ~persons.coded & (persons.person_id < 3000)).to_numpy()
    scores = replace(scores, logits=scores.logits - 3 * unseen)
    rows = {"few": np.arange(3000), "rest": np.arange(3000, 20_000)}
    few, rest = (
        EstimatedTotal(scores, (persons.case & ~persons.coded).sum(), 0).split(rows).values()
    )
    gap = difference(few.coding_sensitivity, rest.coding_sensitivity)
    assert gap.lower < 0 < gap.upper
    assert few.prevalence.lower < persons.case[:3000].mean() < few.prevalence.upper
    assert few.checks[-1].code == "at_floor"
