"""Persons whose records are there twice, under two ids.

A copy in another fold tells the classifier the label, which hides the uncoded cases.
"""

import numpy as np
import pandas as pd

from omop_pu.estimation import RocMixture, Scores
from omop_pu.estimation.inputs import Flags, Floats, Matrix, carrier_counts
from omop_pu.validation.checks import Check, Doubt, size_checks, verdict_of, warned
from omop_pu.validation.records.rows import carried_sum, coarse_share, pieces

# More persons than this with one record follow a routine, such as a screening panel.
MOST_COPIES = 5
# Among the half of the persons whose records are the most distinctive.
MIN_COPIES, MATERIAL_SHARE = 10, 0.01


def duplicate_persons(matrix: Matrix, features: pd.DataFrame, scores: Scores, seed: int) -> Doubt:
    """A copy equals another row that is too distinctive to recur by chance."""
    size = matrix.shape[0]
    personal = np.zeros(len(features), dtype=bool)
    if "domain" in features:
        personal = (features["domain"] == "Demographics").to_numpy()
    rarity = -np.log(np.maximum(carrier_counts(matrix), 1) / size)
    surprise = carried_sum(matrix, rarity * ~personal)
    # Were features independent, no two of the size² pairs would share such a record.
    distinctive = surprise > 2 * np.log(size)

    weights = np.random.default_rng(0).uniform(1, 2, (len(features), 2))
    weights *= np.column_stack([~personal, personal])
    sums = np.concatenate([piece @ weights for piece in pieces(matrix)])
    copies = _repeats(sums[:, 0], sums[:, 1])

    telling = distinctive & (surprise >= np.median(surprise))
    if (found := copies[telling].sum()) < max(MIN_COPIES, MATERIAL_SHARE * telling.sum()):
        return Doubt(Check("duplicate_persons", "passed"), 1.0)
    check = warned("duplicate_persons", share=coarse_share(found / telling.sum()))
    labels = scores.labels[~copies]
    if verdict_of(size_checks(labels)) == "not_estimable":
        return Doubt(check, 1.0)
    without = RocMixture(random_state=seed, n_jobs=1).fit(matrix[~copies], labels).prevalence_
    return Doubt(check, max(1.0, without / RocMixture().fit_scores(scores).prevalence_))


def _repeats(record: Floats, person: Floats) -> Flags:
    """Later rows with an earlier one's record, unless persons of another age or sex share it."""
    alike = pd.Series(person).groupby(record)
    one_person = alike.transform("min") == alike.transform("max")
    few = alike.transform("size") <= MOST_COPIES
    return np.asarray(one_person & few & (alike.cumcount() > 0))
