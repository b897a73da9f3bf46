"""The estimator e1 of Elkan and Noto, KDD 2008."""

from dataclasses import dataclass

from omop_pu.estimation.base import ScoreEstimator
from omop_pu.estimation.scores import Scores


@dataclass(kw_only=True, repr=False, eq=False)
class ElkanNoto(ScoreEstimator):
    """Alpha from the mean score of the labelled. Right only if the classes do not overlap."""

    display_name = "Elkan-Noto"
    citation = "Elkan and Noto, 2008"

    def _estimate(self, scores: Scores) -> None:
        mean_score = scores.probabilities[scores.labels].mean()
        self._record((1 - mean_score) / mean_score, scores.labels)
