"""The checks behind the verdict. A failed check says what the user can do."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omop_pu.core.notice import Notice
from omop_pu.estimation import Scores
from omop_pu.estimation.inputs import Flags
from omop_pu.results.estimate import Estimate
from omop_pu.results.models import Status, Verdict
from omop_pu.results.slopes import PASSING, HasSlope, Outcome, outcome_of
from omop_pu.results.warnings import notice, worded

MIN_PERSONS = 50
FEW_CODED = 200
# Scores from cross-validation vary more by chance than independent ones, hence the high bar.
CHANCE_STANDARD_ERRORS = 4
LOWEST_AUC = 0.55
WEAK_AUC = 0.8
WIDEST_MARGIN = 0.5

BLOCKING = (
    *("too_few_coded", "too_few_unlabelled", "no_signal", "headline_failed"),
    *("year_without_persons", "year_without_codes", "year_unreadable", "too_few_persons"),
)


@dataclass(frozen=True)
class Check:
    code: str
    status: Status
    notice: Notice | None = None
    """Given where the user should know or do something."""


@dataclass(frozen=True)
class BiasFactor:
    """A check on the records, with the bias that its fault would cause."""

    check: Check
    factor: float = 1.0
    """How many times higher than the headline the prevalence would be, if the fault is real."""

    def stated(self, headline: float) -> Check:
        """The check, whose warning gives that prevalence if it has a place for one."""
        warning = self.check.notice
        if not warning or "prevalence" not in warning.values or self.factor <= 1:
            return self.check
        values = {**warning.values, "prevalence": min(1.0, self.factor * headline)}
        return replace(self.check, notice=worded(Notice(warning.code, values=values)))


def warned(entry: str, status: Status = "failed", /, **values: Any) -> Check:
    """A check that did not pass, with the warning of this entry in the catalogue."""
    warning = notice(entry, **values)
    return Check(warning.code, status, warning)


def judged(entry: str, failed: bool | np.bool_, /, **values: Any) -> Check:
    return warned(entry, **values) if failed else Check(entry.partition(".")[0], "passed")


def warnings_of(checks: Iterable[Check]) -> list[Notice]:
    """The first warning of each code."""
    first: dict[str, Notice] = {}
    for check in checks:
        if check.notice:
            first.setdefault(check.code, check.notice)
    return list(first.values())


def verdict_of(checks: Iterable[Check]) -> Verdict:
    open_checks = [check for check in checks if check.status != "passed"]
    if any(check.status == "failed" and check.code in BLOCKING for check in open_checks):
        return "not_estimable"
    return "caution" if open_checks else "supported"


def size_checks(labels: Flags) -> list[Check]:
    return [
        judged("too_few_coded", labels.sum() < MIN_PERSONS, minimum=MIN_PERSONS),
        judged("too_few_unlabelled", (~labels).sum() < MIN_PERSONS, minimum=MIN_PERSONS),
    ]


def coded_auc(scores: Scores) -> float:
    """The chance that a coded person outscores an unlabelled one."""
    coded, unlabelled = (np.sort(scores.logits[x]) for x in (scores.labels, ~scores.labels))
    below, not_above = unlabelled.searchsorted(coded), unlabelled.searchsorted(coded, "right")
    return float((below + not_above).mean() / 2 / len(unlabelled))


def signal_check(auc: float, labels: Flags) -> Check:
    coded, unlabelled = int(labels.sum()), int((~labels).sum())
    chance_error = np.sqrt((coded + unlabelled + 1) / (12 * coded * unlabelled))
    return judged(
        "no_signal",
        auc < max(LOWEST_AUC, 0.5 + CHANCE_STANDARD_ERRORS * chance_error),
        auc=round(auc, 2),
    )


def strength_check(auc: float, labels: Flags) -> Check:
    if labels.sum() < FEW_CODED:
        return warned("weak_signal.few_coded", minimum=FEW_CODED)
    return judged("weak_signal", auc < WEAK_AUC, auc=round(auc, 2))


def score_checks(auc: float, labels: Flags) -> list[Check]:
    signal = signal_check(auc, labels)
    return [signal, strength_check(auc, labels)] if signal.status == "passed" else [signal]


def precision_check(found: Estimate) -> Check:
    estimate, _, upper = found.ends
    return judged("wide_interval", upper > (1 + WIDEST_MARGIN) * estimate, margin=WIDEST_MARGIN)


def slope_check(recovery: HasSlope, thinned: bool = False) -> Check:
    ends = {"slope": recovery.slope, "lower": recovery.slope_lower, "upper": recovery.slope_upper}
    found = {name: round(float(value), 2) for name, value in ends.items()}
    outcome = outcome_of(recovery)
    if outcome in PASSING:
        return Check("slope_not_one", "passed")
    if outcome == Outcome.INCONCLUSIVE:
        return warned("slope_not_one.uncertain", "inconclusive", **found)
    if thinned:
        return warned("slope_not_one.thinning", **found)
    return warned("slope_not_one.failed" if outcome == Outcome.FAILED else "slope_not_one", **found)
