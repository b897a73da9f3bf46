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


def table(tasks: dict[str, Found], columns: dict[str, Column]) -> str:
    cells = pd.DataFrame({name: map(column, tasks.values()) for name, column in columns.items()})
    cells.index = pd.Index([f"`{task}`" for task in tasks])
    cells.loc["**Mean of the real tasks**"] = cells[: len(REAL)].mean()
    styles = [".4f" if name.startswith("Brier") else ".1%" for name in columns]
    rows = [[name, *map(format, row, styles)] for name, row in cells.iterrows()]
    return markdown_table(["Task", *columns], rows)


def summary(tasks: dict[str, Found], measures: dict[str, Column]) -> str:
    values = {name: [each(tasks[task]) for task in REAL] for name, each in measures.items()}
    rows = [[name, *(f"{f(x):.1%}" for f in (np.mean, min, max))] for name, x in values.items()]
    return markdown_table(["Over the real tasks", "Mean", "Lowest", "Highest"], rows)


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
    in_strata = {"Records": "records", "Own charts": "own", "Ours": "error"}
    others = {
        **{f"Coverage, {title}": of_draws(name, "covers") for title, name in reviews.items()},
        "Coverage, strata": of_strata(False, "covers"),
        "Coverage, crossings": of_strata(True, "covers"),
        **{f"Error, crossings: {k.lower()}": of_strata(True, x) for k, x in in_strata.items()},
    }
    tests = {
        "Error of the share positive": of_draws("tests", "naive"),
        "Error of the headline": of_draws("tests", "error"),
        "Coverage": of_draws("tests", "covers"),
        "Tests lead": lambda x: float(np.mean([t["basis"] == "reference" for t in x["tests"]])),
    }
    tables = {
        "error": table(
            tasks,
            {"Records alone": lambda each: abs(each["records"]["error"])}
            | {title: of_draws(name, "error") for title, name in reviews.items()},
        ),
        "strata": table(
            tasks,
            {title: of_strata(False, key) for title, key in in_strata.items()}
            | {"Brier, records": of_draws("whole", "brier_before")}
            | {"Brier, charts": of_draws("whole", "brier")},
        ),
        "coverage": summary(tasks, others),
        "tests": summary(tasks, tests),
        "every_task": table(tasks, others | tests),
    }
    publish("accuracy-answers.md", tables, options.update_docs)


if __name__ == "__main__":
    main()
