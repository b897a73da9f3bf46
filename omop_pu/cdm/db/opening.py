"""Open a CDM, find its tables, and refuse one that would be misread."""

from collections.abc import Iterator
from contextlib import contextmanager

from omop_pu.cdm.db.connections import Connection, Kind
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.db.sources import DatabaseSource, connect
from omop_pu.cdm.tables import CHECK_ROLES, REQUIRED_TABLES, TABLES, FoundTable, Table
from omop_pu.cdm.values import Source
from omop_pu.core.errors import InputError
from omop_pu.results.warnings import notice

# Seconds from 1970 to the years 1 and 10000. Milliseconds fall outside.
_EPOCH_RANGE = (-62_135_596_800, 253_402_300_800)
# YYYYMMDD, Julian days and days since 1970 are all smaller; as seconds this is early 1973.
_SMALL_NUMBER = 100_000_000


@contextmanager
def open_cdm(
    db: DatabaseSource, cdm_schema: str | None = None, vocab_schema: str | None = None
) -> Iterator[Database]:
    """Open a CDM for reading, as a context manager.

    Parameters
    ----------
    db : str, Path, sqlalchemy.Engine, sqlalchemy.Connection or mapping
        A database URL; the path of a SQLite or DuckDB file or of a folder or zip of tables; an
        engine or connection, which stays open; or data frames by table name.
    cdm_schema, vocab_schema : str, optional
        The schemas of the clinical tables and of the vocabulary. The second defaults to the
        first.

    Yields
    ------
    Database
        One read-only snapshot.

    Raises
    ------
    InputError
        If the address, the credentials or the tables are wrong.
    SystemFailure
        If the database fails.
    """
    with connect(db) as (url, connection):
        database = Database(url, connection)
        if database.engine.settings_template:
            database.rows(database.engine.settings_template)
        _find_tables(database, connection, cdm_schema, vocab_schema)
        yield database


def describe_source(database: Database) -> Source:
    """Read the engine and the versions of a CDM.

    Parameters
    ----------
    database : Database
        The open CDM.

    Returns
    -------
    Source
    """
    cdm_version = vocabulary_version = name = abbreviation = None
    if "cdm_source" in database.tables:
        [(cdm_version, vocabulary_version, name, abbreviation)] = database.rows("cdm_source")
    if "vocabulary" in database.tables:
        vocabulary_version = database.rows("vocabulary_version")[0][0] or vocabulary_version
    site = " ".join((name or "").split()) or " ".join((abbreviation or "").split()) or None
    return Source(database.engine.name, cdm_version or None, vocabulary_version or None, site)


def _find_tables(
    database: Database, connection: Connection, cdm: str | None, vocab: str | None
) -> None:
    database.cdm_schema = find_schema(connection, cdm, "--cdm-schema")
    database.vocab_schema = find_schema(connection, vocab or cdm, "--vocab-schema")
    schemas = {database.cdm_schema, database.vocab_schema}
    names = {schema: _relation_names(connection, schema) for schema in schemas}
    missing = [name for name in REQUIRED_TABLES if name not in names[database.cdm_schema]]
    if missing:
        raise InputError(
            f"The database lacks the table {', '.join(missing)}. Check that --db is an OMOP CDM, "
            "and on a server name the schema that holds it with --cdm-schema."
        )
    for table in TABLES.values():
        schema = database.vocab_schema if table.in_vocabulary else database.cdm_schema
        name = names[schema].get(table.name)
        if name and database.rows("any_row", inspected=database.table_at(schema, name)):
            database.tables[table.name] = find_columns(database, connection, table, schema, name)


def find_schema(connection: Connection, wanted: str | None, option: str) -> str | None:
    if not wanted:
        return None
    catalog, dot, name = wanted.rpartition(".")
    known = connection.schemas(catalog)
    for spelling in (wanted, wanted.lower(), wanted.upper(), catalog + dot + name.lower()):
        if spelling in known:
            return spelling
    raise InputError(
        f'The database has no schema "{wanted}". '
        f"Leave {option} out, or give one of: {', '.join(known[:20])}."
    )


