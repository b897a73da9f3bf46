"""private/chart_answers.csv: every answer as a table, which is the last copy if the store is lost.

No estimate reads it. It is never replaced by a table that lacks one of its answers, and a user can
rebuild a lost store from it.
"""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from omop_pu.core.errors import InputError
from omop_pu.core.files import Content, file_errors, free_path
from omop_pu.report.tables.table import csv_text, unguarded
from omop_pu.review.consensus import OF_CHARTS, latest_answers, opinions_of, slot_of
from omop_pu.review.key import KEY, read_key
from omop_pu.review.model.store import VERDICTS, all_verdicts
from omop_pu.review.profiles import read_profile
from omop_pu.review.roster import Roster
from omop_pu.review.store import (
    COUNT,
    STORE,
    Reading,
    Role,
    add_readings,
    all_readings,
    readings_given,
    setting_aside,
    standing,
)
from omop_pu.runs.manifest import ANSWERS_EXPORT, REVIEW_FOLDER
from omop_pu.study.groups import has_follow_up
from omop_pu.tables.reading import TableSource, read_table
from omop_pu.tables.table import quoted

EARLIER = "private/chart_answers_earlier.csv"
SET_ASIDE = "set_aside"
LATEST = "latest"
STANDS = "stands"
OF_A_SHEET = " (sheet)"
"""Ends the name of a sheet's own column, where the table has one of that name already."""
FIELDS = [name for name in Reading.model_fields if name not in ("extra", "covers")]
PLACES = ("line", "row")
OF_FOLLOW_UP = "outside"
"""The one field that the table of a prevalence study has no use for."""


def answer_files(folder: Path, roster: Roster) -> dict[str, Content | Path]:
    """Give the table, if there are answers. An earlier one that holds others gets a new name."""
    readings = all_readings(folder / REVIEW_FOLDER)
    if not _holds_only(folder / ANSWERS_EXPORT, readings):
        _keep_apart(folder)
    return (
        {ANSWERS_EXPORT: csv_text(_as_frame(folder / REVIEW_FOLDER, readings, roster))}
        if readings
        else {}
    )


def refuse_lost_answers(folder: Path) -> None:
    """Refuse a review that has lost its answers or its key, and would pass for no review."""
    if not (folder / REVIEW_FOLDER).is_dir():
        # It was moved away, to start a new review.
        _keep_apart(folder)
    elif problem := lost_answers(folder):
        raise InputError(problem)


def lost_answers(folder: Path) -> str | None:
    """Say what the folder's review has lost, and what to do."""
    home = folder / REVIEW_FOLDER
    table = folder / ANSWERS_EXPORT
    given = readings_given(home)
    readings = all_readings(home)
    traces = []
    if table.exists() and not readings:
        traces.append(table.name)
    if sum(bool(each.person) for each in readings) < given:
        traces.append(COUNT)
    if traces:
        remedy = "Restore it from a copy"
        if table.exists():
            remedy += f", or rebuild it by giving {table} to `omop-pu review estimate`"
        state = "has lost some of them" if readings else "is empty or missing"
        return (
            f"This review had answers, but {home / STORE} {state}. {remedy}. To go on without "
            f"them, move {' and '.join(traces)} away."
        )
    key = read_key(home)
    verdicts = all_verdicts(home)
    if key.first_phase and len(verdicts) < key.first_phase.verdicts:
        return (
            f"People's charts were drawn by a language model's verdicts, which {home / VERDICTS} "
            f"has lost. Restore it from a copy, or move {home} away to start a new review."
        )
    if verdicts and not key.first_phase:
        return (
            f"{home / KEY} is missing, so it is unknown how the language model's charts were "
            f"drawn. Restore it from a copy, or move {home} away to start a new review."
        )
    if any(each.role in OF_CHARTS for each in readings) and not key.waves:
        return (
            f"{home / KEY} is missing, so the answers' charts are unknown. Restore it from a copy, "
            f"or move {home} away to start a new review."
        )
    if any(each.role == Role.TEST for each in readings) and not (home / KEY).is_file():
        return (
            f"{home / KEY} is missing, so the declared test's accuracy is unknown. Restore it from "
            f"a copy, or move {home} away to start a new review."
        )
    return None


def is_answers_file(folder: Path, given: TableSource) -> bool:
    if isinstance(given, pd.DataFrame):
        return False
    return Path(given).resolve() == (folder / ANSWERS_EXPORT).resolve()


