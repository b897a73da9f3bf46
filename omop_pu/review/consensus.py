"""What stands for each chart, from all who read it, and which charts still wait for whom."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from omop_pu.prevalence.charts import Chart
from omop_pu.review.store import Reading, Role, standing
from omop_pu.tables.review_sheet import NO, UNAVAILABLE, YES

READ_AGAIN = 0.2
"""The share of the charts without a yes that get a second reading."""
OF_CHARTS = (Role.FIRST, Role.SECOND, Role.ADJUDICATION, Role.KEEPER)


@dataclass(frozen=True)
class Opinions:
    """Each reviewer's latest answer for one person, in the order in which they first answered."""

    readings: Sequence[Reading] = ()
    adjudications: Sequence[Reading] = ()

    @property
    def votes(self) -> list[bool]:
        """The yeses and noes that are known to be independent."""
        decided = [each for each in self.readings if each.answer in (YES, NO)]
        named = {each.reviewer: each for each in decided if each.reviewer}
        if all(each.role == Role.SECOND for each in named.values()):
            named = {each.reviewer: each for each in decided}
        return [each.finds_a_case for each in named.values()]

    @property
    def adjudicated(self) -> bool | None:
        found = _said(self.adjudications)
        return found.pop() if len(found) == 1 else None

    @property
    def disputed(self) -> bool:
        """Whether the answers differ, settled or not."""
        return len(_said(self.readings)) > 1 or len(_said(self.adjudications)) > 1

    @property
    def readers(self) -> set[str]:
        """Those who gave a reading under their name."""
        return {each.reviewer for each in self.readings} - {""}

    @property
    def was_read_again(self) -> bool:
        return len(self.readers) > 1 or any(each.role == Role.SECOND for each in self.readings)

    @property
    def undecidable(self) -> bool:
        """Whether an adjudicator could not decide between the readers, which closes the chart."""
        return bool(self.adjudications) and not _said(self.adjudications) and self.verdict is None

    @property
    def deciding(self) -> Reading | None:
        """The one answer that stands for the chart: a ruling, or else the first to give it."""
        if self.verdict is None:
            return self.adjudications[0] if self.undecidable else None
        return self._agreeing[0]

    @property
    def _agreeing(self) -> list[Reading]:
        """The answers that give the verdict, with any ruling first."""
        decided = (x for x in (*self.adjudications, *self.readings) if x.answer in (YES, NO))
        return [each for each in decided if each.finds_a_case == self.verdict]

    @property
    def onset(self) -> str | None:
        """If a yes stands, its onset, or the first date that an agreeing reader has given."""
        if self.verdict is None or self._agreeing[0].answer != YES:
            return None
        onsets = [each.onset for each in self._agreeing if each.answer == YES]
        return next((each for each in onsets if each[:1].isdigit()), onsets[0])

    @property
    def verdict(self) -> bool | None:
        """An adjudicator's answer stands. Otherwise all who said yes or no must agree."""
        found = _said(self.adjudications) or _said(self.readings)
        return found.pop() if len(found) == 1 else None

    @property
    def chart(self) -> Chart:
        decided = [each for each in self.everybody if each.answer in (YES, NO)]
        is_missing = not decided and any(each.answer == UNAVAILABLE for each in self.everybody)
        return Chart(
            verdict=self.verdict,
            votes=self.votes,
            adjudicated=self.adjudicated is not None,
            disputed=self.disputed,
            unavailable=is_missing or self.undecidable,
            from_profile={each.seen for each in decided} == {"profile"},
            onset=self.onset,
        )

    @property
    def everybody(self) -> list[Reading]:
        return [*self.readings, *self.adjudications]


def _said(readings: Iterable[Reading]) -> set[bool]:
    return {each.finds_a_case for each in readings if each.answer in (YES, NO)}


def slot_of(reading: Reading) -> tuple[str, Role, str]:
    """Tell whose answer this is. A later one of the same person, role and reviewer corrects it."""
    if reading.role == Role.ADJUDICATION:
        return reading.person, reading.role, ""
    role = Role.FIRST if reading.role == Role.SECOND else reading.role
    return reading.person, role, reading.reviewer


def latest_answers(readings: Sequence[Reading]) -> dict[tuple[str, Role, str], list[Reading]]:
    """Give the answers that stand in each slot. A blank erases nothing."""
    latest: dict[tuple[str, Role, str], list[Reading]] = {}
    for reading in standing(readings):
        if not reading.answer:
            continue
        earlier = latest.get(slot_of(reading), [])
        if earlier and earlier[0].role == Role.SECOND:
            reading = reading.model_copy(update={"role": Role.SECOND})
        # Of two answers that were given together, neither corrects the other.
        said = reading.answer, reading.outside
        kept = [x for x in earlier if x.at == reading.at and (x.answer, x.outside) != said]
        latest[slot_of(reading)] = [*kept, reading]
    return latest


def opinions_of(
    readings: Sequence[Reading], roles: Sequence[Role] = OF_CHARTS
) -> dict[str, Opinions]:
    """Gather the answers of these roles that stand, by person."""
    by_person: dict[str, list[Reading]] = defaultdict(list)
    for (person, role, _), answers in latest_answers(readings).items():
        if role in roles:
            by_person[person] += answers
    opinions = {}
    for person, answers in by_person.items():
        if _said(each for each in answers if each.role == Role.FIRST):
            answers = [each for each in answers if each.role != Role.KEEPER]
        opinions[person] = Opinions(
            [each for each in answers if each.role != Role.ADJUDICATION],
            [each for each in answers if each.role == Role.ADJUDICATION],
        )
    return opinions


def next_role(chart: str, found: Opinions) -> Role | None:
    """The reading for which a chart waits, if any."""
    if found.adjudicated is not None or (found.adjudications and not _said(found.adjudications)):
        return None
    if found.disputed:
        return Role.ADJUDICATION
    if not found.readings:
        return Role.FIRST
    by_chance = hashlib.sha256(chart.encode()).digest()[0] < 256 * READ_AGAIN
    return Role.SECOND if not found.was_read_again and (found.verdict or by_chance) else None
