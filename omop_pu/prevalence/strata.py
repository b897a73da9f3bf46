"""The prevalence in the total and in each stratum, with the differences and trends between them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from omop_pu.estimation.inputs import Flags, Floats
from omop_pu.prevalence.analysis import Analysis, PartResults
from omop_pu.prevalence.answers import FEW_ANSWERS
from omop_pu.prevalence.breakdown import Breakdown, Group, Levels, ends_of, summary
from omop_pu.prevalence.contrasts import Readings, difference, ratio, readings_of
from omop_pu.prevalence.design_based import DesignDraws
from omop_pu.prevalence.evidence import Evidence
from omop_pu.prevalence.small_groups import smallest
from omop_pu.prevalence.standardisation import disparity, in_standard
from omop_pu.results.counts import Population
from omop_pu.results.estimate import Contrast, Estimate, overlap, proportion
from omop_pu.results.models import (
    Basis,
    DesignBased,
    Difference,
    Headline,
    Prevalence,
    Stratum,
    Trend,
)
from omop_pu.study.groups import OUTSIDE_GROUP, WEIGHT, factor_of
from omop_pu.validation import checks
from omop_pu.validation.checks import MIN_PERSONS, Check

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


class _Draws(NamedTuple):
    """The total or one stratum, under each of a part's models."""

    group: Group
    from_records: Group | None
    from_answers: Group | None
    design_based: DesignDraws | None
    answers: int | None
    """Its persons who have one. None for a year, since the answers are of the whole period."""


class _Row(NamedTuple):
    stratum: Stratum
    draws: _Draws
    part: Part


def answer_checks(prevalence: Prevalence) -> Iterator[Check]:
    """Judge an estimate that rests on charts or tests."""
    if prevalence.corrected:
        yield checks.precision_check(prevalence.corrected)
    if prevalence.design_based:
        agree = overlap(prevalence.corrected, prevalence.design_based)
        yield checks.judged("design_based_disagrees", not agree)


@dataclass(frozen=True, eq=False)
class Stratifier:
    analysis: Analysis
    evidence: Evidence
    period: Part

    @cached_property
    def basis(self) -> Basis:
        return self.evidence.basis

    @cached_property
    def answered(self) -> Flags:
        assert self.period.breakdown is not None
        return self.evidence.answered(len(self.period.breakdown.persons))

    def total(self) -> Prevalence:
        return self._prevalence(self.period, self._draws(self.period, [])[()], {}, True)

    def strata(self, years: Sequence[Part], total_checks: Sequence[Check]) -> PartResults:
        results = PartResults()
        for names in self.analysis.assumed.by:
            table: list[_Row] = []
            for part in years if "year" in names else [self.period]:
                rows = list(self._rows(names, part, total_checks)) if part.breakdown else []
                results.strata.extend(row.stratum for row in rows)
                if part.breakdown is None and list(names) == ["year"]:
                    results.strata.append(_unread_year(part))
                table += [row for row in rows if row.stratum.prevalence.corrected]
            for name in names:
                series: dict[object, list[_Row]] = defaultdict(list)
                for row in table:
                    series[tuple(x for k, x in row.stratum.levels.items() if k != name)].append(row)
                for rows in series.values():
                    if name == "year":
                        results.trends.extend(_trend(rows))
                    else:
                        results.differences.extend(_differences(rows, name))
        return results

    def _draws(self, part: Part, factors: Sequence[str]) -> dict[Levels, _Draws]:
        assert part.breakdown is not None
        groups = part.breakdown.by(*factors)

        def under(other: Breakdown | None) -> Mapping[Levels, Group]:
            if other is None:
                return {}
            return groups if other is part.breakdown else other.by(*factors)

        from_records = under(part.from_records)
        from_answers = under(part.from_answers)
        is_period = part.breakdown is self.period.breakdown
        charts = self.evidence.charts if is_period and self.basis == "review" else None
        draws = {}
        for key, group in groups.items():
            rng = part.breakdown.rng(f"design {factors} {key}")
            draws[key] = _Draws(
                group=group,
                from_records=from_records.get(key),
                from_answers=from_answers.get(key),
                design_based=charts.weighted_answers.prevalence(group.rows, rng)
                if charts
                else None,
                answers=int(self.answered[group.rows].sum()) if is_period else None,
            )
        return draws

    def _rows(self, names: Sequence[str], part: Part, above: Sequence[Check]) -> Iterator[_Row]:
        own = [name for name in names if name != "year"]
        # Each stratum is set against its own design-based estimate.
        above = [check for check in above if check.code != "design_based_disagrees" or not own]
        for key, draws in self._draws(part, [factor_of(name) for name in own]).items():
            known = dict(zip(own, key, strict=True)) | {"year": str(part.year)}
            levels = {name: known[name] for name in names}
            made = list(self._checks(draws, part))
            enough = checks.verdict_of(made) != "not_estimable"
            prevalence = self._prevalence(part, draws, levels, enough)
            if self.basis != "records":
                made += answer_checks(prevalence)
            made = [each for each in (*made, *part.checks, *above) if each.status != "passed"]
            group = draws.group
            stratum = Stratum(
                levels=levels,
                population=Population(persons=len(group.rows), coded=group.coded_persons),
                prevalence=prevalence,
                verdict=checks.verdict_of(made) if prevalence.corrected else "not_estimable",
                warnings=checks.warnings_of(made),
            )
            yield _Row(stratum, draws, part)

    def _checks(self, draws: _Draws, part: Part) -> Iterator[Check]:
        group = draws.group
        if not part.modelled or len(group.rows) == len(self.answered):
            return
        no_sign = self.basis == "records" and not group.coded_persons
        too_few = len(group.rows) < MIN_PERSONS or no_sign
        yield checks.judged("too_few_persons", too_few, minimum=MIN_PERSONS)
        if self.basis == "records":
            yield checks.judged("few_coded", group.coded_persons < MIN_PERSONS, minimum=MIN_PERSONS)
        elif draws.answers is not None:
            few = draws.answers < FEW_ANSWERS
            yield checks.judged("few_answers.group", few, minimum=FEW_ANSWERS)

    def _prevalence(
        self, part: Part, draws: _Draws, levels: Mapping[str, str], enough: bool
    ) -> Prevalence:
        assert part.breakdown is not None
        group = draws.group
        coded = proportion(group.coded_persons, len(group.rows))
        if WEIGHT in part.breakdown.persons:
            coded = Estimate.of(ends_of(group.coded))
        modelled = part.modelled and enough
        standard = in_standard(part.breakdown, group, levels, self.analysis.assumed, modelled)
        if not modelled:
            return Prevalence(coded=coded, standardised=standard)
        design_based = None
        if design := draws.design_based:
            fewer = smallest([design.cases, design.non_cases])
            design_based = DesignBased.of(ends_of(design.prevalence), smallest_group=fewer)
        sensitivity = summary(group.coding_sensitivity)
        ppv = summary(group.predictive_value)
        return Prevalence(
            coded=coded,
            corrected=self._headline(group, self.basis),
            from_records=self._headline(draws.from_records, "records"),
            from_answers=self._headline(draws.from_answers, self.basis),
            design_based=design_based,
            coding_sensitivity=sensitivity.estimate if sensitivity else None,
            coding_sensitivity_interval=sensitivity,
            positive_predictive_value=ppv.estimate if ppv else None,
            positive_predictive_value_interval=ppv,
            uncoded_cases=summary(group.uncoded_cases),
            standardised=standard,
        )

    def _headline(self, group: Group | None, basis: Basis) -> Headline | None:
        if group is None:
            return None
        ends = ends_of(group.corrected)
        method = str(basis)
        range_only = bool(ends[2] > WIDEST_FOR_A_POINT * ends[1])
        records = self.analysis.records
        if basis == "records" and records:
            method = records.method
            range_only = range_only or not records.counted
        return Headline.of(ends, method=method, basis=basis, range_only=range_only)


