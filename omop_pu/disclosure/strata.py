"""Hides the small cells of the strata and of Table 1, and whatever is computed from them."""

from collections.abc import Mapping
from math import isclose
from typing import Any

from omop_pu.disclosure.contrasts import (
    Shown,
    measures_of,
    ratio_in_steps,
    restated_difference,
    restated_quotient,
)
from omop_pu.disclosure.digits import half_step, shortened, significant
from omop_pu.disclosure.hidden_cells import TOTAL, Levels, choose_hidden
from omop_pu.results.models import (
    Characteristic,
    Contrast,
    Difference,
    Disparity,
    Estimate,
    GroupRow,
    Population,
    Prevalence,
    Results,
    Standardised,
    Stratum,
    Trend,
)
from omop_pu.results.warnings import notice

COARSE_DIGITS = 2
STANDARDISED_DIGITS = 3
TREND_STEP = 0.05
HIDDEN_STRATUM = notice("small_cells.hidden_group")
COARSE_STRATUM = notice("small_cells.coarse_group")
HIDDEN_STANDARD = Standardised(
    why_not="It is hidden, because it would give back a small count. "
    "Wider age groups in the standard population may help."
)


def levels_of(row: Mapping[str, str] | Characteristic | GroupRow) -> Levels:
    if isinstance(row, Mapping):
        return frozenset(row.items())
    return frozenset({("age_group" if row.factor == "age" else row.factor, row.level)})


