"""The one store of answers, keyed by person and reviewer. Answers are only ever added to it.

In this package `home` is a run's private/review folder.
"""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from omop_pu.core.errors import SystemFailure
from omop_pu.core.files import file_errors
from omop_pu.tables.review_sheet import YES, Answer

STORE = "answers.sqlite"
COUNT = "answers.count"
"""Holds the most readings that the store ever had, which tells if it has lost any."""
PAGE = "page"
"""The source of the answers that were given on the reviewers' page."""
WAIT_SECONDS = 30


class Role(StrEnum):
    FIRST = "first reading"
    SECOND = "second reading"
    """Made blind to an earlier one, and so independent of it even if that names nobody."""
    ADJUDICATION = "adjudication"
    KEEPER = "from Keeper"
    """A person's decision on a drawn chart in Keeper. It gives way to a first reading here."""
    OUTSIDE = "not drawn"
    """From a file with persons who were not drawn. It is a signal, for its drawn persons too."""
    MACHINE = "from a machine"
    """It is a signal, and can never be declared a test."""
    TEST = "declared a test"
    """From a file whose accuracy the user states, such as a registry."""
    LISTED = "from a list"
    """Of a person whom the score chose. It counts in no estimate."""
    SET_ASIDE = "earlier answers set aside"

    @classmethod
    def _missing_(cls, value: object) -> "Role | None":
        # Some stores mark the drawn persons of a file of verdicts so.
        return cls.OUTSIDE if value == "from a registry" else None


class Reading(BaseModel, frozen=True):
    person: str
    reviewer: str = ""
    """As `tables.table.plain` spells it, or empty where a sheet names nobody."""
    answer: Answer = ""
    role: Role = Role.FIRST
    certainty: str = ""
    onset: str = ""
    outside: Literal["before", "after", ""] = ""
    """With follow-up, the side of the time at risk on which the onset lies, if it is not inside."""
    evidence: tuple[str, ...] = ()
    """The records that convinced the reviewer, by date and name."""
    notes: str = ""
    seen: Literal["chart", "profile", ""] = ""
    seconds: float | None = None
    """All the time that the reviewer had spent on the chart by then."""
    source: str = ""
    extra: dict[str, str] = {}
    """A sheet's other columns."""
    at: int = 0
    """Microseconds since 1970. The readings that were given together share it."""
    covers: tuple[int, ...] | None = None
    """The times of the readings that it sets aside, in that role. None means all earlier ones."""

    @property
    def finds_a_case(self) -> bool:
        """Whether it is a yes, and with follow-up one that can be of a new case."""
        return self.answer == YES and not self.outside


@contextmanager
def _opened(home: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(home / STORE, WAIT_SECONDS, isolation_level=None)) as store:
            yield store
    except (sqlite3.Error, ValidationError) as error:
        cause = error if isinstance(error, sqlite3.Error) else "a row is damaged"
        raise SystemFailure(
            f"Cannot use {home / STORE}: {cause}. Check the disk and your rights to the file, or "
            "restore it from a copy. If it is damaged, remove it, and the next command says how to "
            "rebuild it."
        ) from None


def add_readings(home: Path, readings: Iterable[Reading]) -> int:
    """Store all of them or none. Those without a time get the one returned, the latest of all."""
    with file_errors(home):
        home.mkdir(mode=0o700, exist_ok=True)
    with _opened(home) as store:
        store.execute("BEGIN IMMEDIATE")
        store.execute(
            "CREATE TABLE IF NOT EXISTS readings (person TEXT, reviewer TEXT, at INTEGER, "
            "reading TEXT, UNIQUE (person, reviewer, at, reading))"
        )
        (last,) = store.execute("SELECT COALESCE(MAX(at), 0) FROM readings").fetchone()
        now = max(time.time_ns() // 1000, last + 1)
        timed = (each if each.at else each.model_copy(update={"at": now}) for each in readings)
        store.executemany(
            "INSERT OR IGNORE INTO readings VALUES (?, ?, ?, ?)",
            ((x.person, x.reviewer, x.at, x.model_dump_json(exclude_defaults=True)) for x in timed),
        )
        (count,) = store.execute("SELECT COUNT(*) FROM readings WHERE person <> ''").fetchone()
        store.execute("COMMIT")
    if count > readings_given(home):
        with file_errors(home / COUNT):
            (home / COUNT).write_text(str(count))
    return int(now)


def readings_given(home: Path) -> int:
    """Tell how many readings the store should hold at least."""
    try:
        return int((home / COUNT).read_text())
    except (OSError, ValueError):
        return 0


def all_readings(home: Path) -> list[Reading]:
    """Read everything that was ever given, oldest first."""
    if not (home / STORE).is_file():
        return []
    with _opened(home) as store:
        if not store.execute("SELECT 1 FROM sqlite_master").fetchone():
            return []
        rows = store.execute("SELECT reading FROM readings ORDER BY at, rowid")
        return [Reading.model_validate_json(text) for (text,) in rows]


def answered_persons(home: Path) -> set[str]:
    return {each.person for each in standing(all_readings(home)) if each.answer}


def setting_aside(readings: Iterable[Reading], at: int = 0) -> Reading:
    """Make the entry that sets these readings aside, and no others."""
    times = sorted({each.at for each in readings})
    return Reading(person="", role=Role.SET_ASIDE, covers=tuple(times), at=at)


def standing(readings: Sequence[Reading]) -> list[Reading]:
    """Leave out the readings that were set aside, and the entries that did so."""
    entries = [each for each in readings if each.role == Role.SET_ASIDE]
    since = max((each.at for each in entries if each.covers is None), default=0)
    covered = {at for each in entries for at in each.covers or ()}
    return [
        each
        for each in readings
        if each.role != Role.SET_ASIDE and each.at >= since and each.at not in covered
    ]
