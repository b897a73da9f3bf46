"""The real tasks, and the product's runs on them: from records alone, with charts and with tests.

A task is a table of real persons with a label, and a truth from another source.
"""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from statsmodels.genmod.families import Poisson
from statsmodels.genmod.generalized_linear_model import GLM

from benchmarks.jobs import CACHE
from omop_pu import estimate_table
from omop_pu.estimation.inputs import Flags, Floats
from omop_pu.fitting.fit import fit_testing
from omop_pu.fitting.inputs import Inputs, checked_settings
from omop_pu.prevalence.analysis import Analysis
from omop_pu.prevalence.breakdown import Breakdown, ratio, summary
from omop_pu.prevalence.charts import Chart, Charts
from omop_pu.prevalence.curve import risks_with_mean
from omop_pu.prevalence.finding import ranked, yields
from omop_pu.prevalence.model import Answers
from omop_pu.prevalence.records import Calibration, from_records
from omop_pu.prevalence.regression import Imputer
from omop_pu.prevalence.results import case_model, undrawn_sample
from omop_pu.prevalence.tests import tests_of
from omop_pu.results.estimate import Estimate
from omop_pu.review.consensus import Opinions, next_role
from omop_pu.review.store import Reading
from omop_pu.runs.finished import read_store
from omop_pu.study.formula import Formula
from omop_pu.study.groups import SIGNAL, factors_of
from omop_pu.tables.review_sheet import NO, YES
from omop_pu.validation.checks import MIN_PERSONS
from omop_pu.validation.trials import Workers

SOURCES = {
    **dict.fromkeys(["meps", "meps2"], "MEPS"),
    **dict.fromkeys(["rx", "exam"], "NHANES"),
    **dict.fromkeys(["emergency", "admitted"], "NHAMCS"),
    "office": "NAMCS",
    "icu": "eICU",
}
TESTED_SHARE = 0.2

Rows = list[dict[str, Any]]


def source_of(task: str) -> str:
    return SOURCES[task.partition("_")[0]]


def read_task(task: str, data: Path) -> pd.DataFrame:
    table = pd.read_parquet(data / "real" / f"{task}.parquet")
    return table.drop(columns="code_days_year_2", errors="ignore").set_index("id", drop=False)


def fitted_task(task: str, data: Path) -> dict[str, Any]:
    """Runs the task without its truth, into a folder that the other jobs read."""
    table, folder = read_task(task, data), CACHE / "real_runs" / task
    shutil.rmtree(folder, ignore_errors=True)
    run = estimate_table(
        table.drop(columns="truth"),
        "label",
        folder,
        id_column="id",
        by=list(table.filter(["female", "age"])),
        # The headline reads no other method. PULSCAR runs beside these.
        methods=["roc_mixture", "repeat_codes"],
        jobs=1,
        **{name: name for name in table.filter(["code_days", "visits"])},
    )
    return {
        "task": task,
        "truth": float(table["truth"].mean()),
        "coded": float(table["label"].mean()),
        **run.model_dump(mode="json", include={"methods", "verdict"}),
    }


def stored_task(task: str, data: Path, rule: Calibration) -> tuple[Analysis, pd.DataFrame, Flags]:
    """The task's analysis under this calibration, with its persons and their truth."""
    store = read_store(CACHE / "real_runs" / task)
    analysis = store.analysis
    persons = store.persons
    assert analysis.records is not None
    found = {key: x.corrected for key, x in analysis.fitted.methods.items() if x.corrected}
    values = {key: each.ends[0] for key, each in found.items()}
    method, count = analysis.records.method, found.get("repeat_codes")
    again = from_records(persons["coded"].mean(), method, values, count, rule=rule)
    records = replace(again, at_random=analysis.records.at_random, groups=analysis.records.groups)
    cases = read_task(task, data).loc[persons["person_id"].astype(int), "truth"].to_numpy(bool)
    return analysis.model_copy(update={"records": records}), persons, cases


def judged(
    analysis: Analysis, persons: pd.DataFrame, cases: Flags, answers: Answers | None = None
) -> Rows:
    """The total, each stratum by sex and by age, and each one's ratio to the largest."""
    factors = factors_of(persons)
    breakdown = Breakdown(persons, factors, case_model(analysis, persons, factors, [answers]))

    def row(kind: str, found: Estimate | None, coded: float, truth: float) -> dict[str, Any]:
        estimate, lower, upper = ((found or Estimate()).ends / truth).tolist()
        ends = {"estimate": estimate, "lower": lower, "upper": upper}
        return {"kind": kind, "codes": float(coded / truth), **ends}

    total = breakdown.total()
    rows = [row("total", summary(total.corrected), total.coded[0], cases.mean())]
    for factor in factors.filter(["female", "age"]):
        groups = [x for x in breakdown.by(factor).values() if len(x.rows) >= MIN_PERSONS]
        base = max(groups, key=lambda each: len(each.rows))
        for group in (each for each in groups if each.coded_persons):
            truth = cases[group.rows].mean()
            rows.append(row("stratum", summary(group.corrected), group.coded[0], truth))
            if group is not base:
                found, coded = ratio(group.corrected, base.corrected), group.coded / base.coded
                rows.append(row(factor, found, coded[0], truth / cases[base.rows].mean()))
    return rows


