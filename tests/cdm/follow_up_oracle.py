"""Who is at risk and when, worked out a person and a day at a time from the manual's rules."""

from datetime import timedelta
from typing import NamedTuple

DAY = timedelta(1)


class Person(NamedTuple):
    born: object
    periods: list
    death: object
    entries: list
    """Each is a cohort id, a start and an end."""
    codes: list
    """Each is a first and a last day."""


def days(first, last):
    return {first + timedelta(number) for number in range((last - first).days + 1)}


def outcome_of(person, study):
    """Give the reason for exclusion, or the arm, index date, age, days at risk and first code."""
    follow_up = study.follow_up
    period = days(study.period.start, study.period.end)
    observed = set().union(*(days(*each) for each in person.periods))
    observed = {day for day in observed if person.death is None or day <= person.death}
    if not observed & period:
        return "unobserved"

    needed = 0 if follow_up.washout_days == "all" else follow_up.washout_days
    needed = max(needed, study.population.prior_observation_days)

    def has_history(day):
        return days(day - timedelta(needed), day) <= observed

    arm = None
    if study.population.cohort_table:
        ids = study.population.cohort_table.ids
        entries = [each for each in person.entries if each[0] in ids and each[1] in period]
        if not entries:
            return "no entry"
        index = min(start for _, start, _ in entries)
        first_entries = [each for each in entries if each[1] == index]
        if len({id_ for id_, _, _ in first_entries}) > 1:
            return "two arms"
        arm = first_entries[0][0] if len(ids) > 1 else None
        entry_end = max(end for _, _, end in first_entries)
    else:
        index = min(filter(has_history, period), default=None)
        entry_end = study.period.end
    if index is None or not has_history(index):
        return "no history"

    age = index.year - person.born
    if age < study.population.min_age:
        return "too young"
    planned = entry_end if follow_up.end == "cohort_end" else index + timedelta(follow_up.end)
    last = index
    while last < planned and last + DAY in observed:
        last += DAY
    start = index + timedelta(follow_up.start)
    at_risk = days(start, last)
    if not at_risk:
        return "no time"

    coded = set().union(*(days(*each) for each in person.codes)) & observed
    is_all = follow_up.washout_days == "all"
    earlier = {x for x in coded if is_all or x >= index - timedelta(follow_up.washout_days)}
    if any(day < start for day in earlier):
        return "washout"
    return arm, index, age, start, last, min(coded & at_risk, default=None), person.death == last
