"""Which line of evidence gives the headline, and what its plausible range rests on."""

from itertools import pairwise

from omop_pu.report.text import basis, wording
from omop_pu.results.models import Basis, Plausible, SharedResults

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
    if headline.basis != "records":
        return f"The estimate rests on {basis.source(results)}."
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


def goes_flat(plausible: Plausible) -> bool:
    return any(a.prevalence == b.prevalence for a, b in pairwise(plausible.curve))


def answers_range(rests_on: Basis) -> str:
    return f"Beside sampling error, the plausible range allows for {basis.ALLOWS_FOR[rests_on]}."


def test_rule(results: SharedResults) -> str:
    """Where the reference test's results came from, and which of them counted."""
    words = "A column of the table gave the result of a reference test."
    if results.study and (test := results.study.reference):
        rule = f"a value among the concepts {wording.listed(map(str, test.value_concept_ids))}"
        for bound, threshold in (("least", test.at_least), ("most", test.at_most)):
            rule = rule if threshold is None else f"a value of at {bound} {threshold:g}"
        if test.unit_concept_ids:
            rule += f" (unit concept {wording.listed(map(str, test.unit_concept_ids))})"
        which = "the latest result" if test.result == "latest" else "any result"
        words = (
            f"The reference test was concept {wording.listed(map(str, test.concept_ids))}, whose "
            f"records were left out of the features. A person was positive if {which} in the "
            f"window had {rule}."
        )
    overrules = results.reference and results.reference.overrules_codes
    return f"{words} A negative result {'overruled' if overrules else 'did not overrule'} a code."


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
