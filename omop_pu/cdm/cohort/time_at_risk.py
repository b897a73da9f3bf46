"""Gives each person an index date and a time at risk, or excludes them."""

import numpy as np
import pandas as pd

from omop_pu.cdm.cohort.entries import first_days_inside, read_entries
from omop_pu.cdm.cohort.exclusions import (
    BEYOND_ANY_AGE,
    Rule,
    Selection,
    age_rules,
    prior_observation_rule,
)
from omop_pu.cdm.cohort.label import resolve_label
from omop_pu.cdm.cohort.observation import DAYS, Spans, end_of_data
from omop_pu.cdm.cohort.records import RecordedCodes
from omop_pu.cdm.cohort.windows import StudyDays
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.values import NO_DAY, Integers, locate
from omop_pu.core.days import day_number
from omop_pu.study.follow_up import COHORT_END, FollowUp
from omop_pu.study.model import Study

_LIFE_COLUMNS = ("person_id", "birth_year", "birthday", "death_day")
_UNOBSERVED = Rule(
    "Not observed on the index date",
    "Check that the cohort was generated on this CDM.",
    always_shown=False,
)
_NO_TIME = Rule("No day at risk", "Lower follow_up.start, or check the cohort's end dates.")
_IN_WASHOUT = Rule(
    "Coded in the washout or before the time at risk",
    "Check that the cohort's entry is not the condition itself, or shorten the washout.",
)


def persons_at_risk(database: Database, study: Study, selection: Selection) -> Selection:
    """Add each person's `index_day`, `risk_start`, `risk_end`, and whether they `died` then.

    The members of a cohort come with their `index_day` and `entry_end`.
    """
    assert study.follow_up is not None
    spans = Spans.of(database)
    selection = _with_prior_observation(study, selection, spans)
    lives = read_lives(database)
    selection = _within_ages(study, selection, lives)
    selection = _with_time_at_risk(study.follow_up, selection, spans, lives, end_of_data(database))
    return selection.without(_coded_before_risk(database, study, selection.persons), _IN_WASHOUT)


def days_before_index(study: Study) -> int:
    """Give the days for which a person must have been observed on their index date."""
    assert study.follow_up is not None
    washout = 0 if study.follow_up.washout_days == "all" else study.follow_up.washout_days
    return max(washout, study.population.prior_observation_days)


def rules_before_washout(study: Study) -> list[Rule]:
    """Give those that `persons_at_risk` applies without a cohort, as followed_persons.sql does."""
    ages = age_rules(study.population.min_age, study.population.max_age)
    return [_no_index_date(study), *ages, _NO_TIME]


def read_lives(database: Database) -> np.ndarray:
    """Give the rows of life_days.sql, in ascending id."""
    lives = database.integers("life_days", DAYS, _LIFE_COLUMNS)
    return lives[np.argsort(lives["person_id"])]


def ages_on(days: Integers, person_ids: Integers, lives: np.ndarray) -> Integers:
    """Give each person's age in completed years on their day."""
    own = lives[locate(lives["person_id"], person_ids)[0]]
    dates = pd.DatetimeIndex(days.astype("datetime64[D]"))
    before_birthday = (100 * dates.month + dates.day).to_numpy() < own["birthday"]
    return dates.year.to_numpy() - own["birth_year"] - before_birthday


def _no_index_date(study: Study) -> Rule:
    return prior_observation_rule(days_before_index(study), " on any day of the period")


def _with_prior_observation(study: Study, selection: Selection, spans: Spans) -> Selection:
    """Keep those who were observed without a break from the start of the washout to the index."""
    needed = days_before_index(study)
    if not study.population.cohort:
        index = _first_days_after(needed, study, selection.persons["person_id"], spans)
        entry_end = np.full(len(index), day_number(study.period.end))
        selection = selection.with_columns(index_day=index, entry_end=entry_end)
        return selection.without(index == NO_DAY, _no_index_date(study))
    selection = selection.without(_spans_at_index(selection, spans) < 0, _UNOBSERVED)
    prior = selection.persons["index_day"] - spans.first[_spans_at_index(selection, spans)]
    return selection.without(prior < needed, prior_observation_rule(needed, " on the index date"))


def _first_days_after(needed: int, study: Study, person_ids: Integers, spans: Spans) -> Integers:
    """Give each person's first day of the period with so many observed days before it."""
    days = np.maximum(spans.first + needed, day_number(study.period.start))
    possible = days <= np.minimum(spans.last, day_number(study.period.end))
    first = np.full(len(spans.person_ids), NO_DAY)
    np.minimum.at(first, spans.places[possible], days[possible])
    return first[spans.person_ids.get_indexer(person_ids)]


def _spans_at_index(selection: Selection, spans: Spans) -> Integers:
    return spans.holding(selection.persons["person_id"], selection.persons["index_day"])


def _within_ages(study: Study, selection: Selection, lives: np.ndarray) -> Selection:
    """Apply the ages to the index date."""
    age = ages_on(selection.persons["index_day"], selection.persons["person_id"], lives)
    rules = study.population
    too_young, too_old = age_rules(rules.min_age, rules.max_age)
    selection = selection.with_columns(age=age).without(age < rules.min_age, too_young)
    oldest = BEYOND_ANY_AGE if rules.max_age is None else rules.max_age
    return selection.without(selection.persons["age"] > oldest, too_old)


def _with_time_at_risk(
    follow_up: FollowUp, selection: Selection, spans: Spans, lives: np.ndarray, last_day: int
) -> Selection:
    """End it as planned, or with the observation that holds the index date. Death ends that."""
    persons = selection.persons
    start = persons["index_day"] + follow_up.start
    if follow_up.end == COHORT_END:
        planned_end = persons["entry_end"]
    else:
        planned_end = persons["index_day"] + follow_up.end
    end = np.minimum(planned_end, spans.last[_spans_at_index(selection, spans)])
    # An open end is often written as a date in the far future.
    end = np.minimum(end, last_day)
    death = lives["death_day"][locate(lives["person_id"], persons["person_id"])[0]]
    selection = selection.with_columns(risk_start=start, risk_end=end, died=death == end)
    return selection.without(end < start, _NO_TIME)


def _coded_before_risk(database: Database, study: Study, persons: np.ndarray) -> np.ndarray:
    """Tell who has a single code, or an episode that goes on, in the days before their risk."""
    windows = StudyDays(study, persons["person_id"], persons).before_risk()
    if cohort := study.condition.cohort:
        return first_days_inside(read_entries(database, cohort), windows) < NO_DAY
    return RecordedCodes.read(database, resolve_label(database, study), windows).code_days() > 0
