"""Reads a table of persons, with a label and features, in an order of its own."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_float_dtype
from scipy import sparse

from omop_pu.core.errors import InputError
from omop_pu.core.notice import Notice
from omop_pu.tables.cells import (
    GAPS_AMONG_NUMBERS,
    answer_words,
    flags,
    read_numbers,
    words,
    yes_or_no,
)
from omop_pu.tables.columns import AgeGrouping, encode_features, read_factors
from omop_pu.tables.given_cells import given_cells
from omop_pu.tables.reading import TableSource, read_table
from omop_pu.tables.table import Table, column_key, quoted
from omop_pu.tables.times import DateColumns, read_times
from omop_pu.tables.variables import variable_text
from omop_pu.tables.verdicts import signal_values
from omop_pu.tables.weights import read_weights, refuse_dominant_weights

MOST = 50_000
NOT_A_COUNT = f"Write a whole number from 0 to {MOST:,}."


def read_counts(table: Table, column: str, gap: float = np.nan) -> NDArray[np.int64]:
    values = read_numbers(table, {column: words(table, column)}, NOT_A_COUNT)[column]
    values = np.where(np.isnan(values), gap, values)
    table.refuse(column, ~np.isin(values, np.arange(MOST + 1)), NOT_A_COUNT)
    return values.astype(np.int64)


def read_code_days(
    table: Table, column: str, label: str, coded: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], int]:
    """The code days, and the fewest of them that can be what makes a person coded."""
    # A join leaves the never coded empty. Among the coded, the label contradicts that.
    days = read_counts(table, column, gap=0)
    surplus = np.bincount(days, weights=np.where(coded, 1, -1))
    # The threshold with the fewest exceptions, so that the message names an exception.
    least = 1 + int(np.argmin(np.cumsum(surplus)))
    table.refuse(
        column,
        (days >= least) != coded,
        f"That contradicts column {quoted(label)}: the coded, and nobody else, should have "
        f"{least} or more code days. Count the days with the label's own codes and period.",
    )
    return days, least


@dataclass(frozen=True, eq=False)
class LabelledTable:
    ids: pd.Series
    """`person_id`, as text. Without an id column, the `line` or `row` that held the person."""
    coded: NDArray[np.bool_]
    truth: NDArray[np.bool_] | None
    matrix: sparse.csr_matrix
    feature_names: list[str]
    notices: list[Notice]
    counts: pd.DataFrame
    """`code_days` and `visit_days`, as far as the table gives them."""
    factors: pd.DataFrame
    """The levels of each stratum."""
    signals: pd.DataFrame
    ignored: pd.DataFrame
    """These and the columns with value labels, as text, for regressions."""
    min_code_days: int
    reference: NDArray[np.float64] | None = None
    """1 for a positive result, 0 for a negative one and NaN for none."""
    row_digests: NDArray[np.uint64] | None = None
    """Without ids, a hash of each row's cells, whatever their roles."""
    weights: NDArray[np.float64] | None = None
    """Sampling weights, all above 0."""
    excluded: dict[str, int] = field(default_factory=dict)
    """The number of rows that were left out for each reason, in order."""
    times: pd.DataFrame | None = None
    """Each person's dates, if the table has a follow-up."""
    cells: bytes | None = None
    """What a reviewer may see of each row, as `given_cells` writes it."""

    def digest(self) -> str:
        """A hash of everything that the results depend on."""
        digest = hashlib.sha256(repr([name.casefold() for name in self.feature_names]).encode())
        if self.ids.name == "person_id":
            digest.update(repr(self.ids.tolist()).encode())
        matrix = self.matrix
        for values in (self.coded, self.truth, matrix.indptr, matrix.indices, matrix.data):
            digest.update(b"" if values is None else values.tobytes())
        if self.reference is not None:
            digest.update(np.nan_to_num(self.reference, nan=-1).tobytes())
        if self.weights is not None:
            # Charts are drawn in proportion to the weights, so a folder cannot take others.
            digest.update(b"weights" + self.weights.tobytes())
        if self.times is not None:
            digest.update(self.times.astype(str).to_csv().encode())
        # Without ids the signals help to order the rows, by which a review knows them.
        for frame in (self.counts, self.factors, self.signals)[
            : 2 + (self.ids.name != "person_id")
        ]:
            for name, column in frame.items():
                digest.update(repr((name, column.tolist())).encode())
        return digest.hexdigest()


