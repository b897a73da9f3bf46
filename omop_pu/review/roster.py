"""Names a run's persons as its review knows them, so that an answer stays with its person."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from omop_pu.estimation.inputs import Flags

Traits = Mapping[str, tuple[str, int]]
"""Some persons' sex and age, by name."""

AGE_SLACK = 2
MOST_STRANGERS = 0.2
"""Where more of the ids than this mean other persons, those that seem unchanged do so by chance."""


def strangers_among(other_sex: ArrayLike, years_apart: ArrayLike) -> Flags:
    """Tell which ids mean another person than before, as when a CDM is loaded with new ids.

    An age can also move a little because a birthday or an enrolment was corrected. New ids cause
    far fewer such near misses than plain ones, so near misses count only where they are the fewer.
    """
    gaps = np.abs(np.asarray(years_apart, dtype=float))
    plain = np.asarray(other_sex, dtype=bool) | (gaps > AGE_SLACK)
    near = ~plain & (gaps > 0)
    return plain | near if near.sum() <= plain.sum() else plain


def mostly_the_same(strangers: Flags) -> bool:
    return bool(strangers.sum() <= MOST_STRANGERS * len(strangers))


@dataclass(frozen=True, eq=False)
class Roster:
    persons: pd.DataFrame
    traits: Traits = field(default_factory=dict)
    """As they were when each person was drawn, listed or first answered."""
    rows: pd.DataFrame | None = None
    """For a table without ids, its column `id` stands in for them."""

    @cached_property
    def shown(self) -> pd.Index:
        """What users see of each person: the id, or else the line or row of the table."""
        return pd.Index(self.persons.iloc[:, 0]).astype(str)

    @cached_property
    def ids(self) -> pd.Index:
        """Each person's id. A table without any has numbers that no order of its lines changes."""
        if "person_id" in self.persons:
            return self.shown.rename(None)
        numbers = np.arange(len(self.persons)) if self.rows is None else self.rows["id"].to_numpy()
        return pd.Index(numbers).astype(str)

    @cached_property
    def names(self) -> pd.Index:
        """What the answers are filed under: the id, unless that once meant somebody else."""
        strangers = self._compared[self._compared["stranger"]]
        if strangers.empty:
            return self.ids
        names = self.ids.to_numpy(dtype=object, copy=True)
        for place, sex, age in strangers[["sex", "age"]].itertuples():
            names[place] = f"{names[place]} ({sex}, {age})"
        return pd.Index(names)

    @property
    def recognised(self) -> bool:
        """Whether nearly all the ids that the review knows still mean the same persons."""
        return mostly_the_same(self._compared["stranger"].to_numpy())

    @property
    def has_strangers(self) -> bool:
        return bool(self._compared["stranger"].any())

    def traits_of(self, names: Collection[str]) -> dict[str, tuple[str, int]]:
        """Give the sex and age of the named persons, as far as the run knows them."""
        if not self._has_traits:
            return {}
        wanted = self.names.isin(names)
        own = self.persons.loc[wanted, ["sex", "age"]].set_axis(self.names[wanted])
        return {name: (str(sex), int(age)) for name, sex, age in own.itertuples()}

    @property
    def _has_traits(self) -> bool:
        return "sex" in self.persons and "age" in self.persons

    @cached_property
    def _compared(self) -> pd.DataFrame:
        """The persons whose ids have traits, by place, and whether each is a `stranger`."""
        if not (self.traits and self._has_traits):
            return pd.DataFrame({"stranger": np.zeros(0, dtype=bool)})
        places = np.flatnonzero(self.ids.isin(list(self.traits)))
        now = self.persons[["sex", "age"]].iloc[places].set_axis(places)
        then = pd.DataFrame([self.traits[id_] for id_ in self.ids[places]], places, ["sex", "age"])
        other_sex = now["sex"].astype(str) != then["sex"].astype(str)
        return now.assign(stranger=strangers_among(other_sex, now["age"] - then["age"]))
