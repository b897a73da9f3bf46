"""Refuses the keys of a study that have no meaning beside `[follow_up]`, and names the remedy."""

from datetime import date
from typing import TYPE_CHECKING

from omop_pu.study.strata import Group

if TYPE_CHECKING:
    from omop_pu.study.model import Study


def check_follow_up_keys(study: "Study") -> None:
    """Raise a ValueError for the first key that would count days from the period."""
    definitions = {
        "condition": study.condition,
        **{f"algorithms.{name}": each for name, each in study.algorithms.items()},
        **{f"signals.{name}": each for name, each in study.signals.items()},
    }
    for place, definition in definitions.items():
        if definition.lookback_days:
            raise ValueError(
                f"with [follow_up], the washout takes the place of {place}.lookback_days. Remove "
                "that key, and set follow_up.washout_days."
            )
    for name, group in study.strata.groups.items():
        _check_group(name, group, study)
    if study.condition.positive_predictive_value < 1:
        raise ValueError(
            "condition.positive_predictive_value is for a prevalence. For new cases, move it under "
            "[follow_up] and give the sensitivity beside it."
        )
    if study.population.min_observed_days > 1:
        raise ValueError(
            "population.min_observed_days also counts days after the index date, so it would leave "
            "out those who die or leave early. Remove it: the washout asks for prior observation."
        )
    if study.features.sql:
        raise ValueError(
            "features.sql knows no index date, so it would read days outside a person's washout "
            "and time at risk. Remove it from a study with [follow_up]."
        )
    if study.strata.standard_population:
        raise ValueError(
            "risks and rates are not standardised. Remove strata.standard_population, and stratify "
            "by age_group or adjust for age with `omop-pu regress`."
        )


def _check_group(name: str, group: Group, study: "Study") -> None:
    assert study.follow_up is not None
    if isinstance(group.start, date) or isinstance(group.end, date):
        raise ValueError(
            f"with [follow_up], the start and end of strata.groups.{name} count days from the "
            "index date. Write them as numbers, such as start = -365 and end = 0."
        )
    first, last = group.days_from_index(study.follow_up.washout_days)
    if last > 0:
        raise ValueError(
            f"strata.groups.{name} ends after the index date, so the outcome could decide who is "
            "in it. Give it an end of 0 or less."
        )
    if first is not None and last < first:
        raise ValueError(
            f"the window of strata.groups.{name} ends (day {last}) before it starts (day {first}). "
            "Give it an earlier start."
        )
