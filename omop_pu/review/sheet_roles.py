"""Tells which rows of a sheet are first readings, second readings and rulings."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.review.chart_names import Entry
from omop_pu.review.consensus import Opinions, opinions_of
from omop_pu.review.reviewers import FIRST_ENTRY, MERGER, SECOND_ENTRY
from omop_pu.review.store import Reading, Role
from omop_pu.tables.review_sheet import DISAGREEMENT, READ_FIRST_BY, REVIEWER
from omop_pu.tables.table import quoted

ENTRY_PERSONS = {Entry.ENTRY_1: FIRST_ENTRY, Entry.ENTRY_2: SECOND_ENTRY}


def with_chart_roles(
    rows: pd.DataFrame, columns: Collection[str], opinions: Mapping[str, Opinions]
) -> pd.DataFrame:
    """Give their true role to the rows that so far pass for first readings.

    Each row has its `person`, `reviewer`, `answer`, `role`, and its `entry` of the chart.
    """
    rows = _with_double_entries(rows)
    of_charts = rows.role == Role.FIRST
    answered = rows[of_charts & (rows.answer != "")]
    # Answers without a name to nothing but disputed charts can only be meant to settle them.
    settles = (answered.reviewer == "").all() and all(
        opinions.get(person, Opinions()).disputed for person in answered.person
    )
    is_ruling = (rows.entry == Entry.RULING) | (DISAGREEMENT in columns or settles)
    is_second = ~is_ruling & ((rows.entry == Entry.SECOND) | (READ_FIRST_BY in columns))
    roles = rows.role.mask(of_charts & is_ruling, Role.ADJUDICATION)
    roles = roles.mask(of_charts & is_second, Role.SECOND)
    rows = rows.assign(role=roles)
    _refuse_own_second_readings(rows[rows.answer != ""], opinions)

    # A reviewer's own sheet does not say which of its charts somebody else has read.
    follows = [_follows_another(x.reviewer, opinions.get(x.person)) for x in rows.itertuples()]
    is_masked = (rows.entry == Entry.MASKED) & (rows.role == Role.FIRST)
    is_blind_second = is_masked & pd.Series(follows, rows.index, dtype=bool)
    rows = rows.assign(role=rows.role.mask(is_blind_second, Role.SECOND))
    # Agreement is weighted by a chart's first answer, so that must be stored first.
    return rows.sort_values("role", key=lambda role: role != Role.FIRST, kind="stable")


def _follows_another(reviewer: str, said: Opinions | None) -> bool:
    return bool(reviewer and said and said.readings and said.readings[0].reviewer != reviewer)


def _with_double_entries(rows: pd.DataFrame) -> pd.DataFrame:
    """Name REDCap's two entry persons. Their merged record is a ruling, unless it repeats them."""
    is_entry = rows.entry.isin(list(ENTRY_PERSONS))
    if not is_entry.any():
        return rows
    rows = rows.copy()
    unnamed = is_entry & (rows.reviewer == "")
    rows.loc[unnamed, "reviewer"] = rows.entry[unnamed].map(ENTRY_PERSONS)
    entries = rows[is_entry & (rows.answer != "")].groupby("person")
    answers = entries.answer.agg(set)
    names = entries.reviewer.agg(set)
    is_merged = (rows.entry == Entry.PLAIN) & rows.person.isin(answers.index)
    repeats = []
    for label, row in rows[is_merged].iterrows():
        if answers[row.person] == {row.answer}:
            repeats.append(label)
        rows.loc[label, "entry"] = Entry.RULING
        # Merging copies one entry person's name, though a third user does it.
        if not row.reviewer or row.reviewer in names[row.person]:
            rows.loc[label, "reviewer"] = MERGER
    return rows.drop(index=repeats)


def _refuse_own_second_readings(answered: pd.DataFrame, opinions: Mapping[str, Opinions]) -> None:
    first_readers = defaultdict(set)
    for row in answered[answered.role == Role.FIRST].itertuples():
        first_readers[row.person].add(row.reviewer)
    for row in answered[answered.role == Role.SECOND].itertuples():
        stored = opinions.get(row.person, Opinions()).readings
        taken = first_readers[row.person] | {each.reviewer for each in stored[:1]}
        if not row.reviewer or row.reviewer in taken:
            raise InputError(
                f'A second reading must be another reviewer\'s. Name them under "{REVIEWER}" on '
                "every answered row, and skip the charts that they read first."
            )


def refuse_own_rulings(new: Sequence[Reading], every: Sequence[Reading]) -> None:
    """Refuse a new ruling by somebody who has read that chart. `every` includes the new."""
    opinions = opinions_of(every)
    for ruling in (each for each in new if each.role == Role.ADJUDICATION and each.answer):
        if ruling.reviewer in opinions[ruling.person].readers:
            raise InputError(
                f"In {ruling.source}, {quoted(ruling.reviewer)} adjudicates a chart that they have "
                "read. Have somebody else decide it, or allow this with --adjudicate-own."
            )
