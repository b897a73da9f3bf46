"""Codes that are related to the definition, left out of it, and behave like the condition's own."""

import numpy as np
import pandas as pd

from omop_pu.estimation import Scores
from omop_pu.estimation.inputs import Floats, Matrix, carrier_counts
from omop_pu.validation.checks import Check, Doubt, warned

MIN_CARRIERS = 20
# Unlabelled carriers, as a share of the coded.
MATERIAL_SHARE = 0.05
STANDARD_ERRORS = 3
ODDS_RATIO = 1.5
CASE_LIKE_QUANTILE = 0.25


def related_code(
    relatives: pd.DataFrame, matrix: Matrix, features: pd.DataFrame, scores: Scores
) -> Doubt:
    """`relatives` has the `row` of each carrier, and the code's `name`, `concept_id` and `close`.

    A different disease can go with the condition as closely as its symptoms and drugs do. So a
    relative that is not close must mark the coded far more strongly than any other feature.
    """
    labels, rows = scores.labels, relatives["row"].to_numpy()
    carriers = relatives.assign(
        coded=labels[rows],
        unlabelled=~labels[rows],
        logit=np.where(labels[rows], np.nan, scores.logits[rows]),
    )
    codes = carriers.groupby("name", observed=True).agg(
        coded=("coded", "sum"),
        unlabelled=("unlabelled", "sum"),
        logit=("logit", "median"),
        close=("close", "first"),
    )
    unrelated = ~features["concept_id"].isin(set(relatives["concept_id"].unique()) - {0}).to_numpy()
    coded, total = carrier_counts(matrix[labels])[unrelated], carrier_counts(matrix)[unrelated]
    strongest = _least_share(coded, total, 2)[total >= MIN_CARRIERS].max(initial=labels.mean())

    own = codes["coded"].to_numpy()
    marks = _least_share(own, own + codes["unlabelled"].to_numpy(), STANDARD_ERRORS)
    like_cases = codes["logit"] >= np.quantile(scores.logits[labels], CASE_LIKE_QUANTILE)
    clear = scores.logits >= np.median(scores.logits[labels])
    like_cases |= marks > (labels[clear].mean() + labels.mean()) / 2
    stands_out = marks * (1 - strongest) > ODDS_RATIO * strongest * (1 - marks)
    suspect = stands_out | (codes["close"] & like_cases)
    found = codes.loc[suspect & (codes["unlabelled"] >= MIN_CARRIERS), "unlabelled"]

    missed = carriers.loc[carriers["unlabelled"] & carriers["name"].isin(found.index), "row"]
    if (share := missed.nunique() / labels.sum()) < MATERIAL_SHARE:
        return Doubt(Check("related_code", "passed"), 1.0)
    counts = found.sort_values(ascending=False, kind="stable").to_dict()
    return Doubt(warned("related_code", carriers=counts), float(1 + share))


def _least_share(count: np.ndarray, total: np.ndarray, standard_errors: float) -> Floats:
    """Wilson's lower limit."""
    from scipy.stats import norm
    from statsmodels.stats.proportion import proportion_confint

    alpha = 2 * norm.sf(standard_errors)
    return np.asarray(proportion_confint(count, np.maximum(total, 1), alpha, "wilson")[0])
