"""The onset that a reviewer gives a case: a day, a month, a year, or one of two words."""

import re
from math import inf

import numpy as np
import pandas as pd

from omop_pu.tables.dates import read_dates
from omop_pu.tables.table import Table

EARLIER = "earlier"
"""Before the time at risk, on a day that is not known."""
UNKNOWN = "unknown"
REMEDY = f'Write the onset as 2018-03-27, 2018-03 or 2018, or as "{EARLIER}" or "{UNKNOWN}".'
_WORDS = {
    **dict.fromkeys((EARLIER, "before", "prior", "prevalent", "pre-existing"), EARLIER),
    **dict.fromkeys((UNKNOWN, "unk", "unsure", "unclear", "not known", "?"), UNKNOWN),
}
_DATE = re.compile(r"[0-9]{4}(-[0-9]{2}){0,2}")


def read_onsets(table: Table, column: str, *other_dates: str) -> pd.Series:
    """Give each cell in the one spelling that is stored.

    A spreadsheet respells the sheet's `other_dates` too, and so these can tell day from month.
    """
    return read_dates(table, [column, *other_dates], _WORDS, REMEDY)[column]


def onset_days(onset: str) -> tuple[float, float]:
    """Give the first and last day that a stored onset allows, counted from 1970-01-01."""
    if onset == EARLIER:
        return -inf, -1e9
    if not _DATE.fullmatch(onset):
        return -inf, inf
    start = np.datetime64(onset)
    first, following = (int(x.astype("datetime64[D]").astype(int)) for x in (start, start + 1))
    return first, following - 1
