"""Turns a table's columns into features and strata, and says which were left out."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_complex_dtype, is_numeric_dtype
from scipy import sparse

from omop_pu.core.errors import InputError
from omop_pu.core.notice import Notice
from omop_pu.tables.cells import (
    DATE,
    GAPS,
    GAPS_AMONG_NUMBERS,
    Floats,
    answer_words,
    meant_as_numbers,
    read_numbers,
    words,
    yes_or_no,
)
from omop_pu.tables.table import Table, column_key, plain, quoted
from omop_pu.tables.weights import is_sampling_weight, may_be_sampling_weight

MAX_CATEGORIES = 50
MIN_CARRIERS = 20
LARGEST_VALUE = float(np.finfo(np.float32).max)
NAMED_IN_A_NOTICE = 8

_PERSON_ID = re.compile(
    r"((person|patient|pat|subject|member)_?(id|key|no|nr|number)|id|mrn|_*index_level_\d+_*)"
)
_SERIAL_NAME = re.compile(r".*(id|key|number|index|(^|_)(no|nr|num|row))")
_DATE_NAME = re.compile(r"(.*_|birth)?(date|datetime|dob|dt)(_.*)?")

LEFT_OUT = {
    "id_column": "identifiers",
    "date_column": "dates",
    "text_column": "free text",
    "code_count_column": "counts of the code",
}

MAX_LEVELS = 30
MAX_NAME = 40
MAX_AGE = 150
UNKNOWN = "unknown"
NOT_AN_AGE = f"Write an age in years, from 0 to {MAX_AGE}, or give a column of age groups."
# A study's years overlap, which a column's cannot. The rest head columns of the strata's files.
_TAKEN = re.compile(
    r"year|by|persons|verdict|warnings|factor|reference|overall|method"
    r"|(coded|corrected|plausible|coding_sensitivity)(_prevalence|_plausible)?(_lower|_upper|_direction)?"
)

AgeGrouping = Callable[[pd.Series], pd.Series]


@dataclass(frozen=True, eq=False)
class Features:
    matrix: sparse.csr_matrix
    names: list[str]
    notices: list[Notice]


def encode_features(
    table: Table,
    columns: Sequence[str],
    categories: Collection[str],
    code_days: pd.Series | None = None,
    is_weighted: bool = False,
) -> Features:
    """Encode columns as features, sorted by name so that their order changes nothing."""
    numbers, texts, left_out = _sort_by_kind(table, columns, categories)
    # Large whole weights can look like ids.
    _refuse_sampling_weights([*numbers, *left_out["id_column"]])
    for column, cells in list(numbers.items()):
        if code_days is not None and _counts_the_code(
            np.nan_to_num(_floats(cells)), code_days.to_numpy()
        ):
            left_out["code_count_column"].append(column)
            del numbers[column]
    names, parts = [], []
    for column in sorted([*numbers, *texts], key=column_key):
        made = _numeric(_floats(numbers[column])) if column in numbers else _one_hot(texts[column])
        for suffix, values in made:
            if values.min() != values.max():
                names.append(column + suffix)
                parts.append(sparse.csr_matrix(values[None, :], dtype=np.float32))
    named = {code: _listed(left_out[code]) for code in LEFT_OUT if left_out[code]}
    notices = [Notice(code, values={"columns": listed}) for code, listed in named.items()]
    if not parts:
        reasons = " ".join(f"Left out as {LEFT_OUT[code]}: {named[code]}." for code in named)
        raise InputError(
            "The table has no usable feature. Give columns besides the label that differ between "
            f"persons: numbers, or categories that {MIN_CARRIERS} or more share. {reasons}".strip()
        )
    possible_weights = [name for name in numbers if _may_hold_weights(name, numbers[name])]
    if possible_weights and not is_weighted:
        notices.append(Notice("weight_column", values={"columns": _listed(possible_weights)}))
    return Features(sparse.vstack(parts).T.tocsr(), names, notices)


def _refuse_sampling_weights(numeric_columns: Sequence[str]) -> None:
    if weights := list(filter(is_sampling_weight, numeric_columns)):
        raise InputError(
            f"Columns named like sampling weights ({_listed(weights)}) cannot be features. Name "
            "the one to weight by with --weights, and any other with --ignore. If a column holds "
            "something else, rename it."
        )


def _may_hold_weights(column: str, cells: pd.Series) -> bool:
    if not may_be_sampling_weight(column):
        return False
    values = pd.Series(_floats(cells)).dropna()
    is_flag = values.isin([0, 1]).all()
    return bool(values.nunique() > 1 and values.min() >= 0 and not is_flag)


def _sort_by_kind(
    table: Table, columns: Sequence[str], categories: Collection[str]
) -> tuple[dict[str, pd.Series], dict[str, pd.Series], dict[str, list[str]]]:
    numbers, texts, written_numbers = {}, {}, {}
    left_out = defaultdict(list)
    for column in columns:
        cells = table.cells[column]
        if column in categories:
            texts[column] = words(table, column)
        elif _PERSON_ID.fullmatch(column_key(column)):
            left_out["id_column"].append(column)
        elif is_numeric_dtype(cells) and not is_complex_dtype(cells):
            numbers[column] = cells
        else:
            cells = words(table, column)
            filled = ~cells.isin(GAPS_AMONG_NUMBERS).to_numpy()
            answers, spellings = yes_or_no(cells), cells[filled].unique().tolist()
            if filled.any() and not np.isnan(answers[filled]).any():
                numbers[column] = pd.Series(answers)
            elif 2 * sum(bool(DATE.fullmatch(word)) for word in spellings) > len(spellings):
                left_out["date_column"].append(column)
            elif meant_as_numbers(cells):
                written_numbers[column] = cells
            elif len(spellings) > max(MIN_CARRIERS, filled.sum() / 2):
                left_out["text_column"].append(column)
            else:
                texts[column] = cells
    numbers |= {name: pd.Series(x) for name, x in read_numbers(table, written_numbers).items()}
    for column, cells in list(numbers.items()):
        values = _floats(cells)
        too_large = np.abs(values) > LARGEST_VALUE
        table.refuse(column, too_large, "That is infinite or too large. Correct or empty the cell.")
        if code := _not_a_quantity(column_key(column), values[~np.isnan(values)]):
            left_out[code].append(column)
            del numbers[column]
    return numbers, texts, left_out


def _floats(cells: pd.Series) -> Floats:
    """Made anew at each use, so that only one sparse column at a time is held in full."""
    return cells.to_numpy(dtype=float, na_value=np.nan)


def _not_a_quantity(name: str, values: Floats) -> str | None:
    """The notice for ids and dates that are stored as numbers."""
    if not len(values):
        return None
    if _DATE_NAME.fullmatch(name) and values.min() > 10_000:
        return "date_column"
    if len(values) < MIN_CARRIERS or (values % 1).any() or len(np.unique(values)) < len(values):
        return None
    is_serial = np.ptp(values) < 2 * len(values)
    is_long_code = values.min() >= 10**5 and np.ptp(np.floor(np.log10(values))) == 0
    return "id_column" if is_serial or is_long_code or _SERIAL_NAME.fullmatch(name) else None


def _counts_the_code(values: Floats, code_days: np.ndarray) -> bool:
    """A count that never exceeds the code days, such as those of one year, gives the label away."""
    within = ((values >= 0) & (values <= code_days)).all()
    return bool(within and values.max() > 1 and np.count_nonzero(values) >= MIN_CARRIERS)


def _numeric(values: Floats) -> Iterator[tuple[str, np.ndarray]]:
    yield "", np.nan_to_num(values)
    # The trees cannot tell a gap from 0.
    yield " (missing)", np.isnan(values)


def _one_hot(cells: pd.Series) -> Iterator[tuple[str, np.ndarray]]:
    gaps = cells.isin(GAPS).to_numpy()
    counts = cells[~gaps].value_counts()
    common = sorted(counts[counts >= MIN_CARRIERS].items(), key=lambda pair: (-pair[1], pair[0]))
    named = sorted(word for word, _ in common[:MAX_CATEGORIES])
    for word in named:
        yield f" = {word}", (cells == word).to_numpy()
    if named:
        yield " = (other)", ~gaps & ~cells.isin(named).to_numpy()
    yield " = (missing)", gaps


def _listed(columns: list[str]) -> str:
    shown = ", ".join(map(quoted, sorted(columns, key=column_key)[:NAMED_IN_A_NOTICE]))
    return shown + (" and others" if len(columns) > NAMED_IN_A_NOTICE else "")


def read_factors(
    table: Table, columns: Sequence[str], categories: Collection[str], age_groups: AgeGrouping
) -> dict[str, pd.Categorical]:
    """Each column's levels, under the name of its stratum."""
    factors: dict[str, pd.Categorical] = {}
    for column in sorted(set(columns), key=column_key):
        name, levels = stratum_name(column), _levels(table, column, categories, age_groups)
        if name in factors:
            raise InputError(
                f"Two columns, of which {quoted(column)} is one, would give strata named "
                f"{quoted(name)}. Rename one, or stratify by one alone."
            )
        if (found := len(levels.categories)) > MAX_LEVELS:
            raise InputError(
                f"Column {quoted(column)} has {found:,} different values, too many for strata. "
                f"Join them into at most {MAX_LEVELS} groups in a column of their own."
            )
        factors[name] = levels
    return factors


