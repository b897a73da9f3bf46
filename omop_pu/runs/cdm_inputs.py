"""Turns what was extracted from a CDM into what the analysis reads."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from omop_pu import cdm
from omop_pu.analysis.inputs import Inputs

SEXES = {8507: "male", 8532: "female"}


def _categories(concept_ids: np.ndarray, names: Mapping[int, str | None]) -> pd.Series:
    spelled = {
        id_: names.get(id_) or f"concept {id_}" if id_ else "unknown"
        for id_ in np.unique(concept_ids).tolist()
    }
    return pd.Series(concept_ids).map(spelled).astype("category")


def cdm_inputs(
    cohort: cdm.Cohort,
    features: cdm.Features,
    min_code_days: int = 1,
    statements: Sequence[tuple[str, str]] = (),
    names: Mapping[int, str | None] | None = None,
) -> Inputs:
    """`names` are those of the race and ethnicity concepts."""
    persons = pd.DataFrame(
        {
            "person_id": cohort.person_ids,
            "coded": cohort.coded,
            "code_days": cohort.code_days,
            "age": cohort.age,
            "sex": pd.Series(cohort.gender_concept_ids).map(SEXES).fillna("other or unknown"),
            "visit_days": features.visit_days,
            "observed_days": cohort.observed_days,
            "race": _categories(cohort.race_concept_ids, names or {}),
            "ethnicity": _categories(cohort.ethnicity_concept_ids, names or {}),
        }
    )
    if not cohort.has_code_days:
        del persons["code_days"]
    columns = pd.DataFrame(features.columns)
    return Inputs(persons, features.matrix, columns, list(statements), min_code_days)
