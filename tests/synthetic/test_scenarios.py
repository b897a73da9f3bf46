"""Each scenario is held to its figures, so that none can drift easier."""

import tomllib
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

import omop_pu
from benchmarks.incidence import COHORT, true_figures
from benchmarks.scenarios import measure, true_gamma
from synthetic_cdm import LEAK_CONCEPT_ID, SCENARIOS, exposure, simulate, write_cdm

pytestmark = pytest.mark.slow
CODED_DESPITE_FAULT = {
    "short_observation": 0.29,
    "empty_records": 0.35,
    "uncoded_visits": 0.25,
    "uncoded_site": 0.25,
}


@cache
def studied(scenario):
    # The tolerances need some thousands of cases; 40,000 persons give `rare` under 400.
    persons = 200_000 if scenario == "rare" else 40_000
    # The smallest tail is quicker, and does not touch who is a case or who is coded.
    truth = simulate(persons, scenario, concepts=200).truth
    return truth[truth.observed_days > 0]


def cases(scenario):
    return studied(scenario).query("case")


@pytest.mark.parametrize(
    ("scenario", "lowest", "highest"), [("random", 0.92, 0.96), ("weak", 0.83, 0.88)]
)
def test_auc_under_random_coding(scenario, lowest, highest):
    figures = measure(scenario)
    assert lowest <= figures.auc <= highest
    assert abs(figures.gamma) < 0.1


@pytest.mark.parametrize(
    ("scenario", "lowest", "highest"), [("selective", 0.4, 0.5), ("hurdle", 0.55, 0.7)]
)
def test_gamma_under_selective_coding(scenario, lowest, highest):
    assert lowest <= measure(scenario).gamma <= highest


def test_nosignal_scores_are_no_better_than_chance():
    assert measure("nosignal", persons=10_000).auc == pytest.approx(0.5, abs=0.05)


def test_gamma_recovers_a_known_shift():
    rng = np.random.default_rng(0)
    assert true_gamma(rng.normal(size=20_000), rng.normal(-0.5, size=20_000)) == pytest.approx(
        0.5, abs=0.03
    )


@pytest.mark.parametrize(
    ("scenario", "true_ratio", "coded_ratio"), [("new_users", 1, 2), ("new_users_masked", 1.5, 1)]
)
def test_new_users_true_and_coded_ratios(scenario, true_ratio, coded_ratio, tmp_path):
    cdm = simulate(100_000, scenario, concepts=200)
    write_cdm(cdm, url := f"duckdb:///{tmp_path / 'cdm.duckdb'}")
    study = omop_pu.parse_study(tomllib.loads(COHORT))
    run = omop_pu.run_study(study, url, jobs=1)
    persons = run.persons.merge(cdm.truth[["person_id", "onset"]])
    rates = [true_figures(arm)[1] for _, arm in persons.groupby("group: cohort")]
    assert rates[0] / rates[1] == pytest.approx(true_ratio, rel=0.12)
    assert run.arm_contrasts[0].rate.coded_ratio.estimate == pytest.approx(coded_ratio, rel=0.15)


@pytest.mark.parametrize(
    "scenario", [name for name, each in SCENARIOS.items() if not (each.years or each.arms)]
)
def test_shares_of_cases_and_of_coded(scenario):
    truth = studied(scenario)
    expected = 0.01 if scenario == "rare" else 0.08
    if scenario == "exposure_both":
        expected *= 1 + 0.5 * truth.exposed.mean()
    assert truth.case.mean() == pytest.approx(expected, rel=0.12)
    if scenario == "complete":
        assert truth.coded.equals(truth.case)
    else:
        share = CODED_DESPITE_FAULT.get(scenario, 0.5)
        assert cases(scenario).coded.mean() == pytest.approx(share, abs=0.05)
    if scenario not in ("ruleout", "false_codes"):
        assert truth.case[truth.coded].all()


@pytest.mark.parametrize("scenario", ["random", "weak", "rare"])
def test_random_coding_is_unrelated_to_the_person(scenario):
    truth = cases(scenario)
    traits = truth[["severity", "use", "age", "female", "observed_days"]].astype(float)
    for outcome in (truth.coded, truth.code_days):
        assert traits.corrwith(outcome).abs().max() < 3.5 / np.sqrt(len(truth))
    assert truth.code_days.nunique() > 4


