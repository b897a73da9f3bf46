"""Out-of-fold scores: the value that every score-based estimator reads."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from omop_pu.core.errors import InputError
from omop_pu.estimation.inputs import Flags, Floats, Integers, checked_labels

# Keeps the logits of probabilities of exactly 0 and 1 finite.
SMALLEST_PROBABILITY = 1e-12


def finite_logit(probabilities: Floats) -> Floats:
    return logit(np.clip(probabilities, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY))


@dataclass(frozen=True, eq=False)
class Scores:
    """Each row's log-odds of being labelled, as if the two classes were equally common."""

    logits: Floats
    labels: Flags
    folds: Integers | None = None
    importances: Floats | None = None
    """Each feature's share of the classifier's gain, where the classifier tells."""
    weights: Floats | None = None
    """For each labelled row, how many hidden positives it stands for, up to a common factor."""

    @classmethod
    def from_probabilities(cls, probabilities: ArrayLike, s: ArrayLike) -> Self:
        """Wrap the out-of-fold probabilities of a classifier fitted with balanced classes."""
        values, labels = np.asarray(probabilities, dtype=float), checked_labels(s)
        if values.shape != labels.shape or not ((values >= 0) & (values <= 1)).all():
            raise InputError("Give one probability between 0 and 1 for each label.")
        return cls(finite_logit(values), labels)

    @property
    def probabilities(self) -> Floats:
        return expit(self.logits)

    def take(self, rows: Integers) -> Self:
        folds = None if self.folds is None else self.folds[rows]
        weights = None if self.weights is None else self.weights[rows]
        logits, labels = self.logits[rows], self.labels[rows]
        return replace(self, logits=logits, labels=labels, folds=folds, weights=weights)
