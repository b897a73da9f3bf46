"""Matches the ids in a user's file to those of a run."""

import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.tables.table import quoted


def spelled_as_in(given: pd.Series, own: pd.Index) -> pd.Series:
    """Spell each of the `given` ids as the run's `own` are spelled. Others stay as they are.

    Exports pad ids with zeros and spreadsheets drop the zeros, so neither those nor the letter
    case tell two ids apart, unless the run itself has both.
    """
    unknown = (own.get_indexer(given) < 0) & (given != "")
    if not unknown.any():
        return given
    sought = _bare(given[unknown])
    known = pd.Series(own, _bare(own.to_series()).to_numpy())
    known = known[known.index.isin(sought)]
    if known.index.has_duplicates:
        alike = known.index[known.index.duplicated()][0]
        first, second = known[alike].iloc[:2]
        raise InputError(
            f"The id {quoted(given[unknown][sought == alike].iloc[0])} may mean {quoted(first)} or "
            f"{quoted(second)}, which are two persons in the run. Export the ids again, as text."
        )
    spelled = given.astype(object)
    found = sought[known.index.get_indexer(sought) >= 0]
    spelled[found.index] = known[found].to_numpy(dtype=object)
    return spelled


def _bare(ids: pd.Series) -> pd.Series:
    return ids.str.lower().str.replace(r"^(-?)0+(\d+)$", r"\1\2", regex=True)
