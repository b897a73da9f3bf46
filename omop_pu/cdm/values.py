"""What extraction hands to the later steps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from omop_pu.core.notice import Notice

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Source:
    engine: str
    cdm_version: str | None
    vocabulary_version: str | None


@dataclass(frozen=True)
class AttritionStep:
    reason: str
    excluded: int
    remaining: int


@dataclass(frozen=True)
class CodeMatch:
    """Persons of the population with a record of one code, spelled as in the study."""

    code: str
    persons: int


@dataclass(frozen=True, eq=False)
class Cohort:
    """The denominator. Every array is aligned with the ascending `person_ids`."""

    person_ids: Integers
    code_days: Integers
    coded: NDArray[np.bool_]
    age: Integers
    gender_concept_ids: Integers
    race_concept_ids: Integers
    ethnicity_concept_ids: Integers
    observed_days: Integers
    attrition: tuple[AttritionStep, ...]
    code_matches: tuple[CodeMatch, ...]
    coded_before_window: int
    notices: tuple[Notice, ...]
    has_code_days: bool = True
    """False where a cohort gave the label. `code_days` then only repeats `coded`."""


@dataclass(frozen=True)
class Feature:
    """`id` is `concept_id * 1000 + analysis id`; `concept_id` is 0 for age and totals."""

    id: int
    name: str
    domain: str
    concept_id: int


@dataclass(frozen=True, eq=False)
class Features:
    """One row for each person of the cohort, one column for each of `columns`."""

    matrix: csr_matrix
    columns: tuple[Feature, ...]
    visit_days: Integers
    notices: tuple[Notice, ...]
