"""Keeps whatever rests on reference answers from saying more than the answers' own summary does."""

from collections.abc import Callable
from statistics import mean
from typing import Any

from omop_pu.disclosure.agreement import suppress_agreement
from omop_pu.disclosure.digits import shortened, significant
from omop_pu.disclosure.review import outward, possible_cases, suppress_review, to_decimals
from omop_pu.results.models import (
    Algorithm,
    Contrast,
    Estimate,
    Limits,
    Population,
    Prevalence,
    Range,
    Results,
)
from omop_pu.results.review import Bounds
from omop_pu.results.warnings import notice

Small = Callable[[int], bool]
MEASURES = ("sensitivity", "specificity", "ppv", "npv")
ALGORITHM_STEP = 10


def with_safe_answers(results: Results, small: Small, coded_is_hidden: bool) -> Results:
    """The review, the reference test, the algorithms, and every estimate on their basis."""
    basis = results.prevalence.corrected.basis if results.prevalence.corrected else "records"
    changes: dict[str, Any] = {}
    coarse, withheld, ppv_bounds, ppvs = False, coded_is_hidden, None, None
    if reference := results.reference:
        unlabelled = (results.population.persons or 0) - (results.population.coded or 0)
        tested, positive = reference.tested or 0, reference.positive or 0
        counts: dict[str, Any] = {"tested": tested, "positive": positive}
        if coded_is_hidden or small(tested) or small(unlabelled - tested):
            counts = dict.fromkeys(counts)
        if small(positive) or small(tested - positive):
            counts["positive"] = None
        coarse = counts["positive"] is None
        changes["reference"] = (shortened(reference, 2) if coarse else reference).model_copy(
            update=counts | {name: getattr(reference, name) for name in MEASURES[:2]}
        )
        if coarse and (method := results.methods.get("reference")):
            results = results.model_copy(
                update={"methods": results.methods | {"reference": shortened(method, 2)}}
            )
    if review := results.review:
        review = suppress_agreement(review, small)
        changes["review"] = shown = suppress_review(review, small, coded_is_hidden)
        if basis == "review":
            coarse, withheld = shown is not review, shown.prevalence is None
            ppv_bounds = shown.bounds.get("positive_predictive_value")
        if ppv_bounds and (coded := review.bands[0]).reviewed and review.positive_predictive_value:
            middle = mean(possible_cases(coded, small)) / coded.reviewed
            ppvs = review.positive_predictive_value.estimate, middle
    if basis != "records" and (withheld or coarse):
        changes |= _withheld(results, basis) if withheld else _coarse(results, basis, ppvs)
    changes["algorithms"] = {
        name: _algorithm(row, results.population, small, withheld, coarse, ppv_bounds)
        for name, row in results.algorithms.items()
    }
    return results.model_copy(update=changes)


def _restated(
    results: Results, change: Callable[[Prevalence, Population], Prevalence]
) -> dict[str, Any]:
    def restated(row: Any) -> Prevalence:
        found: Prevalence = row.prevalence
        on_answers = found.corrected and found.corrected.basis != "records"
        return change(found, row.population) if on_answers else found

    strata = [row.model_copy(update={"prevalence": restated(row)}) for row in results.strata]
    return {"prevalence": restated(results), "strata": strata}


def _withheld(results: Results, basis: str) -> dict[str, Any]:
    def counted(found: Prevalence, _: Population) -> Prevalence:
        standard = found.standardised
        return Prevalence(
            coded=found.coded,
            from_records=found.from_records,
            positive_predictive_value=found.positive_predictive_value,
            standardised=standard
            and standard.model_copy(update={"corrected": None, "plausible": None}),
        )

    return _restated(results, counted) | {
        "methods": {key: method for key, method in results.methods.items() if key != basis},
        "differences": [row for row in results.differences if "year" in row.levels],
        "characteristics": [
            row.model_copy(update={"uncoded_cases": None}) for row in results.characteristics
        ],
        "review_plan": [],
        "profile": [],
        "warnings": [notice("small_cells.answers"), *results.warnings],
    }


