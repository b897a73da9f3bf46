"""Checks for faults in the records that make every method wrong alike."""

import pandas as pd

from omop_pu.estimation import Scores
from omop_pu.estimation.inputs import Integers, Matrix
from omop_pu.validation.checks import Doubt
from omop_pu.validation.records.duplicate_persons import duplicate_persons
from omop_pu.validation.records.related_code import related_code
from omop_pu.validation.records.thin_records import thin_records
from omop_pu.validation.records.uneven_coding import uneven_coding

__all__ = ["examine_records"]


def examine_records(
    persons: pd.DataFrame,
    matrix: Matrix,
    features: pd.DataFrame,
    relatives: pd.DataFrame | None,
    scores: Scores,
    seed: int,
    record_counts: Integers | None = None,
) -> tuple[Doubt, ...]:
    """Run the checks that apply. A table does not say which columns are records, so few do.

    Parameters
    ----------
    persons : pandas.DataFrame
        One row for each row of the matrix, with `coded` and what a CDM tells of the person.
    matrix : ndarray or sparse matrix
        The features.
    features : pandas.DataFrame
        One row for each column of the matrix. From a CDM, it has `domain` and `concept_id`.
    relatives : pandas.DataFrame or None
        One row for each carrier of each code that is related to the condition's.
    scores : Scores
        The classifier's out-of-fold scores.
    seed : int
        The same seed gives the same result.
    record_counts : ndarray, optional
        Each person's clinical records, where the matrix holds only some of the features.

    Returns
    -------
    tuple of Doubt
        In the order in which a reader should see them.
    """
    doubts = [duplicate_persons(matrix, features, scores, seed)]
    if "domain" in features:
        doubts.append(thin_records(persons, matrix, features, record_counts))
        doubts.append(uneven_coding(persons, matrix, features, seed))
    if relatives is not None:
        doubts.append(related_code(relatives, matrix, features, scores))
    return tuple(doubts)
