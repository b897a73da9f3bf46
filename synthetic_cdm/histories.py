"""What happens to the persons: under one set of rules, or under each calendar year's own."""

from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from synthetic_cdm import coding
from synthetic_cdm.care import NO_VISIT, draw_care
from synthetic_cdm.catalogue import Catalogue
from synthetic_cdm.diagnoses import draw_code_days, draw_diagnoses
from synthetic_cdm.population import draw_population
from synthetic_cdm.scenarios import Scenario
from synthetic_cdm.timeline import FIRST_DAY, LAST_DAY, Timeline, day_number, draw_timeline

Streams = tuple[np.random.Generator, np.random.Generator, np.random.Generator]
"""The random streams for the population, its care and its codes."""


@dataclass(frozen=True)
class History:
    truth: pd.DataFrame
    timeline: Timeline
    visits: pd.DataFrame
    # As `care` makes them, and `profile`: the row of `traits` that held on the record's day.
    records: pd.DataFrame
    traits: pd.DataFrame


def draw_history(size: int, scenario: Scenario, catalogue: Catalogue, streams: Streams) -> History:
    if not scenario.years:
        return _draw_span(size, scenario, catalogue, streams, FIRST_DAY, LAST_DAY)
    # The first year's rules hold before it too, and the last year's after it.
    starts = [FIRST_DAY, *(day_number(date(each.year, 1, 1)) for each in scenario.years[1:])]
    ends = [*(start - 1 for start in starts[1:]), LAST_DAY]
    population_rng, care_rng, coding_rng = streams
    spans = {}
    for rules, first, last in zip(scenario.years, starts, ends, strict=True):
        at_random = partial(coding.at_random, share=rules.coded_share)
        that_year = replace(scenario, prevalence=rules.prevalence, code_days=at_random)
        # The same draws give the same persons, of whom a higher prevalence makes more cases.
        same_persons = population_rng if last == LAST_DAY else deepcopy(population_rng)
        own_streams = (same_persons, care_rng, coding_rng)
        span = _draw_span(size, that_year, catalogue, own_streams, first, last)
        spans[rules.year] = _between(span, first, last)
    truth = _joined_truth({year: span.truth for year, span in spans.items()})
    return spliced(list(spans.values()), truth)


def _draw_span(
    size: int, scenario: Scenario, catalogue: Catalogue, streams: Streams, first: int, last: int
) -> History:
    """Care at any date, with the codes and the truth of the days from `first` to `last`."""
    population_rng, care_rng, coding_rng = streams
    population = draw_population(size, scenario, population_rng)
    persons = population.persons
    timeline = draw_timeline(persons["age"].to_numpy(), population_rng)
    visits, care = draw_care(population, timeline, catalogue, care_rng)
    span = replace(timeline, observed=timeline.observed.within(first, last))
    code_days = draw_code_days(population, span, scenario, coding_rng)
    case = persons["case"].to_numpy()
    diagnoses = draw_diagnoses(case, code_days, span, scenario, catalogue, coding_rng)
    records = pd.concat([care, diagnoses], ignore_index=True)
    records["profile"] = records["person"]
    truth = persons.assign(
        coded=code_days > 0, code_days=code_days, observed_days=span.in_study.days()
    )
    return History(truth, timeline, visits, records, population.traits)


def _between(history: History, first: int, last: int) -> History:
    """Each visit keeps its number as its index."""
    visits, records = history.visits, history.records
    return replace(
        history,
        visits=visits[visits["day"].between(first, last)],
        records=records[records["day"].between(first, last)],
    )


def spliced(spans: list[History], truth: pd.DataFrame) -> History:
    """Join parts of several histories of the same persons. Each visit has its number as index."""
    visits = pd.concat({number: span.visits for number, span in enumerate(spans)})
    visits = visits.sort_values(["person", "day"], kind="stable")
    records = []
    for number, span in enumerate(spans):
        own = span.records
        wanted = pd.MultiIndex.from_arrays([np.full(len(own), number), own["visit"]])
        visit = np.where(own["visit"] == NO_VISIT, NO_VISIT, visits.index.get_indexer(wanted))
        records.append(own.assign(visit=visit, profile=own["person"] + number * len(span.traits)))
    return History(
        truth,
        spans[0].timeline,
        visits.reset_index(drop=True),
        pd.concat(records, ignore_index=True).astype(np.int32),
        pd.concat([span.traits for span in spans], ignore_index=True),
    )


def _joined_truth(years: dict[int, pd.DataFrame]) -> pd.DataFrame:
    """Each person as in their last observed year: a later onset is no case of the study."""
    truth, *later = years.values()
    for year in later:
        truth = pd.concat([truth[year["observed_days"] == 0], year[year["observed_days"] > 0]])
        truth = truth.sort_index()
    for name in ("code_days", "observed_days"):
        truth[name] = sum(year[name] for year in years.values())
    truth["coded"] = truth["code_days"] > 0
    for name in ("case", "coded", "observed_days"):
        truth = truth.assign(**{f"{name}_{year}": each[name] for year, each in years.items()})
    return truth
