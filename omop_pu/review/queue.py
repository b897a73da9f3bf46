"""The readings that are due, and who may do each. The page, the sheets and the status share it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from omop_pu.review.consensus import Opinions, next_role
from omop_pu.review.key import SampleKey
from omop_pu.review.reviewers import STAND_INS, assignments, spellings
from omop_pu.review.store import Role


@dataclass(frozen=True)
class Queue:
    """Reviewers go by their plain names here."""

    charts: Mapping[str, str]
    """Each chart's person, in the order in which they are to be read."""
    opinions: Mapping[str, Opinions]
    key: SampleKey = field(default_factory=SampleKey)
    reads_twice: bool = True
    """False where one reading is enough, as when the readers' accuracy is stated."""
    stopped: bool = False
    """Whether the wanted margin is reached, so that no further chart is begun."""

    @cached_property
    def due(self) -> dict[str, Role]:
        """The reading for which each chart waits, in the charts' order."""
        roles = {chart: self._next_role(chart) for chart in self.charts}
        return {chart: role for chart, role in roles.items() if role}

    @cached_property
    def team(self) -> dict[str, str]:
        """The reviewers who were named at a draw or have answered, with their names as shown."""
        named = [name for wave in self.key.waves for name in wave.reviewers]
        answered = [x.reviewer for chart in self.charts for x in self.said_of(chart).everybody]
        return spellings(name for name in (*named, *answered) if name not in STAND_INS)

    def said_of(self, chart: str) -> Opinions:
        return self.opinions.get(self.charts[chart], Opinions())

    def due_for(self, reviewer: str) -> dict[str, Role]:
        return {x: role for x, role in self.due.items() if self.may_do(reviewer, x, role)}

    def may_do(self, reviewer: str, chart: str, role: Role) -> bool:
        """Tell whether this reading of a chart is open to a reviewer."""
        rules = self.key.rules
        has_read = reviewer in self.said_of(chart).readers
        if role == Role.ADJUDICATION:
            return reviewer not in rules.no_adjudication and (rules.adjudicate_own or not has_read)
        awaited = self.awaited(chart)
        return not has_read and (reviewer in awaited or not awaited)

    def awaited(self, chart: str) -> list[str]:
        """List those who were given a chart at the draw, have yet to read it, and are not away."""
        excused = {*self.said_of(chart).readers, *self.key.rules.away}
        return [name for name in self._assigned.get(chart, ()) if name not in excused]

    def chosen_for(self, chart: str, role: Role) -> str:
        """Choose the same member of the team for a reading every time, or else nobody."""
        present = [name for name in self.team if name not in self.key.rules.away]
        able = [name for name in present if self.may_do(name, chart, role)]
        return min(able, key=lambda name: digest(name, chart), default="")

    @cached_property
    def _assigned(self) -> dict[str, tuple[str, ...]]:
        return assignments(self.key)

    def _next_role(self, chart: str) -> Role | None:
        said = self.said_of(chart)
        role = next_role(chart, said)
        if role == Role.FIRST:
            return None if self.stopped else role
        if role == Role.ADJUDICATION or (role == Role.SECOND and self.reads_twice):
            return role
        # The draw gave some charts to two reviewers, whatever the first one answers.
        is_overlap = len(self._assigned.get(chart, ())) > 1 and bool(self.awaited(chart))
        is_settled = said.adjudications or said.was_read_again
        return Role.SECOND if is_overlap and not (is_settled or self.stopped) else None


def digest(*parts: str) -> str:
    """Give a text that stands for these, and shows nothing of their order or their numbers."""
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:20]
