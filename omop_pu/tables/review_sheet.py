"""Writes the sheet that reviewers fill in, and reads it back, as it does other tools' verdicts."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from io import BytesIO

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype

from omop_pu.core.errors import InputError
from omop_pu.tables.answer_columns import ANSWER, ANSWER_NAMES, with_one_answer_column
from omop_pu.tables.answers import (
    ANSWERS,
    NO,
    UNAVAILABLE,
    UNSURE,
    YES,
    Answer as Answer,
    read_answers,
)
from omop_pu.tables.cells import words
from omop_pu.tables.onsets import read_onsets
from omop_pu.tables.reading import TableSource, read_table
from omop_pu.tables.table import Table, column_key, plain

CHART = "chart"
NOTES = "notes"
REVIEWER = "reviewer"
DISAGREEMENT = "disagreement"
READ_FIRST_BY = "read_first_by"
PURPOSE = "purpose"
ONSET = "onset"
INDEX_DATE = "index_date"
TIME_AT_RISK = "time_at_risk"
EARLIEST_ONSET = 1900
# "personid" is the name in OHDSI's Keeper.
ID_NAMES = ("person_id", "personid", "subject_id", "subjectid")
CHOICES = (YES, NO, UNSURE, "chart unavailable")

# Spreadsheets round longer numbers, drop leading zeros, and take some text for dates or formulas.
_SURVIVES_A_SPREADSHEET = re.compile(r"0|[1-9][0-9]{0,10}")
_WIDEST_COLUMN = 60
_GIVEN = ("condition", "dates", INDEX_DATE, TIME_AT_RISK, DISAGREEMENT, READ_FIRST_BY, PURPOSE)


def blank_sheet(ids: Mapping[str, str], id_column: str, charts: Sequence[str]) -> pd.DataFrame:
    """`ids` gives the person behind each chart's key."""
    written = written_ids([ids[chart] for chart in charts])
    return pd.DataFrame({CHART: charts, id_column: written, ANSWER: "", NOTES: ""})


def workbook(sheet: pd.DataFrame) -> bytes:
    """The sheet as .xlsx, all in text, with a drop-down for the answer."""
    from openpyxl import Workbook
    from openpyxl.worksheet.datavalidation import DataValidation

    book, content = Workbook(), BytesIO()
    page = book.worksheets[0]
    page.title, page.freeze_panes = "Charts", "A2"
    for number, (name, cells) in enumerate(sheet.items(), 1):
        for row, text in enumerate([name, *cells], 1):
            cell = page.cell(row, number, text or None)
            cell.number_format = "@"
            if text:
                cell.data_type = "s"  # Or text that starts with "=" is stored as a formula.
        letter, width = cell.column_letter, max(map(len, [*CHOICES, *cells]))
        page.column_dimensions[letter].width = min(width + 2, _WIDEST_COLUMN)
        if name == ANSWER:
            choices = DataValidation(
                "list", f'"{",".join(CHOICES)}"', allow_blank=True, showErrorMessage=True
            )
            choices.add(f"{letter}2:{letter}{len(sheet) + 1}")
            page.add_data_validation(choices)
    book.save(content)
    return content.getvalue()


