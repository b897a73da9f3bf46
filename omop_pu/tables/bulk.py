"""Reads a table that may not fit in memory, such as a CDM's, into DuckDB.

The encoding, the header, the gaps and the numbers follow the same rules as in any other table.
"""

import glob
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from io import TextIOWrapper
from operator import and_, or_
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from duckdb import (
    ColumnExpression,
    ConstantExpression,
    DuckDBPyConnection,
    DuckDBPyRelation,
    Expression,
    FunctionExpression,
)

from omop_pu.core.errors import InputError
from omop_pu.core.files import file_errors, sql_text
from omop_pu.tables.cells import GAPS, ParsedNumbers
from omop_pu.tables.reading import MAX_CELL_BYTES, Layout, find_layout, open_bytes
from omop_pu.tables.table import plain
from omop_pu.tables.text import SAVE_AS_UTF8, check_is_text, decoded

BLOCK_BYTES = 2**20
HEAD_CHARACTERS = 65_536
FRACTIONAL_TYPES = ("DOUBLE", "FLOAT", "DECIMAL")
_INTEGER_TYPES = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
_IN_FULL = "Export it with all its digits and no separators; a float or a spreadsheet rounds ids."
_NOT_A_NUMBER = "That is not a plain number. Write it as 1234.5, with no unit or sign beside it."


@dataclass(frozen=True)
class TableFile:
    name: str
    """The file's name as the user knows it, for messages."""
    path: Path
    is_quotable: bool = True
    """False for notes, whose text a stray separator can move into any column."""


def define_readings(database: DuckDBPyConnection) -> None:
    """Give a database the macros that `staged` and its columns need."""
    gaps = ", ".join(f"'{gap}'" for gap in sorted(GAPS | {"none", "(null)"}))
    database.execute(sql_text("duckdb_readings").replace(":gaps", gaps))


@contextmanager
def staged(
    database: DuckDBPyConnection,
    file: TableFile,
    columns: Collection[str],
    scratch: Path,
    *,
    may_be_athenas: bool,
) -> Iterator["StagedRows | None"]:
    """Load those of `columns` that the file has, as they are stored. None if it has no rows."""
    with file_errors(Path(file.name)):
        try:
            yield _stage(database, file, columns, scratch, may_be_athenas)
        except (duckdb.InvalidInputException, UnicodeError) as error:
            raise _explain_unreadable(file, error) from None
    database.execute(sql_text("duckdb_unstage"))


