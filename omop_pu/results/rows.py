"""The estimates of any results as flat rows, which pooling and the exports read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from omop_pu.results.counts import Population
from omop_pu.results.estimate import Contrast, Estimate
from omop_pu.results.models import (
    Algorithm,
    Basis,
    Difference,
    Disparity,
    Headline,
    Prevalence,
    Regression,
    Results,
    Standardised,
    Trend,
)
from omop_pu.results.term_names import references_of

Quantity = Literal[
    "prevalence",
    "standardised_prevalence",
    "coding_sensitivity",
    "positive_predictive_value",
    "uncoded_cases",
    "prevalence_difference",
    "prevalence_ratio",
    "coding_sensitivity_difference",
    "standardised_difference",
    "standardised_ratio",
    "prevalence_trend",
    "coding_sensitivity_trend",
    "regression",
    "algorithm_accuracy",
    "signal_accuracy",
]
Estimator = Literal["coded", "corrected", "from_records", "from_answers", "design_based"]
LevelsKey = tuple[tuple[str, str], ...]

ACCURACIES = ("sensitivity", "specificity", "ppv", "npv")


@dataclass(frozen=True, kw_only=True)
class EstimateRow:
    """One estimate, with all that says what it is of. What is hidden or undefined is None."""

    quantity: Quantity = "prevalence"
    estimator: Estimator = "corrected"
    levels: Mapping[str, str] = field(default_factory=dict)
    """Of the stratum, by factor. Empty for the whole population."""
    reference: Mapping[str, str] | None = field(default_factory=dict)
    """The levels with which a contrast compares. None if a term's are not known."""
    name: str | None = None
    """A regression's formula, or the name of an algorithm or signal."""
    term: str | None = None
    measure: str | None = None
    """A regression's measure, or one of `ACCURACIES`."""
    basis: Basis | Literal["counts"]
    method: str | None = None
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    range_only: bool = False
    """Only the limits may be quoted."""
    persons: int | None = None
    coded: int | None = None
    reference_persons: int | None = None
    reference_coded: int | None = None

    @property
    def interval(self) -> Estimate:
        return Estimate(estimate=self.estimate, lower=self.lower, upper=self.upper)

    @property
    def is_complete(self) -> bool:
        """Whether it has an estimate and both limits."""
        return None not in (self.estimate, self.lower, self.upper)


def estimate_rows(results: Results) -> list[EstimateRow]:
    """List every estimate of the results. The rows hide nothing that the results show."""
    populations = {levels_key(each.levels): each.population for each in results.strata}
    overall = EstimateRow(
        basis=results.basis,
        range_only=_is_range_only(results.prevalence),
        persons=results.population.persons,
        coded=results.population.coded,
    )
    rows = list(_prevalence_rows(overall, results.prevalence))
    for stratum in results.strata:
        group = replace(
            overall,
            levels=stratum.levels,
            range_only=overall.range_only or _is_range_only(stratum.prevalence),
            persons=stratum.population.persons,
            coded=stratum.population.coded,
        )
        rows += _prevalence_rows(group, stratum.prevalence)
    for difference in results.differences:
        pair = _pair(results.basis, difference.levels, difference.reference, populations)
        rows += _difference_rows(pair, difference)
    for trend in results.trends:
        last_year = trend.levels | {"year": str(trend.years[-1])}
        first_year = trend.levels | {"year": str(trend.years[0])}
        rows += _trend_rows(_pair(results.basis, last_year, first_year, populations), trend)
    rows += regression_rows(results)
    for name, accuracy in results.algorithms.items():
        rows += _accuracy_rows(replace(overall, name=name), "algorithm_accuracy", accuracy)
    for name, accuracy in results.signal_accuracy.items():
        signal = results.signals.get(name)
        covered = replace(
            overall, name=name, persons=signal.covered if signal else None, coded=None
        )
        rows += _accuracy_rows(covered, "signal_accuracy", accuracy)
    return rows


def regression_rows(results: Results) -> list[EstimateRow]:
    """List the terms of every regression, from codes alone and corrected."""
    return [row for regression in results.regressions for row in _term_rows(results, regression)]


def levels_key(levels: Mapping[str, str]) -> LevelsKey:
    """Give levels in a form that can be looked up, whatever the order of their factors."""
    return tuple(sorted(levels.items()))


def _row(
    group: EstimateRow, quantity: Quantity, estimator: Estimator, value: Estimate | None
) -> Iterator[EstimateRow]:
    """Fill in an estimate, if there is one. `group` says whom it describes."""
    if value is None:
        return
    row = replace(
        group,
        quantity=quantity,
        estimator=estimator,
        estimate=value.estimate,
        lower=value.lower,
        upper=value.upper,
    )
    if estimator == "coded":
        row = replace(row, basis="counts", range_only=False)
    elif estimator == "design_based":
        row = replace(row, basis="review", range_only=False)
    elif isinstance(value, Headline):
        # The main estimate is a range wherever the total's is. Its parts speak for themselves.
        range_only = group.range_only if estimator == "corrected" else value.range_only
        row = replace(row, basis=value.basis, method=value.method, range_only=range_only)
    yield row


