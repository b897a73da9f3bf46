"""The store of a language model's verdicts, with one for each person.

It lies apart from people's answers, so that nothing which reviewers see is read from it.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from omop_pu.core.errors import SystemFailure
from omop_pu.core.files import file_errors, free_path

VERDICTS = "model_verdicts.sqlite"
EARLIER = "model_verdicts_earlier.sqlite"
WAIT_SECONDS = 30
UNQUOTED = "yes, but its quotation is not in the chart"


class Said(StrEnum):
    YES = "yes"
    NO = "no"
    UNSURE = "unsure"
    UNREAD = "unread"


class ModelVerdict(NamedTuple):
    person: str
    said: Said
    quotation: str = ""
    """Only one that was found in the chart is kept."""
    remark: str = ""
    """Why the chart is unread, or why a yes counts as unsure."""
    left_out: float = 0
    """The share of the chart's text that the budget cut."""
    tokens: int = 0
    """As the server counted them, in the request and the reply."""


@contextmanager
def _opened(home: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(home / VERDICTS, WAIT_SECONDS)) as store, store:
            store.execute(
                "CREATE TABLE IF NOT EXISTS verdicts (person TEXT PRIMARY KEY, said TEXT, "
                "quotation TEXT, remark TEXT, left_out REAL, tokens INTEGER)"
            )
            yield store
    except sqlite3.Error as error:
        raise SystemFailure(
            f"Cannot use {home / VERDICTS}: {error}. Check the disk and your rights to the file, "
            "or restore it from a copy."
        ) from None


def add_verdicts(home: Path, verdicts: Iterable[ModelVerdict]) -> None:
    """Store all of them or none. Each replaces any earlier verdict of its person."""
    with _opened(home) as store:
        store.executemany("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?, ?)", verdicts)


def all_verdicts(home: Path) -> dict[str, ModelVerdict]:
    """Read every verdict, by person."""
    if not (home / VERDICTS).is_file():
        return {}
    with _opened(home) as store:
        rows = store.execute("SELECT * FROM verdicts").fetchall()
    return {person: ModelVerdict(person, Said(said), *rest) for person, said, *rest in rows}


def set_verdicts_aside(home: Path) -> None:
    """Keep the stored verdicts under another name, where nothing reads them."""
    with file_errors(path := home / VERDICTS):
        if path.exists():
            path.rename(free_path(home / EARLIER))


def last_change(home: Path) -> int:
    """Tell when a verdict was last stored, in nanoseconds, or give 0."""
    path = home / VERDICTS
    return path.stat().st_mtime_ns if path.is_file() else 0