@dataclass(frozen=True)
class StagedRows:
    """A file's rows, with the SQL that reads each column as the type that is asked for."""

    database: DuckDBPyConnection
    rows: DuckDBPyRelation
    file: TableFile
    delimiter: str | None

    def stored_as(self, column: str) -> str:
        return str(self.rows.types[self.rows.columns.index(column)])

    def dates(self, column: str) -> Expression:
        ways = "as_day_first", "as_month_first", "as_epoch_day"
        return self._one_way(column, "as_plain_day", ways, "a date", "Write dates as YYYY-MM-DD.")

    def whole_numbers(self, column: str) -> Expression:
        """Refuses a number that a float may have rounded."""
        if (stored := self.stored_as(column)) in _INTEGER_TYPES:
            return ColumnExpression(column).cast(duckdb.dtype("BIGINT"))
        usual, way = "as_plain_integer", "as_integer"
        if stored == "FLOAT":
            usual = way = "as_small_integer"
        elif stored.startswith("DECIMAL"):
            way = "as_exact_integer"
        return self._one_way(column, usual, (way,), "a whole number", _IN_FULL)

    def numbers(self, column: str) -> Expression:
        double = duckdb.dtype("DOUBLE")
        if self.stored_as(column).startswith(FRACTIONAL_TYPES):
            return ColumnExpression(column).cast(double)
        usual = "as_plain_integer" if self.delimiter == ";" else "as_plain_number"
        if self._all_read_by(usual, column):
            return FunctionExpression(usual, _text(column)).cast(double)
        cells = pd.Series(sorted(cell for (cell,) in self._spellings(column).fetchall()), dtype=str)

        def refuse(wrong: np.ndarray, why: str) -> None:
            if wrong.any():
                raise self._fault(column, f"holds {cells[wrong].iloc[0][:40]!r}. {why}")

        # The unit has a column of its own, beside which 12% could mean 12 or 0.12.
        readings = ParsedNumbers.of(cells.map(plain).astype("category"), with_signs=False)
        values = readings.settled(refuse, _NOT_A_NUMBER, self.delimiter)
        found = pd.DataFrame({"name": column, "spelling": cells.astype(object), "number": values})
        if len(found):
            self.database.from_df(found.dropna()).insert_into("spelled_numbers")
        return FunctionExpression("as_spelled_number", _filled(column), ConstantExpression(column))

    def _one_way(
        self, column: str, usual: str, ways: tuple[str, ...], meaning: str, remedy: str
    ) -> Expression:
        """Choose a macro of duckdb_readings.sql: it must fit every cell, and all that fit agree."""
        if self._all_read_by(usual, column):
            return FunctionExpression(usual, _text(column))
        cells = self._spellings(column)
        read = {way: FunctionExpression(way, ColumnExpression("cell")) for way in ways}
        unread = {way: cells.filter(value.isnull()) for way, value in read.items()}
        failures = {way: len(failed) for way, failed in unread.items()}
        fitting = [way for way in ways if not failures[way]]
        if not fitting:
            cell = _example(unread[min(failures, key=failures.__getitem__)])
            raise self._fault(
                column, f"holds {cell}, which cannot be read with certainty as {meaning}. {remedy}"
            )
        for other in fitting[1:]:
            if cell := _example(cells.filter(read[fitting[0]] != read[other])):
                raise self._fault(
                    column, f"is ambiguous: {cell} reads as {meaning} in two ways. {remedy}"
                )
        return FunctionExpression(fitting[0], _filled(column))

    def _all_read_by(self, macro: str, column: str) -> bool:
        unread = _text(column).isnotnull() & FunctionExpression(macro, _text(column)).isnull()
        return not len(self.rows.filter(unread).limit(1))

    def _spellings(self, column: str) -> DuckDBPyRelation:
        # Stored, or DuckDB would move each later test to before the DISTINCT.
        self.database.execute(sql_text("duckdb_drop_cells"))
        self.rows.select(_filled(column).alias("cell")).distinct().create("cells")
        return self.database.table("cells").filter(ColumnExpression("cell").isnotnull())

    def _fault(self, column: str, fault: str) -> InputError:
        if not self.file.is_quotable:
            fault = re.sub(r"""['"].*['"]""", "a cell", fault)
        return InputError(f"In {self.file.name}, the column {column} {fault}")


def _text(column: str) -> Expression:
    return ColumnExpression(column).cast(duckdb.dtype("VARCHAR"))


def _filled(column: str) -> Expression:
    return FunctionExpression("without_blanks", _text(column))


def _example(cells: DuckDBPyRelation) -> str:
    [(first,)] = cells.min("cell").fetchall()
    return "" if first is None else repr(first[:40])


def _stage(
    database: DuckDBPyConnection,
    file: TableFile,
    columns: Collection[str],
    scratch: Path,
    may_be_athenas: bool,
) -> StagedRows | None:
    layout = None
    if file.path.suffix.lower() == ".parquet":
        source = database.read_parquet(_pattern(file.path), hive_partitioning=False)
        names = list(map(_plain_name, source.columns))
    elif layout := _read_layout(path := _in_utf8(file, scratch), file.name, columns):
        # Athena separates with tabs and never quotes, so a quote in its files is plain text.
        is_athenas = may_be_athenas and layout.delimiter == "\t" and not layout.quoted_header
        names = layout.names
        source = database.read_csv(
            _pattern(path),
            auto_detect=False,
            header=False,
            skiprows=layout.lines_above,
            sep=layout.delimiter,
            quotechar="" if is_athenas else '"',
            escapechar="" if is_athenas else '"',
            columns={f"column{number}": "VARCHAR" for number in range(len(names))},
            max_line_size=MAX_CELL_BYTES,
            # Or DuckDB takes 16 times the longest line, for each thread.
            buffer_size=2 * MAX_CELL_BYTES,
            hive_partitioning=False,
        )
    else:
        return None
    if repeated := [column for column in columns if names.count(column) > 1]:
        raise InputError(f"{file.name} has two columns named {repeated[0]}. Keep one.")
    cells = {x: ColumnExpression(source.columns[names.index(x)]) for x in columns if x in names}
    if layout:
        cells = {name: FunctionExpression("unwrapped", cell) for name, cell in cells.items()}
    rows = source.select(*(cell.alias(name) for name, cell in cells.items())) if cells else source
    (rows.filter(_is_data(cells)) if layout else rows).create("staged")
    rows = database.table("staged")
    return StagedRows(database, rows, file, layout and layout.delimiter) if len(rows) else None


