"""The tables of who was studied, coded and missed."""

from collections import defaultdict

from omop_pu.report.tables.table import Cell, Row, Table, estimate_cell, estimate_columns, share
from omop_pu.report.text import basis, wording
from omop_pu.report.text.strata_wording import factor_names
from omop_pu.report.text.wording import capital, count
from omop_pu.results.models import Characteristic, SharedResults


def unlabelled(results: SharedResults) -> int | None:
    persons, coded = results.population.persons, results.population.coded
    return None if persons is None or coded is None else persons - coded


def uncoded_cases(results: SharedResults) -> float | None:
    """The column total of a characteristic that is shown in full, so it reveals nothing new."""
    factors: dict[str, list[Characteristic]] = defaultdict(list)
    for row in results.characteristics:
        factors[row.factor].append(row)
    for rows in factors.values():
        if any(row.uncoded_cases is None or row.persons is None for row in rows):
            continue
        left_out = (results.population.persons or 0) - sum(row.persons or 0 for row in rows)
        if abs(left_out) <= results.round_counts_to * len(rows):
            return sum(row.uncoded_cases or 0 for row in rows)
    return None


def population_tables(results: SharedResults) -> dict[str, Table]:
    return {
        "characteristics": _characteristics(results),
        "groups": _groups(results),
        "attrition": _attrition(results),
        "codes": _codes(results),
    }


def _characteristics(results: SharedResults) -> Table:
    totals = {"persons": results.population.persons, "coded": results.population.coded}
    columns: dict[str, float | None] = dict(totals)
    estimated = any(row.uncoded_cases is not None for row in results.characteristics)
    if estimated:
        columns["uncoded_cases"] = uncoded_cases(results)
    rows = []
    for row in results.characteristics:
        record, cells = row.model_dump(), []
        for name, total in columns.items():
            record[f"{name}_share"] = part = share(record[name], total)
            unknown = name == "uncoded_cases" and record[name] is None and row.coded is not None
            text = "no estimate" if unknown else wording.number(record[name], ",.0f")
            cells.append(Cell(text, "" if part is None else f"({part:.1%})"))
        record["basis"] = basis.basis_of(results)
        rows.append(
            Row(record, capital(row.level), *cells, group=capital(factor_names([row.factor])))
        )
    notes = [
        estimated
        and f"Probable uncoded cases are estimated from {basis.source(results)}. They are "
        "uncertain numbers, not a list of persons. “No estimate” marks a group in which they "
        "cannot be estimated or shown, so a column may add up to less than 100%.",
        any(row.factor == "use of care" for row in results.characteristics)
        and "Use of care is in thirds of the coded persons' days with a visit.",
    ]
    return Table(
        "characteristics",
        "The coded beside the probable uncoded cases: number and column percentage."
        if estimated
        else "The persons studied and the coded: number and column percentage.",
        ("Characteristic", "All persons", "Coded", "Probable uncoded cases")[: len(columns) + 1],
        rows,
        " ".join(note for note in notes if note),
    )


def _groups(results: SharedResults) -> Table:
    rows = [
        Row(
            {"factor": group.factor, "level": group.level}
            | estimate_columns("coding_sensitivity", group.sensitivity),
            capital(group.level),
            estimate_cell(group.sensitivity, wording.whole_percent),
            group=capital(factor_names([group.factor])),
        )
        for group in (results.coding.groups if results.coding else [])
    ]
    return Table(
        "coding_by_group",
        "The share of cases that are coded in each group, on which the check for selective coding "
        "draws.",
        ("Group", "Coding sensitivity (95% interval)"),
        rows,
        "Each is estimated within its group. Groups too small for that are left out.",
    )


def _attrition(results: SharedResults) -> Table:
    rows = [
        Row(
            row.model_dump(),
            f"{index + 1}. {row.reason}",
            count(row.excluded) if index else "",
            count(row.remaining),
        )
        for index, row in enumerate(results.attrition)
    ]
    return Table("attrition", "Attrition.", ("Step", "Excluded", "Remaining"), rows)


def _codes(results: SharedResults) -> Table:
    rows = [Row(row.model_dump(), row.code, count(row.persons)) for row in results.population.codes]
    caption = "The condition's codes. A person can match several."
    return Table("codes", caption, ("Code", "Persons matched"), rows)
