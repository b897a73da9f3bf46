"""Reads a column of sampling weights, and recognises one that was not named as such."""

import re
from collections.abc import Iterable
from functools import partial

import numpy as np

from omop_pu.core.errors import InputError
from omop_pu.tables.cells import Floats, ParsedNumbers, meant_as_numbers, words
from omop_pu.tables.table import Table, column_key

LARGEST_WEIGHT = 1e30
"""Sums of squared weights stay finite."""
LARGEST_SHARE = 0.2
"""Of the weight of all the coded, or of all the others, that one row may carry."""
FEWEST_ROWS = 50
NOT_A_WEIGHT = "A sampling weight must be a number. Correct the cell, or name another column."

_WEIGHT = r"(weights?|wts?|wgts?|wghts?)"
_SAMPLING_WEIGHT = re.compile(
    rf"""(.*[\W_])?(
        (sampling|sample|samp|survey|svy|design|probability|raking|post_?strat[a-z]*)[\W_]?{_WEIGHT}
        | p_?weights? | ipw | iptw | ipsw | ipcw
        | wt(mec|int|saf)(\d+yr|prp) | wtdrd1 | wtdr2d  # NHANES
        | perwt(\d\df)? | hhwt | pwgtp | asecwt | wtfinl  # MEPS, IPUMS and the ACS
        | patwt | discwt | wtfa | llcpwt | finalwg?t  # NAMCS, HCUP, NHIS and BRFSS
    )\d*([\W_].*)?""",
    re.VERBOSE,
)
_ANY_WEIGHT = re.compile(rf"(.*[\W_])?{_WEIGHT}\d*([\W_].*)?")
_OF_THE_BODY = re.compile(
    r"(.*[\W_])?(body|birth|loss|gain|change|kgs?|g|grams?|lbs?|pounds?)([\W_].*)?"
)


def read_weights(table: Table, column: str, features: Iterable[str]) -> Floats:
    """Read each row's weight. The `features` may show which decimal mark the table uses."""
    weights = _numbers(table, column, features)
    table.refuse(
        column,
        np.isnan(weights),
        "Every row needs a sampling weight. Write 0 to leave a row out of the analysis.",
    )
    table.refuse(column, weights < 0, "A sampling weight cannot be negative. Correct the cell.")
    table.refuse(
        column, weights > LARGEST_WEIGHT, "That weight is infinite or too large. Correct the cell."
    )
    if not weights.any():
        raise InputError("Every sampling weight is 0, which leaves nobody. Name another column.")
    return weights


def refuse_dominant_weights(table: Table, column: str, weights: Floats, coded: np.ndarray) -> None:
    """Refuse a row that weighs so much that the shared figures would describe that person."""
    totals = np.bincount(coded, weights)[coded * 1]
    sizes = np.bincount(coded)[coded * 1]
    table.refuse(
        column,
        (weights > LARGEST_SHARE * totals) & (sizes >= FEWEST_ROWS),
        f"This row has over {LARGEST_SHARE:.0%} of the weight of all the coded, or of all the "
        "unlabelled, so the figures would rest on one person and tell of them. Trim the weights.",
    )


def is_sampling_weight(column: str) -> bool:
    """Tell whether a column's name can only mean a sampling weight."""
    return bool(_SAMPLING_WEIGHT.fullmatch(column_key(column)))


def may_be_sampling_weight(column: str) -> bool:
    """Tell whether a name, such as "weight", may mean a sampling weight or a body weight."""
    name = column_key(column)
    return bool(_ANY_WEIGHT.fullmatch(name)) and not _OF_THE_BODY.fullmatch(name)


def _numbers(table: Table, column: str, features: Iterable[str]) -> Floats:
    cells = table.cells[column]
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(dtype=float, na_value=np.nan)
    parsed = ParsedNumbers.of(words(table, column))
    # Weights are often saved to three decimals, and "12,345" could also be thousands.
    reads_two_ways = not parsed.marks and not np.array_equal(parsed.point, parsed.comma)
    other_marks = _decimal_marks(table, features) if reads_two_ways else set()
    return parsed.settled(partial(table.refuse, column), NOT_A_WEIGHT, table.delimiter, other_marks)


def _decimal_marks(table: Table, columns: Iterable[str]) -> set[str]:
    """Give the decimal marks that the columns of written numbers prove."""
    marks: set[str] = set()
    for column in columns:
        if table.cells[column].dtype.kind in "biuf":
            continue
        cells = words(table, column)
        if meant_as_numbers(cells):
            marks |= ParsedNumbers.of(cells).marks
    return marks
