"""What charts or a test say of some persons, in the form that the case model takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.prevalence.model import Answers

NO_ANSWER = (0, 0, 1, 1)
FEW_ANSWERS = 10
"""Fewer tell next to nothing of a group."""


@dataclass(frozen=True, eq=False)
class ValidationSample:
    rows: Integers
    """The persons who have an answer."""
    answers: Answers
    """One for each of them."""
    strata: Integers
    """Everybody's. Within one, the chance of an answer depends only on other terms of the model."""
    at_random: bool
    """Whether these persons were drawn by lot, as charts are and tests are not."""
    stated_accuracy: tuple[float, float] | None = None
    """Of one reading, if the answers hold readings."""

    @classmethod
    def of_results(
        cls,
        rows: Integers,
        positive: Floats,
        strata: Integers,
        at_random: bool,
        sensitivity: float = 1.0,
        specificity: float = 1.0,
    ) -> Self:
        """Make one from results of 1 and 0 whose accuracy is known."""
        answers = Answers(
            yeses=np.zeros(len(rows)),
            noes=np.zeros(len(rows)),
            if_case=np.where(positive == 1, sensitivity, 1 - sensitivity),
            if_not=np.where(positive == 1, 1 - specificity, specificity),
        )
        return cls(rows, answers, strata, at_random)


def answer_patterns(samples: Sequence[ValidationSample], persons: int) -> tuple[Integers, Answers]:
    """Give each person's pattern of answers by its number, and the patterns.

    A later sample's answer replaces an earlier one's, so a chart outranks a test.
    """
    numbers = np.zeros(persons, dtype=np.int16)
    patterns = np.array([NO_ANSWER], dtype=float)
    for sample in samples:
        own = sample.answers
        table = np.column_stack([own.yeses, own.noes, own.if_case, own.if_not])
        distinct, places = np.unique(table, axis=0, return_inverse=True)
        numbers[sample.rows] = len(patterns) + places
        patterns = np.vstack([patterns, distinct])
    return numbers, Answers(*patterns.T)
