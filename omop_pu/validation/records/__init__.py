"""Checks for faults in the records that make every method wrong alike."""

import pandas as pd

from omop_pu.estimation import Scores
from omop_pu.estimation.inputs import Matrix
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
) -> tuple[Doubt, ...]:
    """The checks that apply. A table does not say which of its columns are records."""
    doubts = [duplicate_persons(matrix, features, scores, seed)]
    if "domain" in features:
        doubts.append(thin_records(persons, matrix, features))
        doubts.append(uneven_coding(persons, matrix, features, seed))
    if relatives is not None:
        doubts.append(related_code(relatives, matrix, features, scores))
    return tuple(doubts)
