"""A seeded sample of persons, as a rule on their ids that any engine can apply."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlglot import exp

from omop_pu.cdm.values import Integers
from omop_pu.core.draws import KEYS, sample_key


@dataclass(frozen=True)
class Sample:
    """The persons up to a last one, in the order of their key and then their id."""

    seed: int
    last_key: int
    last_person_id: int

    @classmethod
    def of(cls, person_ids: Integers, size: int, seed: int) -> "Sample":
        keys = sample_key(person_ids, seed)
        last = np.lexsort((person_ids, keys))[size - 1]
        return cls(seed, int(keys[last]), int(person_ids[last]))

    @classmethod
    def share(cls, share: float, seed: int) -> "Sample":
        """Holds everyone whose draw is below `share`."""
        return cls(seed, math.ceil(min(share, 1) * KEYS), np.iinfo(np.int64).max)

    def holds(self, person_ids: Integers) -> np.ndarray:
        keys = sample_key(person_ids, self.seed)
        tied = (keys == self.last_key) & (person_ids <= self.last_person_id)
        return (keys < self.last_key) | tied

    def condition(self, person_id: Any) -> Any:
        """The sample as a SQL test. Ties for the last key pass, so each key is computed once."""
        if self.last_key >= KEYS:
            return exp.Literal.number(1).eq(1)
        return sample_key(person_id, self.seed) <= self.last_key
