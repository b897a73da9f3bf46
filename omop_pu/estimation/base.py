"""What all estimators of alpha, the share of positives among the unlabelled, have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from omop_pu.core.errors import InputError
from omop_pu.estimation.inputs import Flags, checked_data
from omop_pu.estimation.scorer import Scorer
from omop_pu.estimation.scores import Scores

# No estimator's assumptions hold exactly, so no interval may shrink to nothing.
RELATIVE_MODEL_ERROR = 0.03

Details = dict[str, int | float | str | list[int] | list[float]]


# The dataclass only writes the constructor, so that subclasses need not repeat its parameters.
@dataclass(kw_only=True, repr=False, eq=False)
class AlphaEstimator(BaseEstimator, ABC):
    """After `fit(X, s)`, with s = 1 for labelled rows and 0 for unlabelled:

    - `alpha_`: the estimated share of positives among the unlabelled, in [0, 1]
    - `prevalence_`: the estimated share of positives among all rows
    - `at_floor_`: whether `alpha_` is the lowest answer that the method can give
    - `model_error_`: the part of `alpha_`'s standard error that more rows do not remove
    - `details_`: the settings that the method chose for these data
    """

    random_state: int = 0

    display_name: ClassVar[str] = "the estimator"
    citation: ClassVar[str] = ""
    slope_prior_sd: ClassVar[float] = 0.15
    """How far the method's label-removal slope is expected to be from 1, before it is measured."""

    @abstractmethod
    def fit(self, X: Any, s: ArrayLike) -> Self: ...

    def _record(self, alpha: float, labels: Flags, floor: float = 0.0, **details: Any) -> None:
        self.alpha_ = float(np.clip(alpha, 0, 1))
        self.prevalence_ = float(labels.mean() + self.alpha_ * (1 - labels.mean()))
        self.at_floor_ = bool(self.alpha_ <= floor + 1e-9)
        self.model_error_ = RELATIVE_MODEL_ERROR * self.alpha_
        self.details_: Details = details


@dataclass(kw_only=True, repr=False, eq=False)
class ClassifierEstimator(AlphaEstimator, ABC):
    """An estimator that fits a classifier: any from scikit-learn, or by default boosted trees.

    `recipe="published"` fits on all rows with class weights, as Kumar and Lambert did.
    """

    classifier: Any = None
    recipe: str = "regularised"
    folds: int = 5
    n_jobs: int = 1

    def scorer(self) -> Scorer:
        if self.recipe == "regularised":
            return Scorer(self.classifier, self.folds)
        if self.recipe == "published":
            trees = Scorer.published().classifier
            return Scorer(trees if self.classifier is None else self.classifier, self.folds, True)
        raise InputError(f"Unknown recipe {self.recipe!r}. Use 'regularised' or 'published'.")


@dataclass(kw_only=True, repr=False, eq=False)
class ScoreEstimator(ClassifierEstimator, ABC):
    """An estimator that needs nothing but scores, so several can share one set of fits."""

    uses_weights: ClassVar[bool] = False

    def fit(self, X: Any, s: ArrayLike) -> Self:
        matrix, labels = checked_data(X, s)
        scores = self.scorer().score(matrix, labels, self.random_state, jobs=self.n_jobs)
        return self.fit_scores(scores)

    def fit_scores(self, scores: Scores) -> Self:
        if np.ptp(scores.logits) < 1e-9:
            raise InputError(
                "Every row has the same score, so alpha cannot be estimated. "
                "Give features that differ between labelled and unlabelled rows."
            )
        self.scores_ = scores
        self._estimate(scores)
        return self

    @abstractmethod
    def _estimate(self, scores: Scores) -> None:
        """Call `_record` with the estimate."""
