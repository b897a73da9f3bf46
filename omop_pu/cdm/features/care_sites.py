"""Gives each person's main care site. The census has the same rule in SQL."""

import numpy as np

from omop_pu.cdm.cohort.observation import Spans
from omop_pu.cdm.cohort.windows import Windows
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.features.counting import distinct_days, of_block, taken
from omop_pu.cdm.features.matrix import VISITS
from omop_pu.cdm.features.records import BLOCK_BITS, Records
from omop_pu.cdm.values import Integers, align


def main_care_sites(database: Database, records: Records, baseline: Windows) -> Integers:
    """Give each person's own care site, or else the one that they visit most, or 0."""
    visited = _most_visited(database, records, baseline)
    if not _has_sites(database, "person"):
        return visited
    rows = np.sort(database.integers("person_sites", {}, ("person_id", "care_site_id")))
    firsts = np.unique(rows["person_id"], return_index=True)[1]
    own = align(baseline.person_ids, rows[firsts], "care_site_id")
    return np.where(own != 0, own, visited)


def care_site_names(database: Database, sites: Integers) -> dict[int, str]:
    """Look up the names of those of these sites that have one."""
    if not sites.any() or not _has_sites(database, "care_site"):
        return {}
    wanted = set(np.unique(sites).tolist())
    return {id_: name for id_, name in database.rows("care_site_names") if id_ in wanted and name}


def _most_visited(database: Database, records: Records, baseline: Windows) -> Integers:
    """Give the site that each person visits on most days. In a tie it has the lowest id."""
    if not _has_sites(database, VISITS.table):
        return np.zeros(len(baseline.person_ids), dtype=np.int64)
    observed = Spans.of(database).person_ids
    windows = baseline.among(observed.to_numpy())
    file = records.table(VISITS)
    site_ids = file.known("site").to_numpy()
    sites = np.zeros(len(observed), dtype=np.int64)
    for block in list(file.pieces) if site_ids.any() else ():
        visits = file.block(block)
        inside = of_block(windows, block).hold(visits["place"], visits["day"])
        visits = taken(visits, inside & (site_ids[visits["site"]] != 0))
        places, numbers, days = distinct_days(visits["place"], visits["site"], visits["day"])
        order = np.lexsort((site_ids[numbers], -days, places))
        best = order[np.unique(places[order], return_index=True)[1]]
        sites[(block << BLOCK_BITS) + places[best]] = site_ids[numbers[best]]
    return sites[observed.get_indexer(baseline.person_ids)]


def _has_sites(database: Database, table: str) -> bool:
    return table in database.tables and "care_site_id" in database.tables[table].columns
