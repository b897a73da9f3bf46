"""The sheets of the charts that wait for a second reading or an adjudication.

A sheet that nobody has written in is kept up to date. Any other stays as it is.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.core.files import file_errors, numbered_paths
from omop_pu.report.tables.table import unguarded
from omop_pu.review.chart_names import Entry, name_of
from omop_pu.review.consensus import Opinions
from omop_pu.review.queue import Queue, digest
from omop_pu.review.reviewers import file_stem
from omop_pu.review.sheets import suffix_of, write_sheet
from omop_pu.review.store import Role
from omop_pu.tables.reading import read_table
from omop_pu.tables.review_sheet import (
    ANSWER,
    CHART,
    DISAGREEMENT,
    NOTES,
    ONSET,
    READ_FIRST_BY,
    REVIEWER,
)

FOR_THE_REVIEWER = (ANSWER, ONSET, NOTES, REVIEWER)
IN_REDCAP = {Role.SECOND: Entry.SECOND, Role.ADJUDICATION: Entry.RULING}


class FollowUp(NamedTuple):
    """One sheet of charts that are due."""

    purpose: str
    """Starts the sentence that says where the sheet is."""
    path: Path
    rows: pd.DataFrame
    """The blank row of every chart that it could list."""
    due: Sequence[str]
    """The labels of the rows that it lists now."""


def write_follow_up_sheets(home: Path, queue: Queue, every: pd.DataFrame) -> list[str]:
    """Write the charts that are due among `every` chart, and say where each sheet is."""
    if not queue.key.waves:
        return []
    remarks = []
    for sheet in _follow_ups(home, queue, every):
        place = _keep_up_to_date(sheet)
        if place:
            remarks.append(f"{sheet.purpose} are in {place}.")
    return remarks


def _follow_ups(home: Path, queue: Queue, every: pd.DataFrame) -> Iterator[FollowUp]:
    suffix = suffix_of(queue.key.waves[-1])
    said = [queue.said_of(chart) for chart in every.index]
    seconds = _due(queue, Role.SECOND)
    masked = every.assign(**{CHART: [name_of(chart, Entry.MASKED) for chart in every.index]})
    for reviewer, name in queue.team.items():
        own_seconds = [x for x in seconds if queue.chosen_for(x, Role.SECOND) == reviewer]
        yield FollowUp(
            f"The charts that {name} has still to read",
            home / f"{file_stem(name)}_next{suffix}",
            masked.assign(**{REVIEWER: name}),
            _mixed(_own_firsts(queue, reviewer), own_seconds) if own_seconds else [],
        )

    first_readers = [each.everybody[0].reviewer if each.everybody else "" for each in said]
    yield FollowUp(
        "Should a new reviewer do them instead, all second readings"
        if len(queue.team) > 1
        else "The charts that wait for their second reading",
        home / f"second_reading{suffix}",
        every.assign(**{REVIEWER: "", READ_FIRST_BY: first_readers}),
        seconds,
    )

    adjudicators = _chosen(queue, every.index, Role.ADJUDICATION)
    disagreements = [_in_words(each, queue.team) for each in said]
    yield FollowUp(
        "The charts that wait for their adjudication",
        home / f"disagreements{suffix}",
        every.assign(**{REVIEWER: adjudicators, DISAGREEMENT: disagreements}),
        _due(queue, Role.ADJUDICATION),
    )

    if any(wave.redcap for wave in queue.key.waves):
        yield _for_redcap(home, queue, every)


def _for_redcap(home: Path, queue: Queue, every: pd.DataFrame) -> FollowUp:
    """Give each further reading a record of its own, which shows no earlier answer."""
    records = []
    for role, entry in IN_REDCAP.items():
        names = [name_of(chart, entry) for chart in every.index]
        cells = {CHART: names, REVIEWER: _chosen(queue, every.index, role)}
        given = every.drop(columns=[ANSWER, ONSET, NOTES], errors="ignore")
        records.append(given.assign(**cells).set_axis(names))
    return FollowUp(
        "The records to import into REDCap for further readings",
        home / "redcap_next.csv",
        pd.concat(records),
        [name_of(x, IN_REDCAP[role]) for x, role in queue.due.items() if role in IN_REDCAP],
    )


def _due(queue: Queue, wanted: Role) -> list[str]:
    return [chart for chart, role in queue.due.items() if role == wanted]


def _own_firsts(queue: Queue, reviewer: str) -> list[str]:
    """List a reviewer's share of the unread charts. Those that nobody was given are shared now."""
    return [
        chart
        for chart in _due(queue, Role.FIRST)
        if reviewer in (queue.awaited(chart) or [queue.chosen_for(chart, Role.FIRST)])
    ]


def _chosen(queue: Queue, charts: Sequence[str], role: Role) -> list[str]:
    return [queue.team.get(queue.chosen_for(chart, role), "") for chart in charts]


def _mixed(firsts: Sequence[str], seconds: Sequence[str]) -> list[str]:
    """Scatter the second readings among the first, which keep the order of the draw."""
    mixed = list(firsts)
    for chart in seconds:
        mixed.insert(int(digest(chart), 16) % (len(mixed) + 1), chart)
    return mixed


def _in_words(said: Opinions, team: Mapping[str, str]) -> str:
    return "; ".join(
        f"{team.get(one.reviewer, one.reviewer) or one.source}: {one.answer}"
        + (f" (onset {one.onset})" if one.onset else "")
        for one in said.everybody
    )


def _keep_up_to_date(sheet: FollowUp) -> Path | None:
    """Write a sheet and remove its outdated blank copies. Give its place, if any chart is due."""
    forms = (sheet.path.with_suffix(suffix) for suffix in (".csv", ".xlsx"))
    earlier = [path for form in forms for path in numbered_paths(form)]
    blank = [path for path in earlier if _is_blank(path, sheet.rows)]
    place = None
    if sheet.due:
        listed = sheet.rows.loc[list(sheet.due)]
        place = _place(sheet.path, listed[CHART], blank)
        if place in blank or not place.exists():
            write_sheet(place, listed)
    for path in set(blank) - {place}:
        with file_errors(path):
            path.unlink()
    return place


def _place(first: Path, charts: pd.Series, blank: Sequence[Path]) -> Path:
    """Find the first name that is free or blank, or whose sheet lists all the charts already."""
    later = (first.with_stem(f"{first.stem}_{number}") for number in count(2))
    path = first
    while path.exists() and path not in blank and not set(charts) <= set(_cells(path)[CHART]):
        path = next(later)
    return path


def _is_blank(path: Path, rows: pd.DataFrame) -> bool:
    """Tell whether a file holds no answer, no note, and no name but those that we would write."""
    cells = _cells(path)
    if list(cells.columns) != list(rows.columns):
        return False
    written = cells.filter(FOR_THE_REVIEWER).to_numpy()
    ours = rows.set_index(CHART).reindex(cells[CHART]).filter(FOR_THE_REVIEWER).to_numpy()
    return bool(((written == "") | (written == ours)).all())


def _cells(path: Path) -> pd.DataFrame:
    """Read a sheet as text. One that cannot be read lists no chart."""
    try:
        table = read_table(path, CHART)
        cells = {name: table.text(name).map(unguarded) for name in table.cells.columns}
        return pd.DataFrame(cells).rename(columns={table.find(CHART): CHART})
    except InputError:
        return pd.DataFrame({CHART: []})