def _pattern(path: Path) -> str:
    """DuckDB takes every path as a pattern."""
    return glob.escape(str(path.resolve()))


def _plain_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().strip('"').lower())


def _in_utf8(file: TableFile, scratch: Path) -> Path:
    """The file, or a copy of it that DuckDB can read. Its first block beyond ASCII decides."""
    with open_bytes(file.path) as source:
        block = bytearray(source.read(BLOCK_BYTES))
        while block.isascii() and (more := source.read(BLOCK_BYTES)):
            block = bytearray(more)
        # So that it does not end inside a character.
        while block and block[-1] > 127 and (more := source.read(2)):
            block += more
        encoding = decoded(bytes(block), file.name).encoding
        if encoding == "utf_8":
            return file.path
        source.seek(0)
        with (copy := scratch / "as-utf-8.csv").open("w", encoding="utf-8", newline="") as target:
            shutil.copyfileobj(TextIOWrapper(source, encoding, newline=""), target)
        return copy


def _read_layout(path: Path, name: str, known: Collection[str]) -> Layout | None:
    with open_bytes(path) as source:
        head = TextIOWrapper(source, "utf-8-sig").read(HEAD_CHARACTERS)
    check_is_text(head, name)
    if not head.strip():
        return None
    layout = find_layout(head.split("\n"), known, _plain_name)
    if set(layout.names).isdisjoint(known):
        raise InputError(
            f"{name} has no header with the CDM's column names, such as {min(known)}, "
            "separated by commas, tabs, semicolons or bars. Add one."
        )
    return layout


def _is_data(columns: Collection[str]) -> Expression:
    """A filter that drops empty rows, and the header, which recurs where files were joined."""
    filled = [ColumnExpression(column).isnotnull() for column in columns]
    named = [
        FunctionExpression("is_heading", ColumnExpression(column), ConstantExpression(column))
        for column in columns
    ]
    return reduce(or_, filled) & ~reduce(and_, named)


def _explain_unreadable(file: TableFile, error: Exception) -> InputError:
    """Reword DuckDB's error, which quotes a person's record and offers options users lack."""
    text = str(error)
    if file.path.suffix.lower() == ".parquet":
        return InputError(f"{file.name} is not a whole Parquet file. Export it again.")
    if isinstance(error, UnicodeError) or re.search(r"(?i)invalid unicode|not utf-8", text):
        return InputError(f"{file.name} is in more than one encoding, or cut off. {SAVE_AS_UTF8}")
    line = re.search(r"Error on Line: (\d+)", text)
    place = f"Line {line[1]} of {file.name}" if line else f"A line of {file.name}"
    if "Expected Number of Columns" in text:
        return InputError(
            f"{place} has more or fewer cells than the header. Remove notes and totals, and put "
            "quotes around a cell that holds the separator."
        )
    limit = f"the limit of {MAX_CELL_BYTES // 10**6} MB"
    shorten = "Shorten or split the text, or export the table as Parquet."
    if "Maximum line size" in text:
        return InputError(f"{place} starts a row that is longer than {limit}. {shorten}")
    # DuckDB reports a row of over twice the limit as an unpaired quote in the row before it.
    return InputError(
        f"{place} has an unpaired quote or a line ending unlike the others, or else a row there is "
        f"longer than {limit}. Export it again, or as Parquet if a row is that long."
    )
