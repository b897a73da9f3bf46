"""The records of a drug that defines an exposed group, or of the two drugs of a cohort study."""

from dataclasses import replace

import numpy as np
import pandas as pd

from synthetic_cdm.catalogue import LOCAL_VOCABULARY, Catalogue
from synthetic_cdm.event_tables import EHR_RECORD
from synthetic_cdm.histories import History
from synthetic_cdm.timeline import as_dates
from synthetic_cdm.vocabulary import vocabulary_tables

CONCEPT_ID = 2_000_000_200
COMPARATOR_CONCEPT_ID = 2_000_000_201
NAMES = {
    CONCEPT_ID: ("Synthetic drug of the exposed", "EXPOSURE"),
    COMPARATOR_CONCEPT_ID: ("Synthetic comparator drug", "COMPARATOR"),
}


def with_exposure(
    tables: dict[str, pd.DataFrame],
    history: History,
    catalogue: Catalogue,
    rng: np.random.Generator,
) -> dict[str, pd.DataFrame]:
    """Give each exposed person one record on an observed day of the study period."""
    person = np.flatnonzero(history.truth["exposed"] & (history.truth["observed_days"] > 0))
    days = as_dates(history.timeline.in_study.random_day(person, rng))
    exposures = {"person_id": person + 1, "concept_id": CONCEPT_ID, "start": days, "end": days}
    return _with_drugs(tables, pd.DataFrame(exposures), catalogue, [CONCEPT_ID])


def with_cohorts(
    tables: dict[str, pd.DataFrame], cohort: pd.DataFrame, catalogue: Catalogue
) -> dict[str, pd.DataFrame]:
    """Add the cohort table, and for each of its entries a record of that arm's drug."""
    drugs = [CONCEPT_ID, COMPARATOR_CONCEPT_ID]
    exposures = {
        "person_id": cohort["subject_id"],
        "concept_id": np.array(drugs)[cohort["cohort_definition_id"] - 1],
        "start": cohort["cohort_start_date"],
        "end": cohort["cohort_end_date"],
    }
    return _with_drugs(tables, pd.DataFrame(exposures), catalogue, drugs) | {"cohort": cohort}


def _with_drugs(
    tables: dict[str, pd.DataFrame], exposures: pd.DataFrame, catalogue: Catalogue, drugs: list[int]
) -> dict[str, pd.DataFrame]:
    earlier = tables["drug_exposure"]
    records = pd.DataFrame(
        {
            "drug_exposure_id": len(earlier) + 1 + np.arange(len(exposures)),
            "person_id": exposures["person_id"],
            "drug_concept_id": exposures["concept_id"],
            "drug_exposure_start_date": exposures["start"],
            "drug_exposure_end_date": exposures["end"],
            "drug_type_concept_id": EHR_RECORD,
            "drug_source_concept_id": exposures["concept_id"],
        }
    )
    added = pd.DataFrame(
        {
            "concept_id": drugs,
            "concept_name": [NAMES[drug][0] for drug in drugs],
            "domain_id": "Drug",
            "vocabulary_id": LOCAL_VOCABULARY,
            "concept_code": [NAMES[drug][1] for drug in drugs],
        }
    )
    concepts = pd.concat([catalogue.concepts, added], ignore_index=True)
    return {
        **tables,
        "drug_exposure": pd.concat([earlier, records], ignore_index=True),
        **vocabulary_tables(replace(catalogue, concepts=concepts)),
    }
