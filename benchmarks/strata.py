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
SMALL_SAMPLES = (4_000, 12_000)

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
    # No scenario ties coding to race or ethnicity, so any such claim is false.
    claims = [
        each["coding_sensitivity"]["direction"] != "unclear"
        for run in runs
        for each in run["differences"]
        if each["factor"] in ("race", "ethnicity")
    ]
    return [len(runs), *covers, men.count("lower"), men.count("higher"), share_of(claims)]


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


def small_year_row(runs: Runs) -> list[object]:
    years = [
        (stratum, found, found["estimate"] / truth - 1, found["lower"] <= truth <= found["upper"])
        for run in runs
        for stratum, truth in zip(run["strata"], run["strata_truths"], strict=True)
        if (found := stratum["prevalence"]["corrected"])
    ]
    return [
        round(np.mean([stratum["population"]["coded"] for stratum, *_ in years])),
        error_and_bias([error for *_, error, _ in years]),
        share_of([covers for *_, covers in years]),
        sum(x["verdict"] == "supported" and abs(error) > 0.2 for x, _, error, _ in years),
    ]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--trend-seeds", type=int, default=5)
    parser.add_argument("--small-seeds", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()

    strata, trends = [], []
    for name in STRATIFIED:
        jobs = [(name, seed, 1) for seed in reported_seeds(options.seeds)]
        strata.append([f"`{name}`", *strata_row(run_jobs(whole_run, jobs, options.jobs))])
    for name, rising in TRENDS.items():
        years = [(name, seed, 40_000) for seed in reported_seeds(options.trend_seeds)]
        trends.append([f"`{name}`", *trend_row(run_jobs(yearly_run, years, options.jobs), rising)])
    small = []
    for size in SMALL_SAMPLES:
        years = [("coding_rises", seed, size) for seed in reported_seeds(options.small_seeds)]
        small.append([f"{size:,}", *small_year_row(run_jobs(yearly_run, years, options.jobs))])
    covers = ["Prevalence interval covers", "Sensitivity interval covers", "Range covers"]
    ratios = ["Coded, 2019 / 2018", "Corrected", "Sensitivity"]
    of_years = ["A year's error (bias)", "Its interval covers"]
    tables = {
        "strata": markdown_table(
            ["Scenario", "Runs", *covers, "Men coded less", "Men coded more", "False disparities"],
            strata,
        ),
        "trends": markdown_table(["Scenario", "Runs", *ratios, "Told apart", *of_years], trends),
        "small": markdown_table(
            ["Persons", "Coded in a year", *of_years, "Supported, over 20% off"], small
        ),
    }
    publish("accuracy-strata.md", tables, options.update_docs)


if __name__ == "__main__":
    main()
