"""The PTSD codes, and the one kind of record that may follow from them."""

import numpy as np
import pandas as pd

from synthetic_cdm.care import NO_VISIT
from synthetic_cdm.catalogue import (
    CHRONIC_PTSD_CONCEPT_ID,
    LEAK_CONCEPT_ID,
    PTSD_CONCEPT_ID,
    PTSD_OBSERVATION_CONCEPT_ID,
    Catalogue,
)
from synthetic_cdm.population import Population
from synthetic_cdm.scenarios import Scenario
from synthetic_cdm.timeline import FIRST_STUDY_DAY, LAST_STUDY_DAY, Timeline

CONCEPT_SHARES = {
    PTSD_CONCEPT_ID: 0.67,
    CHRONIC_PTSD_CONCEPT_ID: 0.3,
    PTSD_OBSERVATION_CONCEPT_ID: 0.03,
}
SAME_DAY_REPEAT_SHARE = 0.1
EARLIER_CODE_SHARE_OF_CODED = 0.4
EARLIER_CODE_SHARE_OF_UNCODED = 0.15
SINGLE_DAY_SHARE_OF_FALSE_CODES = 0.75


def draw_code_days(
    population: Population, timeline: Timeline, scenario: Scenario, rng: np.random.Generator
) -> np.ndarray:
    """Each person's number of observed days in the study period that carry a PTSD code."""
    persons = population.persons
    observed_days = timeline.in_study.days()
    case = persons["case"].to_numpy()
    code_days = np.zeros(len(persons), dtype=np.int64)
    code_days[case] = np.minimum(scenario.code_days(persons[case], rng), observed_days[case])

    look_alikes = np.flatnonzero(persons["look_alike"].to_numpy() & (observed_days > 0))
    odds = scenario.ruled_out_share / (1 - scenario.ruled_out_share)
    code_days[rng.permutation(look_alikes)[: round(odds * np.count_nonzero(code_days))]] = 1

    if share := scenario.false_code_share:
        wanted = round(share / (1 - share) * np.count_nonzero(code_days))
        miscoded = _draw_miscoded(population, observed_days, wanted, rng)
        # Each day is the last with the same chance, so a few false codes are repeated.
        days = rng.geometric(SINGLE_DAY_SHARE_OF_FALSE_CODES, len(miscoded))
        code_days[miscoded] = np.minimum(days, observed_days[miscoded])
    return code_days


def _draw_miscoded(
    population: Population, observed_days: np.ndarray, wanted: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw the non-cases who get a code, by their likeness to the cases and their use of care."""
    persons = population.persons
    candidates = np.flatnonzero(~persons["case"].to_numpy() & (observed_days > 0))
    if len(candidates) <= wanted:
        return candidates
    likeness = population.traits["mental_care"].to_numpy()
    care = observed_days * np.exp(0.5 * persons["use"].to_numpy())
    weights = (likeness * care)[candidates]
    return rng.choice(candidates, wanted, replace=False, p=weights / weights.sum())


def draw_diagnoses(
    case: np.ndarray,
    code_days: np.ndarray,
    timeline: Timeline,
    scenario: Scenario,
    catalogue: Catalogue,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Records as `care` makes them. They name no visit, so that a code adds nothing else."""
    coded, position = _distinct_positions(code_days, timeline.in_study.days(), rng)
    codes = pd.concat(
        [
            _dated(coded, timeline.in_study.nth_day(coded, position)),
            _earlier_codes(case, code_days > 0, timeline, rng),
            _unobserved_codes(case, timeline, rng),
        ]
    )
    codes = pd.concat([codes, codes[rng.random(len(codes)) < SAME_DAY_REPEAT_SHARE]])
    rows = catalogue.rows_of(list(CONCEPT_SHARES))
    codes["concept"] = rng.choice(rows, len(codes), p=list(CONCEPT_SHARES.values()))

    referrals = _referrals(coded, position, scenario.leak_share, timeline, rng)
    referrals["concept"] = catalogue.rows_of([LEAK_CONCEPT_ID])[0]
    return pd.concat([codes, referrals]).assign(visit=NO_VISIT).astype(np.int32)


def _dated(person: np.ndarray, day: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"person": person, "day": day})


def _distinct_positions(
    wanted: np.ndarray, available: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For each person, `wanted` different numbers below `available`, in rising order."""
    person = np.repeat(np.arange(len(wanted)), wanted)
    # Sorted draws from a shortened range, each moved up by its rank, cannot collide.
    draws = rng.integers((available - wanted + 1)[person])
    rank = np.arange(len(person)) - (wanted.cumsum() - wanted)[person]
    return person, draws[np.lexsort((draws, person))] + rank


def _earlier_codes(
    case: np.ndarray, coded: np.ndarray, timeline: Timeline, rng: np.random.Generator
) -> pd.DataFrame:
    share = np.where(coded, EARLIER_CODE_SHARE_OF_CODED, EARLIER_CODE_SHARE_OF_UNCODED)
    chosen = case & (timeline.before_study.days() > 0) & (rng.random(len(case)) < share)
    person = np.repeat(np.flatnonzero(chosen), rng.geometric(0.5, chosen.sum()))
    return _dated(person, timeline.before_study.random_day(person, rng))


def _unobserved_codes(
    case: np.ndarray, timeline: Timeline, rng: np.random.Generator
) -> pd.DataFrame:
    """Codes dated in the study period but outside observation, which no study may count."""
    person = np.flatnonzero(case)
    day = rng.integers(FIRST_STUDY_DAY, LAST_STUDY_DAY + 1, len(person))
    possible = ~timeline.observed.covers(person, day) & (day <= timeline.last_day_alive[person])
    has_stray_code = possible & (rng.random(len(person)) < 0.3)
    return _dated(person[has_stray_code], day[has_stray_code])


def _referrals(
    coded: np.ndarray,
    position: np.ndarray,
    share: float,
    timeline: Timeline,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A referral soon after the first code, on an observed day of the study period."""
    person, first_code = np.unique(coded, return_index=True)
    due = position[first_code] + rng.integers(1, 31, len(person))
    day = timeline.in_study.nth_day(person, np.minimum(due, timeline.in_study.days()[person] - 1))
    referred = rng.random(len(person)) < share
    return _dated(person[referred], day[referred])
