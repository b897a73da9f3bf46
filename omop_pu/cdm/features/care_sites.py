"""Each person's main care site. It groups persons, and is no feature."""

import numpy as np

from omop_pu.cdm.db.database import Database
from omop_pu.cdm.query.alignment import align
from omop_pu.cdm.query.rendering import Values
from omop_pu.cdm.values import Integers

_COLUMNS = ("person_id", "care_site_id")


def main_care_sites(database: Database, values: Values, person_ids: Integers) -> Integers:
    """The site in `person`, else the one visited on most days (the lowest id in a tie), else 0."""
    sites = np.zeros_like(person_ids)
    if _has_sites(database, "visit_occurrence"):
        rows = database.integers("visit_sites", values, (*_COLUMNS, "days"))
        sites = _first_site(person_ids, rows[np.lexsort((rows["care_site_id"], -rows["days"]))])
    if _has_sites(database, "person"):
        own = _first_site(person_ids, np.sort(database.integers("person_sites", {}, _COLUMNS)))
        sites = np.where(own != 0, own, sites)
    return sites


def care_site_names(database: Database, sites: Integers) -> dict[int, str]:
    if not sites.any() or not _has_sites(database, "care_site"):
        return {}
    wanted = set(np.unique(sites).tolist())
    return {id_: name for id_, name in database.rows("care_site_names") if id_ in wanted and name}


def _has_sites(database: Database, table: str) -> bool:
    return table in database.tables and "care_site_id" in database.tables[table].columns


def _first_site(person_ids: Integers, rows: np.ndarray) -> Integers:
    _, first = np.unique(rows["person_id"], return_index=True)
    return align(person_ids, rows[first], "care_site_id")