def read_labelled(
    source: TableSource,
    label: str,
    id_column: str | None = None,
    ignore: Sequence[str] = (),
    truth: str | None = None,
    categories: Sequence[str] = (),
    *,
    code_days: str | None = None,
    visits: str | None = None,
    by: Sequence[str] = (),
    age_groups: AgeGrouping = pd.Series,
    reference: str | None = None,
    signals: Sequence[str] = (),
    weights: str | None = None,
    dates: DateColumns | None = None,
    arm: str | None = None,
    for_reviewers: bool = False,
) -> LabelledTable:
    table = read_table(source, label)
    label = table.find(label)
    id_column = _find_if_named(table, id_column)
    truth = _find_if_named(table, truth)
    code_days = _find_if_named(table, code_days)
    visits = _find_if_named(table, visits)
    reference = _find_if_named(table, reference)
    weights = _find_if_named(table, weights)
    ignored = set(map(table.find, ignore))
    as_categories = set(map(table.find, categories))
    by = list(dict.fromkeys(map(table.find, by)))
    signals = list(dict.fromkeys(map(table.find, signals)))
    dates = dates and DateColumns._make(_find_if_named(table, name) for name in dates)
    never_features = (
        label,
        id_column,
        truth,
        code_days,
        reference,
        weights,
        *signals,
        *(dates or ()),
    )
    with_role = [name for name in (*never_features, *{visits, *as_categories, *by}) if name]
    for name in with_role:
        if with_role.count(name) > 1:
            raise InputError(f"Column {quoted(name)} was given two roles. Give each its own.")
    not_features = {*never_features, *ignored}
    columns = [name for name in table.cells.columns if name not in not_features]

    excluded = {}
    sampling_weights = None
    if weights:
        quantities = [name for name in columns if name not in as_categories]
        sampling_weights = read_weights(table, weights, quantities)
        # Surveys give 0 to those outside the sample, whose other cells are often empty.
        if zeros := int((sampling_weights == 0).sum()):
            excluded["Sampling weight of 0"] = zeros
        table = replace(table, cells=table.cells[sampling_weights > 0])
        sampling_weights = sampling_weights[sampling_weights > 0]

    if arm:
        has_arm = ~words(table, table.find(arm)).isin(GAPS_AMONG_NUMBERS).to_numpy()
        if not has_arm.any():
            raise InputError(f"Column {quoted(arm)} is empty. Give each person's arm.")
        excluded["In no arm"] = int((~has_arm).sum())
        table = replace(table, cells=table.cells[has_arm])
        sampling_weights = None if sampling_weights is None else sampling_weights[has_arm]

    labelled_yes = flags(table, label, "Write 1 for the coded and 0 for everyone else.")
    coded = labelled_yes
    times = None
    if dates:
        times, rules = read_times(table, dates, labelled_yes)
        excluded |= {reason: int(rows.sum()) for reason, rows in rules.items()}
        kept = ~np.any(list(rules.values()), axis=0)
        table = replace(table, cells=table.cells[kept])
        sampling_weights = None if sampling_weights is None else sampling_weights[kept]
        labelled_yes = labelled_yes[kept]
        times = times[kept].reset_index(drop=True)
        coded = times["first_code"].notna().to_numpy()
    if coded.all() or not coded.any():
        raise InputError(
            f"Column {quoted(label)} holds one class only: every row is "
            f"{'coded' if coded.all() else 'unlabelled'}. Give coded and unlabelled persons."
        )
    if weights and sampling_weights is not None:
        refuse_dominant_weights(table, weights, sampling_weights, coded)
    cases = flags(table, truth, "Give the truth for every person.") if truth else None
    results = _results(table, reference) if reference else None
    ids = _ids(table, id_column)
    counts = pd.DataFrame(index=range(len(coded)))
    least = 1
    factors = pd.DataFrame(read_factors(table, by, as_categories, age_groups), counts.index)
    flagged = pd.DataFrame({name: signal_values(table, name) for name in signals}, counts.index)
    if code_days:
        days, least = read_code_days(table, code_days, label, labelled_yes)
        # Codes that began after the follow-up ended do not count.
        counts["code_days"] = np.where(labelled_yes & ~coded, 0, days)
    if visits:
        counts["visit_days"] = read_counts(table, visits)
    features = encode_features(
        table, columns, as_categories, counts.get("code_days"), is_weighted=bool(weights)
    )

    others = [
        coded,
        *(each for frame in (counts, factors, flagged.fillna(-1)) for _, each in frame.items()),
    ]
    others += [None if results is None else np.nan_to_num(results, nan=-1)]
    others += [] if times is None else [each.astype(str).fillna("") for _, each in times.items()]
    # The weights only order rows that the fits cannot tell apart.
    others += [sampling_weights, cases]
    # The features lose their value labels, which a regression needs.
    labelled = {name for name in columns if name in table.value_labels} - as_categories
    for_regressions = sorted({*ignored, *labelled} - {*never_features})
    unused = pd.DataFrame(
        {name: variable_text(table, name) for name in for_regressions}, table.cells.index
    )
    keys = ids.tolist() if id_column else _contents(features.matrix, others)
    order = sorted(range(len(keys)), key=keys.__getitem__)
    shown = [name for name in table.cells.columns if name not in never_features]
    return LabelledTable(
        ids.iloc[order].reset_index(drop=True),
        coded[order],
        None if cases is None else cases[order],
        features.matrix[order],
        features.names,
        features.notices + ([Notice("unnamed_column")] if table.has_unnamed_column else []),
        counts.iloc[order].reset_index(drop=True),
        factors.iloc[order].reset_index(drop=True),
        flagged.iloc[order].reset_index(drop=True),
        unused.iloc[order].reset_index(drop=True),
        least,
        None if results is None else results[order],
        None if id_column else _row_digests(table)[order],
        weights=None if sampling_weights is None else sampling_weights[order],
        excluded=excluded,
        times=None if times is None else times.iloc[order].reset_index(drop=True),
        cells=given_cells(table, shown, order) if for_reviewers else None,
    )