def _unread_year(part: Part) -> Stratum:
    return Stratum(
        levels={"year": str(part.year)},
        population=Population(persons=None, coded=None),
        prevalence=Prevalence(coded=Estimate()),
        verdict="not_estimable",
        warnings=checks.warnings_of(part.checks),
    )


def _differences(series: Sequence[_Row], factor: str) -> Iterator[Difference]:
    """Set each level against the largest, and a group's members against the others."""

    def rank(row: _Row) -> tuple[bool, int]:
        return row.stratum.levels[factor] == OUTSIDE_GROUP, len(row.draws.group.rows)

    reference = max(series, key=rank)
    for row in series:
        if row is not reference:
            yield _difference(row, reference, factor)


def _difference(row: _Row, reference: _Row, factor: str) -> Difference:
    one = row.draws.group
    other = reference.draws.group
    answered = min(row.draws.answers or 0, reference.draws.answers or 0) >= FEW_ANSWERS
    coded_ratio = ratio(one.coded, other.coded)
    readings = None if answered else readings_of(coded_ratio)
    design_based_ratio = None
    if (first := row.draws.design_based) and (second := reference.draws.design_based):
        design_based_ratio = ratio(first.prevalence, second.prevalence)
    standardised = None
    if len(row.stratum.levels) == 1 and row.part.breakdown:
        standardised = disparity(row.part.breakdown, factor_of(factor), one, other, answered)
    return Difference(
        factor=factor,
        levels=row.stratum.levels,
        reference=reference.stratum.levels,
        coded=difference(one.coded, other.coded),
        corrected=difference(one.corrected, other.corrected, readings),
        coding_sensitivity=difference(one.coding_sensitivity, other.coding_sensitivity, readings),
        coded_ratio=coded_ratio,
        corrected_ratio=ratio(one.corrected, other.corrected, readings),
        design_based_ratio=design_based_ratio,
        standardised=standardised,
    )


def _trend(series: Sequence[_Row]) -> Iterator[Trend]:
    """Give the last whole year over the first, on a line through the logarithms of all.

    Charts and tests speak of the whole period, so even with them a trend rests on the records.
    """
    whole = [row for row in series if all(x.code != "partial_year" for x in row.part.checks)]
    years = [int(row.stratum.levels["year"]) for row in whole]
    if len(years) < 2:
        return

    def change(of_years: Sequence[Floats], readings: Readings | None) -> Contrast:
        draws = np.array(of_years)
        ratios = np.exp(Trend.weights(years) @ np.log(np.maximum(draws, 1e-12)))
        contrast = ratio(ratios, np.ones_like(ratios), readings) if draws[:, 0].min() > 0 else None
        return contrast or Contrast(direction="unclear")

    groups = [row.draws.group for row in whole]
    coded = change([group.coded for group in groups], None)
    readings = readings_of(coded)
    yield Trend(
        levels={name: level for name, level in whole[0].stratum.levels.items() if name != "year"},
        years=years,
        coded=coded,
        corrected=change([group.corrected for group in groups], readings),
        coding_sensitivity=change([group.coding_sensitivity for group in groups], readings),
    )
