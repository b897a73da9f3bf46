"""What the headline rests on: records alone, a reference test, or a chart review."""

from collections.abc import Mapping

from omop_pu.results.models import Basis, Headline, SharedResults, Verdict

ANSWERS = ("review", "reference")
TITLES = {"records": "Records alone", "reference": "Reference test", "review": "Chart review"}
ALLOWS_FOR = {
    "review": "the unread charts being all cases, or none",
    "reference": "the tested having half to twice the odds of being cases that their records imply",
}


def basis_of(results: SharedResults, levels: Mapping[str, str] | None = None) -> Basis:
    """Of the total, or of the stratum with these levels. It is known even where that is hidden."""
    if levels and "year" in levels:
        return "records"
    return next((each.basis for each in results.checks if each.basis != "records"), "records")


def from_records(results: SharedResults) -> Headline | None:
    found = results.prevalence
    return found.corrected if basis_of(results) == "records" else found.from_records


def records_verdict(results: SharedResults) -> Verdict:
    return results.records_only.verdict if results.records_only else results.verdict


def source(results: SharedResults) -> str:
    """The words that follow "rests on"."""
    basis, review, test = basis_of(results), results.review, results.reference
    if basis == "review" and review:
        if review.unreviewed is None:
            return f"a review for which {review.sampled:,} charts were drawn"
        return f"a review of {review.sampled - review.unreviewed:,} charts"
    if basis == "reference" and test:
        if test.tested is None or test.overrules_codes:
            return "the results of a reference test"
        return f"the test results of {test.tested:,} unlabelled persons"
    return "records alone"


def stated_ppv(results: SharedResults) -> float:
    """From the study, since a hidden prevalence does not keep it."""
    return (
        results.study.condition if results.study else results.prevalence
    ).positive_predictive_value


def assumes_ppv(results: SharedResults) -> bool:
    """Whether the headline takes the codes' predictive value from the study, not from answers."""
    basis, test = basis_of(results), results.reference
    return basis == "records" or (basis == "reference" and not (test and test.overrules_codes))
