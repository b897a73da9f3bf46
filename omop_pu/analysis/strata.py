"""The strata that a study asks for, with the differences between them and their trends."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from omop_pu.analysis import summaries
from omop_pu.analysis.breakdown import Breakdown, Cell
from omop_pu.analysis.inputs import Year
from omop_pu.analysis.settings import Settings
from omop_pu.analysis.standardised import standardised
from omop_pu.results.models import (
    Contrast,
    Difference,
    Estimate,
    Population,
    Prevalence,
    Stratum,
    Trend,
)
from omop_pu.stats.intervals import Interval
from omop_pu.validation import checks
from omop_pu.validation.contrasts import MEASURES, change, difference
from omop_pu.validation.parts import Part, Whole, estimate_part, unscored_part

# A stratum makes these checks on its own persons.
OWN_CHECKS = ("weak_signal",)


@dataclass(frozen=True, eq=False)
class _Found:
    stratum: Stratum
    part: Part | None


@dataclass(frozen=True, eq=False)
class Stratifier:
    settings: Settings
    total_checks: Sequence[checks.Check]
    leak_factor: float = 1.0
    """How much higher the total's estimate is without its leaking features."""

    def results(self, period: Breakdown, years: Sequence[Year]) -> dict[str, Any]:
        """Fields of the results."""
        by_year = [(year, self._breakdown(year)) for year in years]
        found: dict[str, list[Any]] = {"strata": [], "differences": [], "trends": []}
        for names in self.settings.strata.distinct_by:
            if "year" in names:
                table = [each for pair in by_year for each in self._year_strata(names, *pair)]
            else:
                table = list(self._strata(names, period))
            found["strata"] += [each.stratum for each in table]
            for name in names:
                for series in _series(table, name):
                    if name == "year":
                        found["trends"] += self._trend(series)
                    else:
                        found["differences"] += self._differences(series, name)
        return found

    def _breakdown(self, year: Year) -> Breakdown | None:
        if year.persons is None:
            return None
        total, whole = unscored_part(year.persons["coded"].to_numpy(dtype=bool)), None
        if year.scores and checks.verdict_of(self.total_checks) != "not_estimable":
            total = estimate_part(year.scores, self.settings.seed)
            if total.estimable:
                whole = Whole(year.scores, total.uncoded, self.settings.seed)
        return Breakdown(year.persons, self.settings.strata.age_groups, total, whole)

    def _year_strata(
        self, names: Sequence[str], year: Year, breakdown: Breakdown | None
    ) -> Iterator[_Found]:
        if breakdown:
            yield from self._strata(names, breakdown, year)
        elif list(names) == ["year"]:
            stratum = Stratum(
                levels={"year": str(year.year)},
                population=Population(persons=None, coded=None),
                prevalence=Prevalence(coded=Estimate()),
                verdict="not_estimable",
                warnings=summaries.notices(year.checks),
            )
            yield _Found(stratum, None)

    def _strata(
        self, names: Sequence[str], breakdown: Breakdown, year: Year | None = None
    ) -> Iterator[_Found]:
        factors = {name: name.removesuffix("_group") for name in names if name != "year"}
        above = [*(year.checks if year else ())]
        if year and not breakdown.whole:
            above += breakdown.by()[()].part.checks
        above += [check for check in self.total_checks if check.code not in OWN_CHECKS]
        for key, cell in breakdown.by(*factors.values()).items():
            open_checks = [each for each in (*cell.part.checks, *above) if each.status != "passed"]
            prevalence = self._prevalence(breakdown, cell)
            in_standard = standardised(
                breakdown,
                dict(zip(factors.values(), key, strict=True)),
                prevalence,
                self.settings.strata.standard_population,
                self.settings.min_age,
            )
            levels = dict(zip(factors, key, strict=True)) | {"year": str(year and year.year)}
            stratum = Stratum(
                levels={name: levels[name] for name in names},
                population=Population(persons=cell.part.persons, coded=cell.part.coded),
                prevalence=prevalence.model_copy(update={"standardised": in_standard}),
                verdict=checks.verdict_of(open_checks),
                warnings=summaries.notices(open_checks),
            )
            yield _Found(stratum, cell.part)

    def _prevalence(self, breakdown: Breakdown, cell: Cell) -> Prevalence:
        part = cell.part
        if not (breakdown.whole and part.estimable):
            return Prevalence(coded=Estimate.model_validate(part.coded_prevalence))
        scores = breakdown.whole.scores.take(cell.rows)
        return summaries.summarise_prevalence(
            part, part.prevalence, scores, "roc_mixture", self.settings, self.leak_factor
        )

    def _differences(self, series: list[_Found], factor: str) -> Iterator[Difference]:
        """Each level against the largest."""
        parts = [(each.stratum, each.part) for each in series if each.part and each.part.estimable]
        if not parts:
            return
        reference, largest = max(parts, key=lambda each: each[1].persons)
        for stratum, part in parts:
            if stratum is not reference:
                gaps = {name: difference(part, largest, each) for name, each in MEASURES.items()}
                gaps["corrected"] = gaps["corrected"].scaled(self.settings.ppv)
                yield Difference(
                    factor=factor,
                    levels=stratum.levels,
                    reference=reference.levels,
                    **{name: _contrast(gap, 0) for name, gap in gaps.items()},
                )

    def _trend(self, series: list[_Found]) -> Iterator[Trend]:
        years = {
            int(each.stratum.levels["year"]): each.part
            for each in series
            if each.part and each.part.estimable
            if all(warning.code != "partial_year" for warning in each.stratum.warnings)
        }
        if len(years) > 1:
            yield Trend(
                levels={k: level for k, level in series[0].stratum.levels.items() if k != "year"},
                years=list(years),
                **{name: _contrast(change(years, each), 1) for name, each in MEASURES.items()},
            )


def _series(table: Sequence[_Found], name: str) -> list[list[_Found]]:
    """The strata that differ in nothing but this factor."""
    series = defaultdict(list)
    for each in table:
        series[tuple(v for k, v in each.stratum.levels.items() if k != name)].append(each)
    return list(series.values())


def _contrast(found: Interval, no_difference: float) -> Contrast:
    return Contrast.of(found.estimate, found.lower, found.upper, no_difference)
