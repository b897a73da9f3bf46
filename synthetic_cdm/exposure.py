"""The records of a drug that defines an exposed group."""

from dataclasses import replace

import numpy as np
import pandas as pd

from synthetic_cdm.catalogue import LOCAL_VOCABULARY, Catalogue
from synthetic_cdm.event_tables import EHR_RECORD
from synthetic_cdm.histories import History
from synthetic_cdm.timeline import as_dates
from synthetic_cdm.vocabulary import vocabulary_tables

CONCEPT_ID = 2_000_000_200


def with_exposure(
    tables: dict[str, pd.DataFrame],
    history: History,
    catalogue: Catalogue,
    rng: np.random.Generator,
) -> dict[str, pd.DataFrame]:
    """Gives each exposed person one record on an observed day of the study period."""
    person = np.flatnonzero(history.truth["exposed"] & (history.truth["observed_days"] > 0))
    earlier, days = (
        tables["drug_exposure"],
        as_dates(history.timeline.in_study.random_day(person, rng)),
    )
    records = pd.DataFrame(
        {
            "drug_exposure_id": len(earlier) + 1 + np.arange(len(person)),
            "person_id": person + 1,
            "drug_concept_id": CONCEPT_ID,
            "drug_exposure_start_date": days,
            "drug_exposure_end_date": days,
            "drug_type_concept_id": EHR_RECORD,
            "drug_source_concept_id": CONCEPT_ID,
        }
    )
    concept = {
        "concept_id": CONCEPT_ID,
        "concept_name": "Synthetic drug of the exposed",
        "domain_id": "Drug",
        "vocabulary_id": LOCAL_VOCABULARY,
        "concept_code": "EXPOSURE",
    }
    concepts = pd.concat([catalogue.concepts, pd.DataFrame([concept])], ignore_index=True)
    return {
        **tables,
        "drug_exposure": pd.concat([earlier, records], ignore_index=True),
        **vocabulary_tables(replace(catalogue, concepts=concepts)),
    }
