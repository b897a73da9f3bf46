"""Applies a population's rules in order, and keeps the attrition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.lib import recfunctions

from omop_pu.cdm.values import AttritionStep
from omop_pu.core.errors import EmptyPopulation

BEYOND_ANY_AGE = 10_000
"""Stands in for no upper limit, since some engines refuse to compare with NULL."""


class Rule(NamedTuple):
    reason: str
    remedy: str
    """For when it leaves nobody."""
    always_shown: bool = True
    """Otherwise the attrition has its row only if it excludes somebody."""


class Exclusion(NamedTuple):
    rule: Rule
    persons: int


class NobodyLeft(EmptyPopulation):
    """A rule has excluded the last person. `exclusions` are those up to it."""

    exclusions: tuple[Exclusion, ...] = ()


def attrition_of(everybody: int, exclusions: Sequence[Exclusion]) -> tuple[AttritionStep, ...]:
    """Give the rows of the attrition, and refuse a population that is empty."""
    steps = [AttritionStep("All persons in the database", 0, everybody)]
    for rule, persons in exclusions:
        remaining = steps[-1].remaining - persons
        if not remaining:
            error = NobodyLeft(
                f'The population is empty after the exclusion "{rule.reason}". {rule.remedy}'
            )
            error.exclusions = tuple(exclusions)
            raise error
        if persons or rule.always_shown:
            steps.append(AttritionStep(rule.reason, persons, remaining))
    return tuple(steps)


@dataclass(frozen=True, eq=False)
class Selection:
    """The persons who have passed every rule so far, in ascending id."""

    persons: np.ndarray
    exclusions: tuple[Exclusion, ...]
    attrition: tuple[AttritionStep, ...]

    @classmethod
    def of_everybody(cls, persons: np.ndarray) -> Self:
        return cls(persons, (), attrition_of(len(persons), ()))

    def without(self, excluded: np.ndarray, rule: Rule) -> Self:
        """Apply a rule, which excludes the persons whom the mask marks."""
        count = int(np.count_nonzero(excluded))
        exclusions = (*self.exclusions, Exclusion(rule, count))
        attrition = attrition_of(self.attrition[0].remaining, exclusions)
        return type(self)(self.persons[~excluded] if count else self.persons, exclusions, attrition)

    def with_columns(self, **columns: np.ndarray) -> Self:
        """Add whole numbers about each person, in place of any of the same name."""
        persons = recfunctions.drop_fields(self.persons, list(columns))
        values = [each.astype(np.int64) for each in columns.values()]
        persons = recfunctions.append_fields(persons, list(columns), values, usemask=False)
        return replace(self, persons=persons)


def prior_observation_rule(days: int, when: str = "") -> Rule:
    return Rule(
        f"Fewer than {days} days of prior observation{when}",
        "Lower prior_observation_days or washout_days, if set, or start the period later.",
        days > 0,
    )


def age_rules(min_age: int, max_age: int | None) -> tuple[Rule, Rule]:
    return (
        Rule(f"Younger than {min_age}", "Lower min_age.", min_age > 0),
        Rule(f"Older than {max_age}", "Raise max_age.", max_age is not None),
    )
