"""What reviewed charts and tests in the data buy, on the real tasks and on the simulator."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.answers_jobs import SIZES, Found, answered_task
from benchmarks.jobs import run_jobs
from benchmarks.pages import benchmark_parser, markdown_table, publish
from benchmarks.real_records_data import MEPS, NHANES

REAL, SIMULATED = (*MEPS, *NHANES), ("hurdle", "ruleout")
Column = Callable[[Found], float]


def error(rows: Sequence[Found], key: str = "error") -> float:
    return float(np.mean([abs(row[key]) for row in rows]))


def strata(found: Found, crossed: bool) -> list[Found]:
    return [x for draw in found["whole"] for x in draw["strata"] if x["crossed"] == crossed]


def table(tasks: dict[str, Found], columns: dict[str, Column], style: str = ".1%") -> str:
    cells = pd.DataFrame({name: map(column, tasks.values()) for name, column in columns.items()})
    cells.index = pd.Index([f"`{task}`" for task in tasks])
    cells.loc["**Mean of the real tasks**"] = cells[: len(REAL)].mean()
    rows = [[name, *(format(x, style) for x in row)] for name, row in cells.iterrows()]
    return markdown_table(["Task", *columns], rows)


def of_draws(name: str, key: str) -> Column:
    return lambda found: error(found[name], key)


def of_strata(crossed: bool, key: str) -> Column:
    return lambda found: error(strata(found, crossed), key)


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    names = (*REAL, *SIMULATED)
    found = run_jobs(answered_task, [(task, options.data) for task in names], options.jobs)
    tasks = dict(zip(names, found, strict=True))
    reviews = {f"{size:,} charts": str(size) for size in SIZES} | {"100, then 200": "waves"}
    in_strata = {"Records": "records", "Own charts": "own", "Ours": "error", "Covers": "covers"}
    tests = {"Share positive": "naive", "Ours": "error", "Covers": "covers"}
    tables = {
        "error": table(
            tasks,
            {"Records alone": lambda each: abs(each["records"]["error"])}
            | {title: of_draws(name, "error") for title, name in reviews.items()},
        ),
        "coverage": table(tasks, {title: of_draws(k, "covers") for title, k in reviews.items()}),
        "strata": table(
            tasks,
            {
                f"{title}{', crossed' * crossed}": of_strata(crossed, key)
                for crossed in (False, True)
                for title, key in in_strata.items()
            },
        ),
        "brier": table(
            tasks,
            {
                "Records alone": of_draws("whole", "brier_before"),
                "300 charts": of_draws("whole", "brier"),
            },
            ".4f",
        ),
        "tests": table(
            tasks,
            {title: of_draws("tests", key) for title, key in tests.items()}
            | {"Tests lead": lambda x: np.mean([t["basis"] == "reference" for t in x["tests"]])},
        ),
    }
    publish("accuracy-answers.md", tables, options.update_docs)


if __name__ == "__main__":
    main()