def find_relation(database: Database, schema: str | None, wanted: str) -> FoundTable:
    """Look up any table or view, with rows or without."""
    names = database.connection.relations(schema)
    spellings = [name for name in sorted(names) if name.lower() == wanted.lower()]
    if not spellings:
        raise InputError(
            f'The database has no table "{wanted}" where it was sought. Check its name and schema.'
        )
    return database.table_at(schema, wanted if wanted in spellings else spellings[-1])


def _relation_names(connection: Connection, schema: str | None) -> dict[str, str]:
    # Sorted, so that the lower-case spelling wins where there are two.
    return {name.lower(): name for name in sorted(connection.relations(schema))}


def find_columns(
    database: Database, connection: Connection, table: Table, schema: str | None, name: str
) -> FoundTable:
    kinds = connection.columns(schema, name)
    actual = {spelling.lower(): spelling for spelling in kinds}
    missing = [column for column in table.required.values() if column not in actual]
    if missing:
        raise InputError(
            f"The table {table.name} lacks the column {', '.join(missing)}. "
            "Add it, or offer a view with the columns of CDM 5."
        )
    columns, date_readers = {}, {}
    for role, column in {**table.required, **table.optional}.items():
        place = f"{table.name}.{column}"
        if column not in actual:
            if table.required and role not in CHECK_ROLES:
                database.notices.append(notice("missing_column", column=place))
            continue
        spelling, kind = actual[column], kinds[actual[column]]
        # Loaders that guess types make an all-null column boolean, which casts to nothing.
        if kind is Kind.BOOLEAN and role in table.optional:
            continue
        columns[role] = spelling
        if role == "source_value" and kind in (Kind.FLOAT, Kind.DECIMAL):
            database.notices.append(notice("numeric_source_values", column=place))
        inspected = database.table_at(schema, name, {"inspected": spelling})
        if role == "person_id" and kind is Kind.FLOAT:
            _check_float_ids(database, inspected, place)
        elif role in table.dates and database.engine.typed_dates:
            _check_date_type(database, inspected, kind, place)
        elif role in table.dates:
            date_readers[role] = _choose_date_reader(database, inspected, place)
    return database.table_at(schema, name, columns, date_readers)


def _check_float_ids(database: Database, column: FoundTable, place: str) -> None:
    if database.rows("rounded_ids", inspected=column):
        raise InputError(
            f"The column {place} holds ids as floats too large to be exact, so persons may have "
            "been merged. Load it again from its source, as BIGINT."
        )


def _check_date_type(database: Database, column: FoundTable, kind: Kind, place: str) -> None:
    if kind not in (Kind.DATE, Kind.INSTANT):
        raise InputError(
            f"The column {place} is not a date or timestamp. Convert it, or offer a view."
        )
    if kind is Kind.INSTANT and database.rows("off_midnight", inspected=column):
        raise InputError(
            f"The column {place} holds times whose day depends on the time zone. "
            "Store it as a date."
        )


def _choose_date_reader(database: Database, column: FoundTable, place: str) -> str:
    [found] = database.rows("date_storage", inspected=column)
    unreadable, has_text, needs_trimming, lowest, highest, off_midnight = found
    remedy = "Store dates as YYYY-MM-DD text, or as numbers of seconds since 1970."
    if unreadable:
        raise InputError(f"The column {place} holds text that is not an ISO date. {remedy}")
    if lowest is None:
        return "text_date" if needs_trimming else "plain_date"
    too_small = off_midnight and max(-lowest, highest) < _SMALL_NUMBER
    if too_small or lowest < _EPOCH_RANGE[0] or highest >= _EPOCH_RANGE[1]:
        raise InputError(f"The column {place} holds numbers that are no plausible dates. {remedy}")
    return "mixed_date" if has_text else "epoch_date"
