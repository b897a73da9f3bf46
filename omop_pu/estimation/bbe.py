"""Best bin estimation: Garg and others, NeurIPS 2021."""

from dataclasses import dataclass

import numpy as np

from omop_pu.core.errors import InputError
from omop_pu.estimation.base import ScoreEstimator
from omop_pu.estimation.scores import Scores

ERROR_PROBABILITY = 0.1
SLACK = 1.01


@dataclass(kw_only=True, repr=False, eq=False)
class BBE(ScoreEstimator):
    """Takes the top scores to be all positive, above the threshold with the best upper bound."""

    display_name = "BBE"
    citation = "Garg and others, 2021"

    def _estimate(self, scores: Scores) -> None:
        labelled = np.sort(scores.logits[scores.labels])
        unlabelled = np.sort(scores.logits[~scores.labels])[::-1]
        ranks = np.flatnonzero(unlabelled[:-1] > unlabelled[1:])
        labelled_above = len(labelled) - np.searchsorted(labelled, unlabelled[ranks])
        usable = (ranks >= 2) & (labelled_above >= 2)
        recall = labelled_above[usable] / len(labelled)
        ratios = ranks[usable] / len(unlabelled) / recall
        # One more threshold, above every unlabelled row, serves classes that do not overlap.
        if clear := (labelled > unlabelled[0]).mean():
            recall, ratios = np.r_[recall, clear], np.r_[ratios, 0]
        if not len(ratios):
            raise InputError("BBE found no usable threshold. It needs more distinct scores.")
        sizes = np.array([len(labelled), len(unlabelled)])
        margin = SLACK * np.sqrt(np.log(4 / ERROR_PROBABILITY) / (2 * sizes)).sum()
        self._record(ratios[np.argmin(ratios + margin / recall)], scores.labels)
