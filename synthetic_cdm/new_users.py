"""A disease with a date of onset, among new users of a drug and of its comparator.

Each person has two histories, as a non-case and as a case, and passes from one to the other at
onset. The disease never remits. Codes come some time after onset, and only for the detected.
"""

from copy import deepcopy
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
from scipy.special import expit

from synthetic_cdm.care import NO_VISIT, draw_care
from synthetic_cdm.catalogue import Catalogue
from synthetic_cdm.diagnoses import CONCEPT_SHARES, SINGLE_DAY_SHARE_OF_FALSE_CODES
from synthetic_cdm.faults import recounted
from synthetic_cdm.histories import History, Streams, spliced
from synthetic_cdm.population import Population, draw_population
from synthetic_cdm.scenarios import Arms, Scenario
from synthetic_cdm.timeline import (
    FIRST_DAY,
    FIRST_STUDY_DAY,
    LAST_DAY,
    LAST_STUDY_DAY,
    Timeline,
    as_dates,
    day_number,
    draw_timeline,
)

NO_ARM, TARGET, COMPARATOR = 0, 1, 2
"""The two arms' numbers are their cohort ids."""
NEVER = 10**6
DAYS_IN_A_YEAR = 365.25
ENTRY_DAYS = day_number(date(2018, 7, 1)), day_number(date(2018, 12, 31))
ENTERING_SHARE = 0.7
MEAN_ENTRY_DAYS = 400
# Of the entrants: those who enter their arm again, the other arm later, and both on one day.
REENTERING_SHARE, SWITCHING_SHARE, TIED_SHARE = 0.1, 0.03, 0.003
PREVALENT_SHARE = 0.05
ONSETS_A_YEAR = 0.05
DETECTION_OUTSIDE_THE_ARMS = 0.5
MEAN_DELAY_DAYS = 60
CODE_DAYS_A_YEAR = 2.5
# These two are multiplied by an arm's detection, since whoever is looked at more gets more of both.
FOUND_AFTER_ENTRY = 0.3
"""The share of the undetected earlier cases who get a first code after their index date."""
FALSE_CODES_A_YEAR = 0.007


def draw_new_users(
    size: int, scenario: Scenario, arms: Arms, catalogue: Catalogue, streams: Streams
) -> History:
    """Draw a history whose truth has each person's `onset`, `arm` and `index_date`."""
    population_rng, care_rng, rng = streams
    # The same draws give the same persons. No relative risk brings a prevalence of 2 below 1.
    well = draw_population(size, replace(scenario, prevalence=0), deepcopy(population_rng))
    ill = draw_population(size, replace(scenario, prevalence=2), population_rng)
    timeline = draw_timeline(well.persons["age"].to_numpy(), population_rng)
    arm, index = _draw_entries(well.persons["age"].to_numpy(), timeline, rng)
    onset = _draw_onsets(well.persons["female"].to_numpy(), arm, index, arms, timeline, rng)

    detection = np.array([DETECTION_OUTSIDE_THE_ARMS, *arms.detection])[arm]
    true_codes = _true_codes(ill.persons["severity"].to_numpy(), onset, index, detection, rng)
    false_codes = _false_codes(well, detection, rng)
    before = _care(well, timeline, false_codes, catalogue, care_rng)
    after = _care(ill, timeline, true_codes, catalogue, care_rng)

    case = onset <= LAST_STUDY_DAY
    truth = pd.concat([well.persons[~case], ill.persons[case]]).sort_index()
    truth["onset"] = np.where(onset < NEVER, as_dates(onset), np.datetime64("NaT"))
    truth["arm"] = arm
    truth["index_date"] = np.where(arm > NO_ARM, as_dates(index), np.datetime64("NaT"))
    parts = [_while(before, onset, is_ill=False), _while(after, onset, is_ill=True)]
    return recounted(spliced(parts, truth), catalogue)


def cohort_table(history: History, rng: np.random.Generator) -> pd.DataFrame:
    """Give each entrant their first entry, and some of them a further one."""
    truth = history.truth
    person = np.flatnonzero(truth["arm"] > NO_ARM)
    arm = truth["arm"].to_numpy()[person]
    start = truth["index_date"].to_numpy()[person].astype("datetime64[D]").astype(np.int64)
    end = start + rng.geometric(1 / MEAN_ENTRY_DAYS, len(person))
    first = pd.DataFrame({"person": person, "arm": arm, "start": start, "end": end})

    later = end + rng.geometric(1 / MEAN_ENTRY_DAYS, len(person))
    again = first.assign(start=later, end=later + end - start)
    other_arm = TARGET + COMPARATOR - arm
    further = [
        again[rng.random(len(person)) < REENTERING_SHARE],
        again.assign(arm=other_arm)[rng.random(len(person)) < SWITCHING_SHARE],
        first.assign(arm=other_arm)[rng.random(len(person)) < TIED_SHARE],
    ]
    entries = pd.concat([first, *further], ignore_index=True)
    entries = entries[history.timeline.observed.covers(*entries[["person", "start"]].to_numpy().T)]
    last_alive = history.timeline.last_day_alive[entries["person"]]
    return pd.DataFrame(
        {
            "cohort_definition_id": entries["arm"].to_numpy(),
            "subject_id": entries["person"].to_numpy() + 1,
            "cohort_start_date": as_dates(entries["start"].to_numpy()),
            "cohort_end_date": as_dates(np.minimum(entries["end"].to_numpy(), last_alive)),
        }
    )


