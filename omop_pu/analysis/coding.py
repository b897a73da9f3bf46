"""Gathers the evidence on how cases come to be coded."""

from dataclasses import replace

import numpy as np
import pandas as pd

from omop_pu.analysis.inputs import Inputs
from omop_pu.estimation import Scores
from omop_pu.estimation.repeat_codes import RepeatCodeModel, has_repeats
from omop_pu.results.models import Coding
from omop_pu.validation import groups
from omop_pu.validation.bias_checks import rule_out_check, selection_check
from omop_pu.validation.capture import capture_recapture
from omop_pu.validation.checks import Check
from omop_pu.validation.thinning import thin_records
from omop_pu.validation.trials import MissedOdds
from omop_pu.validation.workers import Workers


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

    def examine(
        self, by_group: list[groups.Group], seed: int, workers: Workers
    ) -> tuple[Coding, list[Check]]:
        persons, repeats = self._inputs.persons, self._repeats
        thinning = captured = None
        rule_outs = Check("rule_out_codes", "not_run")
        if repeats:
            days = persons["code_days"].to_numpy()
            thinning = thin_records(self._scores, days, self._inputs.min_code_days, seed, workers)
            rule_outs = rule_out_check(self._scores, days, self._inputs.min_code_days)
            captured = capture_recapture(repeats.odds, self._scores.labels, seed)
        coding = Coding.model_validate(
            {
                "repeat_codes_p_value": repeats.p_value if repeats else None,
                "weighted": self.missed_odds is not None,
                "thinning": thinning,
                "capture_recapture": captured,
                "groups": by_group,
            }
        )
        selective = repeats.selective if repeats else None
        selection = selection_check(selective, thinning, groups.unequal_factors(by_group))
        if selection.status == "failed":
            # The two cannot then be told apart, and one warning says so.
            rule_outs = Check("rule_out_codes", "not_run")
        return coding, [selection, rule_outs]


def _traits(persons: pd.DataFrame) -> np.ndarray:
    return np.column_stack(
        [
            np.log1p(persons["visit_days"]),
            np.log1p(persons["observed_days"]),
            persons["age"],
            persons["sex"] == "male",
        ]
    )