def rebuild_answers(folder: Path) -> int:
    """Fill a lost store from the table, and give the number of readings that it lacks."""
    home = folder / REVIEW_FOLDER
    path = folder / ANSWERS_EXPORT
    if not (home / KEY).is_file():
        raise InputError(f"The answers need their sample too. Restore {home} from a copy.")
    if not lost_answers(folder):
        raise InputError(
            f"{path} only lists the stored answers, and changes to it do not count. To correct an "
            "answer, give a sheet."
        )
    listed = _readings_in(path)
    drawn = set(read_key(home).charts.values())
    for reading in listed:
        if reading.role in OF_CHARTS and reading.person not in drawn:
            raise InputError(
                f"{path} has an answer for {quoted(reading.person)}, who was not drawn. A "
                "spreadsheet may have changed the ids. Restore the file from a copy."
            )
    given = readings_given(home)
    with file_errors(home / COUNT):
        (home / COUNT).unlink(missing_ok=True)
    add_readings(home, listed)
    return max(given - readings_given(home), 0)


def _as_frame(home: Path, readings: Sequence[Reading], roster: Roster) -> pd.DataFrame:
    """Make one row for each reading, with the sheets' other columns at the end."""
    counted = {each.at for each in standing(readings)}
    latest = {_identity(x) for answers in latest_answers(readings).values() for x in answers}
    deciding = [each.deciding for each in opinions_of(readings).values()]
    standing_for_charts = {_identity(each) for each in deciding if each}
    citations = cache(partial(_citations, home))
    rows = []
    for reading in (each for each in readings if each.role != Role.SET_ASIDE):
        row = reading.model_dump(mode="json", include=set(FIELDS))
        row["evidence"] = "; ".join(citations(reading.person).get(x, x) for x in reading.evidence)
        row["at"] = pd.Timestamp(reading.at, unit="us", tz="UTC").isoformat()
        row[SET_ASIDE] = "no" if reading.at in counted else "yes"
        row[LATEST] = "yes" if _identity(reading) in latest else "no"
        row[STANDS] = "yes" if _identity(reading) in standing_for_charts else "no"
        for name, cell in reading.extra.items():
            row[name + OF_A_SHEET if name in row or name in PLACES else name] = cell
        rows.append(row)
    table = pd.DataFrame(rows)
    if not has_follow_up(roster.persons):
        table = table.drop(columns=OF_FOLLOW_UP, errors="ignore")
    if rows and roster.shown.name in PLACES:
        places = pd.Series(roster.shown, roster.names)
        table.insert(1, roster.shown.name, table["person"].map(places))
    return table


def _identity(reading: Reading) -> tuple[tuple[str, Role, str], int, str]:
    return slot_of(reading), reading.at, reading.answer


def _citations(home: Path, person: str) -> dict[str, str]:
    """Give the words for a person's records, which the answers of format 2 cite by their ids."""
    profile = read_profile(home, person)
    return profile.citations() if profile else {}


def _readings_in(path: Path) -> list[Reading]:
    table = read_table(path, "person")
    cells = pd.DataFrame({name.lower(): table.text(name).map(unguarded) for name in table.cells})
    cells[OF_FOLLOW_UP] = cells.get(OF_FOLLOW_UP, "")
    if missing := [name for name in FIELDS if name not in cells]:
        raise InputError(
            f"{path} has lost its column {quoted(missing[0])}. Restore it from a copy."
        )
    readings = []
    set_aside = []
    for position, row in enumerate(cells.to_dict("records")):
        try:
            readings.append(_reading_of(row))
        except ValueError as error:
            column = error.errors()[0]["loc"][0] if isinstance(error, ValidationError) else "at"
            raise InputError(
                f"On {table.place(position)} of {path}, column {quoted(column)} has been changed. "
                "Restore the file from a copy."
            ) from None
        if row.get(SET_ASIDE) == "yes":
            set_aside.append(readings[-1])
    return [*readings, setting_aside(set_aside)] if set_aside else readings


def _reading_of(row: dict[str, str]) -> Reading:
    ours = (*FIELDS, *PLACES, SET_ASIDE, LATEST, STANDS)
    others = {name: cell for name, cell in row.items() if name not in ours}
    return Reading.model_validate(
        {
            **{name: row[name] for name in FIELDS},
            "evidence": tuple(filter(None, row["evidence"].split("; "))),
            "seconds": row["seconds"] or None,
            "at": pd.Timestamp(row["at"]).value // 1000,
            "extra": {name.removesuffix(OF_A_SHEET): x for name, x in others.items() if x},
        }
    )


def _holds_only(path: Path, readings: Sequence[Reading]) -> bool:
    """Tell whether every answer in the table is among these readings."""
    if not path.exists():
        return True
    try:
        listed = _readings_in(path)
    except InputError:
        return False
    stored = {(each.person, each.reviewer, each.answer) for each in readings}
    return all((x.person, x.reviewer, x.answer) in stored for x in listed if x.answer)


def _keep_apart(folder: Path) -> None:
    with file_errors(path := folder / ANSWERS_EXPORT):
        if path.exists():
            path.rename(free_path(folder / EARLIER))
