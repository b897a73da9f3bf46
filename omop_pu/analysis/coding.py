"""Gathers the evidence on how cases come to be coded."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from omop_pu.analysis.inputs import Inputs
from omop_pu.estimation import RepeatCodes, RocMixture, Scores
from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.estimation.ratio_regression import RANKS, obstacle
from omop_pu.estimation.repeat_codes import RepeatCodeModel, has_repeats
from omop_pu.results.models import Coding, Slope
from omop_pu.stats.intervals import Interval, critical_value
from omop_pu.validation import groups
from omop_pu.validation.bias_checks import rule_out_check, selection_check
from omop_pu.validation.capture import capture_recapture
from omop_pu.validation.checks import Check
from omop_pu.validation.subgroups import by_estimator, estimate_subgroup
from omop_pu.validation.thinning import thin_records
from omop_pu.validation.trials import MissedOdds
from omop_pu.validation.workers import Workers

SUGGESTIVE_P_VALUE = 0.05


@dataclass(frozen=True)
class CodingFit:
    """What the repeat codes show. Without enough of them, `selective` is None."""

    p_value: float | None = None
    selective: bool | None = None
    weighted: bool = False
    repeat_count: Interval | None = None
    """The prevalence by the repeat codes, unless there is an `obstacle`."""
    obstacle: str | None = None
    rule_outs: Check | None = None
    without_single_codes: float | None = None
    """The mixture's prevalence over its own, if the barely coded are taken for unlabelled."""
    thinning: Slope | None = None
    capture_recapture: Interval | None = None

    def judge(self, by_group: list[groups.Group]) -> tuple[Coding, list[Check]]:
        """Adds the evidence from the groups' coding sensitivities."""
        coding = Coding.model_validate(
            {**vars(self), "repeat_codes_p_value": self.p_value, "groups": by_group}
        )
        selection = selection_check(self.selective, self.thinning, groups.unequal_factors(by_group))
        # Rule-outs cannot be told from selective coding, and that warning says so.
        if selection.status == "failed" or not self.rule_outs:
            return coding, [selection]
        return coding, [selection, self.rule_outs]


class CodingEvidence:
    def __init__(self, inputs: Inputs, scores: Scores) -> None:
        self._inputs, self._least = inputs, inputs.min_code_days
        self.scores = self.weighted_scores = with_code_days(scores, inputs.persons)
        self._repeats = self._model(scores, self._least)
        # Weights only add noise where the repeat codes show no selection.
        self.missed_odds: MissedOdds | None = None
        if self._repeats and self._repeats.selective:
            self.missed_odds = self._repeats.odds
            self.weighted_scores = replace(self.scores, weights=self._repeats.odds())

    def weigh(self, seed: int) -> CodingFit:
        """As much as the choice of the headline needs."""
        scores, days = self.scores, self.scores.code_days
        if days is None:
            return CodingFit(obstacle="no_code_days")
        if not (repeats := self._repeats):
            return CodingFit(obstacle="too_few")
        mixture = RocMixture().fit_scores(scores)
        count, why_not = None, obstacle(days, self._least)
        if not why_not:
            counter = by_estimator(RepeatCodes(min_code_days=self._least))
            count = estimate_subgroup(scores, seed, counter).prevalence
            # Selection makes the mixture too low, so a count that is lower still has failed.
            if count.upper < mixture.prevalence_ - critical_value() * mixture.model_error_:
                count, why_not = None, "too_low"
        apart = count is not None and count.lower > mixture.prevalence_
        selective = repeats.selective or (apart and repeats.p_value < SUGGESTIVE_P_VALUE)
        rule_outs, without = rule_out_check(scores, days, self._least), None
        if rule_outs.status == "failed":
            # Rule-outs mimic selection, but not among the persons who were coded again.
            again = replace(scores, labels=days > self._least, importances=None)
            among_them = self._model(again, self._least + 1)
            selective &= among_them is None or among_them.p_value < SUGGESTIVE_P_VALUE
            without = RocMixture().fit_scores(again).prevalence_ / mixture.prevalence_
        weighted = self.missed_odds is not None
        return CodingFit(repeats.p_value, selective, weighted, count, why_not, rule_outs, without)

    def cross_check(self, found: CodingFit, seed: int, workers: Workers) -> CodingFit:
        if not self._repeats or (days := self.scores.code_days) is None:
            return found
        plain = replace(self.scores, covariates=None)
        thinning = thin_records(plain, days, self._least, seed, workers)
        return replace(
            found,
            thinning=Slope.model_validate(thinning) if thinning else None,
            capture_recapture=capture_recapture(self._repeats.odds, self.scores.labels, seed),
        )

    def _model(self, scores: Scores, least: int) -> RepeatCodeModel | None:
        days, persons = self.scores.code_days, self._inputs.persons
        if days is None or not has_repeats(days, least):
            return None
        return RepeatCodeModel(scores, self._inputs.matrix, days, _traits(persons), least)


def with_code_days(scores: Scores, persons: pd.DataFrame) -> Scores:
    if "code_days" not in persons:
        return scores
    traits = _traits(persons)
    edges = np.quantile(traits[scores.labels], np.arange(1, RANKS) / RANKS, axis=0)
    ranks: Integers = (traits[:, None, :] >= edges).sum(axis=1, dtype=np.int8)
    return replace(scores, code_days=persons["code_days"].to_numpy(), covariates=ranks)


def _traits(persons: pd.DataFrame) -> Floats:
    """Use of care and demographics, as far as the persons have them."""
    traits = np.log1p(persons.filter(["visit_days", "observed_days"])).join(persons.filter(["age"]))
    if "sex" in persons:
        traits["sex"] = persons["sex"] == "male"
    return np.asarray(traits, dtype=float)
