"""Every scenario of the simulator by every method: error, coverage, ranges and verdicts."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.accuracy_jobs import label_faults, peer_error, whole_run
from benchmarks.jobs import run_jobs
from benchmarks.pages import benchmark_parser, markdown_table, publish
from benchmarks.populations import reported_seeds
from omop_pu.estimation import ESTIMATORS
from synthetic_cdm import LEAK_CONCEPT_ID

SOUND = ("random", "weak", "rare", "complete")
SCENARIOS = (*SOUND, "selective", "hurdle", "subtypes", "ruleout", "leak", "nosignal")
FEATURE_METHODS = ("pulsnar", "km1", "km2", "tice")
FAR_OFF = 0.15
# Whole runs of `leak` and `ruleout`. Their own checks are measured on every seed.
FAULT_RUNS = 3

Runs = list[dict[str, Any]]


def slow_seeds(scenario: str, method: str) -> int:
    """PULSNAR is by far the slowest, so it runs only where it is meant to be at its best."""
    return int(scenario in ("selective", "subtypes")) if method == "pulsnar" else 2


def over_truth(runs: Runs, part: str, end: str) -> np.ndarray:
    return np.array([run["prevalence"][part][end] / run["truth"] for run in runs])


def error_and_bias(errors: Any) -> str:
    return f"{np.abs(errors).mean():.1%} ({np.mean(errors):+z.1%})" if len(errors) else "none"


def headline_row(runs: Runs) -> list[str]:
    estimated = [run for run in runs if run["prevalence"]["corrected"]]
    if not estimated:
        return [str(len(runs)), *["none"] * 6]
    estimate, lower, upper = (
        over_truth(estimated, "corrected", end) for end in ("estimate", "lower", "upper")
    )
    least, most = (over_truth(estimated, "plausible", end) for end in ("lower", "upper"))
    return [
        str(len(runs)),
        str(sum(run["prevalence"]["corrected"]["method"] == "repeat_codes" for run in estimated)),
        error_and_bias(estimate - 1),
        str(((lower <= 1) & (upper >= 1)).sum()),
        f"{((upper - lower) / 2 / estimate).mean():.1%}",
        str(((least <= 1) & (most >= 1)).sum()),
        f"{(most / least).mean():.2f}, {(most / least).max():.2f}",
    ]


def verdict_row(runs: Runs) -> list[object]:
    verdicts = Counter(run["verdict"] for run in runs)
    supported = [run for run in runs if run["verdict"] == "supported"]
    warnings = Counter(code for run in runs for code in run["warnings"])
    return [
        *(verdicts[name] for name in ("supported", "caution", "not_estimable")),
        (np.abs(over_truth(supported, "corrected", "estimate") - 1) > FAR_OFF).sum(),
        ", ".join(f"`{code}` {count}" for code, count in sorted(warnings.items())),
    ]


def method_errors(scenario: str, runs: Runs, jobs: int) -> dict[str, Any]:
    raw = pd.DataFrame([pd.Series(run["raw"], dtype=float) / run["truth"] - 1 for run in runs])
    errors: dict[str, Any] = {
        name: raw[name].dropna() if name in raw else [] for name in ESTIMATORS
    }
    for method in FEATURE_METHODS:
        seeds = reported_seeds(min(len(runs), slow_seeds(scenario, method)))
        errors[method] = run_jobs(peer_error, [(scenario, seed, method) for seed in seeds], jobs)
    return errors


def method_row(scenario: str, runs: Runs, jobs: int) -> list[str]:
    errors, coded = method_errors(scenario, runs, jobs), over_truth(runs, "coded", "estimate") - 1
    return [error_and_bias(each) for each in (coded, *(errors[name] for name in ESTIMATORS))]


def fault_table(seeds: int, jobs: int) -> str:
    leak, ruleout = (
        run_jobs(label_faults, [(scenario, seed) for seed in reported_seeds(seeds)], jobs)
        for scenario in ("leak", "ruleout")
    )
    named = [run["error_without"] for run in leak if LEAK_CONCEPT_ID in run["concepts"]]
    return markdown_table(
        [f"In {seeds} runs", "Result"],
        [
            ["`leak`: the leaking concept is named", len(named)],
            ["`leak`: error (bias) of the estimate without it", error_and_bias(named)],
            ["`ruleout`: the rule-out check fails", sum(run["rule_outs"] for run in ruleout)],
        ],
    )


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--rare-seeds", type=int, default=3, help="it has five times the persons")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()

    def runs_of(scenario: str, most: int, days: int = 1) -> Runs:
        seeds = reported_seeds(min(most, options.seeds))
        return run_jobs(whole_run, [(scenario, seed, days) for seed in seeds], options.jobs)

    fewer = {"rare": options.rare_seeds, "leak": FAULT_RUNS, "ruleout": FAULT_RUNS}
    plain = {name: runs_of(name, fewer.get(name, options.seeds)) for name in SCENARIOS}
    runs = {f"`{name}`": each for name, each in plain.items()} | {
        "`ruleout`, `min_code_days = 2`": runs_of("ruleout", FAULT_RUNS, days=2),
    }
    tables = {
        "headline": markdown_table(
            [
                "Scenario",
                "Runs",
                "Repeat codes lead",
                "Error (bias)",
                "Interval covers",
                "Half-width",
                "Range covers",
                "Range's upper / lower: mean, most",
            ],
            ([name, *headline_row(each)] for name, each in runs.items()),
        ),
        "verdicts": markdown_table(
            [
                "Scenario",
                "Supported",
                "Caution",
                "Not estimable",
                "Supported, over 15% off",
                "Warnings",
            ],
            ([name, *verdict_row(each)] for name, each in runs.items()),
        ),
        "methods": markdown_table(
            ["Scenario", "Counting codes", *(each.display_name for each in ESTIMATORS.values())],
            ([f"`{name}`", *method_row(name, each, options.jobs)] for name, each in plain.items()),
        ),
        "faults": fault_table(options.seeds, options.jobs),
    }
    publish("accuracy-simulator.md", tables, options.update_docs)


if __name__ == "__main__":
    main()