class StrataRule:
    """Built from unsuppressed results whose number of persons may be shown."""

    def __init__(self, results: Results, min_cell_count: int) -> None:
        self._results, self._limit = results, min_cell_count
        rows: dict[Levels, Population | Characteristic] = {
            TOTAL: results.population,
            **{levels_of(row): row for row in results.characteristics},
            **{levels_of(row.levels): row.population for row in results.strata},
        }
        self._cells = {key: (r.persons, r.coded or 0) for key, r in rows.items() if r.persons}
        self._hidden = choose_hidden(frozenset(self._cells.items()), min_cell_count)
        self._named = {
            level for key, (n, _) in self._cells.items() if n >= min_cell_count for level in key
        }
        ppv = results.prevalence.positive_predictive_value
        cases = {
            levels_of(row): (row.coded + row.uncoded_cases / ppv) / row.persons
            for row in results.characteristics
            if row.persons and row.coded and row.uncoded_cases is not None
        } | {
            levels_of(row.levels): row.prevalence.corrected.estimate / ppv
            for row in results.strata
            if row.prevalence.corrected and row.prevalence.corrected.estimate
        }
        self._lowest = {
            levels_of(row.levels): row.prevalence.plausible.lower
            for row in results.strata
            if row.prevalence.plausible
        }
        self._blank = {
            key
            for key in self._hidden.coded
            if TOTAL in self._hidden.coded
            or results.records_only is not None
            or key not in cases
            or not self._blurs(key, cases[key], ppv)
        }

    @property
    def hides_a_cell(self) -> bool:
        return bool(self._hidden.coded)

    def changes(self) -> dict[str, Any]:
        """Fields of the results."""
        results = self._results
        strata = [self._stratum(row) for row in results.strata if self._is_named(row.levels)]
        shown = {levels_of(row.levels): row.prevalence for row in strata}
        changes: dict[str, Any] = {
            "prevalence": self._with_safe_standard(results.prevalence, TOTAL),
            "strata": strata,
            "differences": list(filter(None, (self._gap(d, shown) for d in results.differences))),
            "trends": list(filter(None, map(self._trend, results.trends))),
            "characteristics": [
                self._characteristic(row) for row in results.characteristics if self._is_named(row)
            ],
        }
        if coding := results.coding:
            groups = [
                shortened(row, COARSE_DIGITS) if levels_of(row) in self._hidden.coded else row
                for row in coding.groups
                if levels_of(row) not in self._blank
            ]
            changes["coding"] = coding.model_copy(update={"groups": groups})
        return changes

    def _is_named(self, row: Mapping[str, str] | Characteristic) -> bool:
        return all(each in self._named or each[0] == "year" for each in levels_of(row))

    def _blurs(self, key: Levels, cases: float, ppv: float) -> bool:
        """Whether two digits of prevalence and sensitivity leave the coded count well open."""
        persons, coded = self._cells[key]
        low, high = 1 / ppv, 1 / ppv
        for value in (ppv * cases, coded / persons / cases):
            low *= significant(value, COARSE_DIGITS) - half_step(value, COARSE_DIGITS)
            high *= significant(value, COARSE_DIGITS) + half_step(value, COARSE_DIGITS)
        if isclose(lowest := self._lowest.get(key, 0), ppv * coded / persons):
            # The plausible range then starts at the coded share itself.
            shown, slack = significant(lowest, COARSE_DIGITS), half_step(lowest, COARSE_DIGITS)
            low, high = max(low, (shown - slack) / ppv), min(high, (shown + slack) / ppv)
        return min(coded - low * persons, high * persons - coded) > self._limit

    def _counts(self, key: Levels) -> dict[str, int | None]:
        persons, _ = self._cells[key]
        return {"persons": None if key in self._hidden.persons else persons, "coded": None}

    def _characteristic(self, row: Characteristic) -> Characteristic:
        if levels_of(row) not in self._hidden.coded:
            return row
        return row.model_copy(update={**self._counts(levels_of(row)), "uncoded_cases": None})

    def _stratum(self, row: Stratum) -> Stratum:
        key = levels_of(row.levels)
        if key not in self._hidden.coded:
            prevalence = self._with_safe_standard(row.prevalence, key)
            return row.model_copy(update={"prevalence": prevalence})
        shown = Stratum(
            levels=row.levels,
            population=Population.model_validate(self._counts(key)),
            prevalence=Prevalence(coded=Estimate()),
            verdict="not_estimable",
            warnings=[HIDDEN_STRATUM],
        )
        if key in self._blank:
            return shown
        hidden = {
            "coded": Estimate(),
            "standardised": row.prevalence.standardised and HIDDEN_STANDARD,
            "positive_predictive_value": row.prevalence.positive_predictive_value,
        }
        prevalence = shortened(row.prevalence, COARSE_DIGITS).model_copy(update=hidden)
        warnings = [*row.warnings, COARSE_STRATUM]
        return shown.model_copy(
            update={"prevalence": prevalence, "verdict": row.verdict, "warnings": warnings}
        )

    def _with_safe_standard(self, prevalence: Prevalence, key: Levels) -> Prevalence:
        """It is a second sum over the cells by sex and age, so it could give a hidden one back."""
        if not prevalence.standardised:
            return prevalence
        standard, smallest = prevalence.standardised, prevalence.standardised.smallest_count
        if self._limit > 1:
            standard = shortened(standard, STANDARDISED_DIGITS)
        if (smallest and smallest < self._limit) or self._could_pin(key):
            standard = HIDDEN_STANDARD
        return prevalence.model_copy(update={"standardised": standard})

    def _gap(self, row: Difference, shown: Mapping[Levels, Prevalence]) -> Difference | None:
        pair = levels_of(row.levels), levels_of(row.reference)
        if self._hidden.coded.isdisjoint(pair):
            return row.model_copy(update={"standardised": self._disparity(row.standardised, pair)})
        if not self._blank.isdisjoint(pair):
            return None
        one, other = (
            {
                name: Shown(value, half_step(value, COARSE_DIGITS) * (key in self._hidden.coded))
                for name, value in measures_of(shown[key]).items()
            }
            for key in pair
        )
        gaps = {
            name: restated_difference(getattr(row, name), one[name], other[name])
            for name in ("corrected", "coding_sensitivity")
        }
        ratio = restated_quotient(row.corrected_ratio, one["corrected"], other["corrected"])
        ratios = {"corrected_ratio": ratio, "coded_ratio": None, "standardised": None}
        return row.model_copy(
            update={**gaps, **ratios, "coded": Contrast(direction=row.coded.direction)}
        )

    def _disparity(self, found: Disparity | None, pair: tuple[Levels, Levels]) -> Disparity | None:
        """It is a second sum over the two groups' cells by sex and age."""
        if found is None or self._limit < 2:
            return found
        if (found.smallest_count or 0) < self._limit or any(map(self._could_pin, pair)):
            return None
        return shortened(found, STANDARDISED_DIGITS)

    def _could_pin(self, key: Levels) -> bool:
        """Whether a standardised rate's last digit could pin a hidden cell by sex and age."""
        vague = self._cells.get(key, (0, 0))[1] / 10**STANDARDISED_DIGITS
        return vague < self._limit and any(
            key < cell and dict(cell - key).keys() <= {"sex", "age_group"}
            for cell in self._hidden.coded
        )

    def _trend(self, row: Trend) -> Trend | None:
        years = [levels_of(row.levels | {"year": str(year)}) for year in row.years]
        if self._hidden.coded.isdisjoint(years):
            return row
        if not self._blank.isdisjoint(years):
            return None
        ratios = {
            name: ratio_in_steps(getattr(row, name), TREND_STEP)
            for name in ("corrected", "coding_sensitivity")
        }
        return row.model_copy(update={**ratios, "coded": Contrast(direction=row.coded.direction)})
