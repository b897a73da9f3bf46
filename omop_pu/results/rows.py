"""The one table of estimates. Disclosure, tables, plots and pooling each have one rule for a row.

`layout` gives the rows their places in results.json, and reads them back.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Literal, NamedTuple, Self

import numpy as np

from omop_pu.results.estimate import Direction, Estimate
from omop_pu.results.models import Basis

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
    "risk",
    "rate",
    "person_years",
    "earlier_cases",
    "coding_specificity",
    "code_delay",
    "risk_difference",
    "risk_ratio",
    "rate_difference",
    "rate_ratio",
    "regression",
    "algorithm_accuracy",
    "signal_accuracy",
    "evidence_steps",
    "prior_sensitivity",
]
Estimator = Literal["coded", "corrected", "from_records", "from_answers", "design_based"]
Kind = tuple[Quantity, Estimator]
LevelsKey = tuple[tuple[str, str], ...]

ACCURACIES = ("sensitivity", "specificity", "ppv", "npv")
ALTERNATIVES: tuple[Quantity, ...] = ("evidence_steps", "prior_sensitivity")
"""The whole population's prevalence with less evidence, or with other priors."""
EVERYBODY: Mapping[str, str] = MappingProxyType({})


class ContrastOf(NamedTuple):
    quantity: Quantity
    scale: Literal["difference", "ratio"]


CONTRASTS: dict[Quantity, ContrastOf] = {
    "prevalence_difference": ContrastOf("prevalence", "difference"),
    "prevalence_ratio": ContrastOf("prevalence", "ratio"),
    "coding_sensitivity_difference": ContrastOf("coding_sensitivity", "difference"),
    "standardised_difference": ContrastOf("prevalence", "difference"),
    "standardised_ratio": ContrastOf("prevalence", "ratio"),
    "prevalence_trend": ContrastOf("prevalence", "ratio"),
    "coding_sensitivity_trend": ContrastOf("coding_sensitivity", "ratio"),
    "risk_difference": ContrastOf("risk", "difference"),
    "risk_ratio": ContrastOf("risk", "ratio"),
    "rate_difference": ContrastOf("rate", "difference"),
    "rate_ratio": ContrastOf("rate", "ratio"),
}


class RowKey(NamedTuple):
    quantity: Quantity
    estimator: Estimator
    levels: LevelsKey = ()
    reference: LevelsKey = ()
    name: str | None = None
    term: str | None = None
    measure: str | None = None
    number: int | None = None


@dataclass(frozen=True, kw_only=True)
class EstimateRow:
    """One estimate, with all that says what it is of. What is hidden or undefined is None."""

    quantity: Quantity = "prevalence"
    estimator: Estimator = "corrected"
    levels: Mapping[str, str] = field(default_factory=dict)
    """Of the stratum, by factor. Empty for the whole population."""
    reference: Mapping[str, str] | None = field(default_factory=dict)
    """The levels with which a contrast compares. None if a term's are not known."""
    years: tuple[int, ...] = ()
    """All those of a trend, whose `levels` name the last and whose `reference` names the first."""
    name: str | None = None
    """A regression's formula, or the name of an algorithm, a signal or an alternative."""
    term: str | None = None
    measure: str | None = None
    """A regression's measure, or one of `ACCURACIES`."""
    number: int | None = None
    """A regression's, counted from 1."""

    basis: Basis | Literal["counts"]
    method: str | None = None
    release: str | None = None
    """The earlier release that computed it, if it could not be computed anew."""
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    standard_error: float | None = None
    direction: Direction | None = None
    range_only: bool = False
    """Only the limits may be quoted."""
    why_not: str | None = None

    persons: int | None = None
    coded: int | None = None
    reference_persons: int | None = None
    reference_coded: int | None = None
    smallest_group: int | None = None
    """The fewest persons of whom it tells, where those four do not say."""

    @property
    def kind(self) -> Kind:
        return self.quantity, self.estimator

    @property
    def key(self) -> RowKey:
        # A term's name settles its reference levels.
        reference = () if self.term else levels_key(self.reference or {})
        levels = levels_key(self.levels)
        return RowKey(
            *self.kind, levels, reference, self.name, self.term, self.measure, self.number
        )

    @property
    def interval(self) -> Estimate:
        return Estimate(estimate=self.estimate, lower=self.lower, upper=self.upper)

    @property
    def is_complete(self) -> bool:
        """Whether it has an estimate and both limits."""
        return None not in (self.estimate, self.lower, self.upper)

    @property
    def parts(self) -> dict[RowKey, float]:
        """The estimates that a contrast sets against each other, with their weights in it."""
        if self.quantity not in CONTRASTS:
            return {}
        groups = [self.levels, self.reference or {}]
        weights = [1.0, -1.0]
        if self.years:
            groups = [{**self.levels, "year": str(year)} for year in self.years]
            weights = trend_weights(self.years).tolist()
        quantity = CONTRASTS[self.quantity].quantity
        keys = [RowKey(quantity, self.estimator, levels_key(levels)) for levels in groups]
        return dict(zip(keys, weights, strict=True))

    def of_kind(self, quantity: Quantity, estimator: Estimator) -> Self:
        """Give another kind of estimate for the same persons. It may rest on another basis."""
        row = replace(self, quantity=quantity, estimator=estimator)
        if estimator == "coded":
            return replace(row, basis="counts", range_only=False)
        if estimator == "design_based":
            return replace(row, basis="review", range_only=False)
        if estimator == "from_records":
            return replace(row, basis="records")
        return row

    def with_value(self, value: Estimate) -> Self:
        """Fill in an estimate's numbers."""
        return replace(
            self,
            estimate=value.estimate,
            lower=value.lower,
            upper=value.upper,
            standard_error=value.standard_error,
            direction=getattr(value, "direction", None),
            smallest_group=smallest([self.smallest_group, value.smallest_group]),
        )


class EstimateTable:
    """Rows that can be looked up by what they are of."""

    def __init__(self, rows: Iterable[EstimateRow]) -> None:
        self.rows = {row.key: row for row in rows}

    def __iter__(self) -> Iterator[EstimateRow]:
        return iter(self.rows.values())

    def get(
        self,
        quantity: Quantity,
        estimator: Estimator = "corrected",
        levels: Mapping[str, str] = EVERYBODY,
        reference: Mapping[str, str] = EVERYBODY,
    ) -> EstimateRow | None:
        return self.rows.get(RowKey(quantity, estimator, levels_key(levels), levels_key(reference)))

    def terms(self, number: int) -> dict[str, dict[Estimator, EstimateRow]]:
        """Give the rows of one regression, by term."""
        terms: dict[str, dict[Estimator, EstimateRow]] = {}
        for row in self:
            if row.number == number and row.term:
                terms.setdefault(row.term, {})[row.estimator] = row
        return terms


def levels_key(levels: Mapping[str, str]) -> LevelsKey:
    """Give levels in a form that can be looked up, whatever the order of their factors."""
    return tuple(sorted(levels.items()))


def trend_weights(years: Sequence[int]) -> np.ndarray:
    """Give the weights of the years' logarithms in a line's ratio of the last year to the first."""
    times = np.array(years) - np.mean(years)
    return times * np.ptp(times) / (times @ times)


def smallest(counts: Iterable[int | None]) -> int | None:
    """Give the smallest known count above 0, since an empty group tells of nobody."""
    known = [int(count) for count in counts if count is not None]
    return min((count for count in known if count > 0), default=0 if known else None)
