"""Reads a column as the variable of a regression, and finds the codes that stand for no answer."""

import re

import numpy as np
import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.tables.cells import (
    GAPS,
    GAPS_AMONG_NUMBERS,
    Floats,
    answer_words,
    meant_as_numbers,
    read_numbers,
    words,
    yes_or_no,
)
from omop_pu.tables.table import Table, plain, quoted

# Beside numbers, or beside yes and no, these words are no value.
_NO_ANSWER = re.compile(
    r"(\W*\d+\W+)?(refus|declin|(don.?t|do not|doesn.?t|does not) (know|remember|recall)|dk\b"
    r"|can.?(no)?t (say|remember|recall)|(prefer|rather) not|missing|omitted|skip|blank"
    r"|(legitimate|valid) skip|un(known|sure|certain|answered|available)|inapplicable|niu\b|n/?a\b"
    r"|not (sure|known|asked|answered|stated|recorded|reported|applicable|available|ascertained"
    r"|collected|assessed|measured|tested|done|in universe)|no (answer|response|data|information))"
)
# The numbers that surveys and registries write for no answer, such as 9, 98, 777, 999.9 and -1.
_MISSING_CODE = re.compile(r"-?(9*[789]|9+[56]|7+|8+|66+|99+\.9+)|-[1-9]")
# So many persons would be expected in the stretch before a code, if it were a true value.
EXPECTED_IN_A_GAP = 10
# So many persons on a code beyond a gap are no chance.
HEAP = 5
# The density at the end of a distribution is judged from so many persons.
TAIL = 5
MOST_NEGATIVE_CODES = 3


def variable_text(table: Table, column: str) -> pd.Series:
    """A column as text that means the same without its value labels."""
    text = table.text(column)
    labels = table.value_labels.get(column)
    if not labels:
        return text
    codes = table.cells[column].astype(object).astype(float)
    unanswered = codes.isin([x for x, label in labels.items() if _NO_ANSWER.match(plain(label))])
    meanings = answer_words(table, column).astype(object)
    if meanings[~unanswered].isin(["yes", "no", ""]).all():
        text = meanings
    return text.mask(unanswered, "")


def read_variable(table: Table, column: str) -> pd.Series:
    """Numbers, with yes as 1 and no as 0, or else categories. A gap is missing."""
    table = Table(
        variable_text(table, column).to_frame(column), table.delimiter, worksheet=table.worksheet
    )
    cells = words(table, column)
    if (answers := yes_or_no_with_gaps(cells)) is not None:
        return pd.Series(answers)
    filled = _with_gaps_empty(cells)
    if meant_as_numbers(filled):
        remedy = "The column holds numbers, and this is not a plain one. Correct or empty the cell."
        numbers = read_numbers(table, {column: filled}, remedy)[column]
        table.refuse(column, np.isinf(numbers), remedy)
        return pd.Series(numbers)
    return pd.Series(cells.astype(object).mask(cells.isin(GAPS)).to_numpy(), dtype="category")


def yes_or_no_with_gaps(cells: pd.Series) -> Floats | None:
    """A column's `words` as 1, 0 and NaN, or None if it holds any other answer."""
    spellings = pd.Series(_with_gaps_empty(cells).cat.categories, dtype="category")
    is_answer = ~np.isnan(yes_or_no(spellings))
    others = [word for word in spellings[~is_answer] if word]
    # Beside the words, a code such as 9 can only be a gap. Beside 0 and 1 it may be a number.
    in_words = any(word.isalpha() for word in spellings[is_answer])
    if others and not (in_words and all(map(_MISSING_CODE.fullmatch, others))):
        return None
    return yes_or_no(cells)


def _with_gaps_empty(cells: pd.Series) -> pd.Series:
    gaps = [x for x in cells.cat.categories if x in GAPS_AMONG_NUMBERS or _NO_ANSWER.match(x)]
    return cells.astype(object).mask(cells.isin(gaps), "").astype("category")


def refuse_missing_codes(name: str, values: pd.Series) -> None:
    """Raises an InputError if some numbers look like a code for no answer, such as -9 or 99."""
    if values.dtype.kind != "f":
        return
    if codes := missing_codes(values.dropna().to_numpy()):
        listed = " and ".join(f"{code:g}" for code in codes)
        spelled = name if name.isidentifier() else f'Q("{name}")'
        raise InputError(
            f"The variable {quoted(name)} holds {listed}, apart from its other values, which "
            "looks like a code for a missing answer. Empty those cells, in a file that you give "
            f"as --data. If the values are true, write I({spelled}) in the formula."
        )


def missing_codes(values: Floats) -> list[float]:
    """The customary codes for no answer that stand apart at either end of the values."""
    if len(np.unique(values)) < 3:
        return []
    high = _codes_above(values, sign=1)
    rest = values[~np.isin(values, high)]
    low = _negative_codes(rest) or _codes_above(-rest, sign=-1)
    return sorted([*low, *high])


def _is_code(value: float) -> bool:
    # Seven digits, since a table's features are stored in single precision.
    return _MISSING_CODE.fullmatch(f"{value:.7g}") is not None


def _negative_codes(values: Floats) -> list[float]:
    """The negative values, if all are codes and the scale does not run both ways."""
    negative = np.unique(values[values < 0]).tolist()
    if not negative or not all(map(_is_code, negative)) or values.max() <= 0:
        return []
    unbroken = negative == list(range(-len(negative), 0))
    balanced = len(negative) >= 2 and 2 <= values.max() <= 2 * len(negative)
    runs_both_ways = unbroken and (balanced or len(negative) > MOST_NEGATIVE_CODES)
    return [] if runs_both_ways else negative


def _codes_above(values: Floats, sign: int) -> list[float]:
    """The highest values, if they are codes beyond the widest gap, and that gap is no chance."""
    distinct, counts = np.unique(values, return_counts=True)
    found: list[float] = []
    for start in range(len(distinct) - 1, 1, -1):
        if not _is_code(sign * distinct[start]):
            break
        gap = distinct[start] - distinct[start - 1]
        # Codes below zero may lie at the other end, and leave a gap of their own.
        scale = [x for x in distinct[:start] if not (sign * x < 0 and _is_code(sign * x))]
        step = np.diff(scale).max() if len(scale) > 1 else 1
        if gap <= step:
            continue
        tail = np.sort(values[values < distinct[start]])[-TAIL:]
        density = ((values >= tail[0]) & (values <= tail[-1])).sum() / (np.ptp(tail) + step)
        if counts[start:].sum() >= HEAP or density * (gap - step) >= EXPECTED_IN_A_GAP:
            found = (sign * distinct[start:]).tolist()
    return found
