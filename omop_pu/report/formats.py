"""How numbers, groups and a study's settings are written, wherever the report shows them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from omop_pu.results.estimate import Estimate
from omop_pu.results.models import (
    Difference,
    Fitted,
    MethodResult,
    Prevalence,
    SharedResults,
    Stratum,
    Trend,
)
from omop_pu.results.slopes import Outcome, outcome_of
from omop_pu.results.wording import HIDDEN as HIDDEN, number as number, percent as percent
from omop_pu.study.follow_up import COHORT_END, FollowUp
from omop_pu.study.model import Definition, Study
from omop_pu.study.standards import standard_of
from omop_pu.study.strata import BUILT_IN, COHORT

Style = Callable[[float | None], str]
Factors = tuple[str, ...]
Levelled = TypeVar("Levelled", Stratum, Difference, Trend)

UNKNOWN_CDM = "unknown"
NOT_ESTIMABLE = "not estimable"
VERDICTS = {"supported": "supported", "caution": "caution", "not_estimable": NOT_ESTIMABLE}
BASES = {"records": "records alone", "reference": "records and tests", "review": "chart review"}
CODES_NAMED = 4
STEPS_FOR_THREE_DIGITS = 100
PER_YEARS = "per 1,000 person-years"


def count(value: float | None) -> str:
    return HIDDEN if value is None else f"{value:,.0f}"


def rough(value: float | None) -> str:
    """A share to two digits, for what deserves no more."""
    return percent(value, 2)


def per_thousand(rate: float | None) -> str:
    """A rate for each person-year, as one for a thousand."""
    return number(None if rate is None else 1000 * rate)


def share_name(results: Fitted) -> str:
    """What the case model's share of cases is called."""
    return "proportion of new cases" if results.time_at_risk else "prevalence"


def days(number: int) -> str:
    return "1 day" if number == 1 else f"{number:,} days"


def rate_style(results: SharedResults, coded: int | None) -> Style:
    """Choose a prevalence's digits. Rounding moves a small count too far for a third one."""
    supports_three = (coded or 0) >= STEPS_FOR_THREE_DIGITS * results.round_counts_to
    return percent if supports_three else rough


def ratio(value: float | None) -> str:
    """To three digits from 1 up, and to two below that."""
    return number(value, 3 if value and abs(value) >= 1 else 2)


def limits(value: Estimate | None, style: Style = percent) -> str:
    if value is None or value.lower is None or value.upper is None:
        return HIDDEN
    return span(value.lower, value.upper, style)


def span(lower: float, upper: float, style: Style) -> str:
    """Two limits, with more digits if they would otherwise read alike."""
    if style(lower) != style(upper):
        return f"{style(lower)} to {style(upper)}"
    finer = percent if style(lower).endswith("%") else number
    return f"{finer(lower, 4)} to {finer(upper, 4)}"


def interval(value: Estimate | None, range_only: bool = False, style: Style = percent) -> str:
    """An estimate with its limits, or the limits alone where a point would mislead."""
    if range_only:
        return limits(value, rough)
    if value is None or value.estimate is None:
        return HIDDEN
    ends = "" if value.lower is None else f" (95% interval {limits(value, style)})"
    return style(value.estimate) + ends


def sensitivity(found: Prevalence) -> Estimate:
    """The share of cases that are coded, with its limits if it has any."""
    ends = found.coding_sensitivity_interval or Estimate()
    return ends.model_copy(update={"estimate": found.coding_sensitivity})


def coded_by_weight(results: SharedResults) -> int | None:
    """Give the number of the coded, or their sum of sampling weights if there are any."""
    persons = results.population.persons
    share = results.prevalence.coded.estimate
    if not (results.weights and persons and share is not None):
        return results.population.coded
    return round(persons * share)


def corrected_figure(method: MethodResult) -> Estimate | None:
    """A method's corrected prevalence, unless it failed label removal."""
    failed = method.label_removal and outcome_of(method.label_removal) == Outcome.FAILED
    return None if failed else method.corrected


def listed(items: Iterable[str], last_link: str = "and") -> str:
    *others, last = list(items) or [""]
    return f"{', '.join(others)} {last_link} {last}" if others else last


def sentences(*parts: object) -> str:
    """Joins the parts that are text, so that each can be written as `applies and "..."`."""
    return " ".join(part for part in parts if part and isinstance(part, str))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def printable(text: str) -> str:
    """Without control characters, which would break an SVG or Word file or steer a terminal."""
    return "".join(each if each.isprintable() else " " for each in text)


def by_factors(items: Iterable[Levelled]) -> dict[Factors, list[Levelled]]:
    """Give one group for each `by` entry, and the study's own groups first."""
    groups = defaultdict(list)
    for each in sorted(items, key=lambda each: each.levels.keys() <= set(BUILT_IN)):
        groups[tuple(each.levels)].append(each)
    return dict(groups)


def factor_names(factors: Iterable[str]) -> str:
    return listed(name.replace("_", " ") for name in factors)


def label(levels: Mapping[str, str]) -> str:
    return capital(", ".join(level_name(*each) for each in levels.items()) or "all persons")