def stratum_name(column: str) -> str:
    """Fit for a file's name, in which a last "_2" would mean a figure's second page."""
    name = re.sub(r"[\W_]+", "_", column_key(column))[:MAX_NAME].strip("_")
    name = re.sub(r"_(?=\d)", "", name)
    if name == "age":
        return "age_group"
    if name.isdecimal() or not name:
        return f"column{name}"
    return f"{name}_column" if _TAKEN.fullmatch(name) else name


def _levels(
    table: Table, column: str, categories: Collection[str], age_groups: AgeGrouping
) -> pd.Categorical:
    cells = words(table, column)
    filled, answers = ~cells.isin(GAPS_AMONG_NUMBERS).to_numpy(), yes_or_no(cells)
    if column in categories:
        return _texts(cells)
    if not np.isnan(answers[filled]).any():
        if not np.array_equal(yes_or_no(answer_words(table, column)), answers, equal_nan=True):
            labels = {code: plain(label) for code, label in table.value_labels[column].items()}
            return _texts(pd.Series(answers, cells.index).map(labels).fillna(cells.astype(str)))
        return _with_unknown(pd.Categorical(answers).rename_categories({0: "no", 1: "yes"}))
    parts = re.split(r"[\W_]+", column_key(column))
    is_age = parts == ["age"] or ("age" in parts and cells.nunique() > MAX_LEVELS)
    if is_age and meant_as_numbers(cells):
        ages = read_numbers(table, {column: cells}, NOT_AN_AGE)[column]
        table.refuse(column, (ages < 0) | (ages > MAX_AGE), NOT_AN_AGE)
        return _with_unknown(pd.Categorical(age_groups(pd.Series(ages))))
    whole = cells.astype(str).str.extract(r"^(-?(?:0|[1-9]\d{0,14}))(?:[.,]0{1,2})?$")[0]
    if whole[filled].notna().all():
        numbers = pd.Categorical(pd.to_numeric(whole))
        return _with_unknown(numbers.rename_categories("{:.0f}".format))
    return _texts(cells)


def _texts(cells: pd.Series) -> pd.Categorical:
    return _with_unknown(pd.Categorical(cells.astype(object).mask(cells.isin(GAPS | {UNKNOWN}))))


def _with_unknown(levels: pd.Categorical) -> pd.Categorical:
    return levels.add_categories([UNKNOWN]).fillna(UNKNOWN).remove_unused_categories()
