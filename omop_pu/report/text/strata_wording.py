"""How strata and trends are grouped and worded, in the report and in the terminal."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from omop_pu.report.text import wording
from omop_pu.results.models import Difference, SharedResults, Stratum, Trend, Verdict

Factors = tuple[str, ...]
Levelled = TypeVar("Levelled", Stratum, Difference, Trend)

VERDICTS = {"supported": "Supported", "caution": "Caution", "not_estimable": "Not estimable"}
BLOCKING = {
    "too_few_coded": "too few coded persons",
    "too_few_unlabelled": "too few unlabelled persons",
    "no_signal": "records do not tell cases apart",
    "too_few_answers": "too few persons, or no sign of a case",
}
# A stratum has these on its own account, even if the total has them too.
OWN = {
    "weak_signal": "few coded or a weak signal",
    "wide_interval": "a wide interval",
    "few_answers": "few answers of its own",
    "not_calibrated": "records alone",
    "partial_year": "part of a year",
    "small_cells": "small counts hidden",
}
OTHERS = {"selective_coding": "selective coding"}
AS_THE_TOTAL = "as for the total"


def by_factors(items: Iterable[Levelled]) -> dict[Factors, list[Levelled]]:
    """One group for each `by` entry of the study."""
    groups = defaultdict(list)
    for each in items:
        groups[tuple(each.levels)].append(each)
    return dict(groups)


def factor_names(factors: Iterable[str]) -> str:
    return wording.listed(name.replace("_", " ") for name in factors)


def label(levels: Mapping[str, str]) -> str:
    return wording.capital(", ".join(_level(*each) for each in levels.items()) or "all persons")


def _level(factor: str, level: str) -> str:
    if factor == "age_group":
        return f"age {level}"
    if level in ("yes", "no") or (factor != "year" and level[:1].isdigit()):
        return f"{factor_names([factor])}: {level}"
    return f"{factor} unknown" if level.lower() == "unknown" else level


def gap(stratum: Stratum | SharedResults) -> str:
    """What stands in place of a missing estimate."""
    return gap_of(stratum.verdict)


def gap_of(verdict: Verdict) -> str:
    return wording.NOT_ESTIMABLE if verdict == "not_estimable" else wording.HIDDEN


def has_warning(found: Stratum | SharedResults, code: str) -> bool:
    return any(warning.code == code for warning in found.warnings)


def why(stratum: Stratum, total: SharedResults) -> str:
    """The stratum's own reasons for its verdict, in a few words."""
    blocked = stratum.verdict == "not_estimable"
    found, of_records = [], total.records_only.warnings if total.records_only else []
    for warning in stratum.warnings:
        if warning.message.startswith(f"{stratum.levels.get('year')}:"):
            found.append(warning.message)
        elif warning.code in BLOCKING:
            if warning not in total.warnings:
                found.append(BLOCKING[warning.code])
        elif blocked and warning.code != "small_cells":
            continue
        elif warning.code in OWN:
            found.append(OWN[warning.code])
        elif not (has_warning(total, warning.code) or warning in of_records):
            found.append(OTHERS.get(warning.code, warning.message))
    if stratum.verdict != "supported" and found in ([], [OWN["small_cells"]]):
        found[:0] = [AS_THE_TOTAL] if stratum.verdict == total.verdict else []
    return "; ".join(found)


def trend_sentence(trend: Trend) -> str:
    """Tells better coding from more disease, and never reads "unclear" as "no change"."""
    among = f"{label(trend.levels)}: from" if trend.levels else "From"
    coded = {"higher": "rose", "lower": "fell"}.get(trend.coded.direction)
    disease = {"higher": "more disease", "lower": "less disease"}.get(trend.corrected.direction)
    coding = {"higher": "better coding", "lower": "poorer coding"}.get(
        trend.coding_sensitivity.direction
    )
    if disease and coding:
        cause = f"the model points to both {disease} and {coding}"
    elif disease:
        cause = f"the model points to {disease}, and whether coding also changed is unclear"
    elif coding:
        cause = f"the model points to {coding}, and whether the disease also changed is unclear"
    else:
        cause = "the data cannot tell whether the disease, its coding or neither changed"
        if coded:
            cause = "the data cannot tell whether the disease or its coding changed"
    seen = f"the coded prevalence {coded}" if coded else "the trend in coded prevalence is unclear"
    return f"{among} {trend.years[0]} to {trend.years[-1]} {seen}; {cause}."


def trend_sentences(results: SharedResults, factors: Factors) -> list[str]:
    """For the `by` entry with these factors, of which one is the year."""
    found = [each for each in results.trends if {*each.levels, "year"} == set(factors)]
    return [trend_sentence(each) for each in found] or [
        "No trend is given: it needs two whole years that can be estimated and shown."
    ]
