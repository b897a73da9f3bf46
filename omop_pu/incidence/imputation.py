"""Draws for each person whether they are a new case and when, an earlier case, or neither."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.incidence.onsets import Onsets
from omop_pu.incidence.time_at_risk import Outcomes


@dataclass(frozen=True, eq=False)
class Chances:
    """Draws of a probability that cells of like persons share."""

    cells: Integers
    """Each person's."""
    draws: Floats
    """A row for each cell, and a column for each draw."""

    def of_persons(self, draw: int) -> np.ndarray:
        return np.ascontiguousarray(self.draws[:, draw], dtype=np.float32)[self.cells]


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    new: Chances
    earlier: Chances
    """For a person who is no new case."""
    onsets: Onsets

    @property
    def count(self) -> int:
        """The number of imputations that it can give."""
        return min(self.new.draws.shape[1], self.earlier.draws.shape[1])

    def imputations(self, count: int, rng: np.random.Generator) -> Iterator[Outcomes]:
        for draw in range(count):
            chance = rng.random(len(self.new.cells), dtype=np.float32)
            of_new = self.new.of_persons(draw)
            is_new = chance < of_new
            is_either = chance < of_new + (1 - of_new) * self.earlier.of_persons(draw)
            cases = np.flatnonzero(is_new)
            earlier = np.flatnonzero(is_either & ~is_new)
            yield Outcomes(cases, self.onsets.draw(cases, rng), earlier)
