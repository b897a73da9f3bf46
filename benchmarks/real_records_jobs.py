"""The runs behind `benchmarks.real_records`, each through a public function."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from benchmarks.jobs import CACHE
from benchmarks.real_records_data import MEPS, NHANES, read_task, write_cdm
from omop_pu import Run, estimate_table, run_study

CODE_DAYS, CDM, PLAIN = "code_days", "cdm", "plain"
MAIN_FORMS = [*((task, CODE_DAYS) for task in MEPS), *((task, PLAIN) for task in NHANES)]
OTHER_FORMS = [(task, form) for form in (PLAIN, CDM) for task in MEPS]
# The headline reads no other method, so the further forms of a task leave the others out.
HEADLINE_METHODS = ("roc_mixture", "repeat_codes")
STORED_RESULTS = {"prevalence", "methods", "coding", "leak", "verdict", "checks"}


def run_task(table: pd.DataFrame, form: str, methods: tuple[str, ...] | None) -> Run:
    if form == CDM:
        with TemporaryDirectory() as folder:
            return run_study(write_cdm(table, Path(folder)), folder, methods=methods, jobs=1)
    return estimate_table(
        table.drop(columns=["truth", *["code_days"] * (form == PLAIN)], errors="ignore"),
        "label",
        id_column="id",
        code_days="code_days" if form == CODE_DAYS else None,
        visits="visits",
        methods=methods,
        jobs=1,
    )


def real_run(task: str, form: str, data: Path) -> dict[str, Any]:
    table = read_task(task, data)
    run = run_task(table, form, None if (task, form) in MAIN_FORMS else HEADLINE_METHODS)
    found = run.persons.set_index(run.persons["person_id"].astype(int))
    persons = table.filter(["id", "truth", "label", "age", "female", "visits", "code_days"])
    persons.join(found.filter(["score", "probability"]), on="id").to_parquet(_persons(task, form))
    return {
        "truth": float(table["truth"].mean()),
        "warnings": [warning.code for warning in run.warnings],
        **run.model_dump(mode="json", include=STORED_RESULTS),
    }


def load_persons(task: str, form: str) -> pd.DataFrame:
    """The persons of a finished job, for benchmarks that need its scores and no new fit.

    The columns are `id`, `truth`, `label`, `age`, `female`, `visits`, `score`, `probability` and,
    for MEPS, `code_days`.
    """
    return pd.read_parquet(_persons(task, form))


def _persons(task: str, form: str) -> Path:
    return CACHE / real_run.__name__ / f"{task}-{form}.parquet"
