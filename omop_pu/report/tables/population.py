"""The tables of who was studied, coded and missed."""

from collections import defaultdict
from collections.abc import Mapping
from math import sqrt
from typing import Any

from omop_pu.report.tables.table import Cell, Row, Table, estimate_cell, estimate_columns, share
from omop_pu.report.text import basis, wording
from omop_pu.report.text.strata_wording import factor_names
from omop_pu.report.text.wording import capital, count
from omop_pu.results.models import Characteristic, SharedResults

YEARS_IN_A_TABLE = 8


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
        **_codes_by_year(results),
    }


def standardised_difference(one: float | None, other: float | None) -> float | None:
    """Of two shares, each as it is shown."""
    if one is None or other is None:
        return None
    one, other = round(one, 3), round(other, 3)
    spread = sqrt((one * (1 - one) + other * (1 - other)) / 2)
    return (one - other) / spread if spread else (0.0 if one == other else None)


def _characteristics(results: SharedResults) -> Table:
    estimated = any(row.uncoded_cases is not None for row in results.characteristics) or any(
        row.uncoded is not None for row in results.profile
    )
    titles = {"coded": "Coded", "others": "Unlabelled"}
    if estimated:
        titles = {"coded": "Coded", "uncoded_cases": "Estimated uncoded", "others": "The rest"}

    def with_others(counts: dict[str, Any]) -> dict[str, Any]:
        persons, *cases = (counts[name] for name in ("persons", *titles) if name != "others")
        known = persons is not None and None not in cases
        return counts | {"others": max(persons - sum(cases), 0) if known else None}

    def row(record: dict[str, Any], shares: Mapping[str, float | None], group: str) -> Row:
        cells = []
        for name in titles:
            part, size = shares[name], record.get(name)
            gap = wording.HIDDEN if shares["coded"] is None else "no estimate"
            text, detail = gap if part is None else f"{part:.1%}", ""
            if part is not None and "persons" not in record:
                # Shared to two digits only.
                text = text.replace(".0%", "%")
            if size is not None:
                text, detail = f"{size:,.0f}", "" if part is None else f"({text})"
            cells.append(Cell(text, detail))
        record |= {f"{name}_share": part for name, part in shares.items()}
        record["basis"] = basis.basis_of(results)
        for name in list(titles)[1:]:
            found = standardised_difference(shares[name], shares["coded"])
            record[f"{name}_standardised_difference"] = found
            cells.append(Cell("" if found is None else wording.number(found)))
        return Row(record, capital(record["level"]), *cells, group=group)

    population, rows = results.population, []
    totals = with_others(dict(population) | {"uncoded_cases": uncoded_cases(results)})
    for each in results.characteristics:
        record = with_others(each.model_dump())
        shares = {name: share(record[name], totals[name]) for name in ("persons", *titles)}
        rows.append(row(record, shares, capital(factor_names([each.factor]))))
    leading = "leading conditions and drugs" if results.study else "leading features"
    for feature in results.profile:
        shares = dict(feature) | {"uncoded_cases": feature.uncoded}
        record = {"factor": leading, "level": feature.name}
        rows.append(row(record, {name: shares[name] for name in titles}, capital(leading)))
    notes = [
        "SMD is the standardised difference from the coded, computed from the percentages shown.",
        estimated
        and f"The uncoded cases are estimated from {basis.source(results)}, and are no list of "
        "persons.",
        any(cell.text == "no estimate" for each in rows for cell in each.cells)
        and "A column with “no estimate” may add up to less than 100%.",
        estimated
        and bool(results.profile)
        and f"For the {leading}, the uncoded column weights the unlabelled by the model's "
        "probabilities, so it comes from the model and is no count.",
        any(each.factor == "use of care" for each in results.characteristics)
        and "Use of care is in thirds of the coded persons' days with a visit.",
    ]
    differences = ("SMD, uncoded", "SMD, rest") if estimated else ("SMD",)
    return Table(
        "characteristics",
        "The coded, the estimated uncoded cases and the rest: number and column percentage."
        if estimated
        else "The coded and the unlabelled: number and column percentage.",
        ("Characteristic", *titles.values(), *differences),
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
    rows = [
        Row(
            row.model_dump(),
            Cell(row.code, row.name or ""),
            f"about {row.about:,}" if row.about else count(row.persons),
        )
        for row in results.population.codes
    ]
    caption = "The condition's codes. A person can match several."
    return Table("codes", caption, ("Code", "Persons matched"), rows)


def _codes_by_year(results: SharedResults) -> dict[str, Table]:
    every, tables = sorted({row.year for row in results.codes_by_year}), {}
    note = "A code that stops as another starts marks a change of coding system."
    if results.min_cell_count > 1:
        note += " Counts are rounded. A dash is nobody or too few to show; rare codes are left out."
    for start in range(0, len(every), YEARS_IN_A_TABLE):
        years = every[start : start + YEARS_IN_A_TABLE]
        found = [row for row in results.codes_by_year if row.year in years]
        codes: dict[Cell, dict[int, str]] = defaultdict(dict)
        for row in found:
            codes[Cell(row.code, row.name or "")][row.year] = count(row.persons)
        tables[f"codes_by_year_{years[0]}"] = Table(
            "codes_by_year",
            "Persons by recorded code and year.",
            ("Code", *map(str, years)),
            [
                Row({}, code, *(n.get(year, "\N{EN DASH}") for year in years))
                for code, n in codes.items()
            ],
            note,
            "wide" if len(years) > 3 else "numbers",
            [row.model_dump() for row in found],
        )
    return tables
