"""The accuracy of the study's phenotype algorithms."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from omop_pu.estimation.inputs import Flags
from omop_pu.results.models import Algorithm, Basis, Prevalence
from omop_pu.validation.answers.algorithms import (
    Accuracy,
    accuracy_from_answers,
    accuracy_from_model,
)
from omop_pu.validation.answers.calibrated import CalibratedTotal

ALGORITHM = "algorithm: "
"""Starts the name of each column of the persons that says whom an algorithm finds."""


def judged_by_answers(
    persons: pd.DataFrame, model: CalibratedTotal, basis: Basis
) -> dict[str, Algorithm]:
    found, evidence = {}, model.evidence
    for name, members in _algorithms(persons):
        cells = np.bincount(2 * members[evidence.rows] + evidence.answers.astype(int))
        accuracy = accuracy_from_answers(members, model)
        found[name] = _row(members, model.coded, basis, accuracy, int(cells[cells > 0].min()))
    return found


def judged_by_model(persons: pd.DataFrame, prevalence: Prevalence) -> dict[str, Algorithm]:
    found, coded = {}, persons["coded"].to_numpy(dtype=bool)
    for name, members in _algorithms(persons):
        accuracy: Accuracy = {}
        if uncoded := prevalence.uncoded_cases_plausible:
            risks = persons["probability"].to_numpy()
            accuracy = accuracy_from_model(members, coded, risks, (uncoded.lower, uncoded.upper))
        found[name] = _row(members, coded, "records", accuracy, None)
    return found


def _algorithms(persons: pd.DataFrame) -> Iterator[tuple[str, Flags]]:
    for name in persons:
        if name.startswith(ALGORITHM):
            yield name.removeprefix(ALGORITHM), persons[name].to_numpy(dtype=bool)


def _row(
    members: Flags, coded: Flags, basis: Basis, accuracy: Accuracy, smallest: int | None
) -> Algorithm:
    counts = {
        "persons": members.sum(),
        "coded": (members & coded).sum(),
        "smallest_count": smallest,
    }
    return Algorithm.model_validate({"basis": basis, **counts, **accuracy})
