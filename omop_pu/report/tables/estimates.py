"""The tables of the prevalence: in all, in each stratum, standardised, and compared."""

import re
from collections.abc import Mapping
from functools import partial

from omop_pu.report import findings, formats as f
from omop_pu.report.tables.table import Cell, Column, Record, Table, ends, estimate_cell, frame_of
from omop_pu.results.layout import estimate_table
from omop_pu.results.models import Difference, SharedResults, Stratum
from omop_pu.results.rows import EVERYBODY, EstimateTable, Kind
from omop_pu.results.warnings import words_of
from omop_pu.study.strata import COHORT

MEASURES = {
    "coded": "Coded prevalence",
    "corrected": "Corrected prevalence",
    "coding_sensitivity": "Sensitivity of the codes",
}
RATIOS = {
    "coded_ratio": "Crude, from codes",
    "corrected_ratio": "Crude, corrected",
    "design_based_ratio": "Crude, design-based",
    "standardised_coded_ratio": "Standardised, from codes",
    "standardised_corrected_ratio": "Standardised, corrected",
}
# For each table, the kind of estimate in each column of its CSV file.
Columns = Mapping[str, Kind]
IN_PREVALENCE: Columns = {
    "coded_prevalence": ("prevalence", "coded"),
    "corrected_prevalence": ("prevalence", "corrected"),
    "coding_sensitivity": ("coding_sensitivity", "corrected"),
}
BESIDE_PREVALENCE: Columns = {
    "from_records": ("prevalence", "from_records"),
    "design_based": ("prevalence", "design_based"),
    "design_based_sensitivity": ("coding_sensitivity", "design_based"),
    "positive_predictive_value": ("positive_predictive_value", "corrected"),
    "uncoded_cases": ("uncoded_cases", "corrected"),
}
IN_STANDARDISED: Columns = {
    "coded_prevalence": ("standardised_prevalence", "coded"),
    "corrected_prevalence": ("standardised_prevalence", "corrected"),
    "design_based": ("standardised_prevalence", "design_based"),
}
IN_DIFFERENCES: Columns = {
    "coded": ("prevalence_difference", "coded"),
    "corrected": ("prevalence_difference", "corrected"),
    "coding_sensitivity": ("coding_sensitivity_difference", "corrected"),
    "design_based": ("prevalence_difference", "design_based"),
}
IN_RATIOS: Columns = {
    "coded_ratio": ("prevalence_ratio", "coded"),
    "corrected_ratio": ("prevalence_ratio", "corrected"),
    "design_based_ratio": ("prevalence_ratio", "design_based"),
    "standardised_coded_difference": ("standardised_difference", "coded"),
    "standardised_corrected_difference": ("standardised_difference", "corrected"),
    "standardised_coded_ratio": ("standardised_ratio", "coded"),
    "standardised_corrected_ratio": ("standardised_ratio", "corrected"),
}
IN_TRENDS: Columns = {
    "coded": ("prevalence_trend", "coded"),
    "corrected": ("prevalence_trend", "corrected"),
    "coding_sensitivity": ("coding_sensitivity_trend", "corrected"),
}
# A user's group may bear the name of a column that these files have anyway.
OWN_COLUMN = re.compile(
    "by|label|against|persons|verdict|warnings|note|method|basis|release|range_only|factor|"
    "reference|why_not|(first|last)_year|"
    "(coded|corrected|coding_sensitivity|from_records|design_based|standardised|"
    "positive_predictive_value|uncoded_cases)(_.*)?"
)
OWN_COLUMN_OF_INCIDENCE = re.compile(
    f"{OWN_COLUMN.pattern}|measure|risk_days|"
    "(sensitivity|specificity|earlier_cases|delay_days)(_.*)?"
)
DESIGN_BASED = "Design-based"
PPV = "PPV of the codes"
VERDICT = "Verdict"
MOST_MAIN_ROWS = 14


def estimate_tables(results: SharedResults) -> dict[str, Table]:
    table = estimate_table(results)
    return {
        "prevalence": _prevalence(results, table, [results, *_main_strata(results)]),
        "strata": _prevalence(results, table, list(results.strata)),
        "standardised": _standardised(results, table),
        "differences": _differences(results, table),
        "ratios": _ratios(results, table),
        "trends": _trends(results, table),
    }


def estimates_of(
    table: EstimateTable,
    columns: Columns,
    levels: Mapping[str, str],
    reference: Mapping[str, str] = EVERYBODY,
    with_directions: bool = False,
) -> Record:
    """Give the columns of one group's estimates, or of those that contrast it with another."""
    record: Record = {}
    for name, kind in columns.items():
        row = table.get(*kind, levels, reference)
        record |= ends(name, row)
        if with_directions:
            record[f"{name}_direction"] = row and row.direction
    return record


