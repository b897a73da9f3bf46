"""When each person was observed, and when coded, over the database's whole history.

Both are frames of `person_id`, `first_day` and `last_day`. A day is counted from ORIGIN.
"""

from datetime import date

import pandas as pd

from omop_pu.cdm.cohort.label import resolve_label
from omop_pu.cdm.cohort.membership import entry_source
from omop_pu.cdm.cohort.window import window_values
from omop_pu.cdm.db.database import Database
from omop_pu.study.model import LAST_YEAR, Study

ORIGIN = date(1970, 1, 1)
COLUMNS = ("person_id", "first_day", "last_day")


def day_number(day: date) -> int:
    return (day - ORIGIN).days


def observed_stretches(database: Database) -> pd.DataFrame:
    """No two overlap, and each lies inside one observation period."""
    periods = pd.DataFrame(database.integers("timeline_periods", {"origin": ORIGIN}, COLUMNS))
    periods = periods.sort_values(list(COLUMNS), ascending=[True, True, False], ignore_index=True)
    reached = periods.groupby("person_id")["last_day"].cummax().shift(fill_value=0)
    overlaps = periods["person_id"].duplicated() & (periods["first_day"] <= reached)
    periods["first_day"] = periods["first_day"].mask(overlaps, reached + 1)
    return periods[periods["first_day"] <= periods["last_day"]]


def coded_stretches(database: Database, study: Study) -> pd.DataFrame:
    """The condition's records inside observation, or its cohort's entries, at any date."""
    if cohort := study.condition.cohort:
        source, table = entry_source(database, cohort)
        source["origin"] = ORIGIN
        return pd.DataFrame(database.integers("timeline_entries", source, COLUMNS, inspected=table))
    label = resolve_label(database, study)
    if not label.tables:
        return pd.DataFrame(columns=list(COLUMNS), dtype="int64")
    all_history = {"origin": ORIGIN, "period_end": date(LAST_YEAR, 12, 31)}
    values = window_values(study) | label.values() | all_history
    return pd.DataFrame(database.integers("timeline_labels", values, COLUMNS))


def clipped(stretches: pd.DataFrame, first: date, last: date) -> pd.DataFrame:
    """The parts that lie from `first` to `last`."""
    inside = stretches.assign(
        first_day=stretches["first_day"].clip(lower=day_number(first)),
        last_day=stretches["last_day"].clip(upper=day_number(last)),
    )
    return inside[inside["first_day"] <= inside["last_day"]]
