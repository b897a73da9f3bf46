"""Checks for the biases that label removal cannot see."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import fisher_exact

from omop_pu.estimation import Scores
from omop_pu.estimation.inputs import Integers
from omop_pu.results.estimate import Estimate
from omop_pu.results.models import Slope
from omop_pu.validation.checks import Check, judged, warned

LOWEST_THINNING_SLOPE = 0.8
LOW_SCORERS = 0.2
RULE_OUT_SIGNIFICANCE = 0.005
DISAGREEMENT = 0.15


def selection_check(repeats_selective: bool | None, thinning: Slope | None) -> Check:
    """`repeats_selective` is None where there are too few repeat codes to tell."""
    signs = []
    if repeats_selective:
        signs.append("the number of code days depends on the person")
    if thinning and thinning.slope_upper < LOWEST_THINNING_SLOPE:
        signs.append("persons with few codes look milder than those with many")
    if signs:
        return warned("selective_coding", signs=signs)
    if repeats_selective is None:
        return warned("selective_coding.untested", "not_run")
    return Check("selective_coding", "passed")


def rule_out_check(scores: Scores, code_days: Integers, min_days: int) -> Check:
    """Wrongly coded non-cases score low and seldom get the code again."""
    logits, barely = scores.logits[scores.labels], code_days[scores.labels] == min_days
    low = logits <= np.quantile(logits, LOW_SCORERS)
    table = [[(barely & group).sum(), (~barely & group).sum()] for group in (low, ~low)]
    p_value = fisher_exact(table, alternative="greater").pvalue
    return judged("rule_out_codes", p_value < RULE_OUT_SIGNIFICANCE, days=min_days + 1)


def leak_check(names: Sequence[str], prevalence_without: float | None) -> Check:
    return judged("label_leak", bool(names), features=list(names), without=prevalence_without)


def agreement_check(leading: Estimate, others: Mapping[str, float]) -> Check:
    """`others` are the prevalences of the methods that are expected to be close to the truth."""
    estimate, lower, upper = leading.ends.tolist()
    apart = {
        name: float(value)
        for name, value in others.items()
        if abs(value / estimate - 1) > DISAGREEMENT and not lower <= value <= upper
    }
    return judged("methods_disagree", bool(apart), others=apart, headline=estimate)
