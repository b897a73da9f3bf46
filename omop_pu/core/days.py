"""Counts days from 1970, as the queries and the arrays of dates do."""

from datetime import date

import numpy as np

ORIGIN = date(1970, 1, 1)


def day_number(day: date) -> int:
    return (day - ORIGIN).days


def years_of(days: np.ndarray) -> np.ndarray:
    """Give the calendar year of each day number."""
    return days.astype("datetime64[D]").astype("datetime64[Y]").astype(np.int64) + ORIGIN.year
