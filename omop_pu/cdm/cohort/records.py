"""Reads who has which of the condition's codes on which days, and which records do not count."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from omop_pu.cdm.cohort.code_records import CodeRecords
from omop_pu.cdm.cohort.label import Label, Record
from omop_pu.cdm.cohort.vocabulary import concept_names, names_of
from omop_pu.cdm.cohort.windows import Windows
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.meanings import Answer, Doubt, answer_in, doubts_in, plain_words
from omop_pu.cdm.values import NO_DAY, CodeInYear, CodeMatch, Integers, locate
from omop_pu.core.days import ORIGIN, years_of

_COUNTS = len(Doubt)

# ICD's chapters of histories, suspicions and statuses, whose codes a study names on purpose.
_CIRCUMSTANCE = re.compile(r"Z\d\d|V\d\d|T76")
_FAMILY_HISTORY = re.compile(r"Z8[0-4]|V1[6-9]")
_BY_ANSWER: dict[Answer | None, Doubt] = {
    Answer.NO: Doubt.DENIED,
    Answer.UNDETECTED: Doubt.DENIED,
    Answer.NONE: Doubt.UNANSWERED,
}


@dataclass(frozen=True, eq=False)
class RecordedCodes:
    database: Database
    label: Label
    person_ids: Integers
    kinds: list[Record]
    rows: pd.DataFrame
    """Of label_days.sql. `person` is a position in `person_ids`, `kind` one in `kinds`, and
    `doubt` one in `Doubt`, or the next number for a record that counts."""

    @classmethod
    def read(cls, database: Database, label: Label, windows: Windows) -> Self:
        person_ids = windows.person_ids
        values = {**windows.values(), **label.values(), "origin": ORIGIN}
        rows, distinct = _label_days(CodeRecords.of(database).table("label_days", values))
        statements = [Statement(label.read(*x[:6]), x[4], *x[6:]) for x in distinct]
        places = {doubt: place for place, doubt in enumerate([*Doubt, None])}
        doubts = np.array([places[x] for x in doubts_of(database, label, statements)], dtype=int)
        matching = np.array([any(label.matches(x.record)) for x in statements], dtype=bool)
        rows = rows[matching[rows["kind"]]]
        positions, found = locate(person_ids, rows["person_id"].to_numpy())
        rows = rows[found].assign(person=positions, doubt=lambda kept: doubts[kept["kind"]])
        kinds = [each.record for each in statements]
        return cls(database, label, person_ids, kinds, _in_own_windows(rows, windows))

    @cached_property
    def counted(self) -> pd.DataFrame:
        """The rows of the window that count."""
        return self.rows[(self.rows["doubt"] == _COUNTS) & (self.rows["in_window"] == 1)]

    @property
    def records(self) -> list[Record]:
        return [self.kinds[kind] for kind in self.counted["kind"].unique()]

    def code_days(self, rules: int = _COUNTS) -> Integers:
        """For each person, when only so many of the reasons for doubt are applied."""
        rows = self.rows[(self.rows["doubt"] >= rules) & (self.rows["in_window"] == 1)]
        days = rows.drop_duplicates(["person", "first_day"])
        return np.bincount(days["person"], minlength=len(self.person_ids)).astype(np.int64)

    def first_days(self) -> Integers:
        """Give each person's first code day, or `NO_DAY`."""
        first = np.full(len(self.person_ids), NO_DAY)
        np.minimum.at(first, self.counted["person"], self.counted["first_day"].to_numpy())
        return first

    def coded_before(self) -> Integers:
        rows = self.rows[(self.rows["doubt"] == _COUNTS) & (self.rows["began_before"] == 1)]
        return np.isin(np.arange(len(self.person_ids)), rows["person"]).astype(np.int64)

    def not_counted(self, min_code_days: int) -> dict[str, int]:
        """The persons whom each reason for doubt, in turn, takes from the coded."""
        present = set(self.rows["doubt"].unique())

        def coded(rules: int) -> int:
            return int(np.count_nonzero(self.code_days(rules) >= min_code_days))

        return {
            doubt.value: persons
            for place, doubt in enumerate(Doubt)
            if place in present and (persons := coded(place) - coded(place + 1))
        }

    def matches(self) -> tuple[CodeMatch, ...]:
        """For each code of the study."""
        label, pairs = self.label, self.counted[["person", "kind"]].drop_duplicates()
        fits = np.array(list(map(label.matches, self.kinds)), dtype=bool)
        persons = [
            pairs["person"][each[pairs["kind"]]].nunique() if each.any() else 0 for each in fits.T
        ]
        names = concept_names(self.database, set(label.named_concepts) - {0})
        return tuple(map(CodeMatch, label.codes, persons, map(names.get, label.named_concepts)))

    def by_year(self) -> tuple[CodeInYear, ...]:
        ids = {id_ for record in self.records for id_ in record[:2]} - {0}
        names = concept_names(self.database, ids)
        titles: dict[str, str | None] = {}
        # A code's own concept names it best, so records that have one come first.
        for record in sorted(self.records, key=lambda x: (x[1] not in names, x[:2])):
            title = titles.get(_spelled(record)) or names.get(record.source_concept_id)
            titles[_spelled(record)] = title or names.get(record.concept_id)
        rows, spellings = self.counted, np.array(list(map(_spelled, self.kinds)), dtype=object)
        years = years_of(rows["first_day"].to_numpy())
        cells = rows.groupby([spellings[rows["kind"]], years])["person"].nunique()
        return tuple(
            CodeInYear(code, titles[code], int(year), int(persons))
            for (code, year), persons in zip(cells.index, cells, strict=True)
        )


