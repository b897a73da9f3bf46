"""Tries to get hidden counts back from what is shared."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy.optimize import Bounds, LinearConstraint, milp

from omop_pu import suppress
from omop_pu.report.share import rendered_files
from omop_pu.results.models import Classifier, Leak, Standardised, Stratum
from omop_pu.stats.intervals import Interval
from omop_pu.validation.bias_checks import agreement_check, leak_check
from tests.support.stratified import prevalence_of, stratified_results

GRID = pd.DataFrame(
    product(["female", "male"], ["young", "old"], ["Alpha", "Beta", "Gamma"]),
    columns=["sex", "age_group", "race"],
)
TABLES = [
    ("sex",),
    ("race",),
    ("sex", "age_group"),
    ("sex", "race"),
    ("race", "age_group"),
    tuple(GRID),
]
sizes = st.integers(0, 4) | st.integers(5, 40) | st.integers(200, 3000)
grids = st.lists(st.tuples(sizes, sizes), min_size=len(GRID), max_size=len(GRID)).map(
    lambda pairs: GRID.assign(persons=[c + u for c, u in pairs], coded=[c for c, _ in pairs])
)


def members(levels):
    return (GRID[list(levels)] == list(levels.values())).all(axis=1).to_numpy(float)


def shown_rows(shared):
    """Each row's levels, counts and rates, from results.json."""
    yield {}, shared["population"], shared["prevalence"]
    for row in shared["strata"]:
        yield row["levels"], row["population"], row["prevalence"]
    for row in shared["characteristics"]:
        factor = "age_group" if row["factor"] == "age" else row["factor"]
        assert row["coded"] is not None or row["uncoded_cases"] is None
        yield {factor: row["level"]}, row, None


def attacker(shared):
    """Gives the least and most that a sum of the finest cells' persons and coded can be."""
    none, everyone = np.zeros(len(GRID)), np.eye(len(GRID))
    facts = [LinearConstraint(np.hstack([everyone, -everyone]), 0)]
    for levels, counts, rates in shown_rows(shared):
        persons, coded = np.r_[members(levels), none], np.r_[none, members(levels)]
        facts.append(LinearConstraint(persons, counts["persons"] or 1, counts["persons"] or np.inf))
        if counts["coded"] is not None:
            facts.append(LinearConstraint(coded, counts["coded"], counts["coded"]))
        elif rates:
            assert set(rates["coded"].values()) == {None}
            if rates["corrected"]:
                ends = np.ones(2)
                for value in (rates["corrected"]["estimate"], rates["coding_sensitivity"]):
                    assert value == float(f"{value:.2g}")
                    ends *= value + np.array([-1, 1]) * 10 ** np.floor(np.log10(value)) / 20
                facts.append(LinearConstraint(coded - ends[0] * persons, 0))
                facts.append(LinearConstraint(ends[1] * persons - coded, 0))

    def can_differ(target, true):
        return any(
            milp(
                0 * target, constraints=[*facts, other], integrality=1, bounds=Bounds(0, 1e5)
            ).success
            for other in (LinearConstraint(target, true + 1), LinearConstraint(target, 0, true - 1))
        )

    return can_differ


@pytest.mark.slow
@settings(max_examples=20)
@given(
    grids, st.lists(st.sampled_from(TABLES), unique=True, min_size=1), st.sampled_from([3, 5, 11])
)
def test_no_hidden_cell_can_be_recovered(cells, by, limit):
    cells.loc[0, "persons"] += 2 * limit
    shared = json.loads(suppress(stratified_results(cells, by), limit).model_dump_json())
    can_differ, none, hidden = attacker(shared), np.zeros(len(GRID)), []
    for levels, counts, _ in shown_rows(shared):
        rows = members(levels)
        for name, target in (("persons", np.r_[rows, none]), ("coded", np.r_[none, rows])):
            if counts[name] is None:
                assert can_differ(target, rows @ cells[name]), (name, levels)
                hidden.append(levels)
            else:
                assert counts[name] == rows @ cells[name]
                assert not 0 < counts[name] < limit
        if None not in (counts["persons"], counts["coded"]):
            assert not 0 < counts["persons"] - counts["coded"] < limit
    for gap in shared["differences"]:
        if gap["levels"] in hidden or gap["reference"] in hidden:
            assert gap["coded"]["estimate"] is None


def two_by_two():
    rows = [("female", "young", 9000, 400), ("female", "old", 7000, 300)]
    rows += [("male", "young", 8000, 350), ("male", "old", 6000, 3)]
    return pd.DataFrame(rows, columns=["sex", "age_group", "persons", "coded"])


def test_the_attack_succeeds_where_only_the_small_cell_is_hidden():
    cells = two_by_two().assign(race="Alpha")[[*GRID, "persons", "coded"]]
    shared = json.loads(stratified_results(cells, [("sex", "age_group")]).model_dump_json())
    [small] = [row for row in shared["strata"] if row["population"]["coded"] == 3]
    small["population"]["coded"], small["prevalence"] = None, None
    target = np.r_[np.zeros(len(GRID)), members(small["levels"])]
    assert not attacker(shared)(target, 3)


def test_margins_stay_while_inner_cells_can_cover_a_small_one():
    shared = suppress(stratified_results(two_by_two(), [("sex",), ("sex", "age_group")]), 5)
    assert [row.population.coded for row in shared.strata] == [700, 353, *[None] * 4]
    assert None not in [row.population.persons for row in shared.strata]


