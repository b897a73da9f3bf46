"""Reads a standard population from a table of age groups and their sizes."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from omop_pu.core.errors import InputError
from omop_pu.study.strata import MAX_AGE, StandardCell, check_standard
from omop_pu.tables.numbers import read_numbers
from omop_pu.tables.reading import read_table
from omop_pu.tables.spellings import words
from omop_pu.tables.table import Table, column_key

_SEXES = dict.fromkeys(("female", "females", "f", "woman", "women", "8532"), "female")
_SEXES |= dict.fromkeys(("male", "males", "m", "man", "men", "8507"), "male")
_TOTALS = ("total", "all", "all ages", "both", "both sexes", "sum")
_DASH = "[-\N{EN DASH}\N{EM DASH}\N{MINUS SIGN}]"
_RANGE = re.compile(rf"(\d+)(?:\s*(?:{_DASH}|to)\s*(\d+))?")
_FROM = re.compile(r"(\d+)\s*(?:\+|plus|(?:and|or|&) (?:over|older|above))|(?:>=|≥)\s*(\d+)")
_UNDER = re.compile(r"(?:<|under)\s*(\d+)")
_AGE_MEND = (
    'Write ages as "0-4", "5 to 9" or "85+". '
    'If a spreadsheet has turned a group into a date, write it with "to".'
)


def read_standard_population(path: Path) -> tuple[StandardCell, ...]:
    """Sizes are in a column `population`, with or without `sex`, or in `female` and `male`."""
    table = read_table(path, "age", "age_group")
    columns = {column_key(name): name for name in table.cells.columns}
    age_column = columns.get("age_group") or table.find("age")
    ages = words(table, age_column).tolist()
    sizes = {_SEXES[key]: name for key, name in columns.items() if key in _SEXES}
    sexes: dict[str, Sequence[str | None]]
    if sizes and "sex" not in columns:
        sexes = {name: [sex] * len(ages) for sex, name in sizes.items()}
    else:
        sex_column = columns.get("sex") or columns.get("gender")
        sexes = {table.find("population"): _sexes(table, sex_column, ages)}
    spans = [_span(age) for age in ages]
    is_total = np.array([age in _TOTALS for age in ages])
    table.refuse(age_column, np.array([not span for span in spans]) & ~is_total, _AGE_MEND)
    remedy = "Give the group's size as a number, 0 or more."
    cells = []
    for name, values in read_numbers(table, {n: words(table, n) for n in sexes}, remedy).items():
        table.refuse(name, ~(np.isfinite(values) & (values >= 0)) & ~is_total, remedy)
        cells += [
            {"sex": sex, "from_age": span[0], "to_age": span[1], "weight": float(value)}
            for sex, span, value in zip(sexes[name], spans, values, strict=True)
            if span and sex != "total"
        ]
    if not cells:
        raise InputError("The table holds totals only. Give a row for each age group.")
    found = tuple(
        sorted(map(StandardCell.model_validate, cells), key=lambda c: (c.sex or "", c.from_age))
    )
    check_standard(found)
    return found


def _sexes(table: Table, column: str | None, ages: Sequence[str]) -> Sequence[str | None]:
    if column is None:
        return [None] * len(ages)
    sexes = [
        "total" if age in _TOTALS or word in _TOTALS else _SEXES.get(word)
        for age, word in zip(ages, words(table, column), strict=True)
    ]
    table.refuse(column, np.array([sex is None for sex in sexes]), 'Write "female" or "male".')
    return [None] * len(ages) if set(sexes) == {"total"} else sexes


def _span(age: str) -> tuple[int, int | None] | None:
    age = " ".join(re.sub(r"(?<![a-z])(years?|yrs?|ages?|aged|old)(?![a-z])", "", age).split())
    span: tuple[int, int | None] | None = None
    if len(age) > 20:
        return None
    if found := _RANGE.fullmatch(age):
        span = int(found[1]), int(found[2] or found[1])
    elif found := _FROM.fullmatch(age):
        span = int(found[1] or found[2]), None
    elif (found := _UNDER.fullmatch(age)) and int(found[1]):
        span = 0, int(found[1]) - 1
    return span if span and max(span[0], span[1] or 0) <= MAX_AGE else None
