"""Carries each method's figures from a weighted sample to its population.

The fits see the rows as they are, so a method's alpha is that of the sample.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

from omop_pu.estimation.scores import finite_logit
from omop_pu.prevalence.model.levels import intercepts_for
from omop_pu.prevalence.records import coded_share
from omop_pu.results.estimate import Estimate
from omop_pu.results.models import REPEAT_CODES, Fitted, MethodResult, Weights
from omop_pu.study.groups import weights_of

Carrier = Callable[[float], float]
"""Turns a prevalence of the sample into that of the population."""


def weighted(fitted: Fitted, persons: pd.DataFrame, column: str) -> Fitted:
    """Give the fits' prevalences as those of the population."""
    weights = Weights(column=column, design_effect=float(np.mean(weights_of(persons) ** 2)))
    if "score" not in persons:
        return fitted.model_copy(update={"weights": weights})
    coded = coded_share(persons)
    by_score = _by_score(persons)

    def with_the_coded(prevalence: float) -> float:
        return min(prevalence * coded / persons["coded"].mean(), 1)

    methods = {
        name: _method(method, with_the_coded if name == REPEAT_CODES else by_score, coded)
        for name, method in fitted.methods.items()
    }
    leak = fitted.leak
    if leak and leak.prevalence_without:
        leak = leak.model_copy(update={"prevalence_without": by_score(leak.prevalence_without)})
    return fitted.model_copy(update={"weights": weights, "methods": methods, "leak": leak})


def _by_score(persons: pd.DataFrame) -> Carrier:
    """Share the uncoded cases out by their odds of being coded, as the methods assume."""
    uncoded = ~persons["coded"].to_numpy(dtype=bool)
    log_odds = finite_logit(persons["score"].to_numpy()[uncoded])
    weights = weights_of(persons)[uncoded]
    coded = coded_share(persons)

    def carried(prevalence: float) -> float:
        alpha = 1 - (1 - prevalence) / uncoded.mean()
        intercept = intercepts_for(log_odds[:, None], np.ones(len(log_odds)), np.array([alpha]))
        return coded + (1 - coded) * float(np.average(expit(log_odds + intercept), weights=weights))

    return carried


def _method(method: MethodResult, carried: Carrier, coded: float) -> MethodResult:
    if method.prevalence is None:
        return method
    prevalence = carried(method.prevalence)
    changes: dict[str, object] = {"prevalence": prevalence}
    changes["alpha"] = (prevalence - coded) / (1 - coded)
    if method.corrected:
        changes["corrected"] = Estimate.of([carried(end) for end in method.corrected.ends])
    if (line := method.label_removal) and line.corrected_prevalence:
        corrected = {"corrected_prevalence": carried(line.corrected_prevalence)}
        changes["label_removal"] = line.model_copy(update=corrected)
    return method.model_copy(update=changes)
