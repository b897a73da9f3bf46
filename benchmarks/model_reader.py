"""What a language model's reading saves, on the real tasks, and beside ppi-python.

The verdicts are simulated from each task's truth. The sampling and the estimates are the product's.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks import real_reviews, real_tables
from benchmarks.pages import benchmark_parser, markdown_table, publish
from benchmarks.real_records import Benchmark, add_data_option
from benchmarks.real_tasks import Row, Task, over_truth
from benchmarks.real_variants import UNEQUAL, WEIGHTED
from omop_pu.estimation.inputs import Flags
from omop_pu.prevalence.characteristics import screening_accuracy
from omop_pu.prevalence.charts import Chart, Charts
from omop_pu.prevalence.evidence import Evidence, undrawn_sample
from omop_pu.prevalence.sample import Sample
from omop_pu.prevalence.screening import further_sent, screened
from omop_pu.prevalence.verdicts import Verdict
from omop_pu.results.estimate import Estimate

SENT = 5000


class Reader(NamedTuple):
    """The chances of a yes, and of leaving a case's chart unread."""

    coded_cases: float
    uncoded_cases: float
    others: float
    unread_cases: float = 0


READERS = {
    "good": Reader(0.9, 0.9, 0.03),
    "useless": Reader(0.1, 0.1, 0.1),
    "blind": Reader(0.95, 0.3, 0.03),
    "failing": Reader(0.9, 0.9, 0.03, unread_cases=0.3),
}
UNREAD_OTHERS = 0.1
"""Of a failing reader, whose failures thus go with the disease."""


def verdicts_of(task: Task, reader: Reader, seed: int) -> np.ndarray:
    """Give the verdict that each person's chart would get."""
    chances = np.random.default_rng([seed, 3]).random((2, len(task.cases)))
    of_cases = np.where(task.table["label"], reader.coded_cases, reader.uncoded_cases)
    says_yes = chances[0] < np.where(task.cases, of_cases, reader.others)
    verdicts = np.where(says_yes, Verdict.YES, Verdict.NO)
    if reader.unread_cases:
        is_unread = chances[1] < np.where(task.cases, reader.unread_cases, UNREAD_OTHERS)
        verdicts[is_unread] = Verdict.UNREAD
    return verdicts


def two_phases(task: Task, verdicts: np.ndarray, before: int, after: int, seed: int) -> Sample:
    """Draw so many of people's charts before the model reads, and so many after."""
    sample = undrawn_sample(task.modeller.analysis, task.modeller.persons)
    if before:
        sample = sample.with_wave(before, seed)
    count = min(SENT, len(verdicts)) - before
    sent = np.r_[sample.rows, further_sent(sample, sample.rows, count, seed)]
    coded = task.modeller.persons["coded"].to_numpy(dtype=bool)
    sample = screened(sample, coded, sent, verdicts[sent])
    return sample.with_wave(after, seed, task.cases[sample.rows].astype(float)) if after else sample


def answered(task: Task, sample: Sample) -> Charts:
    return Charts(sample, [Chart(bool(case)) for case in task.cases[sample.rows]])


def read_by_a_model(
    name: str, data: Path, reader: str, before: int, after: int, seed: int
) -> list[Row]:
    task = Task.stored(name, data)
    sample = two_phases(task, verdicts_of(task, READERS[reader], seed), before, after, seed)
    return task.judged(Evidence(charts=answered(task, sample)), by_group=name.endswith(UNEQUAL))


def model_accuracy(name: str, data: Path, reader: str, seed: int) -> list[Row]:
    """Judge the sensitivity and specificity that the report gives, against the population's."""
    task = Task.stored(name, data)
    verdicts = verdicts_of(task, READERS[reader], seed)
    sample = two_phases(task, verdicts, 0, 300, seed)
    whole = task.modeller.breakdown(Evidence(charts=answered(task, sample)))
    assert sample.screening
    [found] = screening_accuracy(whole, sample.screening).values()
    sensitivity = np.mean(verdicts[task.cases] == Verdict.YES)
    specificity = np.mean(verdicts[~task.cases] == Verdict.NO)
    return [
        {"kind": "sensitivity", **over_truth(found.sensitivity, sensitivity)},
        {"kind": "specificity", **over_truth(found.specificity, specificity)},
    ]


