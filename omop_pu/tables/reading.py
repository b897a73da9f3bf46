"""Opens a table, whatever holds it."""

import glob
import warnings
import zlib
from pathlib import Path
from typing import TypeAlias
from zipfile import BadZipFile

import duckdb
import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.core.files import file_errors
from omop_pu.tables.delimited import HEADER_SEARCH_LINES, read_delimited
from omop_pu.tables.table import Table, check_size, column_key

TableSource: TypeAlias = str | Path | pd.DataFrame

PARQUET_SUFFIXES = (".parquet", ".pq")
OTHER_FORMATS = (".xls", ".ods", ".numbers", ".zip", ".sas7bdat", ".dta", ".sav", ".rds")


def read_table(source: TableSource, known_column: str, *other_names: str) -> Table:
    """Read a file or data frame. Below any title, `known_column` or an alias marks the header."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    path = Path(source)
    if path.suffix.lower() in OTHER_FORMATS:
        raise InputError(f'{path.suffix} files are not read. Save {path} as "CSV UTF-8".')
    with file_errors(path):
        if path.suffix.lower() in PARQUET_SUFFIXES:
            return _from_frame(_read_parquet(path))
        if path.suffix.lower() == ".xlsx":
            return _read_workbook(path, {column_key(x) for x in (known_column, *other_names)})
        return read_delimited(path, known_column, *other_names)


def _from_frame(frame: pd.DataFrame) -> Table:
    check_size(*frame.shape)
    numbered = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    return Table.named(numbered, [str(name) for name in frame.columns], delimiter=None)


def _read_workbook(path: Path, known: set[str]) -> Table:
    """The first worksheet, with its rows numbered as a spreadsheet shows them."""
    try:
        # openpyxl warns of each style and extension that it does not know.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            cells = pd.read_excel(path, header=None, dtype=str, na_filter=False, engine="openpyxl")
    except (BadZipFile, KeyError, ValueError, SyntaxError, zlib.error):
        raise InputError(f"{path} is not a readable workbook. Save it again as .xlsx.") from None
    check_size(*cells.shape)
    cells = cells.fillna("").astype(object).set_axis(cells.index + 1)
    cells = cells[(cells != "").any(axis=1)]
    if cells.empty:
        raise InputError(f"The first worksheet of {path} is empty. Put the table there.")
    header = cells.head(HEADER_SEARCH_LINES).map(column_key).isin(known).any(axis=1).idxmax()
    return Table.named(cells.loc[header + 1 :], cells.loc[header].tolist(), delimiter=None)


def _read_parquet(path: Path) -> pd.DataFrame:
    path.open("rb").close()  # The system says best why a file cannot be opened.
    pattern = glob.escape(str(path.resolve()))
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            rows = connection.read_parquet(pattern, hive_partitioning=False)
            check_size(*rows.shape)
            frame = rows.df()
            schema = connection.execute("SELECT name FROM parquet_schema(?)", [pattern]).fetchall()
    except duckdb.Error:
        raise InputError(f"{path} is not a readable Parquet file. Export it again.") from None
    # DuckDB renames a repeated column, which would turn a second label into a feature.
    names = [name for (name,) in schema[1:]]
    return frame.set_axis(names, axis=1) if len(names) == frame.shape[1] else frame
