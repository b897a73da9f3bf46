"""What a study reads about its persons beside the label and the features. It needs no fit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from omop_pu.cdm.cohort.definitions import matching_persons
from omop_pu.cdm.cohort.population import select_population
from omop_pu.cdm.cohort.reference import reference_results
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.values import Integers
from omop_pu.core.notice import Notice
from omop_pu.study.model import Study


@dataclass(frozen=True, eq=False)
class Findings:
    person_ids: Integers
    reference: NDArray[np.float64] | None
    """1 for a positive result, 0 for a negative one and NaN for none."""
    algorithms: dict[str, NDArray[np.bool_]]
    notices: list[Notice]


def read_findings(database: Database, study: Study) -> Findings | None:
    """None if the study has neither a reference test nor an algorithm."""
    if not (study.reference or study.algorithms):
        return None
    person_ids = select_population(database, study)[0]["person_id"].copy()
    reference, algorithms = None, {}
    notices: list[Notice] = []
    if study.reference:
        reference, notices = reference_results(database, study, study.reference, person_ids)
    for name, definition in study.algorithms.items():
        whose = f"algorithm “{name}”"
        algorithms[name], own = matching_persons(database, study, definition, person_ids, whose)
        notices += own
    return Findings(person_ids, reference, algorithms, notices)