def _is_range_only(prevalence: Prevalence) -> bool:
    return bool(prevalence.corrected and prevalence.corrected.range_only)


def _prevalence_rows(group: EstimateRow, prevalence: Prevalence) -> Iterator[EstimateRow]:
    standardised = prevalence.standardised or Standardised()
    sensitivity = _with_limits(
        prevalence.coding_sensitivity, prevalence.coding_sensitivity_interval
    )
    ppv = _with_limits(
        prevalence.positive_predictive_value, prevalence.positive_predictive_value_interval
    )
    yield from _row(group, "prevalence", "coded", prevalence.coded)
    yield from _row(group, "prevalence", "corrected", prevalence.corrected)
    yield from _row(group, "prevalence", "from_records", prevalence.from_records)
    yield from _row(group, "prevalence", "from_answers", prevalence.from_answers)
    yield from _row(group, "prevalence", "design_based", prevalence.design_based)
    yield from _row(group, "standardised_prevalence", "coded", standardised.coded)
    yield from _row(group, "standardised_prevalence", "corrected", standardised.corrected)
    yield from _row(group, "coding_sensitivity", "corrected", sensitivity)
    yield from _row(group, "positive_predictive_value", "corrected", ppv)
    yield from _row(group, "uncoded_cases", "corrected", prevalence.uncoded_cases)


def _with_limits(estimate: float | None, interval: Estimate | None) -> Estimate | None:
    if interval is None:
        return None if estimate is None else Estimate(estimate=estimate)
    return interval.model_copy(update={"estimate": estimate})


def _pair(
    basis: Basis,
    levels: Mapping[str, str],
    reference: Mapping[str, str],
    populations: Mapping[LevelsKey, Population],
) -> EstimateRow:
    """Describe the two groups of a contrast."""
    unknown = Population(persons=None, coded=None)
    population = populations.get(levels_key(levels), unknown)
    reference_population = populations.get(levels_key(reference), unknown)
    return EstimateRow(
        levels=levels,
        reference=reference,
        basis=basis,
        # Records cannot tell a difference in disease from one in coding.
        range_only=basis == "records",
        persons=population.persons,
        coded=population.coded,
        reference_persons=reference_population.persons,
        reference_coded=reference_population.coded,
    )


def _difference_rows(pair: EstimateRow, crude: Difference) -> Iterator[EstimateRow]:
    standardised = crude.standardised or Disparity()
    yield from _row(pair, "prevalence_difference", "coded", crude.coded)
    yield from _row(pair, "prevalence_difference", "corrected", crude.corrected)
    yield from _row(pair, "prevalence_ratio", "coded", crude.coded_ratio)
    yield from _row(pair, "prevalence_ratio", "corrected", crude.corrected_ratio)
    yield from _row(pair, "prevalence_ratio", "design_based", crude.design_based_ratio)
    yield from _row(pair, "coding_sensitivity_difference", "corrected", crude.coding_sensitivity)
    yield from _row(pair, "standardised_difference", "coded", standardised.coded_difference)
    yield from _row(pair, "standardised_difference", "corrected", standardised.corrected_difference)
    yield from _row(pair, "standardised_ratio", "coded", standardised.coded_ratio)
    yield from _row(pair, "standardised_ratio", "corrected", standardised.corrected_ratio)


def _trend_rows(years: EstimateRow, trend: Trend) -> Iterator[EstimateRow]:
    yield from _row(years, "prevalence_trend", "coded", trend.coded)
    yield from _row(years, "prevalence_trend", "corrected", trend.corrected)
    yield from _row(years, "coding_sensitivity_trend", "corrected", trend.coding_sensitivity)


def _term_rows(results: Results, regression: Regression) -> Iterator[EstimateRow]:
    for name, term in regression.terms.items():
        group = EstimateRow(
            reference=references_of(regression, name, results.characteristics),
            name=regression.formula,
            term=name,
            measure=regression.measure,
            basis=results.basis,
            range_only=_is_left_open(term, results.basis),
            persons=regression.persons,
            coded=regression.coded,
        )
        yield from _row(group, "regression", "coded", term.of_codes)
        yield from _row(group, "regression", "corrected", term)


def _is_left_open(term: Contrast, basis: Basis) -> bool:
    """Tell whether a term is a range. One that hardly depends on who is a case can be clear."""
    return basis == "records" and term.direction == "unclear"


def _accuracy_rows(
    group: EstimateRow, quantity: Quantity, accuracy: Algorithm
) -> Iterator[EstimateRow]:
    for measure in ACCURACIES:
        measured = replace(group, measure=measure, basis=accuracy.basis, range_only=False)
        yield from _row(measured, quantity, "corrected", getattr(accuracy, measure))
