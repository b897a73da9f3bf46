"""Finds a formula's variables: in a user's file, in the run's table, or among its persons."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from omop_pu.core.errors import InputError, suggest
from omop_pu.review.roster import Roster
from omop_pu.runs.reviewed import Review
from omop_pu.study.formula import CASE, Formula
from omop_pu.study.groups import ALGORITHM, OWN_FACTOR, SIGNAL, factor_of, has_follow_up
from omop_pu.tables.ids import spelled_as_in
from omop_pu.tables.reading import TableSource, read_table
from omop_pu.tables.review_sheet import ID_NAMES, id_column_of, read_ids
from omop_pu.tables.table import Table, column_key, quoted
from omop_pu.tables.variables import read_variable, refuse_missing_codes, yes_or_no_with_gaps

Readers = dict[str, Callable[[], object]]
_KNOWN = ("coded", "age", "sex", "race", "ethnicity", "care_site", "visit_days", "observed_days")


def variables_of(review: Review, formula: Formula, from_file: pd.DataFrame | None) -> pd.DataFrame:
    """Give a column for each variable but `case`. Yes and no are 1 and 0, and a gap is missing."""
    persons = review.persons
    own = {name: name for name in _KNOWN if name in persons}
    for prefix in (ALGORITHM, SIGNAL, OWN_FACTOR):
        own |= {x.removeprefix(prefix): x for x in persons if x.startswith(prefix)}
    later = _after_the_index(own) if has_follow_up(persons) else set()
    supplied = {} if review.analysis.fitted.study else _by_key(_of_table(review))
    if from_file is not None:
        aligned = from_file.reindex(review.roster.names).set_axis(persons.index)
        supplied |= _by_key({str(name): values.copy for name, values in aligned.items()})
    readers = _by_key(
        {x: partial(_own, persons[own[x]]) for x in own if column_key(x) not in later}
    )
    readers |= supplied
    found = pd.DataFrame(index=persons.index)
    for name in (each for each in formula.names if each.lower() != CASE):
        key = column_key(name) if column_key(name) in readers else factor_of(column_key(name))
        if key in later and key not in readers:
            raise InputError(
                f"The variable {quoted(name)} reads days after the index date, so it cannot adjust "
                "for confounding. Define it as a group, whose window ends at the index date."
            )
        if key not in readers:
            raise InputError(
                f"The run has no variable {quoted(name)}. {suggest(column_key(name), readers)} "
                "Any other can come from a file keyed by person_id, given as --data."
            )
        found[name] = readers[key]()
        if key in supplied and not formula.takes_as_given(name):
            refuse_missing_codes(name, found[name])
    return found


def _after_the_index(own: Mapping[str, str]) -> set[str]:
    """Of the persons' own variables, give the keys of those that read the time at risk."""
    return {
        column_key(name)
        for name, column in own.items()
        if column in ("coded", "observed_days") or column.startswith((ALGORITHM, SIGNAL))
    }


def _by_key(readers: Readers) -> Readers:
    return {column_key(name): read for name, read in readers.items()}


def _own(column: pd.Series) -> object:
    if column.dtype.kind in "biuf":
        return column.astype(float)
    if {"yes", "no"} <= set(column) <= {"yes", "no", "unknown"}:
        return column.astype(str).map({"yes": 1.0, "no": 0.0})
    return column.astype("category")


def _of_table(review: Review) -> Readers:
    """Its features are read back from the matrix, and its ignored columns from their own file."""
    names, ignored = review.table()
    columns = names.str.replace(r" = .*| \(missing\)$", "", regex=True)
    matrix = sparse.csr_matrix(review.matrix())
    readers: Readers = {x: partial(_decoded, matrix, own, x) for x, own in names.groupby(columns)}
    return readers | {x: partial(read_variable, Table(ignored), x) for x in ignored}


def _decoded(matrix: sparse.csr_matrix, features: pd.Series, name: str) -> object:
    values = matrix[:, features.index].toarray().astype(float)
    ends = np.array([each.removeprefix(name) for each in features])
    gaps = values[:, np.char.endswith(ends, "(missing)")].any(axis=1)
    if "" in ends:
        return np.where(gaps, np.nan, values[:, ends == ""][:, 0])
    levels = pd.Series(np.char.replace(ends, " = ", "", 1)[values.argmax(axis=1)])
    levels = levels.mask(gaps | ~values.any(axis=1))
    # Categories that are yes and no, beside words for no answer, count as 1 and 0 here too.
    answers = yes_or_no_with_gaps(levels.fillna("").astype("category"))
    return levels.astype("category") if answers is None else answers


def variables_in_file(data: TableSource, roster: Roster, formula: Formula) -> pd.DataFrame:
    """Read those of a formula's variables that a user's file holds, by the persons' names."""
    persons = roster.persons
    table = read_table(data, persons.columns[0], *ID_NAMES, "id")
    key = id_column_of(table, persons.columns[0]) or id_column_of(table, "id")
    ids = read_ids(table, key := key or table.find(persons.columns[0]))
    ids = spelled_as_in(ids, roster.shown)
    table.refuse(key, ids.duplicated() & (ids != ""), "That id is repeated. Give a person one row.")

    wanted = {column_key(name) for name in formula.names}
    wanted |= set(map(factor_of, wanted))
    variables = pd.DataFrame(index=roster.names)
    for column in table.cells:
        if column != key and column_key(column) in wanted:
            values = read_variable(table, column).set_axis(ids)[(ids != "").to_numpy()]
            variables[column] = values.reindex(roster.shown).set_axis(roster.names)
        elif column != key:
            # Its name alone is kept, to suggest for a misspelt variable.
            variables[column] = pd.Categorical.from_codes(np.full(len(persons), -1), [""])
    return variables
