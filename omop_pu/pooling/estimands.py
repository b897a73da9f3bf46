"""Reads from a site's rows of estimates what can be pooled, and what each estimate is of."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from omop_pu.pooling.site_terms import TermKey, site_terms
from omop_pu.results.comparison import Kind, Scale
from omop_pu.results.layout import estimate_table
from omop_pu.results.models import SharedResults
from omop_pu.results.rows import (
    EstimateRow,
    Estimator,
    LevelsKey,
    Quantity,
    levels_key,
)
from omop_pu.study.model import Study

POOLED: dict[Quantity, Kind] = {
    "prevalence": "prevalence",
    "standardised_prevalence": "standardised",
    "prevalence_ratio": "ratio",
    "algorithm_accuracy": "algorithm",
}
"""The quantities that are pooled, besides the terms of regressions."""
OF_NEW_CASES: dict[Quantity, Kind] = {
    "rate": "rate",
    "risk": "risk",
    "rate_ratio": "rate_ratio",
    "risk_ratio": "risk_ratio",
}
"""Their coded and their corrected estimates are pooled apart, since many sites have only one."""
RATIOS = ("ratio", "risk_ratio", "rate_ratio")
LEAST_RATIO = 1e-6
"""A ratio of 0 has no inverse."""


class Estimand(NamedTuple):
    """What an estimate is of. Sites are pooled where all of it agrees."""

    kind: Kind
    levels: LevelsKey = ()
    reference: LevelsKey = ()
    name: str | None = None
    term: str | None = None
    measure: str | None = None
    definition: str = ""
    """Of the standard population or the algorithm, which a name alone does not settle."""

    @classmethod
    def of_term(cls, key: TermKey) -> "Estimand":
        return cls("regression", (), key.reference or (), key.formula, key.name, key.measure)

    @property
    def term_key(self) -> TermKey:
        return TermKey(self.name or "", self.measure or "", self.term or "", self.reference)

    @property
    def is_contrast(self) -> bool:
        return self.kind in (*RATIOS, "regression")

    @property
    def scale(self) -> Scale:
        if not self.is_contrast and self.kind != "rate":
            return "share"
        return "difference" if self.measure == "difference" else "ratio"

    def opposite(self) -> "Estimand | None":
        """Give the same two groups in the other order, if it contrasts two."""
        if self.kind in RATIOS:
            return self._replace(levels=self.reference, reference=self.levels)
        if self.kind == "regression" and (key := self.term_key.opposite()):
            return Estimand.of_term(key)
        return None


class SiteEstimate(NamedTuple):
    """One site's estimates of one estimand."""

    sources: list[EstimateRow]
    """Independent of each other, with the better first."""
    coded: EstimateRow | None = None
    """The same if the coded were the cases."""

    def inverted(self, scale: Scale) -> "SiteEstimate":
        """Give the contrast with its two groups exchanged."""
        sources = [_inverted(row, scale) for row in self.sources]
        return SiteEstimate(sources, _inverted(self.coded, scale) if self.coded else None)


def site_estimates(results: SharedResults) -> Iterator[tuple[Estimand, SiteEstimate]]:
    """Give each of a site's estimates that can be pooled."""
    by_estimand: dict[Estimand, dict[Estimator, EstimateRow]] = defaultdict(dict)
    for row in estimate_table(results):
        if results.time_at_risk and row.quantity in OF_NEW_CASES and row.is_complete:
            yield _of_new_cases(row, results.time_at_risk.risk_days), SiteEstimate([row])
        elif row.quantity in POOLED and not (results.time_at_risk and row.quantity == "prevalence"):
            by_estimand[_estimand(row, results.study)][row.estimator] = row
    for key, row in site_terms(results):
        if key.comparable:
            by_estimand[Estimand.of_term(key)][row.estimator] = row
    for estimand, by_estimator in by_estimand.items():
        sources = _independent_sources(by_estimator)
        coded = by_estimator.get("coded")
        has_coded = coded and coded.is_complete and estimand.kind != "prevalence"
        if sources:
            yield estimand, SiteEstimate(sources, coded if has_coded else None)


def _of_new_cases(row: EstimateRow, risk_days: int) -> Estimand:
    kind = OF_NEW_CASES[row.quantity]
    name = f"within {risk_days:,} days" if kind.startswith("risk") else None
    reference = levels_key(row.reference or {})
    return Estimand(kind, levels_key(row.levels), reference, name, measure=row.estimator)


def _estimand(row: EstimateRow, study: Study | None) -> Estimand:
    kind = POOLED[row.quantity]
    definition = ""
    if study and kind == "standardised":
        definition = repr(study.strata.standard_population)
    if study and kind == "algorithm" and row.name in study.algorithms:
        definition = study.algorithms[row.name].model_dump_json()
    return Estimand(
        kind,
        levels_key(row.levels),
        levels_key(row.reference or {}),
        name=row.name,
        measure=row.measure,
        definition=definition,
    )


def _independent_sources(rows: Mapping[Estimator, EstimateRow]) -> list[EstimateRow]:
    """Take the answers and the records apart where a site shares them so, to count nothing twice.

    A design-based estimate rests on the same charts as the answers, and is never pooled.
    """
    wanted: list[Estimator] = ["corrected"]
    if "from_answers" in rows:
        wanted = ["from_answers", "from_records"]
    return [rows[each] for each in wanted if each in rows and rows[each].is_complete]


def _inverted(contrast: EstimateRow, scale: Scale) -> EstimateRow:
    ends = contrast.interval.ends
    inverse = -ends if scale == "difference" else 1 / ends.clip(LEAST_RATIO)
    estimate, upper, lower = inverse.tolist()
    return replace(contrast, estimate=estimate, lower=lower, upper=upper)
