"""The rows of the table of estimates for the risks and rates of a study with follow-up."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.incidence.draws import DRAWS
from omop_pu.incidence.onsets import median_draws
from omop_pu.prevalence.answers import FEW_ANSWERS
from omop_pu.prevalence.breakdown import summary
from omop_pu.prevalence.contrasts import difference, ratio, readings_of
from omop_pu.prevalence.incidence_draws import IncidenceDraws, Stratification
from omop_pu.prevalence.strata import Stratified, reference_among, series_of
from omop_pu.results.counts import Population
from omop_pu.results.estimate import Estimate, proportion, rate_estimate, risk_estimate
from omop_pu.results.layout import INCIDENCE_CONTRASTS
from omop_pu.results.models import Stratum
from omop_pu.results.rows import CONTRASTS, EstimateRow, Kind, levels_key, smallest
from omop_pu.study.groups import count_of, factor_of, has_table_weights
from omop_pu.validation import checks
from omop_pu.validation.checks import Check


@dataclass(frozen=True, eq=False)
class _Group:
    """The whole population, a stratum, or the part of either's time that lies in one year."""

    draws: IncidenceDraws
    of: Stratification
    number: int
    rows: Integers
    levels: Mapping[str, str]
    is_corrected: bool

    @cached_property
    def blank(self) -> EstimateRow:
        grouping = self.of.grouping
        coded = self.draws.times.coded
        is_own = grouping.groups[coded.cases] == self.number
        has_onset = grouping.has_onset_inside(coded) > 0
        return EstimateRow(
            levels=self.levels,
            basis=self.draws.evidence.basis,
            persons=self.persons,
            coded=count_of(self.draws.modeller.persons, coded.cases[is_own & has_onset]),
        )

    @cached_property
    def persons(self) -> int:
        return count_of(self.draws.modeller.persons, self.rows)

    @cached_property
    def drawn(self) -> dict[Kind, Floats]:
        coded = self.of.coded
        drawn: dict[Kind, Floats] = {
            ("risk", "coded"): coded.risk,
            ("rate", "coded"): coded.rate,
        }
        if self.is_corrected and (corrected := self.of.corrected):
            drawn["risk", "corrected"] = corrected.risk
            drawn["rate", "corrected"] = corrected.rate
            drawn["person_years", "corrected"] = corrected.person_years
            if not self.of.grouping.year:
                drawn["earlier_cases", "corrected"] = corrected.earlier_share
        own = {kind: draws[:, self.number] for kind, draws in drawn.items()}
        return {kind: draws for kind, draws in own.items() if np.isfinite(draws[0])}

    @property
    def is_answered(self) -> bool:
        """Whether charts or a stated accuracy can tell its disease from its detection."""
        if self.draws.model is None:
            return True
        answered = self.draws.evidence.answered(len(self.draws.times.days))
        return bool(answered[self.rows].sum() >= FEW_ANSWERS)

    def estimates(self) -> Iterator[EstimateRow]:
        values = {kind: summary(draws) for kind, draws in self.drawn.items()}
        values |= self._of_the_codes()
        if not self.of.grouping.year:
            values["code_delay", "design_based"] = self._delay()
        return (self.blank.of_kind(*kind).with_value(x) for kind, x in values.items() if x)

    def _of_the_codes(self) -> dict[Kind, Estimate | None]:
        """Give the coded figures with limits that need no draws."""
        tally = self.of.tally
        own = self.number
        weight = self.of.grouping.rate_design_effects[own]
        rate = rate_estimate(tally.cases[own] / weight, tally.person_years[own] / weight)
        values: dict[Kind, Estimate | None] = {
            ("rate", "coded"): rate,
            ("person_years", "coded"): Estimate(estimate=float(tally.person_years[own])),
        }
        if ("risk", "coded") in self.drawn:
            values["risk", "coded"] = risk_estimate(tally.risk[own], tally.effective_persons[own])
        if self.of.grouping.year:
            values["prevalence", "coded"] = self._coded_share()
        return values

    def _coded_share(self) -> Estimate:
        if not has_table_weights(self.draws.modeller.persons):
            return proportion(self.blank.coded or 0, self.persons)
        weights = self.draws.times.weights[self.rows]
        share = self.of.tally.cases[self.number] / weights.sum()
        return risk_estimate(min(share, 1), weights.sum() ** 2 / (weights @ weights))

    def _delay(self) -> Estimate | None:
        if self.draws.model is None:
            return None
        rows, delays, weights = self.draws.model.onsets.delays()
        own = self.of.grouping.groups[rows] == self.number
        if own.sum() < FEW_ANSWERS:
            return None
        rng = self.draws.whole.rng(f"delay {dict(self.levels)}")
        return summary(median_draws(delays[own], weights[own], DRAWS // 4, rng), int(own.sum()))


def with_incidence(
    stratified: Stratified, draws: IncidenceDraws, total_checks: Sequence[Check]
) -> Stratified:
    """Add every group's risks and rates, and the strata of calendar years.

    Their contrasts replace those of the share of new cases, which ignores the time at risk.
    """
    assumed = draws.modeller.analysis.assumed
    strata = {levels_key(each.levels): each for each in stratified.strata}
    groups = [group for each in draws.stratifications for group in _groups(draws, each, stratified)]
    kept = [x for x in stratified.rows if not x.reference or x.quantity.startswith("coding")]
    sizes = {x.key.levels: x.smallest_group for x in kept if x.kind == ("prevalence", "coded")}
    rows = []
    for group in groups:
        # With weights, a year is taken to count as no more persons than its whole stratum does.
        size = sizes.get(levels_key({k: x for k, x in group.levels.items() if k != "year"}))
        for row in group.estimates():
            rows.append(replace(row, smallest_group=smallest([row.smallest_group, size])))
        if group.levels:
            key = levels_key(group.levels)
            strata[key] = _stratum(group, strata.get(key), total_checks)
    for names in assumed.by:
        own = [group for group in groups if group.of.names == names]
        for factor in (name for name in names if name != "year"):
            for series in series_of(own, factor):
                rows += _contrasts(series, reference_among(series, factor, assumed))
    return Stratified(list(strata.values()), [*kept, *rows])


def _groups(draws: IncidenceDraws, of: Stratification, stratified: Stratified) -> Iterator[_Group]:
    """Give each group in which somebody is at risk, as the codes have it."""
    grouping = of.grouping
    everybody = np.arange(len(grouping.groups))
    at_risk = grouping.days_inside(everybody, draws.times.days_at_risk(draws.times.coded)) > 0
    unmodelled = [x.levels for x in stratified.strata if x.verdict == "not_estimable"]
    factors = draws.modeller.factors
    for number in np.unique(grouping.groups[at_risk]).tolist():
        rows = np.flatnonzero(at_risk & (grouping.groups == number))
        levels = {
            name: str(grouping.year if name == "year" else factors[factor_of(name)].iloc[rows[0]])
            for name in of.names
        }
        too_few = levels in unmodelled or (grouping.year and len(rows) < checks.MIN_PERSONS)
        yield _Group(draws, of, number, rows, levels, draws.model is None or not too_few)


def _stratum(group: _Group, stratum: Stratum | None, total_checks: Sequence[Check]) -> Stratum:
    """Keep the verdict that the charts gave a stratum. Any other shares the total's."""
    if stratum and group.draws.model:
        return stratum
    made = [check for check in total_checks if check.status != "passed"]
    if not group.is_corrected:
        made.append(checks.warned("too_few_persons", minimum=checks.MIN_PERSONS))
    return Stratum(
        levels=dict(group.levels),
        population=Population(persons=group.blank.persons, coded=group.blank.coded),
        verdict=checks.verdict_of(made),
        warnings=checks.warnings_of(made),
    )


def _contrasts(series: Sequence[_Group], reference: _Group) -> Iterator[EstimateRow]:
    for one in (each for each in series if each is not reference):
        pair = replace(
            one.blank,
            reference=reference.levels,
            reference_persons=reference.blank.persons,
            reference_coded=reference.blank.coded,
        )
        is_answered = one.is_answered and reference.is_answered
        for quantity, estimator in INCIDENCE_CONTRASTS:
            measure, scale = CONTRASTS[quantity]
            if not all((measure, estimator) in each.drawn for each in (one, reference)):
                continue
            readings = None
            if estimator == "corrected" and not is_answered:
                coded = ratio(one.drawn[measure, "coded"], reference.drawn[measure, "coded"])
                readings = readings_of(coded)
            contrast = ratio if scale == "ratio" else difference
            draws = one.drawn[measure, estimator], reference.drawn[measure, estimator]
            if value := contrast(*draws, readings):
                yield pair.of_kind(quantity, estimator).with_value(value)