def _label_days(table: pa.Table) -> tuple[pd.DataFrame, list[tuple[Any, ...]]]:
    """Split label_days.sql into rows of numbers, and the distinct kinds that `kind` counts."""
    words = table.select(table.column_names[4:]).to_pandas()
    kinds = words.groupby(list(words), sort=False, dropna=False).ngroup()
    columns = {
        "person_id": table["person_id"],
        "first_day": table["code_day"].fill_null(0),
        "last_day": table["end_day"].fill_null(0),
        "in_window": table["code_day"].is_valid(),
        "began_before": table["began_before"],
        "kind": kinds,
    }
    rows = pd.DataFrame({name: np.asarray(x, dtype=np.int64) for name, x in columns.items()})
    return rows, list(words[~kinds.duplicated()].itertuples(index=False, name=None))


def _in_own_windows(rows: pd.DataFrame, windows: Windows) -> pd.DataFrame:
    """Narrow what the query says of the days that hold every window to each person's own."""
    persons = rows["person"].to_numpy()
    first = rows["first_day"].to_numpy()
    was_inside = rows["in_window"] == 1
    inside = was_inside & windows.overlap(persons, first, rows["last_day"].to_numpy())
    starts = windows.first_of(persons)
    return rows.assign(
        first_day=np.maximum(first, starts),
        in_window=inside.astype(int),
        began_before=rows["began_before"] | (was_inside & (first < starts)),
    )


def _spelled(record: Record) -> str:
    return record.source_code or f"concept {record.source_concept_id or record.concept_id}"


class Statement(NamedTuple):
    """A kind of record with all that it says. `tick` is 0 or 1, 2 for other numbers, or -1."""

    record: Record
    source_text: str
    qualifier_id: int
    qualifier_text: str
    value_id: int
    value_string: str
    value_text: str
    tick: int


def doubts_of(
    database: Database, label: Label, statements: Collection[Statement]
) -> list[Doubt | None]:
    """For each statement the first reason not to count it, if there is one."""
    ids = {id_ for x in statements for id_ in (*x.record[:2], x.qualifier_id, x.value_id)}
    names = names_of(database, ids.union(label.concept_sets))
    # Some loaders write 0 for no number, so it means no only where the others are all 1.
    ticked = {each.record for each in statements if each.tick == 1}
    ticked -= {each.record for each in statements if each.tick == 2}

    def doubt(statement: Statement) -> Doubt | None:
        record = statement.record
        named = [names[id_] for id_ in _named_ids(label, record)]
        meant = set().union(*map(doubts_in, named))
        if _FAMILY_HISTORY.match(record.source_code):
            meant.add(Doubt.RELATIVE)
        found = {*_said(statement, label, names), *_answered(statement, names, named)}
        if statement.tick == 0 and record in ticked:
            found.add(Doubt.DENIED)
        return next((each for each in Doubt if each in found - meant), None)

    return list(map(doubt, statements))


def _named_ids(label: Label, record: Record) -> Iterator[int]:
    """The concepts by which the study asks for this record."""
    sets = label.concept_sets
    yield from compress(sets, (record.concept_id in members for members in sets.values()))
    if record.concept_id in label.set_concept_ids:
        yield record.concept_id
    if record.source_concept_id in label.source_concept_ids:
        yield record.source_concept_id


def _said(statement: Statement, label: Label, names: Mapping[int, str]) -> Iterator[Doubt]:
    record = statement.record
    for text in (names[statement.qualifier_id], statement.qualifier_text):
        yield from doubts_in(text, is_qualifier=True)
    if not _CIRCUMSTANCE.match(record.source_code):
        yield from doubts_in(statement.source_text)
        # Where the condition is the value, the record's own concept only qualifies it.
        is_frame = bool(statement.value_id) and record.concept_id not in label.concept_ids
        yield from doubts_in(names[record.concept_id], is_qualifier=is_frame)
        yield from doubts_in(names[record.source_concept_id])


def _answered(statement: Statement, names: Mapping[int, str], named: list[str]) -> Iterator[Doubt]:
    for text in (names[statement.value_id], statement.value_string, statement.value_text):
        words = plain_words(text)
        # As "negative" is the value of "Estrogen receptor negative status".
        if any(f" {words} " in f" {plain_words(name)} " for name in named):
            continue
        if (answer := answer_in(text)) in _BY_ANSWER:
            yield _BY_ANSWER[answer]
        elif not _CIRCUMSTANCE.match(statement.record.source_code):
            # A longer value may be a disease's name or a remark.
            yield from doubts_in(text, is_qualifier=len(words.split()) <= 2)