def read_sheet(
    source: TableSource, ids: Mapping[str, str], id_column: str, with_onsets: bool = False
) -> tuple[pd.DataFrame, set[str]]:
    """Read the rows that hold something, and the sheet's columns.

    `ids` gives the person for each name of a chart. A row has that name as its `chart`, if any,
    the person's `id`, the `reviewer`, the `answer`, and its other cells as `extra`. Where
    an estimate will read the onsets, they must be dates.
    """
    table = read_table(source, CHART, id_column, *ID_NAMES, *ANSWER_NAMES)
    table, answer = with_one_answer_column(table)
    names = {column_key(name): name for name in table.cells.columns}
    person = id_column_of(table, id_column)
    rows = pd.DataFrame({"answer": read_answers(table, answer)})
    remedy = 'Write yes, no or unsure, or "chart unavailable".'
    table.refuse(answer, ~rows.answer.isin(ANSWERS), remedy)
    rows["reviewer"] = table.text(names[REVIEWER]).map(plain) if REVIEWER in names else ""
    rows[CHART] = ""
    if onset := names.get(ONSET):
        remedy = f"An onset lies between {EARLIEST_ONSET} and today. Correct the year."
        table.refuse(onset, table.text(onset).map(_has_impossible_year), remedy)
    if key := names.get(CHART):
        charts = words(table, key).astype(object)
        table.refuse(
            key,
            ~charts.isin(list(ids)) & (rows.answer.isin([YES, NO, UNAVAILABLE]) | (charts != "")),
            "That is no chart of this run's sample. Give the sheet that was drawn for this run, "
            f'with its "{CHART}" column unchanged.',
        )
        if person and id_column not in ID_NAMES:
            _refuse_moved_lines(table, charts.map(ids), person)
        elif person:
            _refuse_slipped_rows(table, charts.map(ids), set(ids.values()), person)
        rows[CHART] = charts
        rows["id"] = charts.map(ids).fillna("")
    elif key := person:
        rows["id"] = read_ids(table, key)
        table.refuse(key, (rows.id == "") & (rows.answer != ""), "Give every answer its person.")
    else:
        raise InputError(
            f'The table has no column "{CHART}" and none "{id_column}". Add one. Keeper\'s '
            "generatedId is not a person's id: join its personId to the verdicts first."
        )
    decided = rows.answer.where(rows.answer.isin([YES, NO]))
    first = decided.groupby([rows.id, rows.reviewer, rows[CHART]]).transform("first")
    table.refuse(
        key,
        decided.notna() & (decided != first),
        "An earlier row gives this chart the other answer. Keep one, or say whose each is in a "
        f'column "{REVIEWER}".',
    )
    if (rows.answer[rows.id != ""] == "").all():
        raise InputError(
            f'The sheet has no answer under "{answer}". Fill it in and save it, or give the copy '
            "that was filled in."
        )
    ours = {key, person, answer, *map(names.get, (REVIEWER, *_GIVEN))}
    other = {name: table.text(each).tolist() for name, each in names.items() if each not in ours}
    if onset and with_onsets:
        other[ONSET] = read_onsets(table, onset, *filter(None, [names.get(INDEX_DATE)])).tolist()
    rows["extra"] = [{k: x[row] for k, x in other.items() if x[row]} for row in range(len(rows))]
    return rows[(rows.id != "") & ((rows.answer != "") | rows.extra.map(bool))], set(names)


def id_column_of(table: Table, own: str = ID_NAMES[0]) -> str | None:
    names = {column_key(name): name for name in table.cells.columns}
    return next((names[name] for name in (own, *ID_NAMES) if name in names), None)


def read_ids(table: Table, column: str) -> pd.Series:
    """As text, without what a sheet or a spreadsheet adds to them."""
    ids = table.text(column).str.replace(r"(?i)^id:|(?<=\d)\.0$", "", regex=True)
    rounded = ids.str.fullmatch(r"-?\d[.,]\d+[eE]\+?\d+")
    if is_float_dtype(table.cells[column]):
        rounded |= table.cells[column].abs() >= 2**53
    table.refuse(column, rounded, "This id has lost digits. Export the ids again, as text.")
    return ids


def written_ids(ids: Sequence[str]) -> list[str]:
    safe = all(_SURVIVES_A_SPREADSHEET.fullmatch(each) for each in ids)
    return [each if safe else f"id:{each}" for each in ids]


def _has_impossible_year(onset: str) -> bool:
    years = map(int, re.findall(r"(?<![\d.:])\d{4}(?!\d)|(?<=\.)\d{4}$", onset))
    return any(not EARLIEST_ONSET <= year <= date.today().year for year in years)


def _refuse_moved_lines(table: Table, now: pd.Series, column: str) -> None:
    """Refuse a sheet whose lines are not where its charts' persons now stand in their table."""
    listed = read_ids(table, column)
    table.refuse(
        column,
        (listed != "") & now.fillna("").str.isdecimal() & (listed != now),
        "This chart's person stands elsewhere in the run's table, so either that or this column "
        "has been sorted since the draw. If every chart was read in the table as it was then, "
        f'remove the column "{column}". Otherwise move the sheet away, get a new one with `review '
        "sample --rewrite`, and read the charts again.",
    )


def _refuse_slipped_rows(
    table: Table, of_charts: pd.Series, drawn: Collection[str], column: str
) -> None:
    """Refuse a row that carries another chart's person id. A mangled id does no harm."""
    meant = {each: each for each in drawn if _SURVIVES_A_SPREADSHEET.fullmatch(each)}
    listed = table.text(column).map(meant | {f"id:{each}": each for each in drawn})
    table.refuse(
        column,
        np.asarray(listed.notna() & of_charts.notna() & (listed != of_charts)),
        "That person belongs to another chart, as happens when one column is sorted without the "
        "others. Put the rows back together.",
    )
