"""Holds all in which the supported databases differ. A new engine is a new row of ENGINES."""

import io
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import duckdb
import numpy as np
import sqlalchemy
from pyarrow import csv

from omop_pu.cdm.db.connections import (
    Connection,
    connect_as_given,
    connect_duckdb,
    connect_postgresql,
    connect_sqlite,
)
from omop_pu.cdm.db.failures import CUT_OFF
from omop_pu.cdm.db.files import connect_files
from omop_pu.cdm.db.spark import ArrowCursor, connect_spark
from omop_pu.core.errors import InputError, SystemFailure, suggest

Receiver = Callable[[np.ndarray], None]
Transfer = Callable[[Any, str, np.dtype, Receiver], None]
"""Takes a DBAPI cursor, a SELECT, the structured type of a row, and where each chunk goes."""

CHUNK_ROWS = 200_000
TEXT_ROWS = 5_000
CHUNK_BYTES = 4_000_000

NO_ORACLE = (
    "Oracle is not supported. Export the CDM's tables as CSV or Parquet files, and give their "
    "folder as --db."
)
# With an interval in place of a number, a date would become a timestamp.
_DAYS_AS_NUMBERS = {"datediff": "(:a - :b)", "dateadd": "(:a + :b)"}
_EXTRACTED = {
    part: f"CAST(EXTRACT({part.upper()} FROM :a) AS INT)" for part in ("year", "month", "day")
}


def by_cursor(cursor: Any, query: str, row_type: np.dtype, receive: Receiver) -> None:
    cursor.execute(query)
    while len(chunk := np.fromiter(islice(cursor, CHUNK_ROWS), dtype=row_type)):
        receive(chunk)


def batches(cursor: Any, query: str, size: int) -> Iterator[Sequence[Any]]:
    """Fetch a result so that only one batch is held at a time."""
    with ExitStack() as stack:
        # A cursor of psycopg2 holds the whole result, unless it has a name on the server.
        if hasattr(cursor, "withhold"):
            link, name = cursor.connection, f"omop_pu_{uuid.uuid4().hex}"
            cursor = stack.enter_context(link.cursor(name, withhold=link.autocommit))
        cursor.execute(query)
        while rows := cursor.fetchmany(size):
            yield rows


def by_batches(
    cursor: Any, query: str, row_type: np.dtype, receive: Receiver, size: int = CHUNK_ROWS
) -> None:
    for rows in batches(cursor, query, size):
        receive(np.fromiter(map(tuple, rows), dtype=row_type))


def by_arrow(cursor: Any, query: str, row_type: np.dtype, receive: Receiver) -> None:
    _receive_arrow(arrow_tables(cursor, query), row_type, receive)


def arrow_tables(cursor: Any, query: str) -> Iterator[Any]:
    """Fetch a result as Arrow's tables or batches, from a driver that gives those."""
    if isinstance(cursor, ArrowCursor):
        cursor.execute(query)
        yield from cursor
        return
    # An open reader blocks every other query.
    with cursor.sql(query).to_arrow_reader(CHUNK_ROWS) as reader:
        try:
            yield from reader
        except OSError as error:
            # Arrow passes DuckDB's errors on as if a file had failed.
            is_memory = str(error).startswith("Out of Memory")
            raise (duckdb.OutOfMemoryException if is_memory else duckdb.Error)(str(error)) from None


def _receive_arrow(tables: Iterable[Any], row_type: np.dtype, receive: Receiver) -> None:
    for table in tables:
        chunk = np.empty(table.num_rows, row_type)
        for name, column in zip(row_type.names or (), table.columns, strict=True):
            chunk[name] = np.asarray(column)
        receive(chunk)


def by_copy(cursor: Any, query: str, row_type: np.dtype, receive: Receiver) -> None:
    parser = _ChunkParser(row_type, receive)
    # The driver writes once for each row, and the buffer keeps those calls out of Python.
    with io.BufferedWriter(parser, CHUNK_BYTES) as sink:
        cursor.copy_expert(f"COPY ({query}) TO STDOUT", sink)
    # The server states its count only after the last row.
    if parser.row_count != cursor.rowcount:
        raise SystemFailure(CUT_OFF.format(detail="rows are missing"))


class _ChunkParser(io.RawIOBase):
    def __init__(self, row_type: np.dtype, receive: Receiver) -> None:
        self.row_count = 0
        self._row_type = row_type
        self._receive = receive
        self._unfinished_row = b""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        rows, _, self._unfinished_row = (self._unfinished_row + bytes(data)).rpartition(b"\n")
        if rows:
            names = list(self._row_type.names or ())
            table = csv.read_csv(
                io.BytesIO(rows + b"\n"),
                csv.ReadOptions(use_threads=False, column_names=names),
                csv.ParseOptions(delimiter="\t"),
                csv.ConvertOptions(column_types={x: self._row_type[x].name for x in names}),
            )
            self.row_count += len(table)
            _receive_arrow([table], self._row_type, self._receive)
        return len(data)


