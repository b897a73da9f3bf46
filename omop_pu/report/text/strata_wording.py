"""How strata and trends are grouped and worded, in the report and in the terminal."""

import re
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
EMPTY_YEARS = {
    "year_without_persons": "nobody observed",
    "year_without_codes": "nobody coded",
    "year_unreadable": "not read",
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
OTHERS = {"selective_coding": "selective coding", "at_floor": "next to no uncoded case found"}
AS_THE_TOTAL = "as for the total"
LONGEST_STEM, MOST_NAMED = 80, 4


def by_factors(items: Iterable[Levelled]) -> dict[Factors, list[Levelled]]:
    """One group for each `by` entry of the study."""
    groups = defaultdict(list)
    for each in items:
        groups[tuple(each.levels)].append(each)
    return dict(groups)


def file_stems(results: SharedResults) -> dict[Factors, str]:
    """A name for each `by` entry that is safe in a path, and like no other nor a continuation."""
    stems: dict[Factors, str] = {}
    for factors in by_factors(results.strata):
        stem = "_".join(re.findall("[a-z0-9]+", " ".join(factors).lower()))[:LONGEST_STEM]
        stem = re.sub(r"_(?=[\d_]*$)", "", stem)
        stem = stem if re.search("[a-z]", stem) else f"group{stem}"
        while stem in stems.values():
            stem += str(len(stems))
        stems[factors] = stem
    return stems


def factor_names(factors: Iterable[str]) -> str:
    return wording.listed(name.replace("_", " ") for name in factors)


def label(levels: Mapping[str, str]) -> str:
    return wording.capital(", ".join(_level(*each) for each in levels.items()) or "all persons")


def _level(factor: str, level: str) -> str:
    if factor == "age_group":
        return f"age {level}"
    if level in ("yes", "no") or (factor != "year" and level[:1].isdigit()):
        return f"{factor_names([factor])}: {level}"
    return f"{factor_names([factor])} unknown" if level.lower() == "unknown" else level


def gap(stratum: Stratum | SharedResults) -> str:
    """What stands in place of a missing estimate."""
    return empty_year(stratum) or gap_of(stratum.verdict)


def empty_year(stratum: Stratum | SharedResults) -> str:
    """Why a year has no counts at all. Empty for any other stratum."""
    return next((text for code, text in EMPTY_YEARS.items() if has_warning(stratum, code)), "")


def zero_counts(stratum: Stratum | SharedResults) -> tuple[str, ...]:
    """The counts that are known to be 0, although the year was not analysed."""
    if has_warning(stratum, "year_without_persons"):
        return ("persons", "coded")
    return ("coded",) if has_warning(stratum, "year_without_codes") else ()


def why_refused(results: SharedResults) -> str:
    reasons = BLOCKING | {"headline_failed": "the chosen method gave no estimate"}
    failed = [each.code for each in results.checks if each.status == "failed"]
    return "; ".join(reasons[code] for code in failed if code in reasons)


def own_warnings(results: SharedResults, factors: Factors) -> list[str]:
    """The warnings of these strata that the total lacks, each with the strata that have it."""
    said = [*results.warnings, *(results.records_only.warnings if results.records_only else [])]
    found = defaultdict(list)
    for each in by_factors(results.strata)[factors]:
        for warning in each.warnings:
            if warning not in said:
                found[warning.message.removeprefix(f"{each.levels.get('year')}: ")].append(
                    label(each.levels)
                )
    return [
        f"{'; '.join(names[:MOST_NAMED])}{' and others' * (len(names) > MOST_NAMED)}: {message}"
        for message, names in found.items()
    ]


def gap_of(verdict: Verdict) -> str:
    return wording.NOT_ESTIMABLE if verdict == "not_estimable" else wording.HIDDEN


def has_warning(found: Stratum | SharedResults, code: str) -> bool:
    return any(warning.code == code for warning in found.warnings)


def why(stratum: Stratum, total: SharedResults) -> str:
    """The stratum's own reasons for its verdict, in a few words."""
    if empty := empty_year(stratum):
        return empty
    blocked = stratum.verdict == "not_estimable"
    found, of_records = [], total.records_only.warnings if total.records_only else []
    for warning in stratum.warnings:
        if warning.code in BLOCKING:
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


def disparity_sentence(found: Difference) -> str:
    """Tells a difference in disease from one in coding, after standardising if that was done."""
    coded, corrected, weighting = found.coded_ratio, found.corrected_ratio, "crude"
    if (standard := found.standardised) and standard.coded_ratio and standard.corrected_ratio:
        coded, corrected = standard.coded_ratio, standard.corrected_ratio
        weighting = "standardised"
    disease = {"higher": "more disease", "lower": "less disease"}.get(
        (corrected or found.corrected).direction
    )
    coding = {"higher": "better coding", "lower": "poorer coding"}.get(
        found.coding_sensitivity.direction
    )
    if disease and coding:
        cause = f"the disparity is one of both {disease} and {coding}"
    elif disease or coding:
        other = "coding" if disease else "the disease"
        cause = f"this points to {disease or coding}, and whether {other} also differs is unclear"
    elif (coded or found.coded).direction != "unclear":
        cause = "the data cannot tell whether the disparity is one of disease or of coding"
    else:
        cause = "the data show no clear disparity of disease or of coding"
    if coded and corrected:
        cause = (
            f"the {weighting} prevalence ratio is {wording.number(coded.estimate)} from codes "
            f"alone and {wording.number(corrected.estimate)} "
            f"({wording.limits(corrected, wording.number)}) corrected; {cause}"
        )
    reference = _level(found.factor, found.reference[found.factor])
    return f"{label(found.levels)} (against {reference}): {cause}."


def findings(results: SharedResults) -> list[str]:
    """The whole population's trend, and then the comparisons by one factor, clear ones first."""
    single = [each for each in results.differences if len(each.levels) == 1]
    single.sort(key=lambda x: x.corrected.direction == x.coding_sensitivity.direction == "unclear")
    trends = [trend_sentence(each) for each in results.trends if not each.levels]
    return trends + [disparity_sentence(each) for each in single]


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
