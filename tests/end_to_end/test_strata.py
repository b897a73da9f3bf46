import shutil
from datetime import date

import numpy as np
import pandas as pd
import pytest

from omop_pu import count_study, estimate_review, parse_study, run_study, sample_review
from omop_pu.prevalence.years import yearly_periods
from synthetic_cdm import simulate, write_cdm

pytestmark = pytest.mark.slow

STANDARD = [{"from_age": 0, "to_age": 49, "weight": 1}, {"from_age": 50, "weight": 3}]


def study_of(start, end, **strata):
    return parse_study(
        {"period": {"start": start, "end": end}, "condition": {"preset": "ptsd"}, "strata": strata}
    )


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("strata") / "cdm.sqlite"
    write_cdm(simulate(7000, "coding_rises", seed=3), f"sqlite:///{path}")
    return path


@pytest.fixture(scope="module")
def run(db, tmp_path_factory):
    by = [
        ["sex"],
        ["race"],
        ["ethnicity"],
        ["age_group"],
        ["age_group", "sex"],
        ["year"],
        ["sex", "year"],
    ]
    study = study_of(
        "2018-01-01", "2019-12-31", by=by, age_groups=[50], standard_population=STANDARD
    )
    return run_study(study, db, tmp_path_factory.mktemp("years") / "out", methods=["bbe"], jobs=1)


def table(run, *names, **levels):
    return [
        each
        for each in run.strata
        if set(each.levels) == set(names) and levels.items() <= each.levels.items()
    ]


def cases(strata):
    return sum(each.population.persons * each.prevalence.corrected.estimate for each in strata)


def test_strata_agree_with_the_total_and_with_each_other(run):
    for names in (["sex"], ["age_group"], ["age_group", "sex"]):
        assert sum(each.population.coded for each in table(run, *names)) == run.population.coded
        assert cases(table(run, *names)) == pytest.approx(cases([run]))
    men = cases(table(run, "sex", sex="male"))
    assert cases(table(run, "age_group", "sex", sex="male")) == pytest.approx(men, rel=1e-3)
    [row] = [each for each in run.characteristics if each.level == "male"]
    assert row.uncoded_cases / (1 - row.coding_sensitivity.estimate) == pytest.approx(men)
    assert cases(table(run, "sex", "year", year="2019")) == pytest.approx(
        cases(table(run, "year", year="2019"))
    )


def test_a_stratum_with_few_coded_says_that_it_borrows(run):
    small = [each for each in table(run, "ethnicity") if 0 < each.population.coded < 50]
    assert small
    for each in small:
        assert (each.verdict, each.warnings[0].code) == ("caution", "few_coded")
        assert each.prevalence.coded.estimate == each.population.coded / each.population.persons
    assert {"White", "unknown"} <= {each.levels["race"] for each in table(run, "race")}


def test_a_year_is_counted_as_a_study_of_its_own(run, db):
    alone = count_study(study_of("2019-01-01", "2019-12-31"), db).population
    [year] = table(run, "year", year="2019")
    assert (year.population.persons, year.population.coded) == (alone.persons, alone.coded)


def test_better_coding_is_not_taken_for_more_disease(run):
    [trend] = [each for each in run.trends if not each.levels]
    assert trend.coded.direction == "higher"
    assert trend.corrected.direction == trend.coding_sensitivity.direction == "unclear"


def test_the_standardised_prevalence_is_the_weighted_mean_of_the_age_groups(run):
    young, old = (each.prevalence for each in table(run, "age_group"))
    found = run.prevalence.standardised
    assert found.coded.estimate == pytest.approx(
        (young.coded.estimate + 3 * old.coded.estimate) / 4
    )
    expected = (young.corrected.estimate + 3 * old.corrected.estimate) / 4
    assert found.corrected.estimate == pytest.approx(expected, rel=1e-3)
    assert young.standardised is None


def test_years_without_codes_or_cut_short_are_named(db):
    study = study_of("2019-07-01", "2021-12-31", by=[["year"]])
    periods = [(each.start, each.end) for each in yearly_periods(study)]
    assert periods[0] == (date(2019, 7, 1), date(2019, 12, 31))
    run = run_study(study, db, methods=["bbe"], jobs=1)
    assert [each.levels["year"] for each in run.strata] == ["2019", "2020", "2021"]
    assert "partial_year" in [warning.code for warning in run.strata[0].warnings]
    assert run.strata[2].verdict == "not_estimable"
    assert [warning.code for warning in run.strata[2].warnings] == ["year_without_persons"]
    assert run.trends == []


def test_a_one_year_studys_year_equals_its_headline(db):
    study = study_of("2019-01-01", "2019-12-31", by=[["year"]])
    run = run_study(study, db, methods=["roc_mixture", "repeat_codes"], jobs=1)
    [year] = run.strata
    assert year.prevalence == run.prevalence


def test_a_review_of_the_stored_run_moves_its_years_too(run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "out")
    sheet = pd.read_csv(sample_review(folder, 300))
    found = estimate_review(folder, sheet.assign(case=np.where(sheet.index % 2, "yes", "no")))
    assert [x.levels for x in found.strata] == [x.levels for x in run.strata]
    for before, after in zip(table(run, "year"), table(found, "year"), strict=True):
        assert after.prevalence.from_records == before.prevalence.corrected
        assert after.prevalence.corrected.estimate > 3 * before.prevalence.corrected.estimate