def _find_if_named(table: Table, name: str | None) -> str | None:
    return None if name is None else table.find(name)


def _row_digests(table: Table) -> NDArray[np.uint64]:
    cells = table.cells[sorted(table.cells.columns, key=column_key)]
    return np.asarray(pd.util.hash_pandas_object(cells, index=False))


def _results(table: Table, column: str) -> NDArray[np.float64]:
    cells = answer_words(table, column)
    results = yes_or_no(cells)
    # "None" may mean no test or no finding.
    untested = cells.isin(GAPS_AMONG_NUMBERS - {"none"}).to_numpy()
    table.refuse(
        column,
        np.isnan(results) & ~untested,
        "That is neither yes, no nor empty. Turn each score or word into yes for a positive result "
        "and no for a negative one, and leave the cell empty for the untested.",
    )
    for value, word in ((1, "positive"), (0, "negative")):
        if not (results == value).any():
            raise InputError(
                f"Column {quoted(column)} holds no {word} result, so it tells no case from a "
                "non-case. Write yes for a positive result, no for a negative one, and nothing for "
                "the untested."
            )
    return results


def _ids(table: Table, column: str | None) -> pd.Series:
    if column is None:
        return pd.Series(table.cells.index, name="line" if table.delimiter else "row")
    ids = table.text(column)
    table.refuse(column, ids == "", "Give every person an id.")
    rounded = ids.str.fullmatch(r"-?\d[.,]\d+[eE]\+?\d+")
    if is_float_dtype(table.cells[column]):
        rounded |= table.cells[column].abs() >= 2**53
    if ids.str.fullmatch(r"-?\d+\.0").all():
        ids = ids.str.removesuffix(".0")
    table.refuse(column, rounded, "This id has lost digits. Export the ids again, as text.")
    if (repeated := ids.duplicated()).any():
        first = table.place(int(np.argmax(ids == ids[repeated].iloc[0])))
        table.refuse(column, repeated, f"That id is repeated from {first}. Give a person one row.")
    return ids.rename("person_id")


def _contents(matrix: sparse.csr_matrix, columns: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Order the rows by content. The truth comes last and breaks ties, so it changes nothing."""
    values = [column.tolist() for column in columns if column is not None]
    return [
        (matrix.indices[start:end].tobytes(), matrix.data[start:end].tobytes(), *cells)
        for (start, end), *cells in zip(pairwise(matrix.indptr.tolist()), *values, strict=True)
    ]