def is_in_main_table(stratum: Record, tables: Mapping[str, Table]) -> bool:
    return any(row["by"] == stratum["by"] for row in tables["prevalence"].records)


def _main_strata(results: SharedResults) -> list[Stratum]:
    """The strata by one factor, for as many whole factors as the main table has room for."""
    found: list[Stratum] = []
    for factors, strata in f.by_factors(results.strata).items():
        if len(factors) == 1 and len(found) + len(strata) <= MOST_MAIN_ROWS:
            found += strata
    return found


def level_columns(results: SharedResults, levels: Mapping[str, str]) -> Record:
    """The columns that name a stratum. Those of other factors stay empty."""
    asked = results.study.strata.by if results.study else f.by_factors(results.strata)
    arms = results.study and results.study.population.arms
    factors = [*([COHORT] if arms else []), *(name for names in asked for name in names), *levels]
    taken = OWN_COLUMN_OF_INCIDENCE if results.time_at_risk else OWN_COLUMN
    columns = {f"group: {x}" if taken.fullmatch(x) else x: levels.get(x) for x in factors}
    return {"by": " x ".join(levels) or "overall"} | columns | {"label": f.label(levels)}


def by_heading(row: Record) -> str:
    return "" if row["by"] == "overall" else f"By {f.factor_names(row['by'].split(' x '))}"


def _gap(row: Record) -> str:
    """What stands in for a missing estimate."""
    hidden = row["verdict"] != "not_estimable" or "small_cells" in row.get("warnings", "")
    return f.HIDDEN if hidden else f.NOT_ESTIMABLE


def _modelled(name: str, style: f.Style, row: Record) -> Cell:
    return estimate_cell(row, name, style, _gap(row), row["range_only"])


def _design_based_column(rows: list[Record], style: f.Style) -> dict[str, Column]:
    if all(row["design_based"] is None for row in rows):
        return {}
    return {DESIGN_BASED: partial(estimate_cell, name="design_based", style=style, gap="not given")}


def _prevalence(
    results: SharedResults, table: EstimateTable, found: list[Stratum | SharedResults]
) -> Table:
    rows = []
    for each in found:
        stratum, prevalence = each if isinstance(each, Stratum) else None, each.prevalence
        own = findings.own_warnings(results, stratum) if stratum else []
        levels = stratum.levels if stratum else {}
        rows.append(
            level_columns(results, levels)
            | {"persons": each.population.persons, "coded": each.population.coded}
            | findings.zero_counts(each)
            | estimates_of(table, IN_PREVALENCE, levels)
            | {"verdict": each.verdict, "warnings": " ".join(x.code for x in each.warnings)}
            | {"method": prevalence.corrected and prevalence.corrected.method}
            | {"basis": results.basis, "range_only": findings.range_only(results, stratum)}
            | estimates_of(table, BESIDE_PREVALENCE, levels)
            | {"why_not": findings.empty_year(each) or None}
            | {"note": "; ".join(filter(None, (words_of(x).brief for x in own))) or None}
        )

    def name(row: Record) -> Cell:
        counts = f"{f.count(row['coded'])} coded of {f.count(row['persons'])}"
        if row["coded"] is None:
            counts = "" if row["persons"] is None else f"{row['persons']:,} persons"
        return Cell(row["label"], "" if row["why_not"] else counts)

    def verdict(row: Record) -> Cell:
        refused = row["verdict"] == "not_estimable"
        return Cell(_gap(row) if refused else f.VERDICTS[row["verdict"]], row["note"] or "")

    def style(row: Record) -> f.Style:
        return f.rate_style(results, row["coded"])

    coded, corrected, coding = MEASURES.values()
    columns: dict[str, Column] = {
        "Persons": name,
        coded: lambda row: estimate_cell(
            row, "coded_prevalence", style(row), row["why_not"] or f.HIDDEN
        ),
        corrected: lambda row: _modelled("corrected_prevalence", style(row), row),
        **_design_based_column(rows, f.percent),
        coding: partial(_modelled, "coding_sensitivity", f.rough),
        PPV: partial(_modelled, "positive_predictive_value", f.rough),
        VERDICT: verdict,
    }
    if results.basis == "records" or all(row["verdict"] == "not_estimable" for row in rows):
        del columns[PPV]
    if all(row["verdict"] == "not_estimable" for row in rows):
        del columns[corrected], columns[coding]
    note = f.sentences(
        DESIGN_BASED in columns
        and "The design-based estimate needs no model, and ignores readers' errors. It is not "
        "given where too few charts have an answer.",
        results.weights and "Prevalences are weighted, and counts are not.",
        coding in columns
        and "The sensitivity of the codes is the share of the cases who are coded.",
        PPV in columns
        and "PPV is the positive predictive value, or the share of the coded who are cases.",
        results.round_counts_to > 1
        and f"Counts are rounded to multiples of {results.round_counts_to}, and rates to the "
        "digits shown.",
        any(row["range_only"] for row in rows)
        and "A range alone is a 95% interval that allows no single figure.",
        any(row.get("year") for row in rows)
        and "A person can count in several years, so years do not add up to the period.",
    )
    return Table(
        "Prevalence, with 95% intervals.",
        frame_of(rows),
        columns,
        note,
        results.basis,
        "wide",
        by_heading,
        lambda row: row["by"] == "overall",
    )


