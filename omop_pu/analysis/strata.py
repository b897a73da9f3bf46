"""The strata that a study asks for, with the differences between them and their trends."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import mode
from typing import ClassVar, NamedTuple

from omop_pu.analysis import summaries
from omop_pu.analysis.breakdown import Breakdown, Cell
from omop_pu.analysis.disparities import contrast, crude_contrasts, standardised_contrasts
from omop_pu.analysis.headline import range_rule
from omop_pu.analysis.settings import Assumptions
from omop_pu.analysis.standardised import standardised
from omop_pu.analysis.years import Year
from omop_pu.results.models import (
    Difference,
    Estimate,
    Population,
    Prevalence,
    Stratum,
    Trend,
)
from omop_pu.validation import checks
from omop_pu.validation.contrasts import MEASURES, change
from omop_pu.validation.gamma import gamma_curve
from omop_pu.validation.groups import OUTSIDE_GROUP, factor_of
from omop_pu.validation.plausible import RangeRule
from omop_pu.validation.subgroups import (
    EstimatedTotal,
    counted_subgroup,
)

# A stratum makes these checks on its own persons.
OWN_CHECKS = ("weak_signal",)


class StrataResults(NamedTuple):
    strata: list[Stratum]
    differences: list[Difference]
    trends: list[Trend]


@dataclass(frozen=True, eq=False)
class _Row:
    stratum: Stratum
    cell: Cell | None


@dataclass(frozen=True, eq=False)
class Stratifier:
    assumed: Assumptions
    total_checks: Sequence[checks.Check]
    headline: str | None = None
    seed: int = 0
    rule: RangeRule | None = None
    """The total's. A year has its own, with the total's `doubts`."""
    doubts: Sequence[float] = ()
    widest_interval: ClassVar[float] = 1.2

    def results(self, period: Breakdown, years: Sequence[Year]) -> StrataResults:
        by_year = [(year, self._breakdown(year)) for year in years]
        found = StrataResults([], [], [])
        for names in self.assumed.by:
            if "year" in names:
                table = [each for pair in by_year for each in self._year_strata(names, *pair)]
            else:
                table = list(self._strata(names, period))
            found.strata.extend([each.stratum for each in table])
            for name in names:
                for series in _series(table, name):
                    if name == "year":
                        found.trends.extend(self._trend(series))
                    else:
                        found.differences.extend(self._differences(series, name, period))
        return found

    def _breakdown(self, year: Year) -> Breakdown | None:
        if year.persons is None:
            return None
        ages, seed = self.assumed.strata.age_groups, self.seed
        total = counted_subgroup(year.persons["coded"].to_numpy(dtype=bool))
        if year.scores and checks.verdict_of(self.total_checks) != "not_estimable":
            total, method = year.estimate(self.headline, seed)
            if total.estimable:
                return Breakdown.estimated(year.persons, ages, total, year.scores, method, seed)
        return Breakdown(year.persons, ages, total, None)

    def _year_strata(
        self, names: Sequence[str], year: Year, breakdown: Breakdown | None
    ) -> Iterator[_Row]:
        if breakdown:
            yield from self._strata(names, breakdown, year)
        elif list(names) == ["year"]:
            stratum = Stratum(
                levels={"year": str(year.year)},
                population=Population(persons=None, coded=None),
                prevalence=Prevalence(coded=Estimate()),
                verdict="not_estimable",
                warnings=checks.warnings_of(year.checks),
            )
            yield _Row(stratum, None)

    def _strata(
        self, names: Sequence[str], breakdown: Breakdown, year: Year | None = None
    ) -> Iterator[_Row]:
        factors = {name: factor_of(name) for name in names if name != "year"}
        above = [*(year.checks if year else ())]
        if year and not breakdown.model:
            above += breakdown.by()[()].group.checks
        above += [check for check in self.total_checks if check.code not in OWN_CHECKS]
        for key, cell in breakdown.by(*factors.values()).items():
            own = [*cell.group.checks]
            if cell.group.estimable:
                own.append(checks.precision_check(cell.group.prevalence, self.widest_interval))
            open_checks = [each for each in (*own, *above) if each.status != "passed"]
            prevalence = self.prevalence(breakdown, cell, year)
            in_standard = standardised(
                breakdown,
                dict(zip(factors.values(), key, strict=True)),
                prevalence,
                self.assumed.strata.standard_population,
                self.assumed.min_age,
            )
            levels = dict(zip(factors, key, strict=True)) | {"year": str(year and year.year)}
            stratum = Stratum(
                levels={name: levels[name] for name in names},
                population=Population(persons=cell.group.persons, coded=cell.group.coded),
                prevalence=prevalence.model_copy(update={"standardised": in_standard}),
                verdict=checks.verdict_of(open_checks),
                warnings=checks.warnings_of(open_checks),
            )
            yield _Row(stratum, cell)

    def prevalence(self, breakdown: Breakdown, cell: Cell, year: Year | None) -> Prevalence:
        group, model, rule = cell.group, breakdown.model, self.rule
        if model and year:
            rule = range_rule(year.coding, breakdown.by()[()].group.cases[0], self.doubts)
        if not (isinstance(model, EstimatedTotal) and rule and group.estimable):
            return Prevalence(coded=Estimate.model_validate(group.coded_prevalence))
        anchor = group.cases[0] if model.method == "roc_mixture" else None
        curve = gamma_curve(model.scores.take(cell.rows), self.assumed.gamma, anchor)
        return summaries.summarise_prevalence(
            group, group.prevalence, model.method, rule, curve, self.assumed.ppv
        )

    def _differences(
        self, series: list[_Row], factor: str, period: Breakdown
    ) -> Iterator[Difference]:
        """Each level against the largest, and a group's members against the others."""
        cells = [(x.stratum.levels, x.cell) for x in series if x.cell and x.cell.group.estimable]
        if not cells:
            return
        reference, base = max(cells, key=lambda x: (x[0][factor] == OUTSIDE_GROUP, len(x[1].rows)))
        for levels, cell in cells:
            if levels is not reference:
                pair, adjusted = {levels[factor]: cell, reference[factor]: base}, None
                if len(levels) == 1:
                    adjusted = standardised_contrasts(
                        period, factor_of(factor), pair, self.assumed.ppv
                    )
                named = {"factor": factor, "levels": levels, "reference": reference}
                found = crude_contrasts(cell, base, self.assumed.ppv)
                yield Difference.model_validate({**named, **found, "standardised": adjusted})

    def _trend(self, series: list[_Row]) -> Iterator[Trend]:
        whole_years = [
            (found.method, int(each.stratum.levels["year"]), each.cell.group)
            for each in series
            if each.cell and (found := each.stratum.prevalence.corrected)
            if all(warning.code != "partial_year" for warning in each.stratum.warnings)
        ]
        # A change of method would pass for a change in the disease.
        usual = mode([method for method, _, _ in whole_years] or [""])
        years = {year: group for method, year, group in whole_years if method == usual}
        if len(years) > 1:
            levels = {k: level for k, level in series[0].stratum.levels.items() if k != "year"}
            ratios = {name: contrast(change(years, each), 1) for name, each in MEASURES.items()}
            yield Trend.model_validate({"levels": levels, "years": list(years), **ratios})


def _series(table: Sequence[_Row], name: str) -> list[list[_Row]]:
    """The strata that differ in nothing but this factor."""
    series = defaultdict(list)
    for each in table:
        series[tuple(v for k, v in each.stratum.levels.items() if k != name)].append(each)
    return list(series.values())
