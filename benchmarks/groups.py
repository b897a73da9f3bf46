"""Ratios between groups, on the simulator and the real tasks, and the pooling of five sites."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.answers import REAL
from benchmarks.answers_jobs import AGES, SETTINGS, STUDY, Found, estimated, task_inputs
from benchmarks.jobs import run_jobs
from benchmarks.pages import benchmark_parser, markdown_table, publish
from benchmarks.populations import population, reported_seeds
from omop_pu import Results, Scorer, run_study
from omop_pu.analysis.answers.review import undrawn_sample, with_review
from omop_pu.analysis.fit import fit
from omop_pu.analysis.settings import Assumptions
from omop_pu.estimation.inputs import Flags
from omop_pu.stats.pooling import pool
from omop_pu.validation.answers.sample import Sample
from omop_pu.validation.groups import age_groups
from omop_pu.validation.workers import Workers
from synthetic_cdm import SCENARIOS, simulate
from synthetic_cdm.exposure import CONCEPT_ID

EXPOSURES = ("exposure_coding", "exposure_both")
SITES = ("random", "complete", "selective", "hurdle", "subtypes")
PERSONS, REVIEWS, SITE_DRAWS = 30_000, 20, 100


def _judged(coded: object, corrected: object, truth: float) -> Found:
    ends = vars(corrected)
    return {
        "codes": vars(coded)["estimate"] / truth - 1,
        "error": ends["estimate"] / truth - 1,
        "covers": bool(ends["lower"] <= truth <= ends["upper"]),
    }


def exposure_run(scenario: str, seed: int) -> Found:
    cdm, groups = simulate(PERSONS, scenario, seed), {"exposed": {"concept_ids": [CONCEPT_ID]}}
    study = STUDY.replace(strata={"by": [["exposed"]], "groups": groups})
    run = run_study(study, cdm.tables, methods=SETTINGS.methods, seed=seed, jobs=1)
    truth = cdm.truth.set_index("person_id").loc[run.persons["person_id"]]
    [gap], rates = run.differences, truth.groupby("exposed")["case"].mean()
    assert gap.standardised is not None
    adjusted = gap.standardised.coded_ratio, gap.standardised.corrected_ratio
    return {
        "crude": _judged(gap.coded_ratio, gap.corrected_ratio, rates[True] / rates[False]),
        "standardised": _judged(*adjusted, SCENARIOS[scenario].exposure_risk_ratio or 1),
    }


def real_ratios(task: str, data: Path) -> Found:
    inputs, cases = task_inputs(task, data)
    results, persons = estimated(inputs, fit(inputs, SETTINGS, Workers()), Assumptions.of(STUDY))
    factors = {"sex": persons["sex"], "age_group": age_groups(persons["age"], AGES)}

    def ratios(found: Results) -> list[Found]:
        rates = {
            name: pd.Series(cases).groupby(x, observed=True).mean() for name, x in factors.items()
        }
        return [
            _judged(
                row.coded_ratio,
                row.corrected_ratio,
                rates[row.factor][row.levels[row.factor]]
                / rates[row.factor][row.reference[row.factor]],
            )
            | {"factor": row.factor}
            for row in found.differences
            if len(row.levels) == 1 and row.coded_ratio
        ]

    reviewed, undrawn = [], undrawn_sample(persons)
    for seed in range(REVIEWS):
        sample = undrawn.with_wave(300, seed)
        answers = cases[sample.rows].astype(float)
        reviewed += ratios(with_review(results, persons, sample, answers, np.isnan(answers))[0])
    return {"records": ratios(results), "review": reviewed}


def pooled_sites(first_seed: int) -> list[Found]:
    """Each site has a seed of its own, so that no two hold the same persons."""
    sites: list[tuple[Sample, Flags]] = []
    for k, scenario in enumerate(SITES):
        cohort, features, truth = population(scenario, first_seed + k)
        scores = Scorer().score(features.matrix, cohort.coded).probabilities
        sites.append((Sample.undrawn(cohort.coded, scores), truth["case"].to_numpy(dtype=bool)))
    rows, true = [], SCENARIOS["random"].prevalence
    for draw in range(SITE_DRAWS):
        drawn = [
            (x.with_wave(200, len(SITES) * draw + k), cases) for k, (x, cases) in enumerate(sites)
        ]
        own = [
            x
            for sample, cases in drawn
            if (x := sample.tally(cases[sample.rows].astype(float)).prevalence())
        ]
        found = pool(own, [(x.lower, x.upper) for x in own]).mean
        rows.append(
            {
                "error": found.estimate / true - 1,
                "covers": found.lower <= true <= found.upper,
                "width": found.upper - found.lower,
                "site_width": np.mean([x.upper - x.lower for x in own]),
            }
        )
    return rows


def _means(rows: list[Found], keys: tuple[str, ...] = ("codes", "error", "covers")) -> list[object]:
    return [len(rows), *(f"{np.mean([abs(row[key]) for row in rows]):.1%}" for key in keys)]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=-1)
    options, exposures = parser.parse_args(), []
    sites = run_jobs(pooled_sites, [(seed,) for seed in reported_seeds(5)], options.jobs)
    for scenario in EXPOSURES:
        runs = run_jobs(
            exposure_run, [(scenario, x) for x in reported_seeds(options.seeds)], options.jobs
        )
        exposures += [
            [f"`{scenario}`, {kind}", *_means([run[kind] for run in runs])] for kind in runs[0]
        ]
    tasks = run_jobs(real_ratios, [(task, options.data) for task in REAL], options.jobs)
    real = [
        [
            f"{title}, {basis_title}",
            *_means([x for task in tasks for x in task[basis] if x["factor"] == factor]),
        ]
        for factor, title in (("sex", "Sex"), ("age_group", "Age group"))
        for basis, basis_title in (("records", "records alone"), ("review", "300 charts"))
    ]
    headings = ["Ratios", "Error from codes", "Error, corrected", "Interval covers"]
    pooled = _means(
        [row for each in sites for row in each], ("error", "covers", "width", "site_width")
    )
    tables = {
        "exposures": markdown_table(["Scenario", *headings], exposures),
        "real": markdown_table(["Groups", *headings], real),
        "pooled": markdown_table(
            ["Studies", "Error", "Interval covers", "Its width", "A single site's"], [pooled]
        ),
    }
    publish("accuracy-groups.md", tables, options.update_docs)


if __name__ == "__main__":
    main()
