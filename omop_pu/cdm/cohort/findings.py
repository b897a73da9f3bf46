"""What a study reads about its persons beside the label and the features. It needs no fit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from omop_pu.cdm.cohort.definitions import matching_persons
from omop_pu.cdm.cohort.population import select_population
from omop_pu.cdm.cohort.reference import reference_results
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.tables import EVENT_TABLES
from omop_pu.cdm.values import Integers
from omop_pu.core.notice import Notice
from omop_pu.study.model import Study


@dataclass(frozen=True, eq=False)
class Findings:
    person_ids: Integers
    reference: NDArray[np.float64] | None
    """1 for a positive result, 0 for a negative one and NaN for none."""
    algorithms: dict[str, NDArray[np.bool_]]
    groups: dict[str, NDArray[np.bool_]]
    notices: list[Notice]

    @property
    def tested(self) -> NDArray[np.bool_] | None:
        return None if self.reference is None else ~np.isnan(self.reference)


def read_findings(database: Database, study: Study) -> Findings | None:
    """None if the study has no reference test, algorithm or group."""
    if not (study.reference or study.named_definitions):
        return None
    person_ids = select_population(database, study)[0]["person_id"].copy()
    reference, algorithms, groups = None, {}, {}
    notices: list[Notice] = []
    if study.reference:
        reference, notices = reference_results(database, study, study.reference, person_ids)
    for name, definition in study.algorithms.items():
        whose = f"algorithm “{name}”"
        algorithms[name], own = matching_persons(database, study, definition, person_ids, whose)
        notices += own
    for name, definition in study.strata.groups.items():
        # An exposure may be a drug, a procedure or a kind of visit as well as a diagnosis.
        groups[name], own = matching_persons(
            database, study, definition, person_ids, f"group “{name}”", EVENT_TABLES
        )
        notices += own
    return Findings(person_ids, reference, algorithms, groups, notices)
