"""Deals the charts out among the reviewers, and files their answers."""

import random
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from omop_pu.review.app.ledger import ledger
from omop_pu.review.consensus import slot_of
from omop_pu.review.queue import Queue, digest
from omop_pu.review.store import PAGE, Reading, Role, add_readings, all_readings, standing

OFFERS = {
    Role.FIRST: (Role.FIRST, Role.SECOND, Role.ADJUDICATION),
    Role.ADJUDICATION: (Role.ADJUDICATION,),
    Role.LISTED: (Role.FIRST,),
}
"""For each kind of desk, the due readings that it deals."""


class Task(NamedTuple):
    """A chart as one reviewer gets it: blind, or to rule on with the others' answers in view."""

    chart: str
    is_ruling: bool = False

    def handle(self, reviewer: str) -> str:
        """Stand for the task in addresses, where a number would give a second reading away."""
        return digest(reviewer, self.chart, str(self.is_ruling))


class Outdated(Exception):
    """An answer was sent from a page that had not seen a later one."""

    def __init__(self, later: Reading) -> None:
        self.later = later


@dataclass(frozen=True)
class Desk:
    """Reviewers go by their plain names here."""

    home: Path
    queue: Callable[[], Queue]
    """Tells what is due now."""
    role: Role = Role.FIRST
    """That of the answers which it is there for."""
    claim_seconds: float = 30 * 60

    def tasks_for(self, reviewer: str, queue: Queue) -> dict[Task, Role]:
        """Give the due readings that this desk may deal to a reviewer, in their order."""
        return {
            Task(chart, role == Role.ADJUDICATION): role
            for chart, role in queue.due_for(reviewer).items()
            if role in OFFERS[self.role]
        }

    def answered(self, reviewer: str, queue: Queue) -> dict[Task, Reading]:
        """Give the reviewer's own latest answer to each task, oldest first."""
        own = [
            (Task(chart, reading.role == Role.ADJUDICATION), reading)
            for chart in queue.charts
            for reading in queue.said_of(chart).everybody
            if reading.reviewer == reviewer
        ]
        return dict(sorted(own, key=lambda pair: pair[1].at))

    def task_of(self, reviewer: str, handle: str, queue: Queue) -> Task | None:
        """Find a task among those that a reviewer was dealt or has answered. A list is all open."""
        if self.role == Role.LISTED:
            tasks = list(map(Task, queue.charts))
        else:
            with ledger(self.home) as claims:
                dealt = self._dealt(claims, reviewer)
            tasks = [*dealt, *self.answered(reviewer, queue)]
        present = (task for task in tasks if task.chart in queue.charts)
        return next((task for task in present if task.handle(reviewer) == handle), None)

    def deal(self, reviewer: str) -> Task | None:
        """Claim the reviewer's next task, which stays theirs until it is answered or lapses."""
        with ledger(self.home) as claims:
            held = claims.execute(
                "SELECT chart FROM claims WHERE reviewer <> ? AND until > ?",
                (reviewer, time.time()),
            )
            taken = {chart for (chart,) in held}
            tasks = self.tasks_for(reviewer, self.queue())
            free = [task for task in tasks if task.chart not in taken]
            if not free:
                return None
            dealt = self._dealt(claims, reviewer)
            begun = [task for task in free if task in dealt]
            first_of_each_role = {tasks[task]: task for task in reversed(free)}
            # By lot, so that a chart's turn does not tell a second reading from a first.
            task = begun[0] if begun else random.choice(list(first_of_each_role.values()))
            self._claim(claims, reviewer, task, time.time() + self.claim_seconds)
            return task

    def history(self, reviewer: str, task: Task, queue: Queue) -> list[Reading]:
        """List all that was saved of a task, oldest first. Adjudicators share one task."""
        person = queue.charts[task.chart]
        slot = slot_of(Reading(person=person, reviewer=reviewer, role=self._role_of(task)))
        saved = (each for each in standing(all_readings(self.home)) if slot_of(each) == slot)
        return [each for each in saved if each.answer or each.reviewer == reviewer]

    def file(self, reviewer: str, task: Task, given: Mapping[str, Any], revision: int = 0) -> int:
        """Store an answer, or a note without one, and give its revision.

        `revision` is the time of the last save that the sender knows of.
        """
        with ledger(self.home) as claims:
            queue = self.queue()
            history = self.history(reviewer, task, queue)
            if history and history[-1].at != revision:
                if _says(history[-1], reviewer, given):
                    return history[-1].at
                raise Outdated(history[-1])
            reading = self._reading(reviewer, task, queue, given, history)
            at = add_readings(self.home, [reading])
            until = 0 if reading.answer else time.time() + self.claim_seconds
            self._claim(claims, reviewer, task, until)
            return at

    def _reading(
        self,
        reviewer: str,
        task: Task,
        queue: Queue,
        given: Mapping[str, Any],
        history: Sequence[Reading],
    ) -> Reading:
        answers = [each for each in history if each.answer and each.reviewer == reviewer]
        role = self._role_of(task)
        # After somebody else's answer it is a second reading, since it was blind.
        if role == Role.FIRST and queue.said_of(task.chart).everybody:
            role = Role.SECOND
        new = Reading(person=queue.charts[task.chart], reviewer=reviewer, role=role)
        earlier = answers[-1] if answers else new
        changes = {**given, "answer": given["answer"] or earlier.answer, "source": PAGE, "at": 0}
        return earlier.model_copy(update=changes)

    def _role_of(self, task: Task) -> Role:
        if task.is_ruling:
            return Role.ADJUDICATION
        return Role.LISTED if self.role == Role.LISTED else Role.FIRST

    def _dealt(self, claims: sqlite3.Connection, reviewer: str) -> set[Task]:
        rows = claims.execute("SELECT chart, is_ruling FROM claims WHERE reviewer = ?", (reviewer,))
        return {Task(chart, bool(is_ruling)) for chart, is_ruling in rows}

    def _claim(self, claims: sqlite3.Connection, reviewer: str, task: Task, until: float) -> None:
        claims.execute("REPLACE INTO claims VALUES (?, ?, ?, ?)", (*task, reviewer, until))


def _says(reading: Reading, reviewer: str, given: Mapping[str, Any]) -> bool:
    """Tell whether this was stored already, as when only the server's reply was lost."""
    same = (getattr(reading, name) == value for name, value in given.items() if name != "seconds")
    return reading.reviewer == reviewer and all(same)
