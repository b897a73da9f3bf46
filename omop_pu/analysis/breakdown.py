"""One population, the whole period's or a year's, split by its persons' characteristics."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from omop_pu.estimation import Scores
from omop_pu.estimation.inputs import Integers
from omop_pu.validation.answers.calibrated import CalibratedTotal
from omop_pu.validation.groups import factors_of
from omop_pu.validation.subgroups import EstimatedTotal, Subgroup, counted_subgroup, rake

Levels = tuple[str, ...]


class Cell(NamedTuple):
    rows: Integers
    group: Subgroup


class Breakdown:
    """Without a `model`, the population could not be estimated and its groups are only counted."""

    def __init__(
        self,
        persons: pd.DataFrame,
        age_edges: Sequence[int],
        total: Subgroup,
        model: EstimatedTotal | CalibratedTotal | None,
    ) -> None:
        self.persons, self.model = persons, model
        self.factors = factors_of(persons, age_edges)
        self.labels = persons["coded"].to_numpy(dtype=bool)
        self._cells: dict[frozenset[str], tuple[Levels, dict[Levels, Cell]]] = {
            frozenset(): ((), {(): Cell(np.arange(len(persons)), total)})
        }

    @classmethod
    def estimated(
        cls,
        persons: pd.DataFrame,
        age_edges: Sequence[int],
        total: Subgroup,
        scores: Scores,
        method: str,
        seed: int,
    ) -> Self:
        # The groups' own mixtures hold the error of the total's, and no other method's.
        error = total.cases[1] * total.persons / max(total.uncoded, 1)
        other_error = 0.0 if method == "roc_mixture" else error
        model = EstimatedTotal(scores, total.uncoded, seed, other_error, method)
        return cls(persons, age_edges, total, model)

    def by(self, *names: str) -> dict[Levels, Cell]:
        """The cells that hold somebody. Their cases sum to the total's and to each factor's."""
        if frozenset(names) not in self._cells:
            ordered = tuple(name for name in self.factors if name in names)
            self._cells[frozenset(names)] = ordered, self._split(ordered)
        ordered, cells = self._cells[frozenset(names)]
        order = [ordered.index(name) for name in names]
        return {tuple(levels[k] for k in order): cell for levels, cell in cells.items()}

    def by_each_factor(self) -> dict[str, dict[str, Subgroup]]:
        """For the factors in which the persons differ."""
        return {
            name: {level: cell.group for (level,), cell in self.by(name).items()}
            for name in map(str, self.factors)
            if self.factors[name].nunique() > 1
        }

    def _split(self, names: Levels) -> dict[Levels, Cell]:
        numbers = self.factors.groupby(list(names), observed=True).ngroup()
        rows = {
            tuple(map(str, self.factors[list(names)].iloc[each[0]])): each
            for _, each in sorted(numbers.groupby(numbers).indices.items())
        }
        if self.model is None:
            return {
                key: Cell(each, counted_subgroup(self.labels[each])) for key, each in rows.items()
            }
        groups = self.model.split(rows)
        if len(names) > 1 and isinstance(self.model, EstimatedTotal):
            margins = [
                (np.array([levels[k] == level for levels in groups]), cell.group.uncoded)
                for k, name in enumerate(names)
                for (level,), cell in self.by(name).items()
            ]
            raked = rake(list(groups.values()), margins)
            groups = {
                key: replace(groups[key], uncoded=u) for key, u in zip(groups, raked, strict=True)
            }
        return {key: Cell(rows[key], group) for key, group in groups.items()}
