"""Finds the columns of a stored table whose cells tell its persons apart, whatever their names."""

import re
from pathlib import Path

import pandas as pd

from omop_pu.tables.cells import DATE
from omop_pu.tables.given_cells import own_cells

PERSONS_COMPARED = 2_000
FEWEST_CELLS = 100
"""Among fewer, the results of a test often differ for nearly everybody too."""
DISTINCT_SHARE = 0.9
LONGEST_NAME_IN_WORDS = 4

_DECIMAL = re.compile(r"[-+<>]?\d*[.,]\d+(?:e[-+]?\d+)?\s*%?")


def identifying_columns(path: Path) -> list[str]:
    """Name the columns in which nearly everybody has a number, code or name of their own."""
    cells = own_cells(path, PERSONS_COMPARED)
    filled = cells[cells["cell"] != ""]
    return [str(name) for name, own in filled.groupby("column")["cell"] if _identify(own)]


def _identify(cells: pd.Series) -> bool:
    if len(cells) < FEWEST_CELLS or cells.nunique() < DISTINCT_SHARE * len(cells):
        return False
    return sum(map(_is_clinical, cells)) < len(cells) / 2


def _is_clinical(cell: str) -> bool:
    """Tell whether this is a measurement, a date or prose, which also differ for everybody."""
    text = cell.strip().casefold()
    is_prose = len(text.split()) > LONGEST_NAME_IN_WORDS
    return is_prose or bool(_DECIMAL.fullmatch(text) or DATE.fullmatch(text))
