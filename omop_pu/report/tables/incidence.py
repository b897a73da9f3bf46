"""The tables of a study with follow-up: risks and rates, contrasts, and the codes' accuracy."""

from functools import partial

from omop_pu.report import findings, formats as f, incidence_findings, sample_words
from omop_pu.report.tables.estimates import (
    VERDICT,
    Columns,
    by_heading,
    estimates_of,
    in_order,
    level_columns,
    pair_columns,
    points,
)
from omop_pu.report.tables.table import Cell, Column, Record, Table, estimate_cell, frame_of
from omop_pu.results.layout import estimate_table
from omop_pu.results.models import SharedResults, Stratum
from omop_pu.results.rows import EstimateTable, Quantity
from omop_pu.results.warnings import words_of

IN_INCIDENCE: Columns = {
    "coded_risk": ("risk", "coded"),
    "corrected_risk": ("risk", "corrected"),
    "coded_rate": ("rate", "coded"),
    "corrected_rate": ("rate", "corrected"),
}
IN_ACCURACY: Columns = {
    "sensitivity": ("coding_sensitivity", "corrected"),
    "specificity": ("coding_specificity", "corrected"),
    "positive_predictive_value": ("positive_predictive_value", "corrected"),
    "earlier_cases": ("earlier_cases", "corrected"),
    "delay_days": ("code_delay", "design_based"),
}
NOT_GIVEN = "not given"


def _rate_difference(value: float | None) -> str:
    return ("+" if value and value > 0 else "") + f.per_thousand(value)


CONTRASTS: dict[Quantity, tuple[str, f.Style]] = {
    "risk_ratio": ("Risk ratio", f.ratio),
    "rate_ratio": ("Rate ratio", f.ratio),
    "risk_difference": ("Risk difference, in percentage points", points),
    "rate_difference": (f"Rate difference, {f.PER_YEARS}", _rate_difference),
}


def incidence_tables(results: SharedResults) -> dict[str, Table]:
    table = estimate_table(results)
    strata = [each for own in f.by_factors(results.strata).values() for each in own]
    return {
        "incidence": _incidence(results, table, [None, *strata]),
        "contrasts": _contrasts(results, table),
        "code_accuracy": _accuracy(results, table, [None, *strata]),
    }


def _incidence(results: SharedResults, table: EstimateTable, strata: list[Stratum | None]) -> Table:
    assert results.time_at_risk is not None
    rows = []
    for stratum in strata:
        group = stratum or results
        levels = stratum.levels if stratum else {}
        own = findings.own_warnings(results, stratum) if stratum else []
        record = level_columns(results, levels)
        record |= {"persons": group.population.persons, "coded": group.population.coded}
        for estimator in ("coded", "corrected"):
            years = table.get("person_years", estimator, levels)
            record[f"{estimator}_person_years"] = years and years.estimate
        record |= {"risk_days": results.time_at_risk.risk_days}
        record |= estimates_of(table, IN_INCIDENCE, levels)
        record |= sample_words.mark(results)
        record |= {"verdict": group.verdict, "warnings": " ".join(x.code for x in group.warnings)}
        rows.append(record | {"note": "; ".join(filter(None, (words_of(x).brief for x in own)))})

    def name(row: Record) -> Cell:
        if row["coded"] is None:
            return Cell(
                row["label"], "" if row["persons"] is None else f"{row['persons']:,} persons"
            )
        years = f.count(row["coded_person_years"])
        return Cell(row["label"], f"{row['coded']:,} coded of {row['persons']:,}; {years} years")

    def cell(name: str, row: Record) -> Cell:
        style = f.per_thousand if name.endswith("rate") else f.rate_style(results, row["coded"])
        return estimate_cell(row, name, style, f.HIDDEN if row["coded_rate"] is None else NOT_GIVEN)

    is_corrected = incidence_findings.is_corrected(results)
    shown = [name for name in IN_INCIDENCE if is_corrected or name.startswith("coded")]
    columns: dict[str, Column] = {"Persons": name}
    columns |= {f.capital(each.replace("_", " ")): partial(cell, each) for each in shown}
    columns[VERDICT] = lambda row: Cell(f.VERDICTS[row["verdict"]], row["note"] or "")
    note = f.sentences(
        "The risk allows for censoring, with death as a competing event. It is not given for a "
        "group of which hardly anybody was followed for that long.",
        "The years are the person-years at risk up to the first code.",
        is_corrected and "The corrected figures count from onset, and leave out the earlier cases.",
        any(row.get("year") for row in rows)
        and "A calendar year has a rate and no risk, and a person can count in several years.",
        results.weights and "Risks, rates and years are weighted, and counts are not.",
    )
    caption = f.sentences(
        f"The {incidence_findings.risk_name(results)}, and the rate {f.PER_YEARS}, with 95% "
        "intervals.",
        results.sample and "Risks, rates and years are estimated from a weighted sample.",
    )
    return Table(
        caption,
        frame_of(rows),
        columns,
        note,
        results.basis,
        "wide",
        by_heading,
        lambda row: row["by"] == "overall",
    )


def _contrasts(results: SharedResults, table: EstimateTable) -> Table:
    rows = []
    for each in in_order(results.differences):
        for quantity in CONTRASTS:
            kinds: Columns = {"coded": (quantity, "coded"), "corrected": (quantity, "corrected")}
            record = estimates_of(table, kinds, each.levels, each.reference)
            if record["coded"] is not None or record["corrected"] is not None:
                rows.append(pair_columns(results, each) | {"measure": quantity} | record)

    def cell(name: str, row: Record) -> Cell:
        return estimate_cell(row, name, CONTRASTS[row["measure"]][1], NOT_GIVEN)

    columns: dict[str, Column] = {
        "Measure": lambda row: CONTRASTS[row["measure"]][0],
        "From codes": partial(cell, "coded"),
    }
    if incidence_findings.is_corrected(results):
        columns["Corrected"] = partial(cell, "corrected")
    return Table(
        "Contrasts between groups, with 95% intervals.",
        frame_of(rows),
        columns,
        "They are crude. A ratio needs a case in each group. The intervals are not adjusted for "
        "multiple comparisons.",
        results.basis,
        group=lambda row: f"{row['label']} against {row['against']}",
    )


def _accuracy(results: SharedResults, table: EstimateTable, strata: list[Stratum | None]) -> Table:
    rows = []
    for levels in (stratum.levels if stratum else {} for stratum in strata):
        record = estimates_of(table, IN_ACCURACY, levels)
        if record["sensitivity"] is not None:
            rows.append(level_columns(results, levels) | record)
    cell = partial(estimate_cell, gap=NOT_GIVEN)
    return Table(
        "How well the codes find the new cases, with 95% intervals.",
        frame_of(rows),
        {
            "Persons": lambda row: row["label"],
            "Sensitivity": partial(cell, name="sensitivity", style=f.rough),
            "Specificity": partial(cell, name="specificity", style=partial(f.percent, digits=4)),
            "PPV": partial(cell, name="positive_predictive_value", style=f.rough),
            "Earlier cases": partial(cell, name="earlier_cases", style=f.rough),
            "Delay in days": partial(cell, name="delay_days", style=f.number),
        },
        "The accuracy is among all the persons, of whom an earlier case is no new case. PPV is the "
        "positive predictive value. The earlier cases are a share of the persons. The delay is the "
        "median from onset to first code among the coded new cases, where ten charts date it.",
        results.basis,
        "wide",
        by_heading,
        lambda row: row["by"] == "overall",
    )
