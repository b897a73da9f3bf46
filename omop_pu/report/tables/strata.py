"""The tables of strata, their differences, their trends and their standardised prevalence."""

import re
from collections.abc import Mapping
from typing import Any

from omop_pu.report.tables.table import (
    Cell,
    Row,
    Table,
    estimate_cell,
    estimate_columns,
    limit_columns,
)
from omop_pu.report.text import basis, strata_wording, wording
from omop_pu.report.text.strata_wording import Factors, by_factors, factor_names, gap, label
from omop_pu.report.text.wording import capital, count
from omop_pu.results.models import (
    Contrasts,
    Difference,
    Disparity,
    SharedResults,
    Standardised,
    Stratum,
    Trend,
)

MEASURES = {
    "coded": "Coded prevalence",
    "corrected": "Corrected prevalence",
    "coding_sensitivity": "Coding sensitivity",
}
# A user's group may bear the name of a column that these files have anyway.
OWN_COLUMN = re.compile(
    "by|persons|verdict|warnings|method|basis|factor|reference|why_not|(first|last)_year|"
    "(coded|corrected|plausible|coding_sensitivity|from_records|standardised)(_.*)?"
)
UNCLEAR = "“Unclear” means that the interval allows both directions, not that there is no {}."


def strata_tables(results: SharedResults) -> dict[str, Table]:
    """Named after their kind and factors, as in "strata_sex_year"."""
    tables = {"standardised": _standardised(results)}
    differences = by_factors(results.differences)
    stems = strata_wording.file_stems(results)
    for factors, strata in by_factors(results.strata).items():
        name = stems[factors]
        trends = [each for each in results.trends if {*each.levels, "year"} == set(factors)]
        tables[f"strata_{name}"] = _strata(results, factors, strata)
        tables[f"differences_{name}"] = _differences(results, factors, differences.get(factors, []))
        tables[f"ratios_{name}"] = _ratios(results, factors, differences.get(factors, []))
        tables[f"trends_{name}"] = _trends(results, factors, trends)
    return tables


def _level_columns(results: SharedResults, levels: Mapping[str, str]) -> dict[str, Any]:
    """Every row of a file has the same columns. Those of other factors stay empty."""
    asked = results.study.strata.by if results.study else by_factors(results.strata)
    factors = [name for names in asked for name in names]
    columns = {
        f"group: {x}" if OWN_COLUMN.fullmatch(x) else x: levels.get(x) for x in (*factors, *levels)
    }
    return {"by": " x ".join(levels) or "overall"} | columns


def _strata(results: SharedResults, factors: Factors, strata: list[Stratum]) -> Table:
    rows = []
    for stratum in strata:
        population, prevalence = stratum.population, stratum.prevalence
        sensitivity = wording.sensitivity(prevalence)
        record = (
            _level_columns(results, stratum.levels)
            | {"persons": population.persons, "coded": population.coded}
            | estimate_columns("coded_prevalence", prevalence.coded)
            | estimate_columns("corrected_prevalence", prevalence.corrected)
            | limit_columns("plausible", prevalence.plausible)
            | estimate_columns("coding_sensitivity", sensitivity)
            | {"verdict": stratum.verdict, "warnings": " ".join(w.code for w in stratum.warnings)}
            | {"method": prevalence.corrected and prevalence.corrected.method}
            | limit_columns("coding_sensitivity_plausible", prevalence.coding_sensitivity_plausible)
            | {"basis": basis.basis_of(results, stratum.levels)}
            | estimate_columns("from_records", prevalence.from_records)
        )
        counts = f"{count(population.coded)} coded of {count(population.persons)}"
        record["why_not"] = (empty := strata_wording.empty_year(stratum)) or None
        if empty:
            counts = ""
            record |= dict.fromkeys(strata_wording.zero_counts(stratum), 0)
        elif population.coded is None:
            counts = (
                "counts hidden" if population.persons is None else f"{population.persons:,} persons"
            )
        why = strata_wording.why(stratum, results)
        rows.append(
            Row(
                record,
                Cell(label(stratum.levels), counts),
                estimate_cell(prevalence.coded, gap=empty or wording.HIDDEN),
                estimate_cell(prevalence.corrected, gap=gap(stratum)),
                wording.limits(prevalence.plausible) if prevalence.plausible else gap(stratum),
                estimate_cell(sensitivity, wording.whole_percent, gap(stratum)),
                Cell(strata_wording.VERDICTS[stratum.verdict], why and f"({why})"),
            )
        )
    coded, corrected, coding = MEASURES.values()
    note = "" if results.verdict == "supported" else "The total's warnings hold for every row too."
    if "year" in factors and basis.basis_of(results) != "records":
        note = "The years rest on records alone, and the warnings of that estimate hold for each."
    return Table(
        "strata",
        f"Prevalence and coding sensitivity by {factor_names(factors)}, with 95% intervals.",
        (capital(factor_names(factors)), coded, corrected, "Plausible range", coding, "Verdict"),
        rows,
        note,
        "wide",
    )


def _points(value: float | None) -> str:
    if value is None:
        return wording.HIDDEN
    return f"{100 * value:+.2g}" if 0.000001 < abs(value) < 0.001 else f"{100 * value:+z.2f}"


def _whole_points(value: float | None) -> str:
    return wording.HIDDEN if value is None else f"{100 * value:+z.1f}"