def test_severity_drives_the_repeats_in_selective_but_not_in_hurdle():
    selective, hurdle = (cases(name).query("coded") for name in ("selective", "hurdle"))
    assert selective.code_days.corr(selective.severity) > 0.3
    assert abs(hurdle.code_days.corr(hurdle.severity)) < 0.08
    assert hurdle.code_days.corr(hurdle.use) > 0.15


def test_subtypes_are_coded_at_their_rates():
    truth = cases("subtypes")
    by_subtype = truth.groupby("subtype", observed=True).coded.mean()
    assert list(by_subtype) == pytest.approx([0.25, 0.5, 0.75], abs=0.04)
    assert list(truth.groupby("female").coded.mean()) == pytest.approx([0.4, 0.6], abs=0.04)


def test_ruleout_gives_look_alikes_a_single_code():
    coded = studied("ruleout").query("coded")
    wrongly = coded[~coded.case]
    assert len(wrongly) / len(coded) == pytest.approx(0.1, abs=0.001)
    assert wrongly.look_alike.all()
    assert (wrongly.code_days == 1).all()


def test_false_codes_go_to_look_alikes_who_use_care_and_are_seldom_repeated():
    truth = studied("false_codes")
    miscoded = truth.query("coded and not case")
    others = truth.query("not coded and not case")
    assert len(miscoded) / truth.coded.sum() == pytest.approx(0.25, abs=0.001)
    assert (miscoded.code_days == 1).mean() == pytest.approx(0.75, abs=0.06)
    assert miscoded.code_days.max() > 2
    assert miscoded.look_alike.mean() > 3 * others.look_alike.mean()
    assert miscoded.use.mean() > others.use.mean() + 0.3


def test_false_codes_leave_the_cases_coded_selectively():
    pd.testing.assert_frame_equal(cases("false_codes"), cases("selective"))
    assert cases("false_codes").query("coded").code_days.skew() > 2


def test_unequal_detection_halves_the_coding_and_no_repeat_code_shows_it():
    truth = studied("unequal_detection")
    assert truth.exposed.mean() == pytest.approx(0.5, abs=0.01)
    assert truth[["age", "female", "use", "case"]].corrwith(truth.exposed).abs().max() < 0.02
    coded_share = cases("unequal_detection").groupby("exposed").coded.mean()
    assert list(coded_share) == pytest.approx([1 / 3, 2 / 3], abs=0.04)

    def p_value_of_equal_code_days(scenario):
        coded = studied(scenario).query("coded")
        return mannwhitneyu(coded.code_days[coded.exposed], coded.code_days[~coded.exposed]).pvalue

    assert p_value_of_equal_code_days("unequal_detection") > 0.01
    assert p_value_of_equal_code_days("exposure_coding") < 1e-6


def test_the_exposed_half_has_the_drug():
    cdm = simulate(2_000, "unequal_detection", concepts=200)
    drugs = cdm.tables["drug_exposure"]
    takers = drugs.person_id[drugs.drug_concept_id == exposure.CONCEPT_ID]
    assert set(takers) == set(cdm.truth.query("exposed and observed_days > 0").person_id)


def test_leak_follows_the_code():
    cdm = simulate(40_000, "leak", concepts=200)
    procedures = cdm.tables["procedure_occurrence"]
    leaks = procedures[procedures.procedure_concept_id == LEAK_CONCEPT_ID]
    coded = cdm.truth.person_id[cdm.truth.coded]
    assert leaks.person_id.isin(coded).all()
    assert coded.isin(leaks.person_id).mean() == pytest.approx(0.8, abs=0.04)

    conditions = cdm.tables["condition_occurrence"]
    codes = conditions[conditions.condition_source_value.isin(["F43.10", "F43.11", "F43.12"])]
    first_code = leaks.person_id.map(codes.groupby("person_id").condition_start_date.min())
    # The few others were first coded in the observation table.
    assert (first_code <= leaks.procedure_date).mean() > 0.95


def test_being_coded_adds_nothing_but_the_code():
    half, every = (simulate(3_000, name).tables for name in ("random", "complete"))
    pd.testing.assert_frame_equal(half["visit_occurrence"], every["visit_occurrence"])
    for name in ("condition_occurrence", "drug_exposure", "procedure_occurrence", "measurement"):
        assert half[name].visit_occurrence_id.count() == every[name].visit_occurrence_id.count()
    for name in ("drug_exposure", "procedure_occurrence", "measurement"):
        assert len(half[name]) == len(every[name])
