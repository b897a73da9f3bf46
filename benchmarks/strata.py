"""Strata and years on the simulator: coverage, differences found, and trends told apart."""

from typing import Any

import numpy as np

from benchmarks.accuracy import error_and_bias
from benchmarks.accuracy_jobs import STRATIFIED, whole_run, yearly_run
from benchmarks.jobs import run_jobs
from benchmarks.pages import benchmark_parser, markdown_table, publish
from benchmarks.populations import reported_seeds

# Which of the corrected prevalence and the sensitivity truly rises.
TRENDS = {"coding_rises": "coding_sensitivity", "disease_rises": "corrected"}

Runs = list[dict[str, Any]]


def share_of(hits: list[bool]) -> str:
    return f"{np.mean(hits):.1%} of {len(hits)}"


def strata_row(runs: Runs) -> list[object]:
    pairs = [
        (stratum["prevalence"], truth)
        for run in runs
        for stratum, truth in zip(run["strata"], run["strata_truths"], strict=True)
        if stratum["prevalence"]["corrected"]
    ]
    covers = [
        share_of(
            [found[key]["lower"] <= truth[name] <= found[key]["upper"] for found, truth in pairs]
        )
        for key, name in (
            ("corrected", "prevalence"),
            ("coding_sensitivity_interval", "sensitivity"),
            ("plausible", "prevalence"),
        )
    ]
    men = [men_against_women(run) for run in runs]
    return [len(runs), *covers, men.count("lower"), men.count("higher")]


def men_against_women(run: dict[str, Any]) -> str:
    [gap] = [each for each in run["differences"] if list(each["levels"]) == ["sex"]]
    direction = gap["coding_sensitivity"]["direction"]
    opposite = {"lower": "higher", "higher": "lower", "unclear": "unclear"}
    return direction if gap["levels"]["sex"] == "male" else opposite[direction]


def trend_row(runs: Runs, rising: str) -> list[object]:
    trends = [run["trends"][0] for run in runs if run["trends"]]
    right = {name: "higher" if name == rising else "unclear" for name in TRENDS.values()}
    ratios = [
        f"{np.mean([trend[name]['estimate'] for trend in trends]):.2f}"
        for name in ("coded", "corrected", "coding_sensitivity")
    ]
    told = sum(all(trend[name]["direction"] == right[name] for name in right) for trend in trends)
    years = [
        (stratum["prevalence"]["corrected"], truth)
        for run in runs
        for stratum, truth in zip(run["strata"], run["strata_truths"], strict=True)
    ]
    errors = [found["estimate"] / truth - 1 for found, truth in years]
    covers = share_of([found["lower"] <= truth <= found["upper"] for found, truth in years])
    return [len(runs), *ratios, told, error_and_bias(errors), covers]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--trend-seeds", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()

    strata, trends = [], []
    for name in STRATIFIED:
        jobs = [(name, seed, "roc_mixture", 1) for seed in reported_seeds(options.seeds)]
        strata.append([f"`{name}`", *strata_row(run_jobs(whole_run, jobs, options.jobs))])
    for name, rising in TRENDS.items():
        years = [(name, seed) for seed in reported_seeds(options.trend_seeds)]
        trends.append([f"`{name}`", *trend_row(run_jobs(yearly_run, years, options.jobs), rising)])
    covers = ["Prevalence interval covers", "Sensitivity interval covers", "Range covers"]
    ratios = ["Coded, 2019 / 2018", "Corrected", "Sensitivity"]
    of_years = ["A year's error (bias)", "Its interval covers"]
    tables = {
        "strata": markdown_table(
            ["Scenario", "Runs", *covers, "Men coded less", "Men coded more"], strata
        ),
        "trends": markdown_table(["Scenario", "Runs", *ratios, "Told apart", *of_years], trends),
    }
    publish("accuracy-strata.md", tables, options.update_docs)


if __name__ == "__main__":
    main()
