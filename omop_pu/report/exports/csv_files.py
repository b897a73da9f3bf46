"""The report's tables as CSV."""

from collections import defaultdict
from typing import Any

import pandas as pd

from omop_pu.report.tables.answers import answer_tables
from omop_pu.report.tables.model import model_tables
from omop_pu.report.tables.population import population_tables
from omop_pu.report.tables.steps import steps_table
from omop_pu.report.tables.strata import strata_tables
from omop_pu.report.tables.table import Table
from omop_pu.report.tables.validation import validation_tables
from omop_pu.results.models import SharedResults, require_shared

HIDDEN_CELL = "-"


def csv_text(table: pd.DataFrame) -> str:
    safe = table.rename(columns=_as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = pd.Series([_as_text(cell) for cell in safe[name]], safe.index, dtype=object)
    return safe.to_csv(index=False, lineterminator="\n")


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    runnable = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if runnable and cell != HIDDEN_CELL else cell


def report_tables(results: SharedResults) -> dict[str, Table]:
    """Each table that has a row, by name."""
    groups = (population_tables, strata_tables, validation_tables, answer_tables, model_tables)
    tables = {name: table for group in groups for name, table in group(results).items()}
    tables["steps"] = steps_table(results)
    return {name: table for name, table in tables.items() if table.rows}


def data_frames(results: SharedResults) -> dict[str, pd.DataFrame]:
    """What each CSV file holds, by its name without the ending. Hidden values are missing."""
    return {name: pd.DataFrame(rows) for name, rows in _records(results).items()}


def csv_tables(results: SharedResults) -> dict[str, str]:
    # As objects, so that a count beside a hidden one is not written as a decimal.
    found = _records(results)
    return {name: csv_text(pd.DataFrame(rows, dtype=object)) for name, rows in found.items()}


def _records(results: SharedResults) -> dict[str, list[dict[str, Any]]]:
    require_shared(results)
    records: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for table in report_tables(results).values():
        records[table.file] += table.records or [row.record for row in table.rows]
    return records
