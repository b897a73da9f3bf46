"""Writes the sheet that reviewers fill in, and reads it back."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from omop_pu.tables.reading import TableSource, read_table
from omop_pu.tables.spellings import GAPS, words, yes_or_no
from omop_pu.tables.table import Table, column_key

CHART, ANSWER = "chart", "case"
NO_ANSWER = GAPS | {"unsure", "not sure", "uncertain", "unclear", "unknown", "maybe", "u"}
# Spreadsheets round longer numbers, drop leading zeros, and take some text for dates or formulas.
_SURVIVES_A_SPREADSHEET = re.compile(r"0|[1-9][0-9]{0,10}")


def blank_sheet(ids: Mapping[str, str], id_column: str) -> pd.DataFrame:
    """`ids` gives the person behind each chart's key."""
    return pd.DataFrame({CHART: list(ids), id_column: _written(ids), ANSWER: "", "notes": ""})


def read_answers(source: TableSource, ids: Mapping[str, str], id_column: str) -> dict[str, bool]:
    """Whether each chart that has an answer shows a case."""
    table = read_table(source, CHART)
    chart, answer = table.find(CHART), table.find(ANSWER)
    keys, said = words(table, chart).astype(object), words(table, answer)
    answers = pd.Series(yes_or_no(said), keys.index)
    answered = answers.notna()
    table.refuse(answer, ~answered & ~said.isin(NO_ANSWER), "Write yes, no or unsure.")
    table.refuse(
        chart,
        ~keys.isin(list(ids)) & (answered | (keys != "")),
        "That is no chart of this run's sample. Give the sheet that was drawn for this run, with "
        f'its "{CHART}" column unchanged.',
    )
    _refuse_slipped_rows(table, keys, ids, id_column)
    contradicts = answered & (answers != answers.groupby(keys).transform("first"))
    table.refuse(chart, contradicts, "An earlier row gives this chart the other answer. Keep one.")
    return dict(zip(keys[answered], (answers[answered] == 1).tolist(), strict=True))


def _written(ids: Mapping[str, str]) -> list[str]:
    safe = all(_SURVIVES_A_SPREADSHEET.fullmatch(each) for each in ids.values())
    return [each if safe else f"id:{each}" for each in ids.values()]


def _refuse_slipped_rows(
    table: Table, keys: pd.Series, ids: Mapping[str, str], id_column: str
) -> None:
    """Refuse a row that carries another chart's person id. A mangled id does no harm."""
    if id_column not in map(column_key, table.cells.columns):
        return
    column = table.find(id_column)
    owners = table.text(column).map(dict(zip(_written(ids), ids, strict=True)))
    table.refuse(
        column,
        np.asarray(owners.notna() & (owners != keys) & (keys != "")),
        "That person belongs to another chart, as happens when one column is sorted without the "
        "others. Put the rows back together.",
    )
