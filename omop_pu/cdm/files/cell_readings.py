"""Choose the one way in which a column of text reads as its CDM type, or refuse it."""

from dataclasses import dataclass, replace

from duckdb import (
    ColumnExpression,
    DuckDBPyConnection,
    DuckDBPyRelation,
    Expression,
    FunctionExpression,
    dtype,
)

from omop_pu.cdm.db.duckdb_connection import duckdb_sql
from omop_pu.core.errors import InputError


@dataclass(frozen=True)
class Readings:
    """Macros of duckdb_readings.sql. Each gives NULL for a cell that it cannot read."""

    plain: str
    """A cheap reading of the usual spelling, which is tried first."""
    macros: tuple[str, ...]
    meaning: str
    remedy: str


_IN_FULL = "Export it with all its digits and no separators; a float or a spreadsheet rounds ids."
_ISO = "Write dates as YYYY-MM-DD."
_POINT = "Write numbers as 1234.5, with no unit and no thousands separator."

WHOLE_NUMBERS = Readings("as_plain_integer", ("as_integer",), "a whole number", _IN_FULL)
WHOLE_DECIMALS = replace(WHOLE_NUMBERS, macros=("as_exact_integer",))
WHOLE_SINGLES = replace(WHOLE_NUMBERS, plain="as_small_integer", macros=("as_small_integer",))
DATES = Readings("as_plain_day", ("as_day_first", "as_month_first", "as_epoch_day"), "a date", _ISO)
NUMBERS = Readings("as_plain_number", ("as_point_number", "as_comma_number"), "a number", _POINT)
# Where semicolons separate, a dot may well mark thousands.
CONTINENTAL_NUMBERS = replace(
    NUMBERS, plain="as_plain_integer", macros=("as_point_number", "as_continental_number")
)


def read_column(
    database: DuckDBPyConnection, rows: DuckDBPyRelation, column: str, readings: Readings, file: str
) -> Expression:
    """Choose how to parse a column: a format must fit every cell, and all that fit must agree."""
    text = ColumnExpression(column).cast(dtype("VARCHAR"))
    plain = FunctionExpression(readings.plain, text)
    if not len(rows.filter(text.isnotnull() & plain.isnull()).limit(1)):
        return plain
    cell = ColumnExpression("cell")
    cleaned = FunctionExpression("without_blanks", text)
    # Stored, or DuckDB would move each test below to before the DISTINCT.
    database.execute(duckdb_sql("duckdb_drop_cells"))
    rows.select(cleaned.alias("cell")).distinct().create("cells")
    cells = database.table("cells").filter(cell.isnotnull())
    read = {macro: FunctionExpression(macro, cell) for macro in readings.macros}
    unread = {macro: cells.filter(value.isnull()) for macro, value in read.items()}
    failures = {macro: len(failed) for macro, failed in unread.items()}
    fitting = [macro for macro in readings.macros if not failures[macro]]
    if not fitting:
        example = _example(unread[min(failures, key=failures.__getitem__)])
        raise InputError(
            f"In {file}, the column {column} holds {example}, which cannot be read with "
            f"certainty as {readings.meaning}. {readings.remedy}"
        )
    for other in fitting[1:]:
        if example := _example(cells.filter(read[fitting[0]] != read[other])):
            raise InputError(
                f"In {file}, the column {column} is ambiguous: {example} reads as "
                f"{readings.meaning} in two ways. {readings.remedy}"
            )
    return FunctionExpression(fitting[0], cleaned)


def _example(cells: DuckDBPyRelation) -> str:
    [(first,)] = cells.min("cell").fetchall()
    return "" if first is None else repr(first[:40])