def _coarse(results: Results, basis: str, ppvs: tuple[float, float] | None) -> dict[str, Any]:
    """`ppvs` are the hidden predictive value, and the middle of those that it could be."""

    def coarse(found: Prevalence, population: Population) -> Prevalence:
        assert found.corrected is not None
        corrected = to_decimals(found.corrected)
        changes: dict[str, Any] = {
            "coded": found.coded,
            "corrected": corrected,
            "plausible": to_decimals(found.plausible),
            "from_records": found.from_records,
            "positive_predictive_value": found.positive_predictive_value,
            "standardised": found.standardised,
        }
        if ppvs and (limits := found.coding_sensitivity_interval) and corrected.estimate:
            # Sensitivity times prevalence, over the coded share, would be the predictive value.
            coded = ppvs[1] * (found.coded.estimate or 0)
            sensitivity, size = min(1.0, coded / corrected.estimate), population.persons or 0
            changes["coding_sensitivity"] = significant(sensitivity, 2)
            ends = outward(min(limits.lower, sensitivity), max(limits.upper, sensitivity))
            changes["coding_sensitivity_interval"] = Limits(**dict(ends))
            if wide := found.coding_sensitivity_plausible:
                wide_ends = outward(min(wide.lower, ends.lower), max(wide.upper, ends.upper))
                changes["coding_sensitivity_plausible"] = Range(**dict(wide_ends))
            for name, source in (
                ("uncoded_cases", corrected),
                ("uncoded_cases_plausible", changes["plausible"]),
            ):
                if own := getattr(found, name):
                    counts = {
                        end: significant(size * max(x - coded, 0), 2)
                        for end, x in source
                        if end in ("estimate", "lower", "upper")
                    }
                    changes[name] = own.model_copy(update=counts)
        return shortened(found, 2).model_copy(update=changes)

    changes = _restated(results, coarse)
    headline = Estimate.model_validate(changes["prevalence"].corrected)
    method = results.methods[basis].model_copy(
        update={"alpha": None, "prevalence": headline.estimate, "corrected": headline}
    )
    excess = ppvs[0] - ppvs[1] if ppvs else 0
    return changes | {
        "methods": results.methods | {basis: method},
        "differences": [
            row
            if "year" in row.levels
            else row.model_copy(
                update={
                    "corrected": shortened(row.corrected, 2),
                    "corrected_ratio": row.corrected_ratio and shortened(row.corrected_ratio, 3),
                    "coding_sensitivity": _in_points(row.coding_sensitivity),
                }
            )
            for row in results.differences
        ],
        "characteristics": [
            row.model_copy(
                update={
                    "uncoded_cases": significant(
                        max(row.uncoded_cases + excess * (row.coded or 0), 0), 2
                    )
                }
            )
            if row.uncoded_cases is not None
            else row
            for row in results.characteristics
        ],
        "review_plan": [shortened(row, 2) for row in results.review_plan],
    }


def _in_points(gap: Contrast) -> Contrast:
    return gap.model_copy(update={name: round(x, 2) for name, x in gap if isinstance(x, float)})


def _algorithm(
    row: Algorithm,
    population: Population,
    small: Small,
    withheld: bool,
    coarse: bool,
    ppv_bounds: Bounds | None,
) -> Algorithm:
    """Its size is rounded, since two algorithms, or one and the label, may differ by a few."""
    persons, coded, all_coded = row.persons or 0, row.coded or 0, population.coded or 0
    unlabelled = (population.persons or 0) - all_coded
    cells = coded, all_coded - coded, persons - coded, unlabelled - (persons - coded)
    if withheld or small(persons) or small(all_coded) or small(unlabelled):
        return Algorithm(basis=row.basis, persons=None, coded=None)
    coarse = coarse or any(map(small, (*cells, row.smallest_count or 0)))
    measures = {}
    for name in MEASURES:
        if found := getattr(row, name):
            decimals = 2 if coarse or name in ("sensitivity", "ppv") else 3
            estimate, limits = (
                round(found.estimate, decimals),
                outward(found.lower, found.upper, 10**-decimals),
            )
            if ppv_bounds and name == "ppv":
                lower, upper = (
                    min(found.lower, ppv_bounds.lower),
                    max(found.upper, ppv_bounds.upper),
                )
                estimate, limits = None, outward(lower, upper)
            elif ppv_bounds and name == "sensitivity":
                estimate, limits = (
                    round(found.estimate * 20) / 20,
                    outward(found.lower, found.upper),
                )
            measures[name] = found.model_copy(update={"estimate": estimate, **dict(limits)})
    size = max(ALGORITHM_STEP * round(persons / ALGORITHM_STEP), ALGORITHM_STEP) if persons else 0
    return row.model_copy(update={"persons": size, **measures}) if small(1) else row
