"""Years overlap each other, and so do codes. A reader who knows that must pin no small count."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings, strategies as st
from scipy.optimize import Bounds, LinearConstraint, milp

from omop_pu import Counts, suppress
from omop_pu.results.models import Stratum
from tests.support.stratified import prevalence_of, stratified_results

LIMIT = 5
# Everyone is observed in both years, and is coded in neither, one or both.
KINDS = pd.DataFrame(
    product("ABCD", [False, True], [False, True]), columns=["race", "2018", "2019"]
)
CODES = pd.DataFrame(
    list(product([False, True], repeat=3))[1:], columns=["F43.10", "F43.11", "F43.12"]
)


def pinned(facts, target, true):
    """A reader may also guess, rightly, that the count is small."""
    return not any(
        milp(0 * target, constraints=[*facts, other], integrality=1, bounds=Bounds(0, 1e5)).success
        for other in (LinearConstraint(target, true + 1), LinearConstraint(target, 0, true - 1))
    )


def who(levels):
    """The kinds of person in a stratum, and those of them who are coded."""
    inside = (KINDS.race == levels["race"]) if "race" in levels else KINDS.race.notna()
    coded = KINDS[levels["year"]] if "year" in levels else KINDS["2018"] | KINDS["2019"]
    return inside.to_numpy(float), (inside & coded).to_numpy(float)


def yearly_results(sizes):
    races = [{"race": race} for race in "ABCD"]
    cells = [(x["race"], *(int(each @ sizes) for each in who(x))) for x in races]
    results = stratified_results(
        pd.DataFrame(cells, columns=["race", "persons", "coded"]), [("race",)]
    )
    years = []
    for levels in ({**race, "year": y} for race in ({}, *races) for y in ("2018", "2019")):
        persons, coded = (int(each @ sizes) for each in who(levels))
        counts = {"persons": persons, "coded": coded}
        years.append(
            Stratum(
                levels=levels,
                population=counts,
                prevalence=prevalence_of(persons, coded),
                verdict="caution",
            )
        )
    return results.model_copy(update={"strata": [*results.strata, *years]})


def facts_in(shared):
    """From every count and rate. The other shared files are made from these results alone."""
    rows = [{"levels": {}} | shared, *shared["strata"]]
    rows += [{"levels": {"race": x["level"]}, "population": x} for x in shared["characteristics"]]
    for row in rows:
        persons, coded = who(row["levels"])
        for target, name in ((persons, "persons"), (coded, "coded")):
            if (count := row["population"][name]) is not None:
                yield LinearConstraint(target, count, count)
        if (rates := row.get("prevalence")) and rates["coded"]["estimate"] is not None:
            yield LinearConstraint(coded - rates["coded"]["estimate"] * persons, -1e-6, 1e-6)
        elif rates and rates["corrected"]:
            ends = np.ones(2)
            for value in (rates["corrected"]["estimate"], rates["coding_sensitivity"]):
                ends *= value + np.array([-1, 1]) * 10 ** np.floor(np.log10(value)) / 20
            yield LinearConstraint(coded - ends[0] * persons, 0)
            yield LinearConstraint(ends[1] * persons - coded, 0)


def small_counts_pinned(shared, sizes):
    facts = list(facts_in(json.loads(shared.model_dump_json())))
    groups = [KINDS.race == race for race in "ABCD"] + [KINDS.race.notna()]
    first, second = KINDS["2018"], KINDS["2019"]
    ways = [first, second, first | second, first & second, first & ~second, second & ~first]
    targets = [(group & way).to_numpy(float) for group, way in product(groups, ways)]
    return sum(0 < x @ sizes < LIMIT and pinned(facts, x, x @ sizes) for x in targets)


def population(coded):
    """Each race's persons coded in 2018 only, in 2019 only and in both."""
    return np.ravel([(900, second, first, both) for first, second, both in coded])


EVERY_YEAR_APART = [(44, 52, 0), (7, 6, 0), (5, 6, 0), (0, 1, 0)]
TWO_IN_BOTH = [(9, 5, 2), (0, 0, 0), (0, 0, 0), (0, 0, 0)]
counts = st.integers(0, 7) | st.integers(0, 60)


@settings(max_examples=25)
@given(st.lists(st.tuples(counts, counts, counts), min_size=4, max_size=4))
@example(EVERY_YEAR_APART)
@example(TWO_IN_BOTH)
def test_years_and_their_period_give_no_small_count_back(coded):
    sizes = population([(coded[0][0] + LIMIT, *coded[0][1:]), *coded[1:]])
    assert small_counts_pinned(suppress(yearly_results(sizes), LIMIT), sizes) == 0


def test_the_reader_succeeds_where_only_small_cells_are_hidden():
    sizes = population(TWO_IN_BOTH)
    assert small_counts_pinned(yearly_results(sizes), sizes) > 0


@settings(max_examples=150)
@given(
    st.lists(st.just(0) | st.integers(0, 4) | st.integers(0, 70), min_size=7, max_size=7),
    st.integers(0, 40),
)
@example([4, 59, 0, 58, 0, 0, 0], 0)
@example([4, 59, 0, 58, 0, 0, 0], 30)
@example([4, 54, 0, 64, 0, 0, 0], 0)
def test_codes_and_their_common_concept_give_no_small_count_back(sizes, others):
    sizes, kinds = np.r_[sizes, others], np.vstack([CODES.to_numpy(float), np.zeros(3)])
    targets = [*kinds.T, kinds.max(axis=1)]
    rows = [{"code": str(k), "persons": int(x @ sizes)} for k, x in enumerate(targets)]
    shown = suppress(
        Counts(population={"persons": 9000, "coded": sizes.sum(), "codes": rows}), LIMIT
    ).population
    facts = [LinearConstraint(np.ones(8), shown.coded or 0, shown.coded or np.inf)]
    for target, row in zip(targets, shown.codes, strict=True):
        if row.persons is not None:
            facts.append(LinearConstraint(target, row.persons, row.persons))
        elif row.about:
            assert abs(row.about - target @ sizes) <= 5
            facts.append(LinearConstraint(target, row.about - 5, row.about + 4))
        elif target @ sizes < LIMIT:
            facts.append(LinearConstraint(target, 0, LIMIT - 1))
    for target in (*targets, kinds.sum(axis=1) > 1, 1 - targets[-1]):
        assert not (0 < target @ sizes < LIMIT and pinned(facts, 1.0 * target, target @ sizes))


@pytest.mark.parametrize("counts", [[700, 260, 31, 0], [1000, 1000, 3]])
def test_codes_that_give_nothing_back_stay_exact(counts):
    rows = [{"code": str(n), "persons": n} for n in counts]
    shown = suppress(Counts(population={"persons": 9000, "coded": 1000, "codes": rows}), LIMIT)
    assert [row.persons for row in shown.population.codes] == [
        None if n == 3 else n for n in counts
    ]
