"""Finds one table's persons in another, and tells whether their labels mark the same condition."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.estimation.inputs import Flags, Integers
from omop_pu.review.roster import MOST_STRANGERS, Roster, mostly_the_same, strangers_among
from omop_pu.runs.store import Store

SEX = re.compile(r"(sex|gender|male|female)( = .*)?", re.IGNORECASE)
AGE = re.compile(r"age|age.(in.)?years|year.of.birth|birth.year", re.IGNORECASE)
LEAST_OVERLAP = 0.5
"""Of the coded, under two labels of one name. Other labels must be nested."""


def places_in(new: Store, old: Store) -> Integers | None:
    """Give the place in `new` of each of `old`'s persons, or -1. None if they cannot be told."""
    has_ids = ["person_id" in each.persons for each in (new, old)]
    if has_ids[0] != has_ids[1]:
        return None
    if new.rows is not None and old.rows is not None:
        places = same_rows(new.rows["digest"], old.rows["digest"])
        if (places >= 0).sum() >= (1 - MOST_STRANGERS) * min(len(new.rows), len(old.rows)):
            return places
    places = new.roster.shown.get_indexer(old.roster.shown)
    found = np.flatnonzero(places >= 0)
    common = sorted(set(new.features["name"]) & set(old.features["name"]))
    if not has_ids[0]:
        # A line means the same person only as long as the table is the same.
        differences = _differences(new, old, places, common)
        return places if len(found) and common and not differences.any() else None
    sexes = _differences(new, old, places, list(filter(SEX.fullmatch, common)))
    ages = _differences(new, old, places, list(filter(AGE.fullmatch, common)))
    strangers = strangers_among(sexes > 0, ages)
    places[found[strangers]] = -1
    return places if len(found) and mostly_the_same(strangers) else None


def same_rows(new: pd.Series, old: pd.Series) -> Integers:
    """Give the place among the `new` digests of each of the `old`, or -1. Copies go in turn."""
    new_rows, old_rows = (
        pd.MultiIndex.from_arrays([digests, digests.groupby(digests).cumcount()])
        for digests in (new, old)
    )
    return np.asarray(new_rows.get_indexer(old_rows))


def same_label(new: Store, old: Store, places: Integers) -> bool:
    """Tell whether the two labels mark one condition, which only the coded persons can show."""
    coded_then: Flags = old.persons["coded"].to_numpy()[places >= 0]
    coded_now: Flags = new.persons["coded"].to_numpy()[places[places >= 0]]
    overlap = (coded_then & coded_now).sum() / max(min(coded_then.sum(), coded_now.sum()), 1)
    same_name = new.results.name.casefold() == old.results.name.casefold()
    return bool(overlap >= (LEAST_OVERLAP if same_name else 1))


def with_earlier_ids(new: Roster, earlier: Roster, answered: Collection[str]) -> Roster:
    """Give each row of a table that is run again the id that it had, wherever it now stands."""
    assert new.rows is not None
    # The table is the same in all that orders a run's persons, so each keeps its place or a twin's.
    places = np.arange(len(new.rows))
    if earlier.rows is not None:
        matched = same_rows(new.rows["digest"], earlier.rows["digest"])
        places = matched if (matched >= 0).all() else places
    refuse_lookalikes(new, earlier, places, answered)
    ids = np.empty(len(places), dtype=np.int64)
    ids[places] = earlier.ids.astype(np.int64)
    return replace(new, rows=new.rows.assign(id=ids))


def refuse_lookalikes(
    new: Roster, old: Roster, places: Integers, answered: Collection[str]
) -> None:
    """Refuse to move an answer among rows that only their order told apart, if that has changed.

    `places` are those in `new` of `old`'s persons, or -1.
    """
    found = places >= 0
    lines_then = old.persons.iloc[:, 0].to_numpy()[found]
    lines_now = new.persons.iloc[:, 0].to_numpy()[places[found]]
    if len(new.persons) == len(old.persons) and np.array_equal(lines_now, lines_then):
        return
    in_order = bool((np.diff(lines_now[np.argsort(lines_then)]) > 0).all())
    doubtful = np.full(len(places), not in_order)
    if new.rows is not None and old.rows is not None:
        digests = old.rows["digest"]
        copies_then = digests.map(digests.value_counts())
        copies_now = digests.map(new.rows["digest"].value_counts())
        has_twin = (copies_then > 1) | copies_now.isna()
        doubtful = (doubtful & has_twin) | (copies_now.fillna(copies_then) != copies_then)
    if (doubtful & found & old.names.isin(answered)).any():
        raise InputError(
            "The table's rows are not in the order that they had for the chart review, and some "
            "reviewed rows cannot be told from others with the same cells. Without ids, their "
            "answers could reach other persons. Give the table in its earlier order."
        )


def _differences(new: Store, old: Store, places: Integers, features: list[str]) -> np.ndarray:
    """Give the largest change among these features, for each person who is in both tables."""
    found = places >= 0
    if not (features and found.any()):
        return np.zeros(found.sum())
    now = new.matrix[places[found]][:, pd.Index(new.features["name"]).get_indexer(features)]
    then = old.matrix[found][:, pd.Index(old.features["name"]).get_indexer(features)]
    return np.asarray(abs(now - then).max(axis=1).toarray().ravel())
