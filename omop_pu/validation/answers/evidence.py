"""Reference answers as one concept, whether they come from charts or from tests."""

from dataclasses import dataclass

import numpy as np

from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.validation.answers.tally import Tally, effective_answers


@dataclass(frozen=True)
class Instrument:
    """The accuracy of whatever gave the answers."""

    sensitivity: float = 1.0
    specificity: float = 1.0

    def corrected(self, positive: Floats) -> Floats:
        """Rogan and Gladen's (1978) share of cases. For one answer it can lie outside 0 to 1."""
        return (positive + self.specificity - 1) / (self.sensitivity + self.specificity - 1)

    def updated(self, risks: Floats, positive: Floats) -> Floats:
        """Bayes' rule, for persons whose own answer is known."""
        risks = np.clip(risks, 1e-9, 1 - 1e-9)
        case = risks * np.where(positive, self.sensitivity, 1 - self.sensitivity)
        other = (1 - risks) * np.where(positive, 1 - self.specificity, self.specificity)
        return case / (case + other)


@dataclass(frozen=True, eq=False)
class Evidence:
    rows: Integers
    """The persons who have an answer. None is coded where the codes' accuracy is assumed."""
    answers: Floats
    """1 or 0, as given."""
    weights: Floats
    """How many persons each stands for."""
    tally: Tally
    """Corrected for the instrument."""
    instrument: Instrument = Instrument()


def difference_estimate(
    predicted: Floats, residuals: Floats, weights: Floats
) -> tuple[float, float]:
    """A group's effective numbers of answers and of cases among them.

    Its share of cases is the mean prediction plus the weighted mean residual of the answered: the
    difference estimator of survey sampling, also known as augmented inverse probability weighting.
    """
    if not len(weights):
        return 1.0, float(predicted.mean()) if len(predicted) else 0.0
    shares, count = weights / weights.sum(), effective_answers(weights)
    rate = float(np.clip(predicted.mean() + shares @ residuals, 0, 1))
    variance = shares**2 @ residuals**2 + predicted.var() / len(predicted)
    # Where the answers nearly all agree, their variance says little, so their number must do.
    inner = np.clip(rate, min(0.5, np.sqrt(variance)), max(0.5, 1 - np.sqrt(variance)))
    if variance > 0:
        count = min(
            inner * (1 - inner) / variance, count * (2 if count * inner * (1 - inner) > 5 else 1)
        )
    return count, count * rate