def level_name(factor: str, level: str) -> str:
    if factor == "age_group":
        return f"age {level}"
    if factor == COHORT and level.isdecimal():
        return f"cohort {level}"
    if level in ("yes", "no") or (factor != "year" and level[:1].isdigit()):
        return f"{factor_names([factor])}: {level}"
    return f"{factor_names([factor])} unknown" if level.lower() == "unknown" else level


def measure(study: Study | None) -> str:
    """What is estimated, as in "period prevalence of PTSD from ... to ..."."""
    if study is None:
        return "prevalence"
    start, end, name = study.period.start, study.period.end, study.condition.label
    if study.population.cohort and start != end:
        return f"prevalence of {name} over the calendar period from {start} to {end}"
    if start == end:
        return f"point prevalence of {name} on {start}"
    return f"period prevalence of {name} from {start} to {end}"


def coding_rule(asked: Definition, window: str = "the period") -> str:
    """Say what a definition needs, as in "a code (ICD-10-CM F43.1*) on 2 days in the period"."""
    if asked.lookback_days == "all":
        window += " or at any earlier time"
    elif asked.lookback_days:
        window += f" or the {asked.lookback_days:,} days before"
    if asked.cohort:
        return f"a cohort entry that overlaps {window}"
    least = f" on at least {days(asked.min_code_days)}" if asked.min_code_days > 1 else ""
    return f"a matching code ({definition(asked, 'or')}){least} in {window}"


def definition(asked: Definition, last_link: str = "and") -> str:
    """The condition's first few codes, or its cohort."""
    found = [
        *(f"ICD-10-CM {code}" for code in asked.icd10cm),
        *(f"ICD-9-CM {code}" for code in asked.icd9cm),
        *(f"ICD-10 {code}" for code in asked.icd10),
        *(f"concept {each}{' with descendants' * asked.descendants}" for each in asked.concept_ids),
        *(f"source concept {each}" for each in asked.source_concept_ids),
        *(["a concept set"] if asked.concept_set else []),
    ]
    if len(found) > CODES_NAMED:
        found[CODES_NAMED - 1 :] = [f"{len(found) - CODES_NAMED + 1} more"]
    return "a cohort" if asked.cohort else listed(found, last_link)


def index_rule(study: Study) -> str:
    """Say which day is a person's index date."""
    period = f"from {study.period.start} to {study.period.end}"
    if study.population.cohort:
        return f"the first entry into the cohort {period}"
    return f"the first day {period} with the required prior observation"


def time_at_risk(study: Study, follow_up: FollowUp) -> str:
    """Say which days are at risk, as in "from day 1 to day 365 after the index date"."""
    if follow_up.end != COHORT_END:
        return f"from day {follow_up.start:,} to day {follow_up.end:,} after the index date"
    ending = "the cohort entry" if study.population.cohort else "the period"
    return f"from day {follow_up.start:,} after the index date to the end of {ending}"


def horizon(results: Fitted) -> str:
    """Say over which days a risk is measured, as in "within 365 days"."""
    assert results.time_at_risk is not None
    length = results.time_at_risk.risk_days
    follow_up = results.study.follow_up if results.study else None
    if follow_up and follow_up.start > 1:
        return f"from day {follow_up.start:,} to day {follow_up.start + length - 1:,}"
    return f"within {days(length)}"


def washout(follow_up: FollowUp) -> str:
    if follow_up.washout_days == "all":
        return "all the time before the index date"
    return f"the {days(follow_up.washout_days)} before the index date"


def persons_studied(results: SharedResults) -> str:
    """Their number and what made them eligible."""
    size = results.population.persons
    persons = "persons" if size is None else f"{size:,} persons"
    if not results.study:
        return persons
    asked = results.study.population
    rules = [_ages(asked.min_age, asked.max_age)]
    if asked.sex:
        rules.append(f"recorded as {asked.sex}")
    if asked.cohort:
        rules.append(
            f"in cohort {listed(asked.arms, 'or')}" if asked.arms else "in the study's cohort"
        )
    least = f" for at least {days(asked.min_observed_days)}" if asked.min_observed_days > 1 else ""
    if least or not results.study.follow_up:
        rules.append(f"observed{least} in the period")
    if prior := asked.prior_observation_days:
        rules.append(f"with at least {prior:,} day{'s' * (prior > 1)} of earlier observation")
    return f"{persons} {', '.join(rules)}"


def _ages(youngest: int, oldest: int | None) -> str:
    if oldest is None:
        return f"aged {youngest} or over" if youngest else "of any age"
    return f"aged {youngest} to {oldest}" if youngest else f"aged {oldest} or under"


def standard_title(results: SharedResults) -> str:
    named = results.study and standard_of(results.study.strata.standard_population)
    return named.title if named else "the study's own standard population"


def disclosure(results: SharedResults) -> str:
    """What was done to the counts before sharing. Empty if nothing was."""
    least, step = results.min_cell_count, results.round_counts_to
    done = [f"from 1 to {least - 1} were hidden"] * (least > 1)
    done += [f"were rounded to multiples of {step}"] * (step > 1)
    return f"Counts {', and the others '.join(done)}." if done else ""
