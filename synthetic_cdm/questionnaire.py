"""A symptom questionnaire that some persons are given, and that errs both ways."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from synthetic_cdm.catalogue import LOCAL_VOCABULARY, Catalogue
from synthetic_cdm.event_tables import EHR_RECORD
from synthetic_cdm.histories import History
from synthetic_cdm.timeline import FIRST_STUDY_DAY, LAST_STUDY_DAY, as_dates
from synthetic_cdm.vocabulary import vocabulary_tables

CONCEPT_ID = 2_000_000_100
THRESHOLD, HIGHEST_SCORE = 33, 80
SENSITIVITY, SPECIFICITY = 0.85, 0.90
# Log odds of being given it: for ten more years of age, for twice the visits, and for a code.
PER_DECADE, PER_DOUBLING, IF_CODED = -0.2, 0.35, 1.2


def with_questionnaire(
    tables: dict[str, pd.DataFrame],
    history: History,
    catalogue: Catalogue,
    share: float,
    rng: np.random.Generator,
) -> dict[str, pd.DataFrame]:
    """Gives that share of the persons observed in the study period one score each."""
    person = _draw_tested(history, share, rng)
    case = history.truth["case"].to_numpy()[person]
    positive = rng.random(len(person)) < np.where(case, SENSITIVITY, 1 - SPECIFICITY)
    score = rng.integers(positive * THRESHOLD, np.where(positive, HIGHEST_SCORE + 1, THRESHOLD))
    earlier = tables["measurement"]
    scores = pd.DataFrame(
        {
            "measurement_id": len(earlier) + 1 + np.arange(len(person)),
            "person_id": person + 1,
            "measurement_concept_id": CONCEPT_ID,
            "measurement_date": as_dates(history.timeline.in_study.random_day(person, rng)),
            "measurement_type_concept_id": EHR_RECORD,
            "measurement_source_concept_id": CONCEPT_ID,
            "value_as_number": score.astype(float),
        }
    )
    concept = {
        "concept_id": CONCEPT_ID,
        "concept_name": "Synthetic PTSD questionnaire total score",
        "domain_id": "Measurement",
        "vocabulary_id": LOCAL_VOCABULARY,
        "concept_code": "QUESTIONNAIRE",
    }
    concepts = pd.concat([catalogue.concepts, pd.DataFrame([concept])], ignore_index=True)
    return {
        **tables,
        "measurement": pd.concat([earlier, scores], ignore_index=True),
        **vocabulary_tables(replace(catalogue, concepts=concepts)),
    }


def _draw_tested(history: History, share: float, rng: np.random.Generator) -> np.ndarray:
    truth, visits = history.truth, history.visits
    observed = np.flatnonzero(truth["observed_days"] > 0)
    if not len(observed):
        return observed
    visitors = visits["person"][visits["day"].between(FIRST_STUDY_DAY, LAST_STUDY_DAY)]
    use = np.log2(1 + np.bincount(visitors, minlength=len(truth)))
    odds = PER_DECADE * truth["age"] / 10 + PER_DOUBLING * use + IF_CODED * truth["coded"]
    odds = odds.to_numpy()[observed]
    intercept = brentq(lambda each: expit(each + odds).mean() - share, -30, 30)
    return observed[rng.random(len(observed)) < expit(intercept + odds)]
