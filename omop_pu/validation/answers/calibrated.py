"""Shares a total that rests on reference answers among persons and groups."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from omop_pu.estimation.inputs import Flags, Floats, Integers
from omop_pu.stats.intervals import Interval
from omop_pu.validation import checks
from omop_pu.validation.answers.evidence import Evidence
from omop_pu.validation.answers.risk_curve import RiskCurve, shifted_to_sum
from omop_pu.validation.answers.tally import Z
from omop_pu.validation.subgroups import Subgroup

FEW_ANSWERS = 10

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class CalibratedTotal:
    """The answers fix the number of cases, and the curve says among whom they are."""

    coded: Flags
    evidence: Evidence
    curve: RiskCurve
    """Of a positive answer, for the unlabelled."""

    @cached_property
    def predicted(self) -> Floats:
        """Each person's chance of being a case, without regard to their own answer."""
        risks = np.full(len(self.coded), self._share(slice(1)).estimate)
        floor = 0.05 * self.curve.risks
        corrected = np.clip(self.evidence.instrument.corrected(self.curve.risks), floor, 1 - 1e-6)
        uncoded = self._share(slice(1, None)).estimate * (~self.coded).sum()
        risks[~self.coded] = shifted_to_sum(corrected, uncoded)
        return risks

    @cached_property
    def probabilities(self) -> Floats:
        """With each person's own answer, where there is one. They have the same sum."""
        found, rows = self.predicted.copy(), self.evidence.rows
        found[rows] = self.evidence.instrument.updated(found[rows], self.evidence.answers)
        for side in (self.coded, ~self.coded):
            found[side] = shifted_to_sum(found[side], self.predicted[side].sum())
        return found

    def split(self, rows: Mapping[Key, Integers]) -> dict[Key, Subgroup]:
        return {key: self.subgroup(each) for key, each in rows.items()}

    def subgroup(self, rows: Integers, weights: Floats | None = None) -> Subgroup:
        """`weights`, with a mean of 1, standardise the group. Its `coded` is then not weighted."""
        share = np.zeros(len(self.coded))
        share[rows] = (1 if weights is None else weights) / len(rows)
        sides = np.array([self.coded, ~self.coded]) * self.probabilities
        cases, coded = sides @ share, int(self.coded[rows].sum())
        if len(rows) < checks.MIN_PERSONS or cases.sum() < 1e-9:
            too_few = checks.warned("too_few_answers", minimum=checks.MIN_PERSONS)
            return Subgroup(len(rows), coded, cases[1] * len(rows), (too_few,))

        risks, inside = self.predicted[~self.coded], share[~self.coded]
        part = inside @ risks / risks.sum() if risks.sum() > 1e-6 else inside.mean()
        # A rise of the curve in one group is a fall in the others, as the total stays.
        within = self.curve.loadings(risks, inside - part) * self._stretch
        of_coded = self._margin(slice(1)) * (share @ self.coded)
        of_total = self._margin(slice(1, None)) * len(risks) * part
        shared = np.array([[of_coded, 0, *np.zeros_like(within)], [0, of_total, *within]])
        # Who happens to be in the group varies too, in the population that it stands for.
        own = (np.diag(cases) - np.outer(cases, cases)) * (share @ share)
        answers = np.isin(self.evidence.rows, rows).sum()
        found = checks.judged("few_answers", answers < FEW_ANSWERS, minimum=FEW_ANSWERS)
        return Subgroup(
            len(rows),
            coded,
            cases[1] * len(rows),
            (found,),
            own + shared @ shared.T,
            coded_cases=cases[0] * len(rows),
            shared_errors=shared,
        )

    @cached_property
    def _stretch(self) -> float:
        """An imperfect instrument's curve is flatter than the disease's, and so are its errors."""
        instrument, seen = self.evidence.instrument, self.curve.risks
        risks = self.predicted[~self.coded]
        youden = instrument.sensitivity + instrument.specificity - 1
        ratio = float(seen @ (1 - seen)) / youden / max(float(risks @ (1 - risks)), 1)
        return max(1, ratio) if youden < 1 else 1

    def _share(self, bands: slice) -> Interval:
        return self.evidence.tally.of(bands).prevalence() or Interval(0, 0, 0)

    def _margin(self, bands: slice) -> float:
        """A standard error that suits the longer side of a skewed interval."""
        found = self._share(bands)
        return max(found.upper - found.estimate, found.estimate - found.lower) / Z
