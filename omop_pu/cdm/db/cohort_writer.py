"""The one place that writes to a user's database: cohort rows, into a results schema."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy
from sqlalchemy import BigInteger, Column, Date, Double, Float, Integer, MetaData, Table
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.pool import NullPool

from omop_pu.cdm.db.connections import CONNECT_TIMEOUT_SECONDS
from omop_pu.cdm.db.failures import explain_failure
from omop_pu.core.errors import InputError

Rows = Sequence[Mapping[str, Any]]

PROBABILITY_SUFFIX = "_probability"
# PostgreSQL cuts a longer name short without an error.
LONGEST_NAME_BYTES = 63
WRITERS_LOCK = 0x6F6D6F707075
INSUFFICIENT_PRIVILEGE, READ_ONLY, OUT_OF_RANGE = "42501", "25006", "22003"
# A schema that holds one of these is a CDM's or a vocabulary's, whatever the search path says.
SIGNS_OF_A_CDM = {"person", "observation_period", "condition_occurrence", "concept"}
CDM_TABLES = SIGNS_OF_A_CDM | {
    *("visit_occurrence", "visit_detail", "drug_exposure", "procedure_occurrence"),
    *("device_exposure", "measurement", "observation", "death", "note", "note_nlp", "specimen"),
    *("fact_relationship", "location", "care_site", "provider", "payer_plan_period", "cost"),
    *("drug_era", "dose_era", "condition_era", "episode", "episode_event", "metadata"),
    *("cdm_source", "vocabulary", "domain", "concept_class", "concept_relationship"),
    *("relationship", "concept_synonym", "concept_ancestor", "source_to_concept_map"),
    *("drug_strength", "cohort_definition", "attribute_definition", "cohort_attribute"),
}


@dataclass(frozen=True)
class Destination:
    """The table to write to, checked as far as it can be without connecting."""

    url: sqlalchemy.URL
    schema: str
    table: str

    def __post_init__(self) -> None:
        if self.url.get_backend_name() != "postgresql":
            raise InputError(
                "Cohorts can be written only to PostgreSQL; any other CDM is only read. For "
                "every person's probability in a file, run `omop-pu cases DIR --everyone`."
            )
        if self.table.strip().lower() in CDM_TABLES:
            raise InputError(f'"{self.table}" is the name of a CDM table. Choose another --table.')
        longest = LONGEST_NAME_BYTES - len(PROBABILITY_SUFFIX)
        if not self.table.isprintable() or not 0 < len(self.table.strip().encode()) <= longest:
            raise InputError(f"Give --table a printable name of 1 to {longest} bytes.")


def write_cohort_rows(
    destination: Destination,
    cohort_ids: Sequence[int],
    entries: Rows,
    probabilities: Rows,
    *,
    read_schemas: Sequence[str | None],
    replace: bool,
) -> tuple[str, str]:
    """Write in one transaction, and return the names of the cohort and probability tables."""
    with _transaction(destination.url) as connection:
        # Two writers at once would each find the ids free.
        connection.execute(sqlalchemy.select(sqlalchemy.func.pg_advisory_xact_lock(WRITERS_LOCK)))
        inspector = sqlalchemy.inspect(connection)
        schema = _results_schema(inspector, destination.schema, read_schemas)
        name = destination.table.strip()
        # Other OHDSI tools leave names unquoted, which PostgreSQL reads as lower case.
        name = name if name in inspector.get_table_names(schema) else name.lower()
        cohort, beside = _tables(schema, name)
        for table, rows in ((cohort, entries), (beside, probabilities)):
            _create_or_check(connection, inspector, table)
            ours = table.c.cohort_definition_id.in_(cohort_ids)
            if connection.scalar(sqlalchemy.exists().where(ours).select()):
                if not replace:
                    raise InputError(
                        f"{table.fullname} holds rows of cohort {' or '.join(map(str, cohort_ids))}"
                        " already. Choose other ids, or add --replace."
                    )
                connection.execute(table.delete().where(ours))
            if rows:
                connection.execute(table.insert(), rows)
    return cohort.fullname, beside.fullname


def _tables(schema: str, name: str) -> tuple[Table, Table]:
    def table(name: str, **columns: Any) -> Table:
        kinds = {"cohort_definition_id": Integer, "subject_id": BigInteger, **columns}
        made = [Column(column, kind, nullable=False) for column, kind in kinds.items()]
        return Table(name, MetaData(), *made, schema=schema)

    return (
        table(name, cohort_start_date=Date, cohort_end_date=Date),
        table(name + PROBABILITY_SUFFIX, probability=Double),
    )


def _results_schema(
    inspector: sqlalchemy.Inspector, wanted: str, read_schemas: Sequence[str | None]
) -> str:
    known = inspector.get_schema_names()
    schema = wanted if wanted in known else wanted.lower()
    if schema not in known:
        raise InputError(
            f'The database has no schema "{wanted}". Check --results-schema, or have it created.'
        )
    held = {name.lower() for name in inspector.get_table_names(schema) + _views(inspector, schema)}
    if schema in read_schemas or held & SIGNS_OF_A_CDM:
        raise InputError(
            f'The schema "{schema}" holds a CDM or a vocabulary, and is only read. '
            "Give a schema for results as --results-schema."
        )
    return schema


def _views(inspector: Any, schema: str | None) -> list[str]:
    return [
        *inspector.get_view_names(schema),
        *inspector.get_materialized_view_names(schema),
        *inspector.get_foreign_table_names(schema),
    ]


def _create_or_check(
    connection: sqlalchemy.Connection, inspector: sqlalchemy.Inspector, table: Table
) -> None:
    if table.name in _views(inspector, table.schema):
        raise InputError(f"{table.fullname} is a view or a foreign table. Choose another --table.")
    if table.name not in inspector.get_table_names(table.schema):
        table.create(connection)
        return
    columns = inspector.get_columns(table.name, table.schema)
    found = {column["name"]: _family(column["type"]) for column in columns}
    wanted = {column.name: _family(column.type) for column in table.columns}
    if found != wanted:
        shape = ", ".join(f"{name} ({family})" for name, family in wanted.items())
        raise InputError(
            f"{table.fullname} has another shape. It must have just these columns: {shape}. "
            "Choose another --table."
        )


def _family(column_type: object) -> str | None:
    families = {"integer": Integer, "date": Date, "float": Float}
    return next((name for name, kind in families.items() if isinstance(column_type, kind)), None)


@contextmanager
def _transaction(url: sqlalchemy.URL) -> Iterator[sqlalchemy.Connection]:
    defaults = {"connect_timeout": CONNECT_TIMEOUT_SECONDS, "application_name": "omop-pu"}
    try:
        engine = sqlalchemy.create_engine(
            url,
            poolclass=NullPool,
            connect_args={key: value for key, value in defaults.items() if key not in url.query},
            client_encoding="utf8",
            # What is read after the lock must include what its last holder wrote.
            isolation_level="READ COMMITTED",
        )
        with engine.begin() as connection:
            yield connection
    except SQLAlchemyError as error:
        state = getattr(getattr(error, "orig", None), "pgcode", None)
        if state in (INSUFFICIENT_PRIVILEGE, READ_ONLY):
            raise InputError(
                "This role cannot write there, and nothing was written. It needs USAGE on the "
                "results schema, and CREATE on it or SELECT, INSERT and DELETE on both tables."
            ) from None
        if state == OUT_OF_RANGE:
            raise InputError(
                "An id is too large for the table, and nothing was written. Make its id columns "
                "BIGINT, or choose another --table."
            ) from None
        raise explain_failure(error, url) from None
