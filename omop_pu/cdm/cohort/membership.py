"""Who is in a cohort that a table holds or an ATLAS definition describes."""

from collections.abc import Iterator
from datetime import date

import numpy as np

from omop_pu.cdm.cohort.atlas import atlas_entries, atlas_notices
from omop_pu.cdm.cohort.concept_sets import set_notices
from omop_pu.cdm.db.catalogue import find_relation, find_schema
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.db.engines import FILES
from omop_pu.cdm.db.opening import find_columns
from omop_pu.cdm.tables import COHORT_TABLE, FoundTable
from omop_pu.core.errors import InputError
from omop_pu.core.notice import Notice
from omop_pu.study.sections import AtlasCohort, CohortTable

_COLUMNS = ("person_id", "overlapping", "ended_before", "broken")


def cohort_members(
    database: Database,
    cohort: CohortTable | AtlasCohort,
    first_day: date,
    last_day: date,
    *,
    may_be_empty: bool = False,
) -> np.ndarray:
    """The rows of cohort_members.sql."""
    values, table = entry_source(database, cohort)
    values |= {"first_day": first_day, "period_end": last_day}
    members = database.integers("cohort_members", values, _COLUMNS, inspected=table)
    if not (len(members) or may_be_empty):
        raise InputError(
            f"{cohort_name(cohort)} has no entry, at any date. "
            + ("Check its id, or generate it." if table else "Check its concept sets and rules.")
        )
    if members["broken"].any():
        raise InputError(
            f"{cohort_name(cohort)} has entries that lack a date or end before they start. "
            "Give every entry a start and an end."
        )
    return members


def entry_source(
    database: Database, cohort: CohortTable | AtlasCohort
) -> tuple[dict[str, object], FoundTable | None]:
    """The values and the inspected table with which a template can read `part.cohort_entries`."""
    if isinstance(cohort, CohortTable):
        return {"cohort_id": cohort.id}, _find_cohort_table(database, cohort)
    return {"cohort_entries": atlas_entries(database, cohort)}, None


def cohort_name(cohort: CohortTable | AtlasCohort) -> str:
    return f"Cohort {cohort.id}" if isinstance(cohort, CohortTable) else "The ATLAS cohort"


def cohort_notices(
    database: Database, cohort: CohortTable | AtlasCohort | None, section: str
) -> Iterator[Notice]:
    if isinstance(cohort, AtlasCohort):
        whose = f"the {section}'s ATLAS cohort"
        yield from set_notices(database, cohort.concept_sets, whose)
        yield from atlas_notices(database, cohort, whose)


def table_name(cohort: CohortTable) -> str:
    if cohort.table is None:
        raise InputError(
            'cohort_table names no table, and results never record one. Write it as { schema = "'
            f'results", table = "cohort", id = {cohort.id} }}.'
        )
    return cohort.table


def _find_cohort_table(database: Database, cohort: CohortTable) -> FoundTable:
    if database.engine is FILES:
        raise InputError(
            "A cohort table is not read from a folder or zip. Load the tables into a DuckDB or "
            "SQLite file, or define the study by codes."
        )
    wanted = cohort.schema_name or database.cdm_schema
    schema = find_schema(database, wanted, "cohort_table's schema", table_name(cohort))
    found = find_relation(database, schema, table_name(cohort))
    return find_columns(database, COHORT_TABLE, schema, found.name)
