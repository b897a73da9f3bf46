"""What a CDM holds and lacks, whatever the study."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from omop_pu.cdm.db.database import Database
from omop_pu.cdm.tables import EVENT_TABLES, SEARCHED_ONLY_TABLES
from omop_pu.cdm.values import Source
from omop_pu.core.notice import Notice
from omop_pu.results.warnings import notice

WITHOUT_VOCABULARY_TABLE = {
    "concept": "no_vocabulary.check",
    "concept_ancestor": "no_descendants.check",
    "concept_relationship": "no_mappings.check",
}


@dataclass(frozen=True)
class RecordCounts:
    table: str
    records: int
    orphans: int
    unmapped: int
    datetime_only: int
    undated: int


def count_records(database: Database) -> list[RecordCounts]:
    def counts(table: str) -> RecordCounts:
        [records] = database.rows("record_quality", events=[table])
        [dates] = database.rows("undated_records", inspected=database.tables[table])
        return RecordCounts(table, *map(int, (*records, *dates)))

    return list(map(counts, database.present(EVENT_TABLES)))


def count_born_after_observation(database: Database) -> int:
    return int(database.rows("born_after_observation")[0][0])


def count_orphan_periods(database: Database) -> int:
    return int(database.rows("orphan_periods")[0][0])


def icd_vocabularies(database: Database) -> list[str]:
    return sorted(name for (name,) in database.rows("icd_vocabularies"))


def version_notices(source: Source) -> Iterator[Notice]:
    if not source.cdm_version:
        yield notice("version_not_recorded")
    elif not re.match(r"\D*5(\D|$)", source.cdm_version):
        yield notice("version_not_5")


def table_notices(database: Database) -> Iterator[Notice]:
    unmissed = {*database.tables, *SEARCHED_ONLY_TABLES}
    if absent := [table for table in EVENT_TABLES if table not in unmissed]:
        yield notice("missing_table.check", tables=absent)
    for table, entry in WITHOUT_VOCABULARY_TABLE.items():
        if table not in database.tables:
            yield notice(entry)
    if "observation_period" in database.tables and database.rows("broken_periods"):
        yield notice("broken_observation_periods.check")