def _draw_entries(
    age: np.ndarray, timeline: Timeline, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Give each person's arm and index day. The old take the target drug more often."""
    size = len(age)
    index = rng.integers(ENTRY_DAYS[0], ENTRY_DAYS[1] + 1, size)
    enters = (rng.random(size) < ENTERING_SHARE) & timeline.observed.covers(np.arange(size), index)
    arm = np.where(rng.logistic(size=size) < 0.02 * (age - 47), TARGET, COMPARATOR)
    return np.where(enters, arm, NO_ARM), np.where(enters, index, NEVER)


def _draw_onsets(
    female: np.ndarray,
    arm: np.ndarray,
    index: np.ndarray,
    arms: Arms,
    timeline: Timeline,
    rng: np.random.Generator,
) -> np.ndarray:
    """Give each person's day of onset, or NEVER. The target drug acts from the index date on."""
    size = len(arm)
    relative_risk = np.where(female, 1.15, 0.85)
    waiting = rng.exponential(DAYS_IN_A_YEAR / (ONSETS_A_YEAR * relative_risk))
    onset = FIRST_STUDY_DAY + waiting
    is_exposed = (arm == TARGET) & (onset >= index + 1)
    hastened = index + 1 + (onset - index - 1) / arms.rate_ratio
    onset = np.where(is_exposed, hastened, onset).astype(np.int64)
    is_prevalent = rng.random(size) < PREVALENT_SHARE * relative_risk
    onset = np.where(is_prevalent, rng.integers(FIRST_DAY, FIRST_STUDY_DAY, size), onset)
    return np.where(onset <= timeline.last_day_alive, onset, NEVER)


def _true_codes(
    severity: np.ndarray,
    onset: np.ndarray,
    index: np.ndarray,
    detection: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Give the `person` and `day` of each code of a case. The severe are detected more often."""
    size = len(onset)
    is_earlier = onset <= index
    # Its mean is 1.
    by_severity = 0.6 + 0.8 * expit(1.7 * severity)
    chance = by_severity * np.where(is_earlier, DETECTION_OUTSIDE_THE_ARMS, detection)
    is_detected = rng.random(size) < chance
    is_found_late = ~is_detected & is_earlier & (index < NEVER)
    is_found_late &= rng.random(size) < FOUND_AFTER_ENTRY * detection * by_severity
    delay = rng.exponential(MEAN_DELAY_DAYS, size).astype(np.int64)
    first = np.where(is_found_late, index + 1, onset) + delay

    person = np.flatnonzero((is_detected | is_found_late) & (first <= LAST_DAY))
    years = (LAST_DAY - first[person]) / DAYS_IN_A_YEAR
    repeats = rng.poisson(CODE_DAYS_A_YEAR * rng.exponential(1, len(person)) * years)
    repeater = np.repeat(person, repeats)
    days = np.r_[first[person], rng.integers(first[repeater], LAST_DAY + 1)]
    return pd.DataFrame({"person": np.r_[person, repeater], "day": days})


def _false_codes(well: Population, detection: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Give codes to persons who are well, by their likeness to the cases and their use of care."""
    likeness = well.traits["mental_care"].to_numpy() * np.exp(0.5 * well.persons["use"].to_numpy())
    years = (LAST_DAY - FIRST_STUDY_DAY) / DAYS_IN_A_YEAR
    expected = FALSE_CODES_A_YEAR * years * detection * likeness / likeness.mean()
    person = np.flatnonzero(rng.poisson(expected) > 0)
    first = rng.integers(FIRST_STUDY_DAY, LAST_DAY + 1, len(person))
    repeats = rng.geometric(SINGLE_DAY_SHARE_OF_FALSE_CODES, len(person)) - 1
    later = np.repeat(first, repeats) + rng.integers(1, MEAN_DELAY_DAYS, repeats.sum())
    return pd.DataFrame(
        {"person": np.r_[person, np.repeat(person, repeats)], "day": np.r_[first, later]}
    )


def _care(
    population: Population,
    timeline: Timeline,
    codes: pd.DataFrame,
    catalogue: Catalogue,
    rng: np.random.Generator,
) -> History:
    """Draw the persons' care, and add those of the codes that fall under observation."""
    visits, care = draw_care(population, timeline, catalogue, rng)
    codes = codes[timeline.observed.covers(codes["person"].to_numpy(), codes["day"].to_numpy())]
    concepts = catalogue.rows_of(list(CONCEPT_SHARES))
    chosen = rng.choice(concepts, len(codes), p=list(CONCEPT_SHARES.values()))
    records = pd.concat([care, codes.assign(concept=chosen, visit=NO_VISIT)], ignore_index=True)
    return History(population.persons, timeline, visits, records, population.traits)


def _while(history: History, onset: np.ndarray, is_ill: bool) -> History:
    """Keep the visits and records from onset on, or those before it."""
    visits = history.visits
    records = history.records
    return replace(
        history,
        visits=visits[(visits["day"] >= onset[visits["person"]]) == is_ill],
        records=records[(records["day"] >= onset[records["person"]]) == is_ill],
    )