def _standardised(results: SharedResults, table: EstimateTable) -> Table:
    rows = [
        level_columns(results, stratum.levels if stratum else {})
        | estimates_of(table, IN_STANDARDISED, stratum.levels if stratum else {})
        | {"why_not": found.why_not, "verdict": (stratum or results).verdict}
        | {"range_only": findings.range_only(results, stratum)}
        for stratum in (None, *results.strata)
        if (found := (stratum or results).prevalence.standardised)
    ]

    def cell(name: str, row: Record) -> Cell:
        if row["why_not"]:
            return Cell("not possible")
        if name == "coded":
            return estimate_cell(row, "coded_prevalence")
        return _modelled("corrected_prevalence", f.percent, row)

    reasons = dict.fromkeys(row["why_not"] for row in rows if row["why_not"])
    return Table(
        f"Prevalence in {f.standard_title(results)}, with 95% intervals.",
        frame_of(rows),
        {"Persons": lambda row: row["label"]}
        | {MEASURES[name]: partial(cell, name) for name in ("coded", "corrected")}
        | _design_based_column(rows, f.percent),
        f.sentences(
            "Directly standardised. A stratum of one sex is standardised by age alone, and an age "
            "group not at all.",
            *(f"Not possible: {reason}" for reason in reasons),
        ),
        results.basis,
        group=by_heading,
    )


def in_order(differences: list[Difference]) -> list[Difference]:
    return [each for own in f.by_factors(differences).values() for each in own]


def pair_columns(results: SharedResults, found: Difference) -> Record:
    reference = {"factor": found.factor, "reference": found.reference[found.factor]}
    against = f.level_name(found.factor, found.reference[found.factor])
    return level_columns(results, found.levels) | reference | {"against": against}


def _pair_cell(row: Record) -> Cell:
    return Cell(row["label"], f"against {row['against']}")


def points(value: float | None) -> str:
    return f.HIDDEN if value is None else "+" * (value > 0) + f.number(100 * value, 2)


def _differences(results: SharedResults, table: EstimateTable) -> Table:
    rows = [
        pair_columns(results, each)
        | estimates_of(table, IN_DIFFERENCES, each.levels, each.reference, True)
        for each in in_order(results.differences)
    ]
    return Table(
        "Differences between groups in percentage points, with 95% intervals.",
        frame_of(rows),
        {"Comparison": _pair_cell}
        | {
            title: partial(estimate_cell, name=name, style=points)
            for name, title in MEASURES.items()
        }
        | _design_based_column(rows, points),
        "An interval that includes 0 allows both directions, and does not show that there is none.",
        results.basis,
        "wide",
        by_heading,
    )


def _ratios(results: SharedResults, table: EstimateTable) -> Table:
    rows = []
    for each in in_order(results.differences):
        record = pair_columns(results, each) | estimates_of(
            table, IN_RATIOS, each.levels, each.reference
        )
        if any(record[name] is not None for name in RATIOS):
            rows.append(record)
    return Table(
        "Prevalence ratios, with 95% intervals.",
        frame_of(rows),
        {"Comparison": _pair_cell}
        | {
            title: partial(estimate_cell, name=name, style=f.ratio, gap="not given")
            for name, title in RATIOS.items()
            if any(row[name] is not None for row in rows)
        },
        "Standardised ratios weight both groups to their joint distribution of age and sex. A "
        "ratio is not given where the groups barely overlap in those, or where a count is small. "
        "The intervals are not adjusted for multiple comparisons.",
        results.basis,
        "wide",
        by_heading,
    )


def _trends(results: SharedResults, table: EstimateTable) -> Table:
    rows = []
    for trend in results.trends:
        last = trend.levels | {"year": str(trend.years[-1])}
        first = trend.levels | {"year": str(trend.years[0])}
        years = {"first_year": trend.years[0], "last_year": trend.years[-1]}
        ratios = estimates_of(table, IN_TRENDS, last, first, with_directions=True)
        rows.append(level_columns(results, trend.levels) | years | ratios)
    return Table(
        "Trends, as the last year over the first, with 95% intervals.",
        frame_of(rows),
        {"Persons": lambda x: Cell(x["label"], f"{x['last_year']} against {x['first_year']}")}
        | {
            title: partial(estimate_cell, name=name, style=f.ratio)
            for name, title in MEASURES.items()
        },
        "The ratios come from a line through the whole years, and 1 is no change. They are not "
        "standardised.",
        results.basis,
        "wide",
    )
