"""Which line of evidence gives the headline, and what its plausible range rests on."""

from omop_pu.report.text import wording
from omop_pu.results.models import Plausible, SharedResults

RULE = (
    "The ROC mixture leads where the repeat codes show no sign that coding depends on the person. "
    "Where it does depend, the count from the repeat codes leads. Where they can tell neither, "
    "the higher of the mixture and PULSCAR leads, since both fall short on real records."
)


def follows_rule(results: SharedResults) -> bool:
    """Results stored before there was a rule have no calibrated range either."""
    plausible = results.prevalence.plausible
    return bool(plausible and plausible.factor) and not results.headline_named


def why_it_leads(results: SharedResults) -> str:
    """Empty without a headline, and for results that do not record why."""
    if not (headline := results.prevalence.corrected):
        return ""
    source = f"The estimate comes from {wording.method_in_sentence(results, headline.method)}"
    if results.headline_named:
        return f"{source}, which was named for this run and not chosen by the evidence."
    if not follows_rule(results):
        return ""
    if headline.method == "repeat_codes":
        return f"{source}, because how often a case is coded depends on the person."
    if not results.coding:
        return f"{source}."
    if results.coding.selective is False:
        return f"{source}, because repeat codes show no sign that coding depends on the person."
    return (
        f"{source}, because the repeat codes could not count the uncoded cases. The higher of "
        "the mixture and PULSCAR then leads."
    )


def range_basis(plausible: Plausible) -> str:
    if plausible.factor is None:
        return (
            "The plausible range also allows for uncoded cases that rank below the coded by up to "
            f"{wording.number(plausible.gamma)} standard deviations (gamma), which is an "
            "assumption."
        )
    return (
        "The plausible range is calibrated on real records. Beside sampling error and any failed "
        f"check, it allows for a truth up to {plausible.factor:g} times the estimate, the 90th "
        "percentile in tasks from two US surveys whose truth is known. Those tasks have no copied "
        "or rule-out codes, and other records may differ."
    )
