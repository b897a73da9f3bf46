"""Time and memory at 10,000, 100,000 and 1,000,000 persons, beside the published recipe."""

import json
from collections.abc import Callable
from itertools import product
from typing import Any

from benchmarks import scale_data
from benchmarks.jobs import CACHE, run_jobs
from benchmarks.pages import benchmark_parser, publish
from benchmarks.scale_estimates import scale_baseline, scale_pulscar
from benchmarks.scale_server import running_server, server_process_id
from benchmarks.scale_study import measure_study
from benchmarks.scale_tables import ENGINES, scale_tables

SIZES = [10_000, 100_000, 1_000_000]
JOBS = ["databases", "baseline", "pulscar", "studies"]


def scale_matrix(persons: int) -> dict[str, float]:
    _, features, truth = scale_data.population(persons)
    return {
        "records": scale_data.count_records(persons),
        "population": features.matrix.shape[0],
        "features": features.matrix.shape[1],
        "cells": features.matrix.nnz,
        "truth": float(truth["case"].mean()),
    }


def scale_study(engine: str, persons: int) -> dict[str, Any]:
    if engine == "duckdb":
        return measure_study(str(scale_data.duckdb_file(persons)), None)
    with running_server():
        return measure_study(scale_data.postgresql_database(persons), server_process_id())


def run(jobs: list[str], sizes: list[int], engines: list[str]) -> None:
    """One job at a time, so that none slows another."""
    each_size = [(persons,) for persons in sizes]
    run_jobs(scale_matrix, each_size, 1)
    if "databases" in jobs and "postgresql" in engines:
        with running_server():
            for persons in sizes:
                scale_data.postgresql_database(persons)
    if "baseline" in jobs:
        run_jobs(scale_baseline, each_size, 1)
    if "pulscar" in jobs:
        run_jobs(scale_pulscar, each_size, 1)
    if "studies" in jobs:
        run_jobs(scale_study, product(engines, sizes), 1)


def measured(job: Callable[..., Any], prefix: str = "") -> dict[int, Any]:
    paths = (CACHE / job.__name__).glob(f"{prefix}*.json")
    by_size = {int(path.stem.removeprefix(prefix)): path for path in paths}
    return {persons: json.loads(by_size[persons].read_text()) for persons in sorted(by_size)}


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument(
        "--run", nargs="*", choices=JOBS, default=JOBS, help="name none to only print the tables"
    )
    parser.add_argument("--persons", nargs="+", type=int, default=SIZES)
    parser.add_argument("--engine", nargs="+", choices=list(ENGINES), default=list(ENGINES))
    options = parser.parse_args()
    if options.run:
        run(options.run, options.persons, options.engine)
    studies = {
        (engine, persons): study
        for engine in ENGINES
        for persons, study in measured(scale_study, f"{engine}-").items()
    }
    data, baseline, ours = map(measured, (scale_matrix, scale_baseline, scale_pulscar))
    publish("scale.md", scale_tables(data, baseline, ours, studies), options.update_docs)


if __name__ == "__main__":
    main()
