"""What a CDM holds and lacks, whatever the study."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from omop_pu.cdm.db.database import Database
from omop_pu.cdm.tables import TABLES
from omop_pu.cdm.values import Source
from omop_pu.core.notice import Notice

EVENT_TABLES = tuple(name for name, table in TABLES.items() if "event_date" in table.dates)
WITHOUT_VOCABULARY_TABLE = {
    "concept": (
        "no_vocabulary",
        "ICD codes match on source values alone, and features are named by concept id. If the "
        "vocabulary is in another schema, name it with --vocab-schema.",
    ),
    "concept_ancestor": (
        "no_descendants",
        "a concept id matches only itself, and drugs are not rolled up to ingredients.",
    ),
    "concept_relationship": (
        "no_mappings",
        "what a code maps to is known only from the records that carry it.",
    ),
}


@dataclass(frozen=True)
class RecordCounts:
    table: str
    records: int
    orphans: int
    unmapped: int


def count_records(database: Database) -> list[RecordCounts]:
    return [
        RecordCounts(table, *map(int, database.rows("record_quality", events=[table])[0]))
        for table in database.present(EVENT_TABLES)
    ]


def count_orphan_periods(database: Database) -> int:
    return int(database.rows("orphan_periods")[0][0])


def icd_vocabularies(database: Database) -> list[str]:
    return sorted(name for (name,) in database.rows("icd_vocabularies"))


def version_notices(source: Source) -> Iterator[Notice]:
    if not source.cdm_version:
        yield Notice(
            "version_not_recorded",
            "The table cdm_source gives no CDM version. The columns that a study needs are there.",
        )
    elif not re.match(r"\D*5(\D|$)", source.cdm_version):
        yield Notice(
            "version_not_5",
            "The CDM's version is not 5.x. The columns that a study needs are there, and are read "
            "as in CDM 5.",
        )


def table_notices(database: Database) -> Iterator[Notice]:
    if absent := [table for table in EVENT_TABLES if table not in database.tables]:
        yield Notice(
            "missing_table", f"Missing or empty, and so giving no features: {', '.join(absent)}."
        )
    for table, (code, consequence) in WITHOUT_VOCABULARY_TABLE.items():
        if table not in database.tables:
            yield Notice(code, f"The table {table} is missing or empty, so {consequence}")
    if "observation_period" in database.tables and database.rows("broken_periods"):
        yield Notice(
            "broken_observation_periods",
            "Some observation periods lack a date or end before they start, and are ignored.",
        )