@dataclass(frozen=True, eq=False)
class Engine:
    """`rewrites` holds, in the engine's own SQL, what sqlglot would translate wrongly for us."""

    name: str
    dialect: str
    backend: str
    """What a URL begins with."""
    split_ids: str
    """A SELECT that turns whole numbers between commas into the column `id`."""
    oldest: str
    """The oldest version that reads our SQL, in words."""
    driver: str | None = None
    """None where the user brings a SQLAlchemy driver."""
    connect: Callable[[sqlalchemy.URL], AbstractContextManager[Connection]] = connect_as_given
    transfer: Transfer = by_batches
    text_rows: int = TEXT_ROWS
    """The rows with text in them that are fetched at once."""
    rewrites: Mapping[str, str] = field(default_factory=dict)
    has_catalogs: bool = False
    """Whether a schema may be given as CATALOGUE.SCHEMA."""
    upper_case_names: bool = False
    typed_dates: bool = True
    trusts_not_null: bool = False
    """Whether a column that is declared NOT NULL need not be searched for empty cells."""
    inner_join: str | None = None
    settings_template: str | None = None
    keeps_repeats: tuple[str, ...] = ()
    """Templates whose DISTINCT changes no result, and here costs more than it saves."""
    joins_list_first: tuple[str, ...] = ()
    """Templates whose tests cost more than a join, and so should see only the listed persons."""
    longest_list: int = 8_000_000
    """The characters of person ids that one query may hold."""
    most_ids_after_in: int | None = None
    """A longer list is sent as a text for `split_ids`."""
    marks_unicode: bool = False
    """Whether a text needs an N before it to keep its characters."""
    in_process: bool = False
    """Whether the database works in our own memory."""


_SPARK_IDS = "SELECT CAST(id AS BIGINT) AS id FROM (SELECT EXPLODE(SPLIT('{}', ',')) AS id) AS ids"
# With the rest of a query, this stays under the megabyte of BigQuery and Snowflake.
_SHORT_LIST = 600_000

