"""Reviews and tests that are answered from a known truth, for `benchmarks.answers`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from benchmarks.populations import FIRST_SEED, population
from benchmarks.real_records_data import read_task
from omop_pu import Counts, Results
from omop_pu.analysis.answers.review import undrawn_sample, with_review
from omop_pu.analysis.estimate import estimate
from omop_pu.analysis.fit import Fits, fit, fit_testing
from omop_pu.analysis.inputs import Inputs
from omop_pu.analysis.settings import Assumptions, checked_settings
from omop_pu.estimation.inputs import Flags
from omop_pu.runs.cdm_inputs import cdm_inputs
from omop_pu.stats.intervals import Interval
from omop_pu.study.file import parse_study
from omop_pu.validation.answers.risk_curve import shifted_to_sum
from omop_pu.validation.answers.sample import Sample
from omop_pu.validation.groups import age_groups
from omop_pu.validation.workers import Workers

SIZES, WAVES, TESTED_SHARE = (100, 300, 1000), (100, 200), 0.2
DRAWS, WHOLE_DRAWS, TEST_DRAWS = 300, 30, 5
AGES = (40, 65)
SETTINGS = checked_settings(["roc_mixture", "repeat_codes"], jobs=1)
STUDY = parse_study(
    {
        "period": {"start": "2018-01-01", "end": "2019-12-31"},
        "condition": {"preset": "ptsd"},
        "strata": {"by": [["sex"], ["age_group"], ["sex", "age_group"]], "age_groups": AGES},
    }
)

Found = dict[str, Any]


def answered_task(task: str, data: Path) -> Found:
    inputs, cases = task_inputs(task, data)
    fits = fit(inputs, SETTINGS, Workers())
    results, persons = estimated(inputs, fits, Assumptions.of(STUDY))
    undrawn = undrawn_sample(persons)

    def tested(seed: int) -> Found:
        chosen = _choose_tested(inputs.persons, seed)
        given = inputs.persons.assign(reference=np.where(chosen, cases, np.nan))
        logits = fit_testing(replace(inputs, persons=given), SETTINGS, Workers())
        with_tests = replace(inputs, persons=given), replace(fits, testing_logits=logits)
        found = estimated(*with_tests, Assumptions())[0].prevalence
        assert found.corrected is not None
        naive = cases[chosen].mean() / cases.mean() - 1
        return _judged(found.corrected, cases) | {"naive": naive, "basis": found.corrected.basis}

    waves = {str(size): (size,) for size in SIZES} | {"waves": WAVES}
    return {
        "records": _judged(results.prevalence.corrected, cases),
        **{
            name: [_headline(undrawn, sizes, cases, seed) for seed in range(DRAWS)]
            for name, sizes in waves.items()
        },
        "whole": [_whole(results, persons, undrawn, cases, seed) for seed in range(WHOLE_DRAWS)],
        "tests": [tested(seed) for seed in range(TEST_DRAWS)],
    }


def estimated(inputs: Inputs, fits: Fits, assumed: Assumptions) -> tuple[Results, pd.DataFrame]:
    population = {"persons": len(inputs.persons), "coded": inputs.labels.sum()}
    counts = Counts.model_validate({"population": population})
    results, persons = estimate("", inputs.persons, counts, fits, SETTINGS, assumed)
    return results.model_copy(update={"study": STUDY}), persons


def task_inputs(task: str, data: Path) -> tuple[Inputs, Flags]:
    if "_" not in task:
        cohort, features, truth = population(task, FIRST_SEED)
        return cdm_inputs(cohort, features), truth["case"].to_numpy(dtype=bool)
    table = read_task(task, data)
    persons = table.filter(["id", "age", "code_days"]).assign(
        coded=table["label"] == 1,
        sex=np.where(table["female"], "female", "male"),
        visit_days=table["visits"],
    )
    columns = table.drop(columns=["id", "label", "truth", "code_days"], errors="ignore")
    matrix = sparse.csr_matrix(columns.to_numpy(dtype=np.float32))
    inputs = Inputs(persons, matrix, pd.DataFrame({"name": columns.columns}))
    return inputs, table["truth"].to_numpy(dtype=bool)


def _judged(found: Any, cases: Flags) -> Found:
    truth = float(cases.mean())
    return {"error": found.estimate / truth - 1, "covers": found.lower <= truth <= found.upper}


def _headline(sample: Sample, sizes: tuple[int, ...], cases: Flags, seed: int) -> Found:
    """The headline is the sample's own estimate, so this leaves out the rest of a review."""
    for size in sizes:
        sample = sample.with_wave(size, seed, cases[sample.rows].astype(float))
    found: Interval | None = sample.tally(cases[sample.rows].astype(float)).prevalence()
    return _judged(found, cases)


def _whole(
    results: Results, persons: pd.DataFrame, undrawn: Sample, cases: Flags, seed: int
) -> Found:
    sample = undrawn.with_wave(300, seed)
    answers, coded = cases[sample.rows].astype(float), persons["coded"].to_numpy(dtype=bool)
    reviewed, after = with_review(results, persons, sample, answers, np.zeros(300, dtype=bool))
    factors = pd.DataFrame({"sex": persons["sex"], "age_group": age_groups(persons["age"], AGES)})
    strata, weights = [], sample.weights(answers)
    for stratum in reviewed.strata:
        inside = (factors[list(stratum.levels)] == list(stratum.levels.values())).all(axis=1)
        inside, found = inside.to_numpy(), stratum.prevalence
        # The stratum's own charts, weighted, for its unlabelled. Its coded are known to be cases.
        own = (inside & ~coded)[sample.rows]
        alpha = np.average(answers[own], weights=weights[own]) if own.any() else 0
        alone = coded[inside].mean() + alpha * (1 - coded[inside].mean())
        records = found.from_records.estimate if found.from_records else found.coded.estimate
        strata.append(
            _judged(found.corrected, cases[inside])
            | {
                "own": alone / cases[inside].mean() - 1,
                "records": records / cases[inside].mean() - 1,
            }
            | {"crossed": len(stratum.levels) > 1}
        )
    # The reviewed are left out, since their own answers would flatter the score.
    others = sample.undrawn_among(~coded)
    before, now = (
        np.mean((x["probability"][others] - cases[others]) ** 2) for x in (persons, after)
    )
    return {"strata": strata, "brier_before": before, "brier": now}


def _choose_tested(persons: pd.DataFrame, seed: int) -> Flags:
    """The odds of a test rise with age and with visits, and are tripled by a code."""
    traits = pd.concat([persons["age"], np.log1p(persons["visit_days"])], axis=1).fillna(0)
    log_odds = ((traits - traits.mean()) / traits.std()).to_numpy() @ [0.6, 0.6]
    risks = expit(log_odds + np.log(3) * persons["coded"].to_numpy())
    chances = shifted_to_sum(risks, TESTED_SHARE * len(persons))
    return np.random.default_rng(seed).random(len(persons)) < chances
