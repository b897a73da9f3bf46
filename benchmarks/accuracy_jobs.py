"""The fits behind `benchmarks.accuracy`."""

from dataclasses import replace
from typing import Any

import pandas as pd

from benchmarks.populations import STUDY, as_duckdb, population
from omop_pu.analysis.breakdown import Breakdown
from omop_pu.analysis.estimate import estimate
from omop_pu.analysis.fit import fit
from omop_pu.analysis.settings import Assumptions, Settings, checked_settings
from omop_pu.analysis.strata import Stratifier
from omop_pu.analysis.years import Year, yearly_studies
from omop_pu.cdm import extract_cohort, extract_features, open_cdm
from omop_pu.estimation import METHODS, ScoreEstimator, Scores
from omop_pu.results.models import Stratum
from omop_pu.runs.cdm_inputs import cdm_inputs
from omop_pu.study.model import Strata
from omop_pu.validation import RemovalExperiment
from omop_pu.validation.bias_checks import rule_out_check
from omop_pu.validation.groups import factors_of
from omop_pu.validation.leak import find_leak
from omop_pu.validation.subgroups import counted_subgroup
from omop_pu.validation.workers import Workers
from omop_pu.workflows.count_study import cohort_counts
from synthetic_cdm import simulate

BOTH_LINES = ("roc_mixture", "repeat_codes")
STRATIFIED = ("random", "subtypes", "hurdle")
STRATA = Strata(by=(("sex",), ("age_group",), ("race",), ("ethnicity",), ("sex", "age_group")))
KEPT_RESULTS = {"prevalence", "methods", "coding", "leak", "strata", "differences"}


def whole_run(scenario: str, seed: int, min_code_days: int) -> dict[str, Any]:
    """The product's analysis with the methods that can lead, and their peers on its scores."""
    cohort, features, truth = population(scenario, seed)
    # No feature depends on the label, so a stricter rule needs no new extraction.
    cohort = replace(cohort, coded=cohort.code_days >= min_code_days)
    inputs = cdm_inputs(cohort, features, min_code_days)
    strata = STRATA if scenario in STRATIFIED else Strata()
    settings, assumed = checked_settings(BOTH_LINES, seed, jobs=1), Assumptions(strata=strata)
    fits, counts = fit(inputs, settings, Workers()), cohort_counts(cohort)
    run, persons = estimate(scenario, inputs.persons, counts, fits, settings, assumed)
    scores = Scores.from_probabilities(persons["score"], cohort.coded)
    raw = {
        name: estimator.fit_scores(scores).prevalence_
        for name, method in METHODS.items()
        if isinstance(estimator := method(), ScoreEstimator)
    }
    return {
        "truth": float(truth["case"].mean()),
        "raw": raw | {name: method.prevalence for name, method in run.methods.items()},
        "verdict": run.verdict,
        "warnings": [warning.code for warning in run.warnings],
        "strata_truths": [_truth_in(each, inputs.persons, truth) for each in run.strata],
        **run.model_dump(mode="json", include=KEPT_RESULTS),
    }


def _truth_in(stratum: Stratum, persons: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    factors = factors_of(persons).rename(columns={"age": "age_group"})
    members = (factors[list(stratum.levels)] == list(stratum.levels.values())).all(axis=1)
    cases = truth["case"].to_numpy()[members]
    return {
        "prevalence": float(cases.mean()),
        "sensitivity": float(persons["coded"][members].sum() / max(cases.sum(), 1)),
    }


def yearly_run(scenario: str, seed: int, persons: int) -> dict[str, Any]:
    """A study's years, without the analysis of the whole period, which no trend reads."""
    study = STUDY.model_copy(update={"strata": Strata(by=(("year",),))})
    cdm, years, truths = simulate(persons, scenario, seed), [], []
    with as_duckdb(cdm) as path, open_cdm(path) as database:
        for each in yearly_studies(study):
            cohort = extract_cohort(database, each)
            inputs = cdm_inputs(cohort, extract_features(database, each, cohort))
            fits = fit(inputs, Settings((), None, seed, jobs=1), Workers())
            years.append(Year.fitted(each.period, inputs.persons, fits))
            cases = cdm.truth.set_index("person_id")[f"case_{each.period.start.year}"]
            truths.append(float(cases.loc[cohort.person_ids].mean()))
    period = Breakdown(
        inputs.persons, study.strata.age_groups, counted_subgroup(cohort.coded), None
    )
    found = Stratifier(Assumptions.of(study), [], seed=seed).results(period, years)._asdict()
    dumped = {name: [row.model_dump(mode="json") for row in rows] for name, rows in found.items()}
    return dumped | {"strata_truths": truths}


def label_faults(scenario: str, seed: int) -> dict[str, Any]:
    """The checks for leaks and rule-outs, as a run makes them. They need no label removal."""
    cohort, features, truth = population(scenario, seed)
    experiment = RemovalExperiment(features.matrix, cohort.coded, seed=seed)
    leak = find_leak(features.matrix, cohort.coded, experiment.score)
    found = {"rule_outs": rule_out_check(experiment.scores, cohort.code_days, 1).status == "failed"}
    if leak is None:
        return {**found, "concepts": []}
    coded = cohort.coded.mean()
    return {
        **found,
        "concepts": [features.columns[column].concept_id for column in leak.columns],
        "error_without": (coded + leak.alpha_without * (1 - coded)) / truth["case"].mean() - 1,
    }


def peer_error(scenario: str, seed: int, method: str) -> float:
    """For the methods that work on features, and so cannot share the scores."""
    cohort, features, truth = population(scenario, seed)
    fitted = METHODS[method](random_state=seed).fit(features.matrix, cohort.coded)
    return float(fitted.prevalence_ / truth["case"].mean() - 1)