def by_ppi(name: str, data: Path, charts: int, seed: int) -> list[Row]:
    """Give ppi-python the good reader's verdicts and the same numbers of charts, in two ways.

    Its own design is a simple random sample. It also gets our stratified draws, with their weights.
    """
    task = Task.stored(name, data)
    verdicts = verdicts_of(task, READERS["good"], seed)
    sent = np.random.default_rng([seed, 4]).permutation(len(verdicts))[:SENT]
    at_random = _ppi(task.cases, verdicts, sent[:charts], sent[charts:])

    sample = two_phases(task, verdicts, 0, charts, seed)
    answers = answered(task, sample).weighted_answers
    weights = sample.last_phase.weights
    assert weights is not None
    sent = np.flatnonzero(weights)
    ours = _ppi(task.cases, verdicts, answers.rows, sent, answers.weights, weights[sent])
    return [
        {"kind": "random", **over_truth(at_random, task.truth)},
        {"kind": "stratified", **over_truth(ours, task.truth)},
    ]


def _ppi(
    cases: Flags,
    verdicts: np.ndarray,
    read: np.ndarray,
    sent: np.ndarray,
    weights: np.ndarray | None = None,
    weights_of_sent: np.ndarray | None = None,
) -> Estimate:
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    samples = (cases[read] * 1.0, verdicts[read] * 1.0, verdicts[sent] * 1.0)
    options = {"w": weights, "w_unlabeled": weights_of_sent}
    estimate = ppi_mean_pointestimate(*samples, **options)
    lower, upper = ppi_mean_ci(*samples, alpha=0.05, **options)
    return Estimate.of(np.ravel([estimate, lower, upper]).clip(1e-6))


def _totals(rows: pd.DataFrame, kind: str = "total") -> pd.DataFrame:
    return rows[rows["kind"] == kind]


def tables(benchmark: Benchmark) -> dict[str, str]:
    reviews = benchmark.reviews
    some = max(reviews // 2, 1)

    def repeated(
        count: int, job: Callable[..., Any], *more: object, variant: str = ""
    ) -> pd.DataFrame:
        every = (benchmark.each(job, *more, seed, variant=variant) for seed in range(count))
        return pd.concat(every, ignore_index=True)

    def read(reader: str, before: int, after: int, count: int, variant: str = "") -> pd.DataFrame:
        return repeated(count, read_by_a_model, reader, before, after, variant=variant)

    without = _totals(benchmark.each(real_reviews.reviewed, 300, 20))
    designs = {
        "No model, 300 charts": without,
        "A good model, 300 charts": read("good", 0, 300, reviews),
        "A good model, 100 charts": read("good", 0, 100, reviews),
        "A useless model, 300 charts": read("useless", 0, 300, reviews),
        "One that misses the uncoded cases, 300 charts": read("blind", 0, 300, reviews),
        "A good one that fails more often on cases, 300 charts": read("failing", 0, 300, some),
        "A good model, after all 300 charts were drawn": read("good", 300, 0, some),
    }
    rows = []
    for title, judged in designs.items():
        totals = _totals(judged)
        ratio = (totals["estimate"] - 1).abs().mean() / (without["estimate"] - 1).abs().mean()
        design_based = real_tables.measures(real_tables.part(totals, "design"))[:2]
        rows.append([title, *real_tables.measures(totals)[:2], f"{ratio:.2f}", *design_based])
    headings = ["Evidence", "Error", "Coverage", "Error against no model"]

    side_by_side = {}
    for charts in (300, 100):
        theirs = repeated(reviews, by_ppi, charts)
        side_by_side[f"omop-pu, {charts} charts"] = _totals(read("good", 0, charts, reviews))
        side_by_side[f"ppi-python, {charts} at random"] = _totals(theirs, "random")
        side_by_side[f"ppi-python, our {charts} charts"] = _totals(theirs, "stratified")

    few = max(reviews // 5, 1)
    further = {
        "The prevalence in a weighted sample": _totals(read("good", 0, 300, few, WEIGHTED)),
        "A ratio under unequal detection": _totals(read("good", 0, 300, few, UNEQUAL), "exposed"),
    }
    for reader, title in (("good", "The good model's"), ("blind", "The missing model's")):
        measured = repeated(few, model_accuracy, reader)
        for kind in ("sensitivity", "specificity"):
            further[f"{title} {kind}"] = _totals(measured, kind)
    return {
        "model_reader": markdown_table([*headings, "Design-based: error", "Coverage"], rows),
        "beside_ppi": real_tables.accuracy(side_by_side),
        "further_figures": real_tables.accuracy(further),
    }


def main() -> None:
    parser = benchmark_parser(__doc__)
    add_data_option(parser)
    parser.add_argument("--reviews", type=int, default=10, help="for each task")
    options = parser.parse_args()
    benchmark = Benchmark(options.data, options.reviews, options.jobs)
    publish("model_reader", tables(benchmark), options.update_docs)


if __name__ == "__main__":
    main()
