"""Bulk loading, by each engine's fastest route."""

import io
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow.csv
import sqlalchemy as sa
from sqlalchemy.engine.interfaces import DBAPICursor

from synthetic_cdm.files import as_arrow

# The most parameters that every build of SQLite allows in one statement.
SQLITE_PARAMETERS = 999


def load_rows(connection: sa.Connection, table: sa.Table, frame: pd.DataFrame) -> None:
    name = ".".join(_quoted(part) for part in (table.schema, table.name) if part)
    target = f"{name} ({', '.join(map(_quoted, frame.columns))})"
    driver_error = connection.dialect.loaded_dbapi.Error
    try:
        with closing(connection.connection.cursor()) as cursor:
            if connection.dialect.name == "sqlite":
                _insert(cursor, target, frame)
            else:
                _copy(cursor, target, as_arrow(table.name, frame))
    except driver_error as error:
        # The driver's own cursor bypasses SQLAlchemy, whose errors are the ones callers catch.
        raise sa.exc.DBAPIError.instance(f"loading {name}", None, error, driver_error) from error


def _insert(cursor: DBAPICursor, target: str, frame: pd.DataFrame) -> None:
    cells = _plain_cells(frame)
    width = len(frame.columns)
    placeholders = f"({', '.join('?' * width)})"
    rows_per_statement = SQLITE_PARAMETERS // width
    for start in range(0, len(cells), rows_per_statement):
        rows = cells[start : start + rows_per_statement]
        statement = f"INSERT INTO {target} VALUES {', '.join([placeholders] * len(rows))}"
        cursor.execute(statement, rows.ravel().tolist())


def _copy(cursor: DBAPICursor, target: str, rows: pyarrow.Table) -> None:
    text = io.BytesIO()
    pyarrow.csv.write_csv(rows, text, pyarrow.csv.WriteOptions(include_header=False))
    text.seek(0)
    cursor.copy_expert(f"COPY {target} FROM STDIN WITH (FORMAT csv)", text)


def _quoted(name: str) -> str:
    # SQLAlchemy's quoting doubles "%" for parameter binding, which COPY does not undo.
    return '"' + name.replace('"', '""') + '"'


def _plain_cells(frame: pd.DataFrame) -> np.ndarray:
    """The frame as Python numbers and text, with dates as ISO text."""
    cells = np.empty(frame.shape, dtype=object)
    for number, (_, column) in enumerate(frame.items()):
        # Converting is slow and most columns repeat themselves, so each value is converted once.
        codes, values = pd.factorize(column)
        if column.dtype.kind == "M":
            values = values.strftime("%Y-%m-%d")
        # SQLite stores NaN as NULL, and Python binds it several times faster than None.
        cells[:, number] = np.array([*values.tolist(), np.nan], dtype=object)[codes]
    return cells
