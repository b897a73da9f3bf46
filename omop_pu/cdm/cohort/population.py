"""Selects the denominator, with its attrition."""

from collections.abc import Mapping
from numbers import Integral

import numpy as np

from omop_pu.cdm.cohort.exclusions import (
    BEYOND_ANY_AGE,
    Rule,
    Selection,
    age_rules,
    prior_observation_rule,
)
from omop_pu.cdm.cohort.membership import cohort_members
from omop_pu.cdm.cohort.time_at_risk import persons_at_risk
from omop_pu.cdm.cohort.vocabulary import concept_names
from omop_pu.cdm.cohort.windows import StudyDays
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.db.sample import Sample
from omop_pu.cdm.meanings import sexes
from omop_pu.cdm.values import AttritionStep
from omop_pu.core.errors import EmptyPopulation, InputError
from omop_pu.study.model import Population, Study

_COLUMNS = ("person_id", "excluded_by", "age", "observed_days", "gender", "race", "ethnicity")
DIFFERING_ROWS = (
    "The table person has differing rows with the same person_id. "
    "Give each person one row and a whole number as id."
)


def rule_values(study: Study, genders: Mapping[int, str | None]) -> dict[str, object]:
    """Give the values of persons.sql. `genders` are the gender concepts, each with any name."""
    rules = _rules_in_sql(study)
    sex_concept_ids = None
    if rules.sex:
        ids = np.array(list(genders))
        sex_concept_ids = ids[sexes(ids, genders) == rules.sex].tolist()
    return rules.model_dump() | {
        "max_age": BEYOND_ANY_AGE if rules.max_age is None else rules.max_age,
        "sex_concept_ids": sex_concept_ids,
        "period_start": study.period.start,
        "period_end": study.period.end,
        "spans_until": study.period.end,
    }


def _rules_in_sql(study: Study) -> Population:
    """With follow-up, the ages and the prior observation wait for the index date."""
    if not study.follow_up:
        return study.population
    postponed = {"min_age": 0, "max_age": None, "prior_observation_days": 0}
    return study.population.model_copy(update=postponed)


def draw_sample(database: Database, study: Study, size: int, seed: int) -> None:
    """Limit all later queries to a random sample of the study's population.

    Another period takes its own population by the same rule on ids, and so stays a fair sample.
    """
    if isinstance(size, bool) or not isinstance(size, Integral) or size < 1:
        raise InputError(f"A sample cannot have {size!r} persons. Give a whole number, 1 or more.")
    database.sample = None
    persons, _ = select_population(database, study)
    if size < len(persons):
        database.sample = Sample.of(persons["person_id"], size, seed)


def select_population(
    database: Database, study: Study
) -> tuple[np.ndarray, tuple[AttritionStep, ...]]:
    """Give the persons who pass every rule, in ascending id, and the attrition.

    They have the columns of persons.sql, and those that a cohort and follow-up add.
    """
    selection = selection_of(database, study)
    if database.chosen is not None:
        is_chosen = np.isin(selection.persons["person_id"], database.chosen)
        return selection.persons[is_chosen], selection.attrition
    if database.sample:
        outside = ~database.sample.holds(selection.persons["person_id"])
        if outside.all():
            raise EmptyPopulation(
                "The population is empty in this period's sample. Raise --sample."
            )
        selection = selection.without(outside, Rule("Not in the random sample", ""))
    return selection.persons, selection.attrition


def selection_of(database: Database, study: Study) -> Selection:
    """Apply a study's rules to everybody in the database's scope."""
    refuse_without_persons(database)
    washout = (study.follow_up.days, study.condition) if study.follow_up else None
    key = "persons", study.period, study.population, washout, database.scope
    return database.once(key, lambda: _unsampled(database, study))


def refuse_without_persons(database: Database) -> None:
    for table in ("person", "observation_period"):
        if table not in database.tables:
            raise EmptyPopulation(
                f"The population is empty: the table {table} has no rows. "
                "Check --db and --cdm-schema."
            )


def study_days(database: Database, study: Study) -> StudyDays:
    """Give the windows of the study's population."""
    persons, _ = select_population(database, study)
    return StudyDays(study, persons["person_id"].copy(), persons if study.follow_up else None)


def _unsampled(database: Database, study: Study) -> Selection:
    """Select among everybody, whom the attrition counts whatever the sample."""
    sample = database.sample
    database.sample = None
    try:
        return _selected(database, study)
    finally:
        database.sample = sample


def _selected(database: Database, study: Study) -> Selection:
    persons = read_persons(database, study)
    selection = Selection.of_everybody(persons)
    for number, rule in enumerate(rules_in_order(study), start=1):
        selection = selection.without(selection.persons["excluded_by"] == number, rule)
    if study.population.cohort:
        selection = cohort_members(database, study, selection)
    return persons_at_risk(database, study, selection) if study.follow_up else selection


def read_persons(database: Database, study: Study) -> np.ndarray:
    """Give the rows of persons.sql, in ascending id."""
    return _once_each(database.integers("persons", persons_values(database, study), _COLUMNS))


def persons_values(database: Database, study: Study) -> dict[str, object]:
    """Give the values of persons.sql for this database."""
    return rule_values(study, _genders(database) if study.population.sex else {})


def _genders(database: Database) -> dict[int, str | None]:
    """Read the gender concepts that persons have, since a site's own are known by their names."""
    ids = [int(id_) for (id_,) in database.rows("genders", {"person_sample": None})]
    return dict.fromkeys(ids) | concept_names(database, ids)


def rules_in_order(study: Study) -> list[Rule]:
    """The exclusion rules, in the order of persons.sql."""
    rules = _rules_in_sql(study)
    return [
        Rule("Not observed in the period", "Choose a period that the database covers."),
        Rule("Not yet born", "Check person.year_of_birth, or choose a later period.", False),
        Rule("Already dead", "Check the dates of death, or choose an earlier period.", False),
        Rule(
            f"Observed for fewer than {rules.min_observed_days} days of the period",
            "Lower min_observed_days, or lengthen the period.",
            rules.min_observed_days > 1,
        ),
        prior_observation_rule(rules.prior_observation_days),
        Rule("No year of birth", "Fill in person.year_of_birth.", False),
        *age_rules(rules.min_age, rules.max_age),
        Rule(
            f"Not recorded as {rules.sex}",
            "Check person.gender_concept_id, or remove sex from [population].",
            rules.sex is not None,
        ),
    ]


def _once_each(persons: np.ndarray) -> np.ndarray:
    persons = persons[np.argsort(persons["person_id"])]
    repeats = np.flatnonzero(persons["person_id"][1:] == persons["person_id"][:-1])
    if np.any(persons[repeats] != persons[repeats + 1]):
        raise InputError(DIFFERING_ROWS)
    return np.delete(persons, repeats) if len(repeats) else persons
