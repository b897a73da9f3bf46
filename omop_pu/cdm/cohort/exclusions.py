"""Applies a population's rules in order, and keeps the attrition."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.lib import recfunctions

from omop_pu.cdm.values import AttritionStep
from omop_pu.core.errors import EmptyPopulation


class Rule(NamedTuple):
    reason: str
    remedy: str
    """For when it leaves nobody."""
    always_shown: bool = True
    """Otherwise the attrition has its row only if it excludes somebody."""


@dataclass(frozen=True, eq=False)
class Selection:
    """The persons who have passed every rule so far, in ascending id."""

    persons: np.ndarray
    attrition: tuple[AttritionStep, ...] = ()

    @classmethod
    def of_everybody(cls, persons: np.ndarray) -> Self:
        return cls(persons, (AttritionStep("All persons in the database", 0, len(persons)),))

    def without(self, excluded: np.ndarray, rule: Rule) -> Self:
        """Apply a rule, which excludes the persons whom the mask marks."""
        count = int(np.count_nonzero(excluded))
        if count == len(self.persons):
            raise EmptyPopulation(
                f'The population is empty after the exclusion "{rule.reason}". {rule.remedy}'
            )
        if not (count or rule.always_shown):
            return self
        persons = self.persons[~excluded] if count else self.persons
        step = AttritionStep(rule.reason, count, len(persons))
        return type(self)(persons, (*self.attrition, step))

    def with_columns(self, **columns: np.ndarray) -> Self:
        """Add whole numbers about each person, in place of any of the same name."""
        persons = recfunctions.drop_fields(self.persons, list(columns))
        values = [each.astype(np.int64) for each in columns.values()]
        persons = recfunctions.append_fields(persons, list(columns), values, usemask=False)
        return type(self)(persons, self.attrition)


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
