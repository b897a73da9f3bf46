"""Chooses which cells of linked tables to hide, so that sums give none of them back.

For each small count a linear program finds the cheapest other set of tables in which that count
differs and every sum still holds. The cells in which the two sets differ are hidden, so no reader
can tell which is the true one. This is the usual secondary suppression of statistical offices.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

Levels = frozenset[tuple[str, str]]
"""Each factor with its level. The empty set is the whole population."""
Sum = dict[int, int]
"""The sign of each count in a sum. Cell i has its persons at 2i and its coded at 2i + 1."""

TOTAL: Levels = frozenset()
NEGLIGIBLE = 1e-6
FEW_PROGRAMS = 20


@dataclass(frozen=True)
class Hidden:
    persons: frozenset[Levels] = frozenset()
    coded: frozenset[Levels] = frozenset()
    """Includes every cell whose persons are hidden."""


@lru_cache(maxsize=1)  # A command suppresses once for its files and once for the screen.
def choose_hidden(given: frozenset[tuple[Levels, tuple[int, int]]], min_cell_count: int) -> Hidden:
    """The `given` cells have their persons and their coded, and include the `TOTAL`.

    If the total's coded is itself to be hidden, so is every cell's.
    """
    cells = dict(given)
    unpublished = _year_totals(cells)
    counts = {**unpublished, **cells}
    keys = sorted(counts, key=lambda levels: (len(levels), sorted(levels)))
    program = _Program(keys, np.array([counts[key] for key in keys]).ravel(), min_cell_count)
    program.hidden |= np.repeat([key in unpublished for key in keys], 2)
    program.protect_small_counts()
    persons = {key for key, hidden in zip(keys, program.hidden[0::2], strict=True) if hidden}
    coded = {key for key, hidden in zip(keys, program.hidden[1::2], strict=True) if hidden}
    return Hidden(frozenset(persons & set(cells)), frozenset(coded & set(cells)))


def _year_totals(cells: Mapping[Levels, tuple[int, int]]) -> dict[Levels, tuple[int, int]]:
    """Those that are no cell, but that a reader can add up."""
    totals = {}
    for (year, _), members in _tables(list(cells)).items():
        if year and frozenset({("year", year)}) not in cells:
            persons, coded = np.sum([cells[key] for key in members], axis=0).tolist()
            totals[frozenset({("year", year)})] = persons, coded
    return totals


def _tables(keys: list[Levels]) -> dict[tuple[str | None, frozenset[str]], list[Levels]]:
    """By year and factors. Each holds every person of its year, or of the period, once."""
    tables = defaultdict(list)
    for key in keys:
        levels = dict(key)
        tables[levels.pop("year", None), frozenset(levels)].append(key)
    return tables


def _zero_sums(place: Mapping[Levels, int]) -> Iterator[Sum]:
    """Two tables of the same persons agree in the factors that they share."""
    for ((year, factors), one), ((other_year, others), other) in combinations(
        _tables(list(place)).items(), 2
    ):
        if year == other_year:
            margins: dict[Levels, Sum] = defaultdict(dict)
            for sign, table in ((1, one), (-1, other)):
                for key in table:
                    shared = frozenset(each for each in key if each[0] in factors & others)
                    margins[shared][place[key]] = sign
            for margin in margins.values():
                yield from (margin, {index + 1: sign for index, sign in margin.items()})


def _groups_of_persons(place: Mapping[Levels, int]) -> Iterator[Sum]:
    """Every count of persons that one cell gives, or the years' cells and the period's."""
    years = {dict(key).get("year") for key in place} - {None}
    in_years = defaultdict(list)
    for key, at in place.items():
        yield from ({at: 1}, {at + 1: 1}, {at: 1, at + 1: -1})
        in_period = frozenset(each for each in key if each[0] != "year")
        # Persons change their age group from year to year.
        nested = len(years) == 1 or "age_group" not in dict(key)
        if in_period != key and in_period in place and nested:
            in_years[place[in_period]].append(at)
    for period, cells in in_years.items():
        for k in (0, 1):
            # Those outside one year, and those who count in more than one.
            yield from ({period + k: 1, at + k: -1} for at in cells)
            yield {period + k: -1} | {at + k: 1 for at in cells}


def _matrix(sums: list[Sum], width: int) -> sparse.csr_array:
    entries = [(row, *entry) for row, each in enumerate(sums) for entry in each.items()]
    rows, columns, signs = np.array(entries, dtype=np.int32).reshape(-1, 3).T
    return sparse.csr_array((signs.astype(float), (rows, columns)), shape=(len(sums), width))


def _both_ways(sums: sparse.csr_array) -> sparse.csr_array:
    """Each count has a rise and a fall, so that the cost of both is linear."""
    return sparse.hstack([sums, -sums], format="csr")


class _Block(NamedTuple):
    """The constraints on the counts of some years."""

    columns: np.ndarray
    losses: sparse.csr_array
    sizes: np.ndarray
    zero_sums: sparse.csr_array
    bounds: np.ndarray


class _Program:
    def __init__(self, keys: list[Levels], counts: np.ndarray, min_cell_count: int) -> None:
        self._counts, self._limit = counts, min_cell_count
        place = {key: 2 * number for number, key in enumerate(keys)}
        self._zero_sums = _matrix(list(_zero_sums(place)), len(counts))
        groups = _matrix(list(_groups_of_persons(place)), len(counts))
        # Population rules can put a person in a year and not in the period.
        self._groups = sparse.diags_array(np.where(groups @ counts < 0, -1.0, 1.0)).tocsr() @ groups
        self._years = np.repeat([dict(key).get("year", "") for key in keys], 2)
        self._blocks: dict[frozenset[str], _Block] = {}
        self._sizes = self._groups @ counts
        self._moved = np.zeros((2, len(self._sizes)))
        # Large cells and margins are the ones that readers would miss most.
        self._costs = (1 + np.log1p(counts)) * np.repeat([4.0 ** -len(key) for key in keys], 2)
        self._costs[0::2] *= 2
        persons, coded = counts[0::2], counts[1::2]
        self.hidden = self._small(counts)
        self.hidden[1::2] |= self._small(persons - coded)
        self.hidden[1::2] |= self.hidden[0::2] | self.hidden[1]

    def protect_small_counts(self) -> None:
        small = np.flatnonzero(self._small(self._sizes))
        self._move_together(small)
        for row in small.tolist():
            # Up to where it is not small, and down, since a reader may guess that it is small.
            if not self._move(row, self._limit - self._sizes[row]):
                self._move(row, 1)
            if self._sizes[row] > 1:
                self._move(row, -1)
        alone = np.flatnonzero(np.diff(self._groups.indptr) == 1).tolist()
        row_of = dict(zip(self._groups.indices[self._groups.indptr[alone]], alone, strict=True))
        tried: set[int] = set()
        # A coded count that is hidden only along with its persons must not follow either.
        while waiting := set(np.flatnonzero(self.hidden[1::2]).tolist()) - tried:
            tried |= waiting
            for row in (row_of[2 * cell + 1] for cell in sorted(waiting)):
                if self._moved[:, row].max() < 1 - NEGLIGIBLE and not self._move(row, 1):
                    self._move(row, -1)

    def _move_together(self, rows: np.ndarray) -> None:
        """Most small counts cover for each other. One program can show that for many at once."""
        block, random = self._block(frozenset(self._years.tolist())), np.random.default_rng(0)
        bounds = np.minimum(block.bounds, 4 * self._limit) * np.tile(self.hidden, 2)[:, None]
        wanted = np.array([self._limit - self._sizes[rows], self._sizes[rows] > 1]) - NEGLIGIBLE
        left = np.inf
        while FEW_PROGRAMS < (waiting := self._moved[:, rows] < wanted).sum() < left - 1:
            left, pull = waiting.sum(), (waiting * random.exponential(size=waiting.shape)) ** 2
            self._solve(block, (pull[1] - pull[0]) @ _both_ways(self._groups[rows]), bounds)

    def _small(self, counts: np.ndarray) -> np.ndarray:
        return (counts > 0) & (counts < self._limit)

    def _move(self, row: int, step: float) -> bool:
        """Hide what lets this group's size be `step` more, if anything does."""
        if self._moved[int(step < 0), row] >= abs(step) - NEGLIGIBLE:
            return True
        # One year's cells usually do, and make a far smaller program.
        group = self._groups[[row]]
        own = frozenset(self._years[group.indices].tolist())
        scopes = dict.fromkeys((own, own | {""}, frozenset(self._years.tolist())))
        return any(self._move_within(self._block(years), group, step) for years in scopes)

    def _block(self, years: frozenset[str]) -> _Block:
        if years not in self._blocks:
            columns = np.flatnonzero(np.isin(self._years, list(years)))
            groups, zero_sums = self._groups[:, columns], self._zero_sums[:, columns]
            touched = np.flatnonzero(np.diff(groups.indptr))
            zero_sums = zero_sums[np.flatnonzero(np.diff(zero_sums.indptr))]
            # A cell that is listed holds at least one person.
            falls = self._counts[columns] - (columns % 2 == 0)
            most = np.r_[np.full(len(columns), np.inf), falls]
            most[np.tile((columns < 2) & ~self.hidden[columns], 2)] = 0
            self._blocks[years] = _Block(
                columns,
                _both_ways(-groups[touched]),
                self._sizes[touched],
                _both_ways(zero_sums),
                np.column_stack([np.zeros_like(most), most]),
            )
        return self._blocks[years]

    def _move_within(self, block: _Block, group: sparse.csr_array, step: float) -> bool:
        costs = np.tile((self._costs * np.where(self.hidden, 1e-3, 1))[block.columns], 2)
        return self._solve(block, costs, block.bounds, _both_ways(group[:, block.columns]), step)

    def _solve(
        self,
        block: _Block,
        costs: np.ndarray,
        bounds: np.ndarray,
        group: sparse.csr_array | None = None,
        step: float = 0,
    ) -> bool:
        """Find other tables, in which `group` is `step` larger, and hide the cells that differ."""
        sums = block.zero_sums if group is None else sparse.vstack([block.zero_sums, group])
        totals = np.zeros(sums.shape[0])
        totals[block.zero_sums.shape[0] :] = step
        found = linprog(costs, block.losses, block.sizes, sums, totals, bounds)
        if found.success:
            change = np.zeros(len(self._counts))
            change[block.columns] = np.subtract(*found.x.reshape(2, -1))
            self.hidden |= np.abs(change) > NEGLIGIBLE
            self.hidden[1::2] |= self.hidden[0::2]
            moved = self._groups @ change
            self._moved = np.maximum(self._moved, [moved, -moved])
        return bool(found.success)
