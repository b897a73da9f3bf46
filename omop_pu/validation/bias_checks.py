"""Checks for the biases that label removal cannot see."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import fisher_exact

from omop_pu.estimation import Scores
from omop_pu.estimation.inputs import Integers
from omop_pu.stats.intervals import Interval
from omop_pu.validation.checks import Check, judged
from omop_pu.validation.recovery import Recovery

LOWEST_THINNING_SLOPE = 0.8
LOW_SCORERS = 0.2
RULE_OUT_SIGNIFICANCE = 0.005
DISAGREEMENT = 0.15


def selection_check(
    repeats_selective: bool | None, thinning: Recovery | None, unequal_factors: Sequence[str]
) -> Check:
    """`repeats_selective` is None where there are too few repeat codes to tell."""
    signs = []
    if repeats_selective:
        signs.append("the number of code days depends on the person")
    if thinning and thinning.slope_upper < LOWEST_THINNING_SLOPE:
        signs.append("persons with few codes look milder than those with many")
    if unequal_factors:
        signs.append(f"the share of cases coded differs by {' and '.join(unequal_factors)}")
    if signs:
        message = (
            f"Cases are not coded at random: {'; '.join(signs)}. The uncoded are probably milder "
            "than the coded, so the estimate is likely too low. Publish the plausible range with "
            "it, and narrow that by chart review (omop-pu review sample). Rule-out codes can give "
            "the same signs and make it too high: compare a run with a higher min_code_days."
        )
        return Check("selective_coding", "failed", message)
    if repeats_selective is None:
        message = (
            "Whether cases are coded at random could not be tested, for want of repeat codes. "
            "If the severe are coded more often, the estimate is too low. Publish the plausible "
            "range with it, or confirm by chart review (omop-pu review sample)."
        )
        return Check("selective_coding", "not_run", message)
    return Check("selective_coding", "passed")


def rule_out_check(scores: Scores, code_days: Integers, min_days: int) -> Check:
    """Wrongly coded non-cases score low and seldom get the code again."""
    logits, barely = scores.logits[scores.labels], code_days[scores.labels] == min_days
    low = logits <= np.quantile(logits, LOW_SCORERS)
    table = [[(barely & group).sum(), (~barely & group).sum()] for group in (low, ~low)]
    return judged(
        "rule_out_codes",
        fisher_exact(table, alternative="greater").pvalue < RULE_OUT_SIGNIFICANCE,
        "The coded persons who look least like cases have the fewest codes. Some may be rule-outs, "
        f"which make the estimate too high. Run again with min_code_days = {min_days + 1}, or give "
        "the codes' positive_predictive_value.",
    )


def leak_check(names: Sequence[str], prevalence_without: float | None) -> Check:
    if not names:
        return Check("label_leak", "passed")
    message = (
        f"Nearly only coded persons have {'; '.join(names)}. If that follows from being coded, "
        f"it hides the uncoded cases. Without it the estimate is {prevalence_without:.2%}. "
        "Exclude it (exclude_concept_ids in a study, --ignore for a table) and run again."
    )
    return Check("label_leak", "failed", message)


def agreement_check(headline: Interval, others: Mapping[str, float]) -> Check:
    """`others` are the prevalences of the methods that are expected to be close to the truth."""
    apart = [
        f"{name} gives {value:.2%}"
        for name, value in others.items()
        if abs(value / headline.estimate - 1) > DISAGREEMENT
        and not headline.lower <= value <= headline.upper
    ]
    return judged(
        "methods_disagree",
        bool(apart),
        f"The answer depends on the method: {' and '.join(apart)}, against the headline's "
        f"{headline.estimate:.2%}. Report these side by side, and confirm by chart review.",
    )
