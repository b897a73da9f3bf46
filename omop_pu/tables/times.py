"""Reads each person's time at risk from the date columns of a table."""

from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from omop_pu.core.errors import InputError
from omop_pu.tables.dates import read_dates
from omop_pu.tables.table import Table, quoted

DAY = len("2018-03-27")
EARLIEST = pd.Timestamp(1900, 1, 1)
NO_TIME = "No day at risk"
CODED_BEFORE = "Coded on or before the index date"


class DateColumns(NamedTuple):
    index_date: str
    end_date: str
    code_date: str
    death_date: str | None = None


class Times(NamedTuple):
    dates: pd.DataFrame
    """For each row of the table, the columns that the persons of a study with follow-up have."""
    excluded: dict[str, NDArray[np.bool_]]
    """The rows that each rule excludes, in order."""


def read_times(table: Table, columns: DateColumns, coded: NDArray[np.bool_]) -> Times:
    """A person is at risk from the day after the index date to the end date, or to their death."""
    names = [name for name in columns if name]
    texts = read_dates(table, names, {})
    for name in names:
        is_partial = ~texts[name].str.len().isin([0, DAY])
        table.refuse(name, is_partial, "That names no day. Write it as 2018-03-27.")
    dates = texts.apply(pd.to_datetime, format="%Y-%m-%d").astype("datetime64[s]")
    index, end, code = (dates[name] for name in columns[:3] if name)
    table.refuse(columns.index_date, index.isna(), "Give every person an index date.")
    table.refuse(columns.end_date, end.isna(), "Give every person the last day of their follow-up.")
    table.refuse(columns.code_date, coded & code.isna(), "Give every coded person's first code.")
    table.refuse(columns.index_date, index < EARLIEST, "That is too early. Correct the year.")
    why = f"That is before the date under {quoted(columns.index_date)}. Correct one of them."
    table.refuse(columns.end_date, end < index, why)

    died = pd.Series(False, dates.index)
    if columns.death_date:
        died = dates[columns.death_date] <= end
        end = end.mask(died, dates[columns.death_date])
    why = "That is in the future. Give the last day on which the person was observed."
    table.refuse(columns.end_date, end > pd.Timestamp(date.today()), why)
    no_time = (end <= index).to_numpy()
    excluded = {NO_TIME: no_time, CODED_BEFORE: (code <= index).to_numpy() & ~no_time}
    first_code = code.where(coded & (code > index) & (code <= end))
    if first_code.isna().all():
        raise InputError(
            f"No date under {quoted(columns.code_date)} lies after the index date and within the "
            "follow-up of a coded person. Check which column is which."
        )
    own = {
        "index_date": index,
        "risk_start": index + np.timedelta64(1, "D"),
        "risk_end": end,
        "first_code": first_code,
        "died": died,
    }
    return Times(pd.DataFrame(own), excluded)
