"""What the rest of the package needs from a connection, and SQLAlchemy's way to give it."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from enum import Enum, auto
from pathlib import Path, PurePath
from typing import Any, Protocol

import sqlalchemy
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.pool import NullPool

from omop_pu.cdm.db.failures import NoSuchTable, explain_driver_error, explain_failure
from omop_pu.core.errors import InputError

CONNECT_TIMEOUT_SECONDS = 10


class Kind(Enum):
    """What a column's type says about how to read it."""

    DATE = auto()
    INSTANT = auto()
    """A timestamp whose day depends on a time zone that the database does not know."""
    BOOLEAN = auto()
    FLOAT = auto()
    DECIMAL = auto()
    OTHER = auto()
    UNKNOWN = auto()
    """The driver was not asked. The column's values tell."""


class Connection(Protocol):
    """Every method explains a driver's error as an `OmopPuError`."""

    def cursor(self) -> AbstractContextManager[Any]: ...

    def schemas(self, catalog: str = "") -> list[str]:
        """`catalog` is heeded only by a connection that reaches more than one."""

    def relations(self, schema: str | None) -> list[str]: ...

    def columns(self, schema: str | None, relation: str) -> dict[str, Kind]: ...


class AlchemyConnection:
    def __init__(self, url: sqlalchemy.URL, connection: sqlalchemy.Connection) -> None:
        self._url = url
        self._connection = connection
        self._inspector = sqlalchemy.inspect(connection)

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        # The driver's own cursor, given no parameters, leaves % and : in the query alone.
        try:
            with self._explained(), closing(self._connection.connection.cursor()) as cursor:
                yield cursor
        except NoSuchTable:
            # Redshift answers nothing more in a transaction that has met an error.
            if self._connection.dialect.name == "redshift":
                self._connection.connection.rollback()
            raise

    def schemas(self, catalog: str = "") -> list[str]:
        with self._explained():
            return self._inspector.get_schema_names()

    def relations(self, schema: str | None) -> list[str]:
        inspector = self._inspector
        with self._explained():
            names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
            with suppress(NotImplementedError):
                names += inspector.get_materialized_view_names(schema)
            if hasattr(inspector, "get_foreign_table_names"):
                names += inspector.get_foreign_table_names(schema)
        return names

    def columns(self, schema: str | None, relation: str) -> dict[str, Kind]:
        with self._explained():
            columns = self._inspector.get_columns(relation, schema)
        return {column["name"]: _kind(column["type"]) for column in columns}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._connection.dialect.loaded_dbapi.Error as error:
            raise explain_driver_error(error, self._url) from None
        except SQLAlchemyError as error:
            raise explain_failure(error, self._url) from None


def _kind(column_type: object) -> Kind:
    if isinstance(column_type, sqlalchemy.TypeDecorator):
        return _kind(column_type.impl)
    if isinstance(column_type, sqlalchemy.Date | sqlalchemy.DateTime):
        return Kind.DATE
    if isinstance(column_type, sqlalchemy.Float):
        return Kind.FLOAT
    if isinstance(column_type, sqlalchemy.Numeric):
        return Kind.DECIMAL
    return Kind.BOOLEAN if isinstance(column_type, sqlalchemy.Boolean) else Kind.OTHER


@contextmanager
def _connected(
    url: sqlalchemy.URL, address: str | sqlalchemy.URL, **options: Any
) -> Iterator[Connection]:
    try:
        connection = sqlalchemy.create_engine(address, poolclass=NullPool, **options).connect()
    except SQLAlchemyError as error:
        raise explain_failure(error, url) from None
    # A driver's sign-in code and options can raise anything, and may quote a password.
    except Exception as error:
        raise explain_driver_error(error, url) from None
    try:
        yield AlchemyConnection(url, connection)
    finally:
        # Nothing was written, and a rollback on a broken connection would hide why it broke.
        with suppress(SQLAlchemyError):
            connection.invalidate()
            connection.close()


def read_only_uri(path: PurePath) -> str:
    """SQLite refuses a host in the URI, so that of a network share goes in its path."""
    uri = path.as_uri()
    return f"{uri if uri.startswith('file:///') else uri.replace('//', '////', 1)}?mode=ro"


@contextmanager
def connect_sqlite(url: sqlalchemy.URL) -> Iterator[Connection]:
    path = Path(url.database or "")
    if not path.is_file():
        raise InputError(f"There is no file or folder at {path}. Check the path given as --db.")
    address = read_only_uri(path.resolve())
    with _connected(url, "sqlite://", creator=lambda: sqlite3.connect(address, uri=True)) as opened:
        # The driver begins no transaction for a SELECT, and all queries must see the same data.
        with opened.cursor() as cursor:
            cursor.execute("BEGIN")
        yield opened


def connect_as_given(url: sqlalchemy.URL) -> AbstractContextManager[Connection]:
    return _connected(url, url)


def connect_postgresql(url: sqlalchemy.URL) -> AbstractContextManager[Connection]:
    defaults = {
        "connect_timeout": CONNECT_TIMEOUT_SECONDS,
        "application_name": "omop-pu",
        # A link that dies in silence is noticed in two minutes, not the system's two hours.
        "keepalives_idle": 60,
        "keepalives_interval": 10,
        "keepalives_count": 6,
    }
    return _connected(
        url,
        url,
        connect_args={key: value for key, value in defaults.items() if key not in url.query},
        client_encoding="utf8",
        execution_options={"isolation_level": "REPEATABLE READ", "postgresql_readonly": True},
    )
