"""Reads the columns that count a person's code days and visits."""

import numpy as np
from numpy.typing import NDArray

from omop_pu.tables.numbers import read_numbers
from omop_pu.tables.spellings import words
from omop_pu.tables.table import Table, quoted

MOST = 50_000
NOT_A_COUNT = f"Write a whole number from 0 to {MOST:,}."


def read_counts(table: Table, column: str, gap: float = np.nan) -> NDArray[np.int64]:
    values = read_numbers(table, {column: words(table, column)}, NOT_A_COUNT)[column]
    values = np.where(np.isnan(values), gap, values)
    table.refuse(column, ~np.isin(values, np.arange(MOST + 1)), NOT_A_COUNT)
    return values.astype(np.int64)


def read_code_days(
    table: Table, column: str, label: str, coded: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], int]:
    """The code days, and the fewest of them that can be what makes a person coded."""
    # A join leaves the never coded empty. Among the coded, the label contradicts that.
    days = read_counts(table, column, gap=0)
    surplus = np.bincount(days, weights=np.where(coded, 1, -1))
    # The threshold with the fewest exceptions, so that the message names an exception.
    least = 1 + int(np.argmin(np.cumsum(surplus)))
    table.refuse(
        column,
        (days >= least) != coded,
        f"That contradicts column {quoted(label)}: the coded, and nobody else, should have "
        f"{least} or more code days. Count the days with the label's own codes and period.",
    )
    return days, least
