"""Deals the charts out among the reviewers, and files their answers."""

import hashlib
import random
import re
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omop_pu.core.errors import InputError, SystemFailure
from omop_pu.review.consensus import OF_CHARTS, Opinions, opinions_of, waiting
from omop_pu.review.store import PAGE, WAIT_SECONDS, Reading, Role, add_readings, all_readings
from omop_pu.tables.table import plain, quoted

CLAIMS = "claims.sqlite"
# For answers of each role: the readings that count, and those that a chart may wait for.
QUEUES = {
    Role.FIRST: (OF_CHARTS, (Role.FIRST, Role.SECOND)),
    Role.ADJUDICATION: (OF_CHARTS, (Role.ADJUDICATION,)),
    Role.LISTED: ((Role.LISTED,), (Role.FIRST,)),
}


def reviewer_name(given: str) -> str:
    if not re.fullmatch(r"\w[\w .'-]{0,39}", name := plain(given)):
        raise InputError(
            f"{quoted(given)} cannot name a reviewer. Use up to 40 letters, digits, spaces and "
            "hyphens."
        )
    return name


def handle(reviewer: str, chart: str) -> str:
    """Stands for a chart in addresses, where its number would give a second reading away."""
    return hashlib.sha256(f"{reviewer}\n{chart}".encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Desk:
    """The charts that a page offers, and what it says about them."""

    home: Path
    charts: Callable[[], Mapping[str, str]]
    """Gives each chart's person, in the order in which they are to be read."""
    shown_id: Callable[[str], str]
    condition: str
    dates: str
    case_definition: str | None = None
    instructions: str | None = None
    terms: Sequence[str] = ()
    role: Role = Role.FIRST
    claim_seconds: float = 30 * 60

    @property
    def adjudicates(self) -> bool:
        return self.role == Role.ADJUDICATION

    def opinions(self) -> dict[str, Opinions]:
        return opinions_of(all_readings(self.home), QUEUES[self.role][0])

    def answered(self, reviewer: str, opinions: Mapping[str, Opinions]) -> dict[str, Reading]:
        """The reviewer's own latest answer for each chart, oldest first."""
        own = [
            (chart, each)
            for chart, person in self.charts().items()
            for each in opinions.get(person, Opinions()).everybody
            if each.reviewer == reviewer and (each.role == Role.ADJUDICATION) == self.adjudicates
        ]
        return dict(sorted(own, key=lambda pair: pair[1].at))

    def deal(self, reviewer: str) -> str | None:
        """Claims the reviewer's next chart, which stays theirs until it is answered or lapses."""
        with self._claims() as claims:
            opinions, now = self.opinions(), time.time()
            held = {x: (who, end) for x, who, end in claims.execute("SELECT * FROM claims")}
            own = self.answered(reviewer, opinions)
            heads: dict[Role, str] = {}
            for chart, role in waiting(self.charts(), opinions).items():
                holder, end = held.get(chart, (None, 0))
                if role not in QUEUES[self.role][1] or chart in own:
                    continue
                if holder == reviewer:
                    heads = {role: chart}
                    break
                if end <= now:
                    heads.setdefault(role, chart)
            if not heads:
                return None
            # By lot, so that a chart's turn does not tell a second reading from a first.
            chart = random.choice(list(heads.values()))
            claim = (chart, reviewer, now + self.claim_seconds)
            claims.execute("REPLACE INTO claims VALUES (?, ?, ?)", claim)
            return chart

    def file(self, reviewer: str, chart: str, given: Mapping[str, Any]) -> None:
        """Stores an answer. After somebody else's it is a second reading, since it was blind."""
        with self._claims() as claims:
            person, opinions = self.charts()[chart], self.opinions()
            role = Role.SECOND if self.role == Role.FIRST and person in opinions else self.role
            new = Reading(person=person, reviewer=reviewer, role=role)
            earlier = self.answered(reviewer, opinions).get(chart, new)
            changes = {**given, "source": PAGE, "at": 0}
            add_readings(self.home, [earlier.model_copy(update=changes)])
            claims.execute("DELETE FROM claims WHERE chart = ? AND reviewer = ?", (chart, reviewer))

    @contextmanager
    def _claims(self) -> Iterator[sqlite3.Connection]:
        """Lets one thread of one server in at a time."""
        try:
            with closing(sqlite3.connect(self.home / CLAIMS, WAIT_SECONDS)) as claims, claims:
                claims.execute("BEGIN IMMEDIATE")
                claims.execute("CREATE TABLE IF NOT EXISTS claims (chart UNIQUE, reviewer, until)")
                yield claims
        except sqlite3.Error as error:
            raise SystemFailure(
                f"Cannot use {self.home / CLAIMS}: {error}. Check the disk and your rights to the "
                "file. It holds no answers, and may be deleted."
            ) from None