def records_alone(task: str, data: Path, rule: Calibration) -> Rows:
    return judged(*stored_task(task, data, rule))


def reviewed(task: str, data: Path, rule: Calibration, size: int, reviews: int) -> Rows:
    """Reviews whose charts are answered from the truth."""
    analysis, persons, cases = stored_task(task, data, rule)
    undrawn, rows = undrawn_sample(analysis, persons), []
    for seed in range(reviews):
        sample = undrawn.with_wave(size, seed)
        charts = Charts(sample, [Chart(bool(each)) for each in cases[sample.rows]])
        rows += judged(analysis, persons, cases, charts.answers())
    return rows


def read_by(cases: Flags, design: str, accuracy: tuple[float, float], seed: int) -> list[Chart]:
    """Charts that independent readers of this accuracy answer, as the product queues them."""
    rng, charts = np.random.default_rng([seed, 1]), []
    said = (rng.random((2, len(cases))) < np.where(cases, accuracy[0], 1 - accuracy[1])).tolist()
    for number, case in enumerate(cases.tolist()):
        chart = f"{seed} {number}"
        found = Opinions([Reading(person="", reviewer="1", answer=YES if said[0][number] else NO)])
        if design != "once" and next_role(chart, found):
            second = Reading(person="", reviewer="2", answer=YES if said[1][number] else NO)
            found = Opinions([*found.readings, second])
        if design == "adjudicated" and next_role(chart, found):
            found = Opinions(found.readings, [Reading(person="", answer=YES if case else NO)])
        charts.append(found.chart)
    return charts


def misread(
    task: str,
    data: Path,
    rule: Calibration,
    design: str,
    sensitivity: float,
    specificity: float,
    reviews: int,
) -> Rows:
    """Reviews of 300 charts whose readers err. The design "stated" has one reading."""
    analysis, persons, cases = stored_task(task, data, rule)
    undrawn, rows, accuracy = undrawn_sample(analysis, persons), [], (sensitivity, specificity)
    for seed in range(reviews):
        sample = undrawn.with_wave(300, seed)
        read = read_by(cases[sample.rows], design.replace("stated", "once"), accuracy, seed)
        charts = Charts(sample, read, stated=accuracy if design == "stated" else None)
        rows.append(total(analysis, persons, cases, charts.answers()))
    return rows


def signalled(
    task: str,
    data: Path,
    rule: Calibration,
    of_cases: float,
    of_others: float,
    of_coded: float,
    reviews: int,
) -> Rows:
    """300 charts beside a signal that flags these shares. `of_coded` counts unless it is 0."""
    analysis, persons, cases = stored_task(task, data, rule)
    chances, rows = np.where(cases, of_cases, of_others), []
    chances = np.where(persons["coded"], of_coded or chances, chances)
    for seed in range(reviews):
        flagged = np.random.default_rng([seed, 2]).random(len(cases)) < chances
        given = persons.assign(**{SIGNAL + "x": flagged.astype(float)})
        sample = undrawn_sample(analysis, given).with_wave(300, seed)
        charts = Charts(sample, [Chart(bool(each)) for each in cases[sample.rows]])
        rows.append(total(analysis, given, cases, charts.answers()))
    return rows


def regressed(task: str, data: Path, rule: Calibration, size: int, reviews: int) -> Rows:
    """Each term of one regression, over that of the same regression on the truth.

    The terms are sex and age in decades, where known, and two features that 5% to 50% carry: the
    commonest, and the one that goes most with the code.
    """
    analysis, persons, cases = stored_task(task, data, rule)
    table = read_task(task, data).loc[persons["person_id"].astype(int)].set_axis(persons.index)
    flags = (
        table.drop(
            columns=["id", "label", "truth", "female", "age", "code_days", "visits"],
            errors="ignore",
        )
        != 0
    )
    flags = flags.loc[:, flags.mean().between(0.05, 0.5)].astype(float)
    chosen = dict.fromkeys([flags.mean().idxmax(), flags.corrwith(table["label"]).idxmax()])
    variables = table.filter(["female"]).join(table.filter(["age"]) / 10).astype(float)
    variables = variables.assign(**{f"x{k}": flags[name] for k, name in enumerate(chosen)})
    formula, known = Formula.parse("case ~ " + " + ".join(variables)), variables.notna().all(axis=1)
    truth = GLM(cases[known] * 1.0, variables[known].assign(one=1), Poisson()).fit().params
    undrawn, rows = undrawn_sample(analysis, persons), []
    for seed in range(reviews):
        sample = undrawn.with_wave(size, seed)
        read = Charts(sample, [Chart(bool(each)) for each in cases[sample.rows]]).answers()
        imputer = Imputer(analysis, persons, [read] if read else [], formula, variables)
        for name, term in imputer.regression("ratio").terms.items():
            over = np.r_[term.ends, term.of_codes.ends] / np.exp(truth[name])
            names = ("estimate", "lower", "upper", "codes", "codes_lower", "codes_upper")
            rows.append({"term": name, **dict(zip(names, over.tolist(), strict=True))})
    return rows


