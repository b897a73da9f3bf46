"""Whole studies of simulated populations: the total, an exposure, the years and faulty records."""

from collections.abc import Sequence
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.formula.api import glm
from statsmodels.genmod.families import Poisson

from benchmarks.jobs import run_jobs
from benchmarks.pages import benchmark_parser, markdown_table, publish
from benchmarks.populations import STUDY, as_duckdb, reported_seeds
from omop_pu import Run, estimate_review, regress, run_study, sample_review
from synthetic_cdm import STUDY_END, SyntheticCdm, simulate
from synthetic_cdm.exposure import CONCEPT_ID

FORMULA = "case ~ exposed + age + sex"
BY_YEAR = {"strata": {"by": [["year"]]}}
STUDIES: dict[str, dict[str, Any]] = {
    "": {},
    "by year": BY_YEAR,
    "by exposure": {
        "strata": {"by": [["exposed"]], "groups": {"exposed": {"concept_ids": [CONCEPT_ID]}}}
    },
    "one day and a look-back": {
        "period": {"start": STUDY_END, "end": STUDY_END},
        "condition": {"lookback_days": 730},
    },
    "too few codes listed": {
        "condition": {
            "preset": None,
            "icd9cm": [],
            "concept_ids": [],
            "icd10cm": ["F43.10", "F43.11"],
        }
    },
}
TOTALS = (
    "random",
    "complete",
    "weak",
    "selective",
    "hurdle",
    "subtypes",
    "ruleout",
    "false_codes",
    "leak",
)
EXPOSURES = ("unequal_detection", "exposure_coding", "exposure_both")
FAULTS = (
    *((name, "") for name in ("short_observation", "empty_records", "uncoded_visits")),
    *((name, "") for name in ("uncoded_site", "duplicates")),
    ("hurdle", "one day and a look-back"),
    ("random", "too few codes listed"),
)
# The true prevalence of 2019 over that of 2018.
TRENDS = {"hurdle": 1, "coding_rises": 1, "disease_rises": 1.5}

Runs = Sequence[dict[str, Any]]


def simulated_run(scenario: str, study: str, persons: int, seed: int) -> tuple[Run, SyntheticCdm]:
    """With the methods that can lead, and PULSCAR beside them."""
    cdm, methods = simulate(persons, scenario, seed), ["roc_mixture", "repeat_codes"]
    with as_duckdb(cdm) as path:
        return run_study(STUDY.replace(**STUDIES[study]), path, methods=methods, jobs=1), cdm


def whole_study(scenario: str, study: str, persons: int, seed: int) -> dict[str, Any]:
    run, cdm = simulated_run(scenario, study, persons, seed)
    truth = cdm.truth.set_index("person_id").loc[run.persons["person_id"]]
    found = run.model_dump(mode="json", include={"prevalence", "trends"})
    found["pulscar"] = run.methods["pulscar"].prevalence
    found["failed"] = [
        x.code for x in run.checks if x.status == "failed" and x.code != "records_alone"
    ]
    return found | {"truth": float(truth["case"].mean())}


def exposure_regressed(scenario: str, persons: int, seed: int) -> dict[str, Any]:
    """The exposure's adjusted ratio, from records alone and with 300 charts, and on the truth."""
    cdm, found = simulate(persons, scenario, seed), {}
    with as_duckdb(cdm) as path, TemporaryDirectory() as out:
        study, methods = STUDY.replace(**STUDIES["by exposure"]), ["roc_mixture", "repeat_codes"]
        run = run_study(study, path, out, methods=methods, jobs=1)
        truth = cdm.truth.set_index("person_id")[["case", "exposed"]].astype(int)
        found["records"] = regress(out, FORMULA).terms["exposed"].model_dump()
        sheet = pd.read_csv(sample_review(out, 300, seed))
        estimate_review(out, sheet.assign(case=sheet["person_id"].map(truth["case"])))
        found["charts"] = regress(out, FORMULA).terms["exposed"].model_dump()
    known = run.persons.join(truth, "person_id")
    return found | {"truth": np.exp(glm(FORMULA, known, family=Poisson()).fit().params["exposed"])}


def regression_row(runs: Runs) -> list[str]:
    truths = [run["truth"] for run in runs]
    coded = ends([run["charts"]["of_codes"] for run in runs], truths)
    found = (ends([run[basis] for run in runs], truths) for basis in ("records", "charts"))
    return [error(coded[0]), *(cell for x in found for cell in (error(x[0]), held(x)))]


def ends(estimates: Sequence[dict[str, float]], truths: Sequence[float]) -> np.ndarray:
    """The estimates and their limits over the truth, as three rows."""
    return (
        np.array([[x[end] for x in estimates] for end in ("estimate", "lower", "upper")]) / truths
    )


def error(over_truth: Any) -> str:
    misses = np.asarray(over_truth) - 1
    return f"{np.abs(misses).mean():.1%} ({misses.mean():+z.1%})"


def held(found: np.ndarray) -> str:
    return f"{((found[1] <= 1) & (found[2] >= 1)).sum()} of {found.shape[1]}"


def total_row(runs: Runs) -> list[str]:
    truths = [run["truth"] for run in runs]
    coded, found = (
        ends([x["prevalence"][key] for x in runs], truths) for key in ("coded", "corrected")
    )
    pulscar = [run["pulscar"] / run["truth"] for run in runs]
    return [error(coded[0]), error(pulscar), error(found[0]), held(found)]


def year_row(runs: Runs, truth: float) -> list[str]:
    trends = [run["trends"][0] for run in runs]
    coded = ends([trend["coded"] for trend in trends], [truth] * len(runs))
    corrected = ends([trend["corrected"] for trend in trends], [truth] * len(runs))
    return [error(coded[0]), error(corrected[0]), held(corrected)]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=4, help="the most runs of one scenario")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()

    def runs(scenario: str, study: str, persons: int, seeds: int) -> Runs:
        arguments = [(scenario, study, persons, seed) for seed in reported_seeds(seeds)]
        return run_jobs(whole_study, arguments, options.jobs)

    few = min(options.seeds, 2)
    years = [
        [f"`{name}`", *year_row(runs(name, "by year", 40_000, few), truth)]
        for name, truth in TRENDS.items()
    ]
    totals = []
    for name in TOTALS:
        seeds = options.seeds if name in ("random", "complete", "false_codes") else few
        totals.append([f"`{name}`", *total_row(runs(name, "", 40_000, seeds))])
    faults = []
    for name, study in FAULTS:
        found = runs(name, study, 20_000, few)
        failed = [f"`{x}`" for x in found[0]["failed"] if x in found[-1]["failed"]]
        faults.append(
            [f"`{name}`{study and ', '}{study}", *total_row(found)[2:], ", ".join(failed)]
        )
    regressions = []
    for name in EXPOSURES:
        arguments = [(name, 30_000, seed) for seed in reported_seeds(options.seeds)]
        regressions.append(
            [f"`{name}`", *regression_row(run_jobs(exposure_regressed, arguments, options.jobs))]
        )
    tables = {
        "simulated_regressions": markdown_table(
            ["Scenario", "From codes", "Records alone", "Covers", "300 charts", "Covers"],
            regressions,
        ),
        "simulated_totals": markdown_table(
            ["Scenario", "Counting codes", "PULSCAR", "omop-pu", "Covers"], totals
        ),
        "years": markdown_table(["Scenario", "From codes", "omop-pu", "Covers"], years),
        "faults": markdown_table(
            ["Data and study", "omop-pu", "Covers", "Checks that failed"], faults
        ),
    }
    publish("simulator", tables, options.update_docs)


if __name__ == "__main__":
    main()
