"""Finds the answers in a review sheet: one column, or REDCap's column for each checkbox."""

import re
from dataclasses import replace

import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.tables.answers import NO, YES, answer_of
from omop_pu.tables.cells import words
from omop_pu.tables.table import Table, column_key, plain

ANSWER = "case"
# REDCap reserves the name "case". The last two are those of OHDSI's Keeper.
ANSWER_NAMES = (ANSWER, "is_case", "iscase", "decision")

# An export of labels heads a column with its question, such as "Is this patient a case?".
_QUESTION = re.compile(
    r"(is (this|it|the|that) )?(patient |person |chart |subject )?(is )?(a )?case( status)?"
)
# As REDCap exports names and labels, and as R rewrites the labels.
_BOX = re.compile(r"(?P<field>.+?)(___|\s*\(choice ?=|\.\.choice\.)(?P<choice>.+)")
_BOX_STATES = {"checked": YES, "unchecked": NO}


def with_one_answer_column(table: Table) -> tuple[Table, str]:
    """The table with any checkboxes joined into one column, and the name of its answers."""
    columns = list(table.cells.columns)
    for name in ANSWER_NAMES:
        for column in columns:
            if column_key(column) == name:
                return table, column
    boxes = {}
    for column in columns:
        box = _BOX.fullmatch(plain(column))
        if box and _asks_for_a_case(box["field"]):
            boxes[column] = box["choice"]
    if boxes:
        cells = table.cells.drop(columns=list(boxes))
        return replace(table, cells=cells.assign(**{ANSWER: _ticked(table, boxes)})), ANSWER
    questions = [column for column in columns if _asks_for_a_case(column)]
    return table, questions[0] if len(questions) == 1 else table.find(ANSWER)


def _asks_for_a_case(heading: str) -> bool:
    question = " ".join(re.findall(r"[^\W_]+", plain(heading)))
    return column_key(question) in ANSWER_NAMES or bool(_QUESTION.fullmatch(question))


def _ticked(table: Table, boxes: dict[str, str]) -> pd.Series:
    """Each row's one ticked choice. `boxes` gives the choice for which each column stands."""
    choices = {column: answer_of(choice.replace(".", " ")) for column, choice in boxes.items()}
    # The codes 1 and 0 are the project's own, and need not mean yes and no.
    named = {choices[column] for column, choice in boxes.items() if not choice.isdecimal()}
    if not {YES, NO} <= named:
        raise InputError(
            f'The boxes of "{ANSWER}" do not say which is yes and which is no. Name the choices, '
            f"as in {ANSWER}___yes and {ANSWER}___no, or export their labels."
        )
    cells = {column: words(table, column).astype(object) for column in boxes}
    # REDCap can also write a ticked box's own label, such as "No", and leave the others empty.
    holds_labels = all(
        _is_label(cell, choices[column]) for column in boxes for cell in set(cells[column]) - {""}
    )
    answers = pd.Series("", table.cells.index, dtype=object)
    for column, choice in choices.items():
        ticked = cells[column] != "" if holds_labels else _ticks(table, column, cells[column])
        table.refuse(column, ticked & (answers != ""), "Another box is ticked too. Keep one.")
        answers = answers.mask(ticked, choice)
    return answers


def _is_label(cell: str, choice: str) -> bool:
    return answer_of(cell) == choice and not cell[0].isdecimal()


def _ticks(table: Table, column: str, cells: pd.Series) -> pd.Series:
    states = cells.map({cell: _BOX_STATES.get(cell) or answer_of(cell) for cell in set(cells)})
    remedy = "Write 1 for a ticked box and 0 for any other."
    table.refuse(column, ~states.isin([YES, NO, ""]), remedy)
    return states == YES
