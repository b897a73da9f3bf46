"""Faults of real databases, made in a finished simulation. The truth about the disease stays."""

from dataclasses import replace

import numpy as np
import pandas as pd

from synthetic_cdm.care import NO_VISIT, OFFICE, OUTPATIENT
from synthetic_cdm.catalogue import Catalogue
from synthetic_cdm.histories import History
from synthetic_cdm.timeline import LAST_DAY, Spans

Tables = dict[str, pd.DataFrame]

SIX_WEEKS = 42


def cut_observation(history: History, affected: np.ndarray, catalogue: Catalogue) -> History:
    """Observation ends six weeks after a person's first day in the study. The records stay."""
    timeline = history.timeline
    cut = np.flatnonzero(affected & (timeline.in_study.days() > 0))
    last = np.full(len(affected), LAST_DAY)
    last[cut] = timeline.in_study.nth_day(cut, np.zeros_like(cut)) + SIX_WEEKS - 1
    observed = Spans(timeline.observed.start, np.minimum(timeline.observed.end, last[:, None]))
    return recounted(replace(history, timeline=replace(timeline, observed=observed)), catalogue)


def lose_records(history: History, affected: np.ndarray, catalogue: Catalogue) -> History:
    stays = ~affected[history.visits["person"]]
    records = history.records[~affected[history.records["person"]]]
    renumbered = np.append(stays.cumsum() - 1, NO_VISIT)
    records = records.assign(visit=renumbered[records["visit"]].astype(np.int32))
    visits = history.visits[stays].reset_index(drop=True)
    return recounted(replace(history, records=records, visits=visits), catalogue)


def lose_codes(history: History, affected: np.ndarray, catalogue: Catalogue) -> History:
    records = history.records
    lost = affected[records["person"]] & catalogue.is_ptsd(records["concept"].to_numpy())
    return recounted(replace(history, records=records[~lost]), catalogue)


def lose_office_codes(history: History, affected: np.ndarray, catalogue: Catalogue) -> History:
    """The affected have office visits where all others have outpatient visits, and no code."""
    visits = history.visits
    routine = visits["concept_id"].isin([OUTPATIENT, OFFICE])
    kind = np.where(affected[visits["person"]], OFFICE, OUTPATIENT)
    visits = visits.assign(concept_id=np.where(routine, kind, visits["concept_id"]))
    return lose_codes(replace(history, visits=visits), affected, catalogue)


def assign_sites(
    tables: Tables, truth: pd.DataFrame, affected: np.ndarray
) -> tuple[Tables, pd.DataFrame]:
    visits = tables["visit_occurrence"]
    sites = pd.DataFrame({"care_site_id": [1, 2], "care_site_name": ["North", "South"]})
    visits = visits.assign(care_site_id=1 + affected[visits["person_id"] - 1])
    return tables | {"visit_occurrence": visits, "care_site": sites}, truth


def copy_persons(
    tables: Tables, truth: pd.DataFrame, affected: np.ndarray
) -> tuple[Tables, pd.DataFrame]:
    """The copies are further persons, in the truth as well."""
    personal = {name: table for name, table in tables.items() if "person_id" in table}
    offsets = {f"{name}_id": len(table) for name, table in personal.items()}

    def with_copies(table: pd.DataFrame) -> pd.DataFrame:
        copies = table[affected[table["person_id"] - 1]]
        moved = {key: copies[key] + offset for key, offset in offsets.items() if key in table}
        return pd.concat([table, copies.assign(**moved)], ignore_index=True)

    return tables | {name: with_copies(each) for name, each in personal.items()}, with_copies(truth)


def recounted(history: History, catalogue: Catalogue) -> History:
    """Make the truth say who is coded, and on how many days, as the records have it."""
    in_study, records = history.timeline.in_study, history.records
    codes = records.loc[catalogue.is_ptsd(records["concept"].to_numpy()), ["person", "day"]]
    person, day = codes.drop_duplicates().to_numpy().T
    days = np.bincount(person[in_study.covers(person, day)], minlength=len(history.truth))
    truth = history.truth.assign(coded=days > 0, code_days=days, observed_days=in_study.days())
    return replace(history, truth=truth)


IN_HISTORY = {
    "cut observation": cut_observation,
    "lost records": lose_records,
    "no codes at the office": lose_office_codes,
    "no codes at one site": lose_codes,
}
IN_TABLES = {"no codes at one site": assign_sites, "copies": copy_persons}
