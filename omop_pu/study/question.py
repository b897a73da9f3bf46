"""Tells whether two studies ask the same question of a chart: the same condition and days."""

from itertools import product

from omop_pu.study.definitions import Definition
from omop_pu.study.model import Study


def other_question(one: Study, other: Study) -> str | None:
    """Say how the two questions differ, if they do. The look-back and code days may differ."""
    if one.period != other.period:
        return f"another period, {other.period.start} to {other.period.end}"
    if _time_at_risk(one) != _time_at_risk(other):
        return "another time at risk, washout or index date"
    if not _same_condition(one.condition, other.condition):
        return "another condition: the studies share no preset and no code"
    return None


def _time_at_risk(study: Study) -> object:
    """Give all that decides a person's days in a study with follow-up."""
    if study.follow_up is None:
        return None
    population = study.population
    if population.cohort_table:
        return study.follow_up.days, set(population.cohort_table.ids)
    if population.atlas_cohort:
        return study.follow_up.days, population.atlas_cohort.digest
    return study.follow_up.days, population.prior_observation_days


def _same_condition(one: Definition, other: Definition) -> bool:
    if one.preset and other.preset:
        return one.preset == other.preset
    if _concepts(one) & _concepts(other):
        return True
    editions = (
        product(one.icd10cm + one.icd10, other.icd10cm + other.icd10),
        product(one.icd9cm, other.icd9cm),
    )
    return any(_share_a_code(*patterns) for pairs in editions for patterns in pairs)


def _concepts(definition: Definition) -> set[int]:
    in_sets = (item for each in definition.concept_sets for item in each.side(excluded=False))
    listed = {*definition.concept_ids, *definition.source_concept_ids}
    return listed | {item.concept_id for item in in_sets}


def _share_a_code(one: str, other: str) -> bool:
    """Tell whether some code matches both patterns, in which ? is any character and * any end."""
    shorter, longer = sorted((_undotted(one), _undotted(other)), key=lambda x: len(x.rstrip("*")))
    start = shorter.rstrip("*")
    if len(start) < len(longer.rstrip("*")) and not shorter.endswith("*"):
        return False
    return all(a == b or "?" in (a, b) for a, b in zip(start, longer, strict=False))


def _undotted(pattern: str) -> str:
    return pattern.replace(".", "").upper()