def listed(task: str, data: Path, rule: Calibration, size: int, reviews: int) -> Rows:
    """The top 100 of the uncoded and of the coded, among the persons whose chart was not read."""
    analysis, persons, cases = stored_task(task, data, rule)
    undrawn, factors, rows = undrawn_sample(analysis, persons), factors_of(persons), []
    for seed in range(reviews):
        sample = undrawn.with_wave(size, seed)
        read = Charts(sample, [Chart(bool(each)) for each in cases[sample.rows]]).answers()
        whole = Breakdown(persons, factors, case_model(analysis, persons, factors, [read]))
        for coded in (False, True):
            order = ranked(whole, coded, 100 + size)
            if len(top := order[~np.isin(order, sample.rows)][:100]):
                found = yields(whole, top, np.zeros(len(top)))[-1].expected or Estimate()
                wrong = cases != coded
                shares = {
                    "precision": wrong[top].mean(),
                    "usual": wrong[whole.model.coded == coded].mean(),
                }
                rows.append({"coded": coded, **shares, **found.model_dump()})
    return rows


def stopped(task: str, data: Path, rule: Calibration, reviews: int) -> Rows:
    """Reviews by 90/95 readers that look every 50 charts, and stop at a fifth of the truth."""
    analysis, persons, cases = stored_task(task, data, rule)
    undrawn, rows = undrawn_sample(analysis, persons), []
    for seed in range(reviews):
        sample = undrawn.with_wave(min(1000, len(cases)), seed)
        read = read_by(cases[sample.rows], "adjudicated", (0.9, 0.95), seed)
        for size in range(100, len(read) + 1, 50):
            charts = Charts(replace(sample, rows=sample.rows[:size]), read[:size], margin=0.2)
            found = total(analysis, persons, cases, charts.answers())
            if charts.may_stop(Estimate(lower=found["lower"], upper=found["upper"])):
                break
        rows.append(found | {"charts": size})
    return rows


def total(
    analysis: Analysis, persons: pd.DataFrame, cases: Flags, answers: Answers | None
) -> dict[str, Any]:
    factors = factors_of(persons)
    whole = Breakdown(persons, factors, case_model(analysis, persons, factors, [answers])).total()
    ends = (summary(whole.corrected) or Estimate()).ends / cases.mean()
    return dict(zip(("estimate", "lower", "upper"), ends.tolist(), strict=True))


def tested(task: str, data: Path, rule: Calibration, draws: int) -> Rows:
    """A fifth have a perfect test. It may overrule codes, or by default leave the coded alone."""
    analysis, persons, cases = stored_task(task, data, rule)
    table = read_task(task, data).loc[persons["person_id"].astype(int)]
    features = table.drop(columns=["id", "label", "truth", "code_days"], errors="ignore")
    matrix, rows = sparse.csr_matrix(features.to_numpy(dtype=np.float32)), []
    for seed in range(draws):
        chosen = np.random.default_rng(seed).random(len(cases)) < _chances_of_a_test(table)
        given = persons.assign(reference=np.where(chosen, cases, np.nan))
        logits = fit_testing(Inputs(given, matrix, pd.DataFrame()), checked_settings(), Workers())
        given["testing_score"] = expit(logits)
        for overrules in (False, True):
            assumed = analysis.assumed.model_copy(update={"overrules_codes": overrules})
            answers = next(iter(tests_of(given, factors_of(given), assumed).answers), None)
            found, naive = total(analysis, given, cases, answers), cases[chosen].mean()
            own = {"overrules": overrules, "used": bool(answers), "naive": naive / cases.mean()}
            rows.append(found | own)
    return rows


def _chances_of_a_test(table: pd.DataFrame) -> Floats:
    """The odds rise with age and with visits, and are tripled by a code."""
    traits = table.filter(["age"]).join(np.log1p(table.filter(["visits"]))).fillna(0)
    log_odds = 0.6 * ((traits - traits.mean()) / traits.std()).fillna(0).sum(axis=1)
    log_odds = (log_odds + np.log(3) * table["label"]).to_numpy(dtype=float)[:, None]
    return risks_with_mean(log_odds, np.ones(len(table)), np.array([TESTED_SHARE]))[:, 0]
