"""What may be published, what to do next, and what a paper should admit."""

from omop_pu.report.text import basis, evidence, plain_words, wording
from omop_pu.report.text.strata_wording import has_warning, why_refused
from omop_pu.results.models import SharedResults

USEFUL_MARGIN = 0.25
# In order of urgency. Charts cannot make up for these, or would be wasted before they are settled.
FIRST = {
    "too_few_coded": "Widen the period, the look-back or the list of codes, and run again.",
    "too_few_unlabelled": "Widen the population or narrow the codes, and run again.",
    "headline_failed": "Choose another headline method, and run again.",
    "small_cells": "Widen the study, or add answers, until its counts can be shared.",
    "duplicate_persons": "Merge or remove the persons who are there twice, and run again.",
    "label_leak": "Exclude the feature that gives the code away, and run again.",
    "related_code": "Decide whether the related code means the condition, and run again.",
    "uneven_coding": "Find out how the group without the code records the condition.",
    "sampled": "Run again without --sample.",
    "unresolved_disagreements": "Settle the charts on which the reviewers differ.",
    "review_too_small": "Review the remaining charts, or draw another wave.",
    "unread_charts": "Review the charts that have no answer yet.",
    "instrument_doubtful": "Check the test's stated sensitivity and specificity, and run again.",
}
UNCHECKED_RATIOS = (
    "In two US surveys, ratios between groups that were corrected from records alone were no "
    "nearer the truth than ratios of codes, and their intervals often missed it."
)
ASSUMED = {
    "records": "The estimate was not checked against charts or tests. It takes uncoded cases to "
    "look like coded ones, and is too low if they are milder.",
    "repeat_codes": "The estimate was not checked against charts or tests. It takes a first code "
    "to come about as later ones do, and misses cases who could never be coded.",
    "reference": "The tested were taken to be like the untested with the same records, and the "
    "test to be as accurate as stated.",
    "review": "The charts were taken to show who is a case. A case that no chart records is "
    "missed.",
}


def publishable(results: SharedResults) -> str:
    """One sentence: what may be published, and what it rests on."""
    found, quantity = results.prevalence, "prevalence"
    if study := results.study:
        quantity = wording.measure(study, study.condition.label)
    source, plausible = basis.source(results), found.plausible
    if not found.corrected:
        why = "shared, because it would give back a small count"
        if results.verdict == "not_estimable":
            why = f"estimated from {source} ({why_refused(results)})"
        what = "no figure"
        if found.coded.estimate is not None:
            what = f"only that {wording.interval(found.coded)} of persons are coded"
        return f"Publish {what}: the {quantity} cannot be {why}."
    if plausible and plausible.too_wide:
        return (
            f"Publish a range and no single figure: estimated from {source}, the {quantity} may "
            f"be anywhere from {wording.limits(plausible, wording.rough_percent)}."
        )
    opening, closing = "You may publish", "with"
    if results.verdict == "caution":
        opening, closing = "Publish", "but only with the limitations below and"
    return (
        f"{opening} {wording.interval(found.corrected)} as the {quantity}, estimated from "
        f"{source}, {closing} its plausible range of {wording.limits(plausible)}."
    )


def next_step(results: SharedResults) -> str:
    if code := next((code for code in FIRST if has_warning(results, code)), None):
        return FIRST[code]
    plausible = results.prevalence.plausible
    settled = results.verdict == "supported" and not (plausible and plausible.too_wide)
    if settled and basis.basis_of(results) != "records":
        return "Write it up, with the report's methods paragraph and limitations."
    more = " more" if results.review else ""
    plan = [row for row in results.review_plan if row.margin and row.relative_margin]
    if not plan:
        return f"Review{more} charts, drawn with omop-pu review sample."
    row = next((row for row in plan if (row.relative_margin or 1) <= USEFUL_MARGIN), plan[-1])
    return (
        f"Review {row.charts:,}{more} charts (omop-pu review sample DIR --size {row.charts}), "
        f"which should measure the prevalence to ± {100 * (row.margin or 0):.2g} percentage points."
    )


def limitations(results: SharedResults) -> list[str]:
    """This run's warnings, and then what its basis and settings leave open."""
    found, rests_on = plain_words.reasons(results), basis.basis_of(results)
    if not (headline := results.prevalence.corrected):
        found.append("The coded prevalence leaves out every case who has no code.")
    else:
        found.append(ASSUMED.get(headline.method, ASSUMED[rests_on]))
        if basis.assumes_ppv(results):
            ppv = wording.stated_percent(results.prevalence.positive_predictive_value)
            found.append(f"It was assumed, not measured, that {ppv} of the coded are cases.")
        if rests_on != "records":
            found.append(evidence.answers_range(rests_on))
        elif (plausible := results.prevalence.plausible) and plausible.factor:
            found.append(
                "The 95% interval leaves out the method's bias. The plausible range allows for "
                "the bias seen in two US surveys, and these records may differ."
            )
    if rests_on != "records" and any("year" in each.levels for each in results.strata):
        found.append("The years rest on records alone, and cannot be set beside the headline.")
    if results.differences:
        found.append("Comparisons of groups are not adjusted for multiple comparisons.")
        found += [UNCHECKED_RATIOS] if rests_on == "records" else []
    if results.study and results.population.coded_before_window:
        found.append(
            f"{results.population.coded_before_window:,} persons who were coded only before the "
            "window counted as unlabelled."
        )
    return [*found, "The persons in these data may not stand for any wider population."]
