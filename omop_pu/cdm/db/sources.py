"""What may be given as the database: an address, the caller's own connection, or data frames."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

import duckdb
import pandas as pd
import sqlalchemy
from sqlalchemy.exc import SQLAlchemyError

from omop_pu.cdm.db.connections import AlchemyConnection, Connection
from omop_pu.cdm.db.duckdb_connection import private_duckdb
from omop_pu.cdm.db.engines import BY_BACKEND
from omop_pu.cdm.db.failures import explain_failure
from omop_pu.cdm.db.urls import database_url
from omop_pu.cdm.tables import TABLES
from omop_pu.core.errors import InputError

Alchemy: TypeAlias = sqlalchemy.Engine | sqlalchemy.Connection
DatabaseSource: TypeAlias = str | Path | Alchemy | Mapping[str, pd.DataFrame]

FRAMES = sqlalchemy.URL.create("files", database="data frames")
# Their rows are transferred in a way that needs this driver, or our own connection.
_DRIVERS = {"postgresql": "psycopg2", "duckdb": None}


@contextmanager
def connect(db: DatabaseSource) -> Iterator[tuple[sqlalchemy.URL, Connection]]:
    if isinstance(db, Mapping):
        with _from_frames(db) as connection:
            yield FRAMES, connection
    elif isinstance(db, Alchemy):
        with _borrowed(db) as connection:
            yield db.engine.url, connection
    elif isinstance(db, str | Path | sqlalchemy.URL):
        url = database_url(db.render_as_string(False) if isinstance(db, sqlalchemy.URL) else db)
        with BY_BACKEND[url.get_backend_name()].connect(url) as connection:
            yield url, connection
    else:
        raise InputError(
            f"A {type(db).__name__} is no database. Give a URL, a path, a SQLAlchemy engine or "
            "connection, or a dictionary of data frames by table name."
        )


@contextmanager
def _borrowed(db: Alchemy) -> Iterator[Connection]:
    """A caller's own transaction is neither committed nor rolled back."""
    url, backend = db.engine.url, db.engine.url.get_backend_name()
    if backend not in BY_BACKEND or _DRIVERS.get(backend, db.engine.driver) != db.engine.driver:
        raise InputError(
            f'An engine for "{url.drivername}" cannot be read. For PostgreSQL, begin its URL '
            "postgresql+psycopg2://. Otherwise give the URL or the path in its place."
        )
    with ExitStack() as stack:
        try:
            connection = (
                db if isinstance(db, sqlalchemy.Connection) else stack.enter_context(db.connect())
            )
            if connection is not db and backend == "postgresql":
                connection.execution_options(
                    isolation_level="REPEATABLE READ", postgresql_readonly=True
                )
            if not connection.in_transaction():
                stack.callback(connection.begin().rollback)
        except SQLAlchemyError as error:
            raise explain_failure(error, url) from None
        yield AlchemyConnection(url, connection)


@contextmanager
def _from_frames(frames: Mapping[str, pd.DataFrame]) -> Iterator[Connection]:
    """By way of Parquet files, so that every rule for a folder of tables holds for them too."""
    with private_duckdb(FRAMES) as (database, scratch):
        (folder := scratch / "frames").mkdir()
        for given, frame in frames.items():
            if (name := str(given).lower()) not in TABLES:
                continue
            if not isinstance(frame, pd.DataFrame) or (folder / f"{name}.parquet").exists():
                raise InputError(f"Give the table {name} once, as a pandas data frame.")
            try:
                if len(frame.columns):
                    database.from_df(frame).write_parquet(str(folder / f"{name}.parquet"))
            except duckdb.Error:
                raise InputError(
                    f"The table {name} has a column of mixed types. Give it one."
                ) from None
        with BY_BACKEND["files"].connect(FRAMES.set(database=str(folder))) as connection:
            yield connection
