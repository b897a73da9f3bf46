"""One population, the whole period's or a year's, split into groups whose figures are drawn."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self
from zlib import crc32

import numpy as np
import pandas as pd

from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.prevalence.case_model import CaseModel
from omop_pu.prevalence.cell_keys import cell_numbers
from omop_pu.prevalence.small_groups import smallest_by_weight
from omop_pu.results.estimate import Estimate
from omop_pu.results.rows import smallest
from omop_pu.study.groups import WEIGHT, count_of, is_sampled
from omop_pu.study.strata import USE_OF_CARE

Levels = tuple[str, ...]
# Added to each of the four kinds of person, which gives Jeffreys' interval for any two of them.
JEFFREYS = 0.25
RESAMPLES = 2
"""Of each draw of the model. They are cheap, and steady the limits."""


@dataclass(frozen=True, eq=False)
class Group:
    """Some persons. Each property gives the estimate first, and then the draws."""

    rows: Integers
    persons: int
    coded_persons: int
    """These two count the population, where the rows are a sample of a large CDM."""
    counts: Floats
    """By weight, as [draw, coded or not, case or not]."""

    @property
    def coded(self) -> Floats:
        return share(self.counts[:, 1].sum(axis=1), self.counts.sum(axis=(1, 2)))

    @property
    def corrected(self) -> Floats:
        return share(self.counts[..., 1].sum(axis=1), self.counts.sum(axis=(1, 2)))

    @property
    def coding_sensitivity(self) -> Floats:
        return share(self.counts[:, 1, 1], self.counts[..., 1].sum(axis=1))

    @property
    def predictive_value(self) -> Floats:
        return share(self.counts[:, 1, 1], self.counts[:, 1].sum(axis=1))

    @property
    def coding_specificity(self) -> Floats:
        return share(self.counts[:, 0, 0], self.counts[..., 0].sum(axis=1))

    @property
    def uncoded_cases(self) -> Floats:
        return self.counts[:, 0, 1]


@dataclass(frozen=True, eq=False)
class Breakdown:
    persons: pd.DataFrame
    factors: pd.DataFrame
    model: CaseModel
    name: str = ""
    """Keeps one year's chance apart from another's."""

    def with_model(self, model: CaseModel) -> Self:
        return type(self)(self.persons, self.factors, model, self.name)

    def total(self) -> Group:
        return self.by()[()]

    def by(self, *names: str) -> dict[Levels, Group]:
        """The cells of these factors that hold somebody."""
        factors = self.factors[list(names)]
        size = len(self.persons)
        numbers = cell_numbers((column.cat.codes.to_numpy() for _, column in factors.items()), size)
        rows = np.arange(size, dtype=np.int32)
        groups = self.split(rows, numbers, repr(names), self.is_counted_by(names))
        return {tuple(map(str, factors.iloc[each.rows[0]])): each for each in groups}

    def is_counted_by(self, names: Collection[str]) -> bool:
        """Tell whether the persons are a sample, whose cells of these factors a census counted."""
        return is_sampled(self.persons) and USE_OF_CARE not in names

    def split(
        self, rows: Integers, numbers: Integers, label: str, is_counted: bool = False
    ) -> list[Group]:
        """Give the `rows` in groups, which `numbers` count from 0.

        `is_counted` says that the rows are a sample, and yet each group's coded and unlabelled
        persons are known exactly.
        """
        expected = self.model.counts(rows, numbers)
        counts = self._resampled(expected, JEFFREYS, self._design_effects(rows, numbers), label)
        if is_counted:
            counts = self._as_counted(counts, expected, JEFFREYS, label)
        # Small integers sort in one pass.
        order = np.argsort(numbers.astype(np.min_scalar_type(counts.shape[1])), kind="stable")
        members = np.split(rows[order], np.cumsum(np.bincount(numbers))[:-1])
        return [self.group(own, counts[:, number]) for number, own in enumerate(members)]

    def group(self, rows: Integers, counts: Floats) -> Group:
        """Give these persons with some draws of their counts."""
        coded = rows[self.model.coded[rows]]
        return Group(rows, count_of(self.persons, rows), count_of(self.persons, coded), counts)

    def standardised(
        self, rows: Integers, cells: Integers, weights: Sequence[float], is_counted: bool
    ) -> Group:
        """Give the `rows` as if their `cells`, each of which holds somebody, had these weights."""
        expected = self.model.counts(rows, cells)
        label = f"{rows[:9]}"
        persons = expected[0].sum(axis=(1, 2)) if is_counted else np.bincount(cells)
        # As in Fay and Feuer's interval, the cell that weighs most allows for one unseen case.
        heaviest = np.arange(len(weights)) == (np.asarray(weights) / persons).argmax()
        pseudo_counts = JEFFREYS * heaviest[:, None, None]
        counts = self._resampled(expected, pseudo_counts, self._design_effects(rows, cells), label)
        if is_counted:
            counts = self._as_counted(counts, expected, pseudo_counts, label)
        counts = counts / np.maximum(counts.sum(axis=(2, 3), keepdims=True), 1e-300)
        return self.group(rows, np.einsum("dkij,k->dij", counts, weights))

    def smallest_by_weight(self, levels: Sequence[Integers]) -> Sequence[int | None]:
        """Tell how few persons each level of a factor counts as, if there are sampling weights."""
        if WEIGHT not in self.persons:
            return [None] * len(levels)
        if is_sampled(self.persons):
            # No estimate may tell of a few persons, however many they stand for.
            return [smallest(np.bincount(self.model.coded[rows])) for rows in levels]
        return smallest_by_weight(levels, self.model.coded, self.model.weights)

    def rng(self, label: str) -> np.random.Generator:
        """Give a stream of its own to each figure, so that asking for more changes none."""
        salt = crc32(f"{self.name} {label}".encode(errors="replace"))
        return np.random.default_rng([self.model.seed, 13, salt])

    def _design_effects(self, rows: Integers, numbers: Integers) -> Floats | float:
        """Give the weight of one effective person (Kish, 1965), as [group, coded or not, 1]."""
        if WEIGHT not in self.persons:
            return 1.0
        kinds = 2 * numbers + self.model.coded[rows]
        size = 2 * (int(numbers.max()) + 1)
        sums = np.bincount(kinds, self.model.weights[rows], size)
        squares = np.bincount(kinds, self.model.weights[rows] ** 2, size)
        return np.divide(squares, sums, out=np.ones(size), where=sums > 0).reshape(-1, 2, 1)

    def _as_counted(
        self, counts: Floats, expected: Floats, pseudo_counts: Floats | float, label: str
    ) -> Floats:
        """Let the numbers of the coded and the unlabelled vary only as the population's do."""
        sides = self._resampled(expected, pseudo_counts, 1.0, f"{label} counted").sum(axis=-1)
        return counts * (sides / np.maximum(counts.sum(axis=-1), 1e-300))[..., None]

    def _resampled(
        self,
        expected: Floats,
        pseudo_counts: Floats | float,
        design_effects: Floats | float,
        label: str,
    ) -> Floats:
        """Add the sampling error by which these persons differ from their population."""
        draws = np.concatenate([expected, *[expected[1:]] * (RESAMPLES - 1)])
        counts = design_effects * self.rng(label).gamma(draws / design_effects + pseudo_counts)
        counts[0] = expected[0]
        return counts


def share(part: Floats, whole: Floats) -> Floats:
    """NaN where the whole is nothing."""
    return np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 1e-6)


def summary(draws: Floats, smallest_group: int | None = None) -> Estimate | None:
    if not np.isfinite(draws[0]):
        return None
    return Estimate.of(ends_of(draws), smallest_group=smallest_group)


def ends_of(draws: Floats) -> Floats:
    """Give the estimate, which is the first of the draws, and the 95% limits."""
    lower, upper = np.nanquantile(draws[1:], [0.025, 0.975])
    return np.array([draws[0], min(lower, draws[0]), max(upper, draws[0])])
