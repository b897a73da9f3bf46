"""Reads dates as users write them. Where a column could mean two things, it is refused."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

import pandas as pd
from dateutil import parser

from omop_pu.core.errors import InputError
from omop_pu.tables.cells import GAPS
from omop_pu.tables.table import Table, plain, quoted

NOT_A_DATE = "That is no date. Write it as 2018-03-27."
LONGEST_DATE = 60
# As in 27/03/2018, 3/27/18 and 27.3.2018.
_NUMBERS = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?\d\d(?:\d\d)?")
_TIME = r"(?<=\d)[t ]\d\d?:\d\d.*$"
# A count of days, whose origin differs between Excel, SAS and R.
_COUNT = re.compile(r"-?(\d{1,3}|\d{5,7}|\d{9,})|-?\d+[.,]\d{1,3}")
# What a text leaves out is taken from these, and so differs between them.
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)


def read_dates(
    table: Table, columns: Sequence[str], words: Mapping[str, str], remedy: str = NOT_A_DATE
) -> pd.DataFrame:
    """Give each cell as 2018-03-27, 2018-03 or 2018, or as what `words` make of it, or as "".

    The columns are taken to put day and month in the same order.
    """
    cells = {name: _without_times(table.text(name)) for name in columns}
    texts = {text for column in cells.values() for text in column.unique()}
    day_first = _is_day_first(texts, columns[0])
    known = dict.fromkeys(GAPS, "") | dict(words)
    spelled = {x: known[x] if x in known else _spelled(x, day_first) for x in texts}
    dates = pd.DataFrame({name: column.map(spelled) for name, column in cells.items()})
    for name in columns:
        table.refuse(name, dates[name].isna(), remedy)
    return dates


def _without_times(cells: pd.Series) -> pd.Series:
    texts = cells.str.lower().str.replace(_TIME, "", regex=True)
    # A column of years or of 20180327 with an empty cell is stored as decimals.
    return texts.map({text: plain(text).removesuffix(".0") for text in texts.unique()})


def _is_day_first(texts: Iterable[str], column: str) -> bool:
    matches = list(filter(None, map(_NUMBERS.fullmatch, sorted(texts))))
    # No country writes the month first with dots.
    day_first = [x[0] for x in matches if int(x[1]) > 12 or x[2] == "."]
    month_first = [x[0] for x in matches if int(x[3]) > 12]
    either = [x[0] for x in matches if int(x[1]) != int(x[3])]
    if day_first and month_first:
        raise InputError(
            f"Some dates put the day first, as {quoted(day_first[0])} does, and others the month, "
            f"as {quoted(month_first[0])} does. Write them all as 2018-03-27."
        )
    if either and not (day_first or month_first):
        raise InputError(
            f"The dates of column {quoted(column)}, such as {quoted(either[0])}, could put the day "
            "or the month first. Write them as 2018-03-27."
        )
    return bool(day_first)


def _spelled(text: str, day_first: bool) -> str | None:
    """Give a date as far as the text gives it, or None if it is no date."""
    if _COUNT.fullmatch(text) or len(text) > LONGEST_DATE:
        return None
    day_first &= bool(_NUMBERS.fullmatch(text))
    try:
        one, other = (parser.parse(text, dayfirst=day_first, default=each) for each in _DEFAULTS)
    except (ValueError, OverflowError):
        return None
    if one.year != other.year or one.year < 1000:
        return None
    if one.month != other.month:
        return f"{one:%Y}" if one.day != other.day else None
    return f"{one:%Y-%m}" if one.day != other.day else f"{one:%Y-%m-%d}"