ENGINES = {
    "sqlite": Engine(
        name="SQLite",
        dialect="sqlite",
        backend="sqlite",
        oldest="SQLite 3.38",
        split_ids="SELECT value AS id FROM JSON_EACH('[{}]')",
        in_process=True,
        driver="pysqlite",
        connect=connect_sqlite,
        transfer=by_cursor,
        typed_dates=False,
        # CROSS keeps the written order. Left to itself, SQLite may scan the events once a person.
        inner_join="CROSS",
        rewrites={
            # A date is ISO text. SUBSTR, since DATE() would move a time with an offset to UTC.
            "date_literal": ":a",
            "cast_timestamp": ":a",
            "blank_as_null": "NULLIF(:a, '')",
            "plain_date": ":a",
            "text_date": "NULLIF(SUBSTR(:a, 1, 10), '')",
            "epoch_date": "DATE(:a, 'unixepoch')",
            "mixed_date": "CASE WHEN TYPEOF(:a) = 'text' THEN NULLIF(SUBSTR(:a, 1, 10), '') "
            "ELSE DATE(:a, 'unixepoch') END",
            # A bare CAST reads any text, an empty cell too, as 0.
            "cast_double": "CASE WHEN CAST(:a AS REAL) = :a THEN CAST(:a AS REAL) END",
            "datediff": "CAST(JULIANDAY(:a) - JULIANDAY(:b) AS INTEGER)",
            "year": "CAST(SUBSTR(:a, 1, 4) AS INTEGER)",
            "month": "CAST(SUBSTR(:a, 6, 2) AS INTEGER)",
            "day": "CAST(SUBSTR(:a, 9, 2) AS INTEGER)",
            "is_one_word": "NOT :a GLOB '*[^A-Za-z0-9.]*'",
            "is_iso_date": "DATE(JULIANDAY(SUBSTR(:a, 1, 10))) = SUBSTR(:a, 1, 10)",
        },
    ),
    "postgresql": Engine(
        name="PostgreSQL",
        dialect="postgres",
        backend="postgresql",
        oldest="PostgreSQL 11",
        split_ids="SELECT UNNEST(CAST('{{{}}}' AS BIGINT[])) AS id",
        driver="psycopg2",
        connect=connect_postgresql,
        transfer=by_copy,
        settings_template="postgresql_settings",
        trusts_not_null=True,
        keeps_repeats=("observed",),
        joins_list_first=("code_records",),
        rewrites={**_DAYS_AS_NUMBERS, **_EXTRACTED},
    ),
    "duckdb": Engine(
        name="DuckDB",
        dialect="duckdb",
        backend="duckdb",
        oldest="DuckDB 1.5",
        driver="",
        connect=connect_duckdb,
        transfer=by_arrow,
        split_ids="SELECT CAST(UNNEST(STRING_SPLIT('{}', ',')) AS BIGINT) AS id",
        in_process=True,
        rewrites=_DAYS_AS_NUMBERS,
    ),
    "tsql": Engine(
        name="SQL Server",
        dialect="tsql",
        backend="mssql",
        oldest="SQL Server 2016 at compatibility level 130",
        # It warns that a list of many thousands exhausts its planner.
        most_ids_after_in=1_000,
        # Otherwise a text is squeezed into the code page, in which ≤ and ≥ become =.
        marks_unicode=True,
        split_ids="SELECT CAST(value AS BIGINT) AS id FROM STRING_SPLIT('{}', ',')",
        has_catalogs=True,
        rewrites={
            # NVARCHAR holds the text of either kind of column. With no length it keeps 30 letters.
            "cast_varchar": "CAST(:a AS NVARCHAR(255))",
            "is_one_word": "NOT :a LIKE '%[^A-Za-z0-9.]%'",
            # TRIM came only in 2017.
            "trim": "LTRIM(RTRIM(:a))",
            # For ||, since + joins text only if neither side can be taken for a number.
            "dpipe": "CONCAT(:a, :b)",
        },
    ),
    "redshift": Engine(
        name="Redshift",
        dialect="redshift",
        backend="redshift",
        oldest="a current release of Redshift",
        split_ids="SELECT CAST(CAST(piece AS VARCHAR) AS BIGINT) AS id "
        "FROM (SELECT SPLIT_TO_ARRAY('{}', ',') AS pieces) AS listed, listed.pieces AS piece",
        most_ids_after_in=1_000,
        has_catalogs=True,
        rewrites={"dateadd": "CAST(DATEADD(day, :b, :a) AS DATE)", **_EXTRACTED},
    ),
    "snowflake": Engine(
        name="Snowflake",
        dialect="snowflake",
        backend="snowflake",
        oldest="a current release of Snowflake",
        # It refuses a list of over 16,384.
        most_ids_after_in=16_000,
        split_ids="SELECT CAST(CAST(value AS VARCHAR) AS BIGINT) AS id "
        "FROM TABLE(FLATTEN(INPUT => SPLIT('{}', ',')))",
        longest_list=_SHORT_LIST,
        has_catalogs=True,
        upper_case_names=True,
    ),
    "bigquery": Engine(
        name="BigQuery",
        dialect="bigquery",
        backend="bigquery",
        oldest="BigQuery with GoogleSQL",
        split_ids="SELECT CAST(id AS INT64) AS id FROM UNNEST(SPLIT('{}', ',')) AS id",
        longest_list=_SHORT_LIST,
        has_catalogs=True,
        rewrites=_EXTRACTED,
    ),
    "spark": Engine(
        name="Spark",
        dialect="spark",
        backend="hive",
        oldest="Spark 3.0",
        split_ids=_SPARK_IDS,
        has_catalogs=True,
        # Older releases lack the form with a unit.
        rewrites={"datediff": "DATEDIFF(:a, :b)"},
    ),
    "databricks": Engine(
        name="Databricks",
        dialect="databricks",
        backend="databricks",
        oldest="Databricks Runtime 10.4",
        has_catalogs=True,
        split_ids=_SPARK_IDS,
        # DATEDIFF with a unit counts spans of 24 hours, and a change of the clocks shortens a day.
        # Without the comments, sqlglot would write UNIX_DATE as just that DATEDIFF.
        rewrites={
            "datediff": "(UNIX_DATE(:a) /* sqlglot.anonymous */"
            " - UNIX_DATE(:b) /* sqlglot.anonymous */)",
            "dateadd": "DATE_ADD(:a, :b)",
        },
    ),
}
FILES = replace(ENGINES["duckdb"], name="Files", backend="files", connect=connect_files)
SPARK_CONNECT = replace(
    ENGINES["spark"],
    backend="sc",
    oldest="Spark 4.0",
    driver="",
    connect=connect_spark,
    transfer=by_arrow,
)
BY_BACKEND = {engine.backend: engine for engine in (*ENGINES.values(), FILES, SPARK_CONNECT)}


def engine_named(dialect: str) -> Engine:
    """Look up a database engine by the name of its dialect."""
    name = dialect.strip().lower()
    if name == "oracle":
        raise InputError(NO_ORACLE)
    if name not in ENGINES:
        raise InputError(f'There is no dialect "{dialect}". {suggest(name, ENGINES)}')
    return ENGINES[name]
