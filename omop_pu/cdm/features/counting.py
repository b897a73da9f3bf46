"""Turns one table's records into features, a block of persons at a time."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from omop_pu.cdm.cohort.observation import DAY_BITS, with_day
from omop_pu.cdm.cohort.windows import Windows
from omop_pu.cdm.features.matrix import ID_FACTOR, VARIANT_FACTOR, Analysis, Cells, Domain
from omop_pu.cdm.features.records import BLOCK_BITS, RecordFile, Rows
from omop_pu.cdm.features.result_kinds import ResultKinds
from omop_pu.cdm.values import Integers

NUMBER_BITS = 24
HAS_NUMBER, ABOVE_RANGE, BELOW_RANGE = 1, 2, 4


def distinct_days(places: np.ndarray, numbers: np.ndarray, days: np.ndarray) -> list[Integers]:
    """Each pair of a place and a number, in order, and on how many days it occurs."""
    keys = with_day((places.astype(np.int64) << NUMBER_BITS) + numbers, days)
    keys.sort()
    pairs = keys[_firsts(keys)] >> DAY_BITS
    counts = np.diff(firsts := _firsts(pairs), append=len(pairs))
    return [*np.divmod(pairs[firsts], 2**NUMBER_BITS), counts]


def _firsts(ordered: np.ndarray) -> Integers:
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]])[: len(ordered)])


def of_block(windows: Windows, block: int) -> Windows:
    """Of windows in the order of the places, give those of one block."""
    return windows.take(slice(block << BLOCK_BITS, (block + 1) << BLOCK_BITS))


def taken(rows: Rows, kept: np.ndarray) -> Rows:
    numbers = np.flatnonzero(kept) if kept.dtype == bool else kept
    return {name: column[numbers] for name, column in rows.items()}


@dataclass(frozen=True, eq=False)
class Counter:
    """One table as one study may see it."""

    domain: Domain
    file: RecordFile
    windows: Windows
    """In the order of the places."""
    hidden: Collection[int]
    excluded_sources: Collection[int]
    siblings: pd.DataFrame
    """Records to leave out, with the file's columns, and each person's place among everybody."""
    ingredients: pd.DataFrame | None
    """Of drugs: a row for each `drug` and `ingredient`."""
    kinds: ResultKinds | None

    @cached_property
    def _concepts(self) -> tuple[Integers, Integers, Integers]:
        """The concepts that get features, and for each of the file's, which stand for it."""
        own = pd.DataFrame({"drug": self.file.known("concept")})
        pairs = own.assign(ingredient=own["drug"])
        if self.ingredients is not None:
            known = own["drug"].isin(self.ingredients["drug"])
            pairs = pd.concat([pairs[~known], self.ingredients])
        pairs = pairs[~pairs.isin({*self.hidden}).any(axis=1)]
        numbers = self.file.known("concept").get_indexer(pairs["drug"])
        standing, ids = pd.factorize(
            pairs["ingredient"].to_numpy()[np.argsort(numbers, kind="stable")]
        )
        return ids, standing, np.bincount(numbers, minlength=len(own))

    def rows(self, block: int, persons: np.ndarray, wanted: Collection[int] | None = None) -> Rows:
        """The records that count, of the block's places that `persons` marks."""
        ids, standing, sizes = self._concepts
        useful = np.ones(len(ids), dtype=bool)
        if wanted is not None:
            keys = np.array([*wanted], dtype=np.int64) // ID_FACTOR
            useful = np.isin(ids, np.r_[keys, keys % VARIANT_FACTOR])
        owners = np.repeat(np.arange(len(sizes)), sizes)
        concepts = np.bincount(owners, useful[standing], len(sizes)) > 0
        rows = self.file.block(block)
        kept = np.flatnonzero(concepts[rows["concept"]] & persons[rows["place"]])
        kept = kept[of_block(self.windows, block).hold(rows["place"][kept], rows["day"][kept])]
        if self.excluded_sources and "source" in rows:
            sources = np.array([*self.excluded_sources]).astype(np.uint32)
            kept = kept[~np.isin(rows["source"][kept], sources)]
        return self._without_siblings(taken(rows, kept), block)

    def _without_siblings(self, rows: Rows, block: int) -> Rows:
        own = self.siblings[self.siblings["place"] // 2**BLOCK_BITS == block]
        if own.empty:
            return rows
        own = own.assign(place=own["place"] % 2**BLOCK_BITS)
        own = own.assign(**{k: x.get_indexer(own[k]) for k, x in self.file.values.items()})
        own = own.astype({name: column.dtype for name, column in rows.items()})
        suspects = np.flatnonzero(np.isin(rows["place"], own["place"]))
        # An equal record of another source code stays, so each sibling takes away only one.
        ours, theirs = (
            pd.MultiIndex.from_frame(x.assign(copy=x.groupby(list(rows)).cumcount()))
            for x in (pd.DataFrame(taken(rows, suspects)), own[list(rows)])
        )
        return taken(rows, np.delete(np.arange(len(rows["place"])), suspects[ours.isin(theirs)]))

    def add_features(self, cells: Cells, rows: Rows) -> None:
        ids, standing, sizes = self._concepts
        starts, counts = (np.cumsum(sizes) - sizes)[rows["concept"]], sizes[rows["concept"]]
        if counts.max(initial=0) > 1:
            owners = np.repeat(np.arange(len(counts)), counts)
            rows = taken(rows, owners)
            starts = starts[owners] + np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
        numbers = standing[starts]
        places, found, days = distinct_days(rows["place"], numbers, rows["day"])
        cells.add(self.domain.measures[0], places, ids[found], days * (ids[found] != 0))
        if self.kinds and self.domain.answers:
            self._add_results(
                cells, rows | {"concept": ids[numbers]}, self.kinds, self.domain.answers
            )

    def _add_results(self, cells: Cells, rows: Rows, kinds: ResultKinds, answers: Analysis) -> None:
        values = self.file.known("value").to_numpy()
        answered = taken(rows, ((values != 0) & ~np.isin(values, [*self.hidden]))[rows["value"]])
        numbers, keys = pd.factorize(
            kinds.answers.keys(answered["concept"], values[answered["value"]])
        )
        places, found, days = distinct_days(answered["place"], numbers, answered["day"])
        cells.add(answers, places, keys[found], days * (keys[found] != 0))

        rows = taken(rows, rows["marks"] >= HAS_NUMBER)
        highest, lowest, above, below = self.domain.measures[1:]
        for analysis, mark in ((above, ABOVE_RANGE), (below, BELOW_RANGE)):
            marked = taken(rows, rows["marks"] & mark > 0)
            _add_extreme(cells, [(analysis, np.maximum)], marked | {"amount": marked["marks"] > 0})
        # Extremes rather than a mean, whose rounding would depend on the order of the rows.
        mixed = np.flatnonzero(np.isin(rows["concept"], kinds.units.concepts))
        units = self.file.known("unit").to_numpy()[rows["unit"][mixed]]
        rows["concept"][mixed] = kinds.units.keys(rows["concept"][mixed], units)
        _add_extreme(cells, [(highest, np.maximum), (lowest, np.minimum)], rows)


def _add_extreme(cells: Cells, measures: list[tuple[Analysis, np.ufunc]], rows: Rows) -> None:
    numbers, keys = pd.factorize(rows["concept"])
    # Each row's number rides along in the last bits, since a plain sort is much the quickest.
    pairs = (rows["place"].astype(np.int64) * len(keys) + numbers) * len(numbers)
    pairs, order = np.divmod(np.sort(pairs + np.arange(len(numbers))), max(len(numbers), 1))
    firsts = _firsts(pairs)
    places, found = np.divmod(pairs[firsts], max(len(keys), 1))
    for analysis, extreme in measures:
        values = extreme.reduceat(rows["amount"][order], firsts)
        cells.add(analysis, places, keys[found], values * (keys[found] != 0))
