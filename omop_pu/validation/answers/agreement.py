"""How well two reviewers of the same charts agree: the plain share, and kappa (Cohen, 1960)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Agreement:
    answer_pairs: list[int]
    """How many pairs of answers are no and no, no and yes, yes and no, and yes and yes."""
    agreement: float | None = None
    kappa: float | None = None
    """Undefined where every answer is the same."""


def agreement_of(pairs: Sequence[tuple[bool, bool]]) -> Agreement:
    if not pairs:
        return Agreement([])
    cells = np.bincount([2 * first + second for first, second in pairs], minlength=4)
    share = float(cells[0] + cells[3]) / len(pairs)
    if len(pairs) in (cells[0], cells[3]):
        return Agreement(cells.tolist(), share)
    from statsmodels.stats.inter_rater import cohens_kappa

    kappa = cohens_kappa(cells.reshape(2, 2), return_results=False)
    return Agreement(cells.tolist(), share, float(kappa))