def test_a_rare_category_is_named_in_no_file_and_its_cover_keeps_coarse_estimates():
    rows = [("female", 90_000, 4000), ("male", 80_017, 3011), ("seldom-seen", 3, 1)]
    results = stratified_results(
        pd.DataFrame(rows, columns=["sex", "persons", "coded"]), [("sex",)]
    )
    files = rendered_files(suppress(results, 5))
    texts = [each for each in files.values() if isinstance(each, str)]
    for secret in ("seldom-seen", "80017", "80,017", "3,011"):
        assert not any(secret in text for text in texts)
    female, male = json.loads(files["results.json"])["strata"]
    assert female["population"]["coded"] == 4000
    assert (male["population"]["coded"], male["prevalence"]["coding_sensitivity"]) == (None, 0.47)


def test_a_year_is_hidden_where_the_period_less_that_year_is_small():
    results = stratified_results(two_by_two().assign(coded=250), [])
    years = [
        Stratum(
            levels={"year": year},
            population={"persons": 25_000, "coded": coded},
            prevalence=prevalence_of(25_000, coded),
            verdict="caution",
        )
        for year, coded in (("2018", 600), ("2019", 998))
    ]
    shared = suppress(results.model_copy(update={"strata": years}), 5)
    assert [row.population.coded for row in shared.strata] == [600, None]


def test_features_give_back_no_hidden_group_and_no_rare_name():
    feature = {"name": "Demographics: MALE (sex)", "concept_id": 8507, "importance": 1}
    top = [feature | {"coded": 353, "unlabelled": 13_647}]
    results = stratified_results(two_by_two(), [("sex", "age_group")]).model_copy(
        update={
            "classifier": Classifier(auc=0.9, features=1, score_bins=[], top_features=top),
            "leak": Leak(features=["Rare", "Common"], carriers=[25, 900], prevalence_without=0.1),
            "warnings": [leak_check(["Rare", "Common"], 0.1).notice],
        }
    )
    shared = suppress(results, 30)
    assert shared.classifier.top_features[0].coded is None
    assert "Rare" not in shared.model_dump_json()
    assert "Common" in shared.warnings[0].message


@settings(max_examples=8)
@given(st.lists(st.integers(-2, 2), min_size=4, max_size=4))
def test_rounded_releases_of_nearly_the_same_persons_show_the_same_counts_and_rates(nudges):
    def release(a, b, c, d):
        rows = [("female", 900 + a, 140 + b), ("male", 800 + c, 90 + d)]
        results = stratified_results(
            pd.DataFrame(rows, columns=["sex", "persons", "coded"]), [("sex",)]
        )
        return suppress(results, 5, round_counts_to=10)

    first, second = release(0, 0, 0, 0), release(*nudges)
    for name in ("population", "attrition", "methods"):
        assert getattr(first, name) == getattr(second, name)
    assert first.differences[0].coded == second.differences[0].coded
    for one, other in zip([first, *first.strata], [second, *second.strata], strict=True):
        assert (one.population, one.prevalence.coded) == (other.population, other.prevalence.coded)
        rates = other.prevalence
        assert rates.coded.estimate == other.population.coded / other.population.persons
        derived = rates.coding_sensitivity * rates.corrected.estimate
        assert derived == pytest.approx(rates.coded.estimate, rel=0.003)


@settings(max_examples=30)
@given(st.integers(5, 400), st.integers(5, 400), st.sampled_from([5, 10, 100]))
def test_rounded_intervals_hold_the_exact_values(women, men, step):
    rows = [("female", 5049, women), ("male", 1151, men)]
    exact = stratified_results(pd.DataFrame(rows, columns=["sex", "persons", "coded"]), [("sex",)])
    shown = suppress(exact, 5, step)
    pairs = [(a.coded, b.coded) for a, b in zip(exact.differences, shown.differences, strict=True)]
    for before, after in zip(exact.strata, shown.strata, strict=True):
        pairs += [(before.prevalence.coded, after.prevalence.coded)]
        if after.prevalence.corrected:
            pairs += [(before.prevalence.corrected, after.prevalence.corrected)]
    for before, after in pairs:
        assert after.lower <= before.estimate <= after.upper


def test_hidden_or_rounded_estimates_leave_the_warnings_too():
    warnings = [
        check.notice
        for check in (
            leak_check(["Referral"], 0.0812),
            agreement_check(Interval(0.0433, 0.04, 0.05), {"PULSCAR": 0.0777}),
        )
    ]
    leak = Leak(features=["Referral"], carriers=[900], prevalence_without=0.0812)
    results = stratified_results(two_by_two(), [])
    results = results.model_copy(update={"warnings": warnings, "leak": leak})
    assert suppress(results, 5).warnings == warnings
    for shared in (suppress(results, 2000), suppress(results, 5, 10)):
        assert not any("%" in warning.message for warning in shared.warnings)


def test_a_standardised_rate_is_hidden_where_it_rests_on_a_small_cell():
    results = stratified_results(two_by_two().assign(coded=250), [])
    standard = Standardised(coded={"estimate": 0, "lower": 0, "upper": 0.369}, smallest_count=2)
    prevalence = results.prevalence.model_copy(update={"standardised": standard})
    results = results.model_copy(update={"prevalence": prevalence})
    assert suppress(results, 5).prevalence.standardised.coded is None
    assert suppress(results, 2).prevalence.standardised == Standardised(coded=standard.coded)
