"""What a study with follow-up found, in sentences. `findings` turns here for such a study."""

from collections.abc import Iterator

from omop_pu.report import formats as f
from omop_pu.results.estimate import Contrast, Estimate
from omop_pu.results.models import Difference, Incidence, SharedResults

STATED = "the codes and their stated accuracy"


def of(results: SharedResults) -> Incidence:
    return results.incidence or Incidence()


def is_corrected(results: SharedResults) -> bool:
    return of(results).rate.corrected is not None


def risk_name(results: SharedResults) -> str:
    """Name the risk, as in "risk of PTSD within 365 days"."""
    condition = f" of {results.study.condition.label}" if results.study else ""
    return f"risk{condition} {f.horizon(results)}"


def rate(value: Estimate | None) -> str:
    """Write a rate with its limits and its unit."""
    if value is None or value.estimate is None:
        return f.HIDDEN
    limits = f.limits(value, f.per_thousand)
    return f"{f.per_thousand(value.estimate)} {f.PER_YEARS} (95% interval {limits})"


def answer(results: SharedResults, source: str) -> str:
    """Give the finding. `source` is what it rests on."""
    found = of(results)
    if found.rate.coded is None:
        return "The coded count is too small to show, and so is every risk and rate."
    if not is_corrected(results):
        return (
            f"From the codes alone, the {risk_name(results)} is {f.interval(found.risk.coded)}, "
            f"and the rate is {rate(found.rate.coded)}. These are not corrected."
        )
    coded_risk = found.risk.coded.estimate if found.risk.coded else None
    return (
        f"The {risk_name(results)} is estimated at {f.interval(found.risk.corrected)}, and the "
        f"rate at {rate(found.rate.corrected)}, from {source}. The codes give a risk of "
        f"{f.percent(coded_risk)} and a rate of {f.per_thousand(found.rate.coded.estimate)}."
    )


def beside_the_answer(results: SharedResults) -> Iterator[str]:
    """Give the arms' contrasts, and what only the charts' onsets tell."""
    found = of(results)
    yield from filter(None, map(comparison, results.arm_contrasts))
    if found.earlier_cases:
        yield (
            f"An estimated {f.interval(found.earlier_cases, style=f.rough)} of the persons were "
            "earlier cases, who had no code in the washout. They were never at risk, so the "
            "corrected figures leave them out."
        )
    if found.delay_days:
        yield (
            "Among the new cases who were coded in the time at risk, the median delay from onset "
            f"to first code was {f.number(found.delay_days.estimate)} days (95% interval "
            f"{f.limits(found.delay_days, f.number)})."
        )


def comparison(found: Difference) -> str:
    """Contrast two groups by their risks, or by their rates if they have no risk."""
    measure, contrast = ("risk", found.risk) if found.risk else ("rate", found.rate)
    if contrast is None or contrast.coded_ratio is None:
        return ""
    groups = [f.level_name(found.factor, x[found.factor]) for x in (found.levels, found.reference)]
    corrected = contrast.corrected_ratio
    detection = {"higher": "more", "lower": "less"}.get(found.coding_sensitivity.direction)
    return f.sentences(
        f"For {groups[0]} against {groups[1]}, the {measure} ratio was "
        f"{_ratio(contrast.coded_ratio)} from codes"
        + (f" and {_ratio(corrected)} corrected." if corrected else "."),
        detection and f"New cases were coded {detection} often in the first group.",
    )


def _ratio(value: Contrast) -> str:
    return f"{f.ratio(value.estimate)} ({f.limits(value, f.ratio)})"


def limitations(results: SharedResults) -> Iterator[str]:
    """Give what any study of new cases leaves open."""
    if results.basis == "review":
        yield (
            "Onsets were read from charts, which may date the first mention and not the first "
            "symptom. The onsets of unread cases were imputed."
        )
    yield "Persons whose follow-up ended early were taken to have the risk of those who stayed."
    if results.differences:
        yield (
            "The contrasts between groups are crude, so they may be confounded, and they were not "
            "adjusted for multiple testing."
        )
