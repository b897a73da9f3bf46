"""The checks behind the verdict. A failed check says what the user can do."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from sklearn.metrics import roc_auc_score

from omop_pu.estimation import Scores
from omop_pu.estimation.inputs import Flags
from omop_pu.validation.recovery import Recovery

MIN_PERSONS = 50
FEW_CODED = 200
# Scores from cross-validation vary more by chance than independent ones, hence the high bar.
CHANCE_STANDARD_ERRORS = 4
LOWEST_AUC = 0.55
WEAK_AUC = 0.8
SLOPE_TOLERANCE = 0.1

BLOCKING = ("too_few_coded", "too_few_unlabelled", "no_signal", "headline_failed")

Status = Literal["passed", "failed", "not_run"]
Verdict = Literal["supported", "caution", "not_estimable"]


@dataclass(frozen=True)
class Check:
    code: str
    status: Status
    message: str | None = None
    """Given where the user should know or do something."""


def judged(code: str, failed: bool | np.bool_, message: str) -> Check:
    return Check(code, "failed", message) if failed else Check(code, "passed")


def verdict_of(checks: Iterable[Check]) -> Verdict:
    open_checks = [check for check in checks if check.status != "passed"]
    if any(check.status == "failed" and check.code in BLOCKING for check in open_checks):
        return "not_estimable"
    return "caution" if open_checks else "supported"


def size_checks(labels: Flags) -> list[Check]:
    return [
        judged(
            "too_few_coded",
            labels.sum() < MIN_PERSONS,
            f"Fewer than {MIN_PERSONS} persons are coded: too few to learn what a case looks "
            "like. Widen the period, the look-back or the list of codes.",
        ),
        judged(
            "too_few_unlabelled",
            (~labels).sum() < MIN_PERSONS,
            f"Fewer than {MIN_PERSONS} persons are unlabelled: too few to compare with the coded. "
            "Widen the population, or check that the codes are not too broad.",
        ),
    ]


def coded_auc(scores: Scores) -> float:
    """The chance that a coded person outscores an unlabelled one."""
    return float(roc_auc_score(scores.labels, scores.logits))


def signal_check(auc: float, labels: Flags) -> Check:
    coded, unlabelled = int(labels.sum()), int((~labels).sum())
    chance_error = np.sqrt((coded + unlabelled + 1) / (12 * coded * unlabelled))
    return judged(
        "no_signal",
        auc < max(LOWEST_AUC, 0.5 + CHANCE_STANDARD_ERRORS * chance_error),
        f"The records tell coded from unlabelled persons no better than chance (AUC {auc:.2f}), "
        "so uncoded cases cannot be told from non-cases. Check that the features are filled, "
        "or use a longer period. Otherwise only chart review can give the prevalence.",
    )


def strength_check(auc: float, labels: Flags) -> Check:
    if labels.sum() < FEW_CODED:
        message = (
            f"Fewer than {FEW_CODED} persons are coded, so the classifier has little to learn "
            "from and the estimate tends to be too high. Widen the period or the population."
        )
        return Check("weak_signal", "failed", message)
    return judged(
        "weak_signal",
        auc < WEAK_AUC,
        f"The records tell coded from unlabelled persons only weakly (AUC {auc:.2f}). Non-cases "
        "that resemble cases may be counted, so the estimate may be too high. Add features or "
        "a look-back, and confirm by chart review.",
    )


def score_checks(auc: float, labels: Flags) -> list[Check]:
    signal = signal_check(auc, labels)
    return [signal, strength_check(auc, labels)] if signal.status == "passed" else [signal]


def slope_check(recovery: Recovery) -> Check:
    found = (
        f"Label removal gave a slope of {recovery.slope:.2f} "
        f"({recovery.slope_lower:.2f} to {recovery.slope_upper:.2f})"
    )
    excludes_one = not recovery.slope_lower <= 1 <= recovery.slope_upper
    if excludes_one and abs(recovery.slope - 1) > SLOPE_TOLERANCE:
        message = (
            f"{found}, where an unbiased method gives 1. The correction assumes that the method "
            "errs by a constant factor. Report the slope and the uncorrected estimate too."
        )
        return Check("slope_not_one", "failed", message)
    if recovery.why_not_corrected:
        message = (
            f"{found}: too uncertain to show whether the method is biased. "
            "More coded persons would narrow it."
        )
        return Check("slope_not_one", "not_run", message)
    return Check("slope_not_one", "passed")
