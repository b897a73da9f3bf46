"""Time and peak memory of `omop-pu regress` on a large table, each in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.pages import benchmark_parser, markdown_table, publish

FORMULAS = ("case ~ exposed + age + sex", "case ~ exposed + age + sex + C(site) + visits + bmi")


def made_up_table(persons: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    case = rng.random(persons) < 0.1
    days = case * rng.poisson(1, persons)
    columns = {
        "id": np.arange(persons),
        "coded": (days > 0) * 1,
        "days": days,
        "exposed": rng.integers(2, size=persons),
        "age": rng.integers(18, 90, persons),
        "sex": rng.choice(["female", "male"], persons),
        "site": rng.choice(list("abcdef"), persons),
        "visits": rng.poisson(8, persons),
        "bmi": rng.normal(27, 5, persons).round(1),
        "symptom": (rng.normal(size=persons) + 2 * case).round(1),
    }
    return pd.DataFrame(columns)


def measured(*arguments: object) -> list[str]:
    """Run a command, and give its CPU seconds and its peak memory in GB. It needs Linux."""
    command = [sys.executable, "-m", "omop_pu", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments[0]} failed.")
    return [f"{usage.ru_utime + usage.ru_stime:.0f}", f"{usage.ru_maxrss / 1e6:.2f}"]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--persons", type=int, default=250_000)
    options = parser.parse_args()
    with TemporaryDirectory() as home:
        table = Path(home, "table.parquet")
        folder = Path(home, "run")
        made_up_table(options.persons).to_parquet(table)
        roles = ["--label", "coded", "--id", "id", "--code-days", "days", "--visits", "visits"]
        methods = ["--method", "roc_mixture,repeat_codes"]
        measured("estimate", table, *roles, *methods, "--by", "sex", "--out", folder)
        rows = [[f"`{formula}`", *measured("regress", folder, formula)] for formula in FORMULAS]
    headings = [f"Formula, among {options.persons:,} persons", "CPU s", "Peak GB"]
    publish("regress_scale", {"regress": markdown_table(headings, rows)}, options.update_docs)


if __name__ == "__main__":
    main()
