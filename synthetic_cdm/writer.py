"""Write a simulated CDM into a new database or folder, wholly or not at all."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from synthetic_cdm.errors import SimulationError
from synthetic_cdm.files import Rows, write_files
from synthetic_cdm.loading import load_rows
from synthetic_cdm.schema import cdm_tables
from synthetic_cdm.simulation import SyntheticCdm

Progress = Callable[[str, int, int], None]

STAGE = "Writing the CDM"
ROWS_PER_BATCH = 50_000
DRIVERS = {
    "sqlite": "sqlite+pysqlite",
    "postgresql": "postgresql+psycopg2",
    "duckdb": "duckdb",
    "files": "files",
}
URL_EXAMPLES = "sqlite:///cdm.sqlite or postgresql://user@host/database"
LONGEST_POSTGRESQL_NAME = 63


def write_cdm(
    cdm: SyntheticCdm | Iterable[SyntheticCdm],
    url: str | sa.URL,
    cdm_schema: str | None = None,
    vocab_schema: str | None = None,
    progress: Progress | None = None,
) -> None:
    """Create all tables of CDM 5.4 and fill them. The truth is not written.

    Parameters
    ----------
    cdm : SyntheticCdm or iterable of SyntheticCdm
        The CDM from `simulate`, or its batches from `simulate_dense`.
    url : str or sqlalchemy.URL
        A SQLite, DuckDB or PostgreSQL database, or ``files:///FOLDER`` for Parquet files.
    cdm_schema, vocab_schema : str, optional
        The schemas of the clinical tables and of the vocabulary. The second defaults to the
        first.
    progress : callable, optional
        Called with the stage, the rows written and the rows in all. Not for batches.

    Raises
    ------
    SimulationError
        If the database cannot be written to, or already holds a CDM.
    """
    url = _supported_url(url)
    schemas = sorted({schema for schema in (cdm_schema, vocab_schema) if schema})
    _check_schemas(url, schemas)
    rows = _rows(cdm, progress or (lambda stage, done, total: None))
    if url.drivername in ("duckdb", "files"):
        write_files(rows, Path(str(url.database)), as_parquet=url.drivername == "files")
        return
    tables = cdm_tables(cdm_schema or None, vocab_schema or cdm_schema or None)
    with _transaction(url) as connection:
        _refuse_existing_cdm(connection, tables)
        for schema in schemas:
            if schema not in sa.inspect(connection).get_schema_names():
                connection.execute(sa.schema.CreateSchema(schema))
        for table in tables.values():
            table.create(connection)
        for name, frame in rows:
            load_rows(connection, tables[name], frame)
        if connection.dialect.name == "postgresql":
            # Without statistics the first study's queries are planned as for empty tables.
            quoted = map(connection.dialect.identifier_preparer.format_table, tables.values())
            connection.exec_driver_sql(f"ANALYZE {', '.join(quoted)}")


def _rows(cdm: SyntheticCdm | Iterable[SyntheticCdm], progress: Progress) -> Rows:
    if not isinstance(cdm, SyntheticCdm):
        yield from (each for batch in cdm for each in batch.tables.items())
        return
    done, total = 0, sum(map(len, cdm.tables.values()))
    progress(STAGE, done, total)
    for name, frame in cdm.tables.items():
        for start in range(0, len(frame), ROWS_PER_BATCH):
            yield name, (rows := frame.iloc[start : start + ROWS_PER_BATCH])
            done += len(rows)
            progress(STAGE, done, total)


def _supported_url(given: str | sa.URL) -> sa.URL:
    try:
        url = sa.make_url(given)
    except (sa.exc.ArgumentError, ValueError):
        # Neither the text nor the parser's message is repeated: both may hold a password.
        raise SimulationError(
            f"The database URL cannot be read. Write it like {URL_EXAMPLES}."
        ) from None
    engine = "postgresql" if url.drivername == "postgres" else url.get_backend_name()
    if engine not in DRIVERS:
        raise SimulationError(
            f"The simulator writes to SQLite, DuckDB, PostgreSQL and Parquet, not {engine}. "
            f"Use {URL_EXAMPLES}."
        )
    if engine != "postgresql":
        if url.database in (None, "", ":memory:") or url.host or "uri" in url.query:
            raise SimulationError(
                "The URL must name a plain file. Write it like sqlite:///cdm.sqlite."
            )
        folder = Path(str(url.database)).parent
        if not folder.is_dir():
            raise SimulationError(f"There is no folder {folder}. Create it, or correct the path.")
    return url.set(drivername=DRIVERS[engine])


def _check_schemas(url: sa.URL, schemas: list[str]) -> None:
    for schema in schemas:
        if url.get_backend_name() != "postgresql" and schema != "main":
            raise SimulationError(f"A file has no schemas. Leave out the schema {schema!r}.")
        if len(schema.encode()) > LONGEST_POSTGRESQL_NAME:
            raise SimulationError(
                f"The schema name {schema!r} is too long. "
                f"Use at most {LONGEST_POSTGRESQL_NAME} bytes."
            )


@contextmanager
def _transaction(url: sa.URL) -> Iterator[sa.Connection]:
    is_sqlite = url.get_backend_name() == "sqlite"
    file = Path(str(url.database))
    creates_file = is_sqlite and not file.exists()
    try:
        with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
            if is_sqlite:
                # Left to itself, Python's driver commits each CREATE TABLE at once.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
    except BaseException:
        # The rollback has emptied the file, unless another writer got to it first.
        if creates_file and file.is_file() and file.stat().st_size == 0:
            file.unlink()
        raise


def _refuse_existing_cdm(connection: sa.Connection, cdm_names: Collection[str]) -> None:
    inspector = sa.inspect(connection)
    for schema in inspector.get_schema_names():
        names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        if connection.dialect.name == "postgresql":
            names += inspector.get_materialized_view_names(schema)
            names += inspector.get_foreign_table_names(schema)  # type: ignore[attr-defined]
        for name in sorted(names):
            if name.lower() in cdm_names:
                place = name if connection.dialect.name == "sqlite" else f"{schema}.{name}"
                raise SimulationError(
                    f"The database already holds a CDM table ({place}), so nothing was written. "
                    "Give a new or empty database."
                )