def _contrast_row(
    record: dict[str, Any], name: Cell, found: Contrasts, *styles: wording.Style
) -> Row:
    cells = []
    for measure, style in zip(MEASURES, styles, strict=True):
        contrast = getattr(found, measure)
        direction = contrast.direction if contrast else None
        record |= estimate_columns(measure, contrast) | {f"{measure}_direction": direction}
        text, detail = estimate_cell(contrast, style)
        cells.append(Cell(text if text == wording.HIDDEN else f"{text}, {direction}", detail))
    return Row(record, name, *cells)


def _differences(results: SharedResults, factors: Factors, differences: list[Difference]) -> Table:
    rows = [
        _contrast_row(
            _level_columns(results, each.levels)
            | {"factor": each.factor, "reference": each.reference[each.factor]}
            | {"basis": basis.basis_of(results, each.levels)},
            Cell(label(each.levels), f"against {label(each.reference)}"),
            each,
            *(_points, _points, _whole_points),
        )
        for each in differences
    ]
    return Table(
        "differences",
        f"Differences by {factor_names(factors)}, in percentage points, with 95% intervals.",
        ("Comparison", *MEASURES.values()),
        rows,
        "The intervals are not adjusted for multiple comparisons: among many, some will exclude 0 "
        "by chance. Nor do they allow for the method's bias, as the plausible range does. "
        + UNCLEAR.format("difference"),
        "wide",
    )


def _ratios(results: SharedResults, factors: Factors, differences: list[Difference]) -> Table:
    rows = []
    for each in differences:
        standard = each.standardised or Disparity()
        ratios = {
            "coded_ratio": each.coded_ratio,
            "corrected_ratio": each.corrected_ratio,
            "standardised_coded_ratio": standard.coded_ratio,
            "standardised_corrected_ratio": standard.corrected_ratio,
        }
        gaps = {
            "standardised_coded_difference": standard.coded_difference,
            "standardised_corrected_difference": standard.corrected_difference,
        }
        record = _level_columns(results, each.levels)
        record |= {"factor": each.factor, "reference": each.reference[each.factor]}
        for name, value in (ratios | gaps).items():
            record |= estimate_columns(name, value)
        if any(ratios.values()):
            cells = [estimate_cell(x, wording.number, "not given") for x in ratios.values()]
            title = Cell(label(each.levels), f"against {label(each.reference)}")
            rows.append(
                Row(record | {"basis": basis.basis_of(results, each.levels)}, title, *cells)
            )
    return Table(
        "ratios",
        f"Prevalence ratios by {factor_names(factors)}, with 95% intervals.",
        (
            *("Comparison", "Crude, codes alone", "Crude, corrected"),
            *("Standardised, codes alone", "Standardised, corrected"),
        ),
        rows,
        "Standardised ratios weight both groups to their joint mix of age and sex, or of the one "
        "that is not being compared. A ratio is not given without age or sex, where the groups "
        "barely overlap in them, or where it could give back a small count.",
        "wide",
    )


def _trends(results: SharedResults, factors: Factors, trends: list[Trend]) -> Table:
    rows = [
        _contrast_row(
            _level_columns(results, each.levels)
            | {"first_year": each.years[0], "last_year": each.years[-1], "basis": "records"},
            Cell(label(each.levels), f"{each.years[-1]} against {each.years[0]}"),
            each,
            *[wording.number] * len(MEASURES),
        )
        for each in trends
    ]
    return Table(
        "trends",
        f"Trend by {factor_names(factors)}: the last year over the first, with 95% intervals.",
        ("Persons", *MEASURES.values()),
        rows,
        "Ratios come from a line through all whole years that can be estimated; 1 is no change. "
        "They are not standardised, nor adjusted for multiple comparisons. "
        + UNCLEAR.format("change"),
        "wide",
    )


def _standardised(results: SharedResults) -> Table:
    every: list[tuple[Mapping[str, str], Stratum | SharedResults]] = [({}, results)]
    every += [(each.levels, each) for each in results.strata]
    rows = [
        _standardised_row(results, levels, found, gap(each))
        for levels, each in every
        if (found := each.prevalence.standardised)
    ]
    bases = {row.record["basis"] for row in rows}
    reasons = dict.fromkeys(row.record["why_not"] for row in rows)
    return Table(
        "standardised",
        f"Prevalence in {wording.standard_title(results)}, with 95% intervals.",
        ("Persons", MEASURES["coded"], MEASURES["corrected"], "Plausible range"),
        rows,
        " ".join(
            [
                "Directly standardised. A stratum of one sex is standardised by age alone, and an "
                "age group not at all. Each row has the verdict of its unstandardised estimate.",
                *(["Years rest on records alone."] if len(bases) > 1 else []),
                *(f"Not possible: {reason}" for reason in reasons if reason),
            ]
        ),
        "wide",
    )


def _standardised_row(
    results: SharedResults, levels: Mapping[str, str], found: Standardised, missing: str
) -> Row:
    record = (
        _level_columns(results, levels)
        | estimate_columns("coded_prevalence", found.coded)
        | estimate_columns("corrected_prevalence", found.corrected)
        | limit_columns("plausible", found.plausible)
        | {"why_not": found.why_not, "basis": basis.basis_of(results, levels)}
    )
    if found.why_not:
        return Row(record, label(levels), *["not possible"] * 3)
    return Row(
        record,
        label(levels),
        estimate_cell(found.coded),
        estimate_cell(found.corrected, gap=missing),
        wording.limits(found.plausible) if found.plausible else missing,
        strong=not levels,
    )
