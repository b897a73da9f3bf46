"""Gathers the evidence on how cases come to be coded."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from omop_pu.analysis.inputs import Inputs
from omop_pu.estimation import Scores
from omop_pu.estimation.repeat_codes import RepeatCodeModel, has_repeats
from omop_pu.results.models import Coding, Slope
from omop_pu.stats.intervals import Interval
from omop_pu.validation import groups
from omop_pu.validation.bias_checks import rule_out_check, selection_check
from omop_pu.validation.capture import capture_recapture
from omop_pu.validation.checks import Check
from omop_pu.validation.thinning import thin_records
from omop_pu.validation.trials import MissedOdds
from omop_pu.validation.workers import Workers


@dataclass(frozen=True)
class CodingFit:
    """What the repeat codes show. Without enough of them, each member has its default."""

    p_value: float | None = None
    selective: bool | None = None
    thinning: Slope | None = None
    capture_recapture: Interval | None = None
    rule_outs: Check | None = None

    def judge(self, by_group: list[groups.Group]) -> tuple[Coding, list[Check]]:
        """Adds the evidence from the groups' coding sensitivities."""
        coding = Coding.model_validate(
            {
                "repeat_codes_p_value": self.p_value,
                "weighted": bool(self.selective),
                "thinning": self.thinning,
                "capture_recapture": self.capture_recapture,
                "groups": by_group,
            }
        )
        selection = selection_check(self.selective, self.thinning, groups.unequal_factors(by_group))
        # Rule-outs cannot be told from selective coding, and that warning says so.
        if selection.status == "failed" or not self.rule_outs:
            return coding, [selection]
        return coding, [selection, self.rule_outs]


class CodingEvidence:
    def __init__(self, inputs: Inputs, scores: Scores) -> None:
        self._inputs, self._scores = inputs, scores
        self._repeats = None
        persons, min_days = inputs.persons, inputs.min_code_days
        if "code_days" in persons and has_repeats(persons["code_days"].to_numpy(), min_days):
            self._repeats = RepeatCodeModel(
                scores, inputs.matrix, persons["code_days"].to_numpy(), _traits(persons), min_days
            )
        # Weights only add noise where the repeat codes show no selection.
        self.missed_odds: MissedOdds | None = None
        self.weighted_scores = scores
        if self._repeats and self._repeats.selective:
            self.missed_odds = self._repeats.odds
            self.weighted_scores = replace(scores, weights=self._repeats.odds())

    def examine(self, seed: int, workers: Workers) -> CodingFit:
        if not (repeats := self._repeats):
            return CodingFit()
        days, min_days = self._inputs.persons["code_days"].to_numpy(), self._inputs.min_code_days
        thinning = thin_records(self._scores, days, min_days, seed, workers)
        return CodingFit(
            repeats.p_value,
            repeats.selective,
            Slope.model_validate(thinning) if thinning else None,
            capture_recapture(repeats.odds, self._scores.labels, seed),
            rule_out_check(self._scores, days, min_days),
        )


def _traits(persons: pd.DataFrame) -> np.ndarray:
    return np.column_stack(
        [
            np.log1p(persons["visit_days"]),
            np.log1p(persons["observed_days"]),
            persons["age"],
            persons["sex"] == "male",
        ]
    )
