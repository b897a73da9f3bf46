"""The rows of the table of estimates for one group: the whole population, or a stratum."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from omop_pu.estimation.inputs import Floats
from omop_pu.prevalence.analysis import Analysis
from omop_pu.prevalence.answers import FEW_ANSWERS
from omop_pu.prevalence.breakdown import Breakdown, Group, summary
from omop_pu.prevalence.design_based import DesignDraws, WeightedAnswers
from omop_pu.prevalence.standardisation import placement
from omop_pu.results.estimate import proportion
from omop_pu.results.models import Basis
from omop_pu.results.rows import EstimateRow, Estimator, Kind, smallest
from omop_pu.study.groups import has_table_weights
from omop_pu.validation.checks import Check

WIDEST_FOR_A_POINT = 6.0
"""Beyond this ratio of its limits, an interval leaves its estimate meaningless."""


class Part(NamedTuple):
    """The whole period or one year."""

    breakdown: Breakdown | None
    """Under the model with every term. None for a year that could not be read."""
    from_records: Breakdown | None
    """Under the model of the records alone, if they allow an estimate."""
    modelled: bool
    """Otherwise its model takes the codes for the cases, and gives only the coded figures."""
    checks: Sequence[Check] = ()
    year: int | None = None
    from_answers: Breakdown | None = None
    """Under the model of the answers alone."""


class Drawn(NamedTuple):
    draws: Floats
    """The estimate comes first."""
    smallest_group: int | None = None
    upper: float | None = None
    """In place of the draws' own upper limit."""


@dataclass(frozen=True, eq=False)
class GroupRows:
    """One group of a breakdown, under each model that gives it an estimate."""

    analysis: Analysis
    basis: Basis
    breakdown: Breakdown
    levels: Mapping[str, str]
    group: Group
    models: Mapping[Estimator, Group]
    """Empty where only the codes can be counted."""
    charts: WeightedAnswers | None
    smallest_by_weight: int | None

    @cached_property
    def blank(self) -> EstimateRow:
        """A row that says whom the estimates describe."""
        return EstimateRow(
            levels=self.levels,
            basis=self.basis,
            persons=self.group.persons,
            coded=self.group.coded_persons,
            smallest_group=self.smallest_by_weight,
        )

    @cached_property
    def drawn(self) -> dict[Kind, Drawn]:
        """The draws of each crude estimate, from which contrasts are made too."""
        drawn: dict[Kind, Drawn] = {("prevalence", "coded"): Drawn(self.group.coded)}
        for estimator, group in self.models.items():
            drawn["prevalence", estimator] = Drawn(group.corrected)
        if not self.models:
            return drawn
        drawn["coding_sensitivity", "corrected"] = Drawn(self.group.coding_sensitivity)
        drawn["positive_predictive_value", "corrected"] = Drawn(self.group.predictive_value)
        drawn["uncoded_cases", "corrected"] = Drawn(self.group.uncoded_cases)
        if self.analysis.fitted.time_at_risk:
            drawn["coding_specificity", "corrected"] = Drawn(self.group.coding_specificity)
        design = self._design_based()
        if design is None:
            return drawn
        of_coded = design.answers[1]
        of_cases = design.answers[:, 1]
        drawn["prevalence", "design_based"] = _prevalence_by_design(design)
        if of_coded[1] and not of_coded[0]:
            # No logistic model reaches a PPV of 1, but no chart speaks against it.
            drawn["positive_predictive_value", "corrected"] = Drawn(
                self.group.predictive_value, upper=1.0
            )
        if of_coded.sum() >= FEW_ANSWERS:
            ppv = Drawn(design.group.predictive_value, smallest(of_coded))
            sensitivity = Drawn(design.group.coding_sensitivity, smallest([*of_coded, *of_cases]))
            drawn["positive_predictive_value", "design_based"] = ppv
            drawn["coding_sensitivity", "design_based"] = sensitivity
        return drawn

    @cached_property
    def rows(self) -> list[EstimateRow]:
        rows = [*self._summaries(self.drawn), *self._standardised()]
        if not has_table_weights(self.breakdown.persons):
            rows[0] = rows[0].with_value(proportion(self.group.coded_persons, self.group.persons))
        return rows

    def _summaries(self, drawn: Mapping[Kind, Drawn]) -> Iterator[EstimateRow]:
        for (quantity, estimator), (draws, smallest_group, upper) in drawn.items():
            if value := summary(draws, smallest_group):
                value = value.model_copy(update={"upper": upper or value.upper})
                row = self.blank.of_kind(quantity, estimator).with_value(value)
                is_modelled = quantity == "prevalence" and estimator in self.models
                yield self._with_method(row) if is_modelled else row

    def _with_method(self, row: EstimateRow) -> EstimateRow:
        _, lower, upper = row.interval.ends
        too_wide = bool(upper > WIDEST_FOR_A_POINT * lower)
        records = self.analysis.records
        if row.basis == "records" and records:
            return replace(row, method=records.method, range_only=too_wide or not records.counted)
        return replace(row, method=row.basis, range_only=too_wide)

    def _design_based(self, multipliers: Floats | float = 1.0) -> DesignDraws | None:
        if self.charts is None:
            return None
        rng = self.breakdown.rng(f"design {dict(self.levels)}")
        return self.charts.draws(self.group.rows, self.breakdown.model.coded, rng, multipliers)

    def _standardised(self) -> Iterator[EstimateRow]:
        """A stratum of one sex is standardised by age alone. One of an age group is not at all."""
        assumed = self.analysis.assumed
        if "age_group" in self.levels or not assumed.strata.standard_population:
            return
        rows = self.group.rows
        placed = placement(self.breakdown.persons[["sex", "age"]].iloc[rows], self.levels, assumed)
        if isinstance(placed, str):
            yield replace(self.blank.of_kind("standardised_prevalence", "coded"), why_not=placed)
            return
        inside = placed.cells >= 0
        weights = self.breakdown.model.weights[rows]
        is_counted = self.breakdown.is_counted_by(self.levels)
        standard = self.breakdown.standardised(
            rows[inside], placed.cells[inside], placed.weights, is_counted
        )
        drawn: dict[Kind, Drawn] = {("standardised_prevalence", "coded"): Drawn(standard.coded)}
        if self.models:
            drawn["standardised_prevalence", "corrected"] = Drawn(standard.corrected)
            if design := self._design_based(placed.multipliers(weights)):
                drawn["standardised_prevalence", "design_based"] = _prevalence_by_design(design)
        swaying = placed.swaying(weights)
        for row in self._summaries(drawn):
            yield replace(row, smallest_group=smallest([row.smallest_group, swaying]))


def _prevalence_by_design(design: DesignDraws) -> Drawn:
    return Drawn(design.group.corrected, smallest(design.answers.sum(axis=0)))
