"""Checks the answers of a study with follow-up against their onsets."""

from collections.abc import Iterator, Sequence

from omop_pu.core.errors import InputError
from omop_pu.review.consensus import OF_CHARTS, opinions_of
from omop_pu.review.person_dates import dates_of
from omop_pu.review.roster import Roster
from omop_pu.review.store import Reading
from omop_pu.study.groups import has_follow_up
from omop_pu.tables.onsets import EARLIER
from omop_pu.tables.review_sheet import NO, ONSET, YES


def refuse_undated(readings: Sequence[Reading], roster: Roster) -> None:
    """Refuse answers in which most cases could be either new or earlier."""
    is_open = []
    for person, opinions in opinions_of(readings).items():
        if opinions.onset is not None and (dates := dates_of(roster, person)):
            is_open.append(dates.leaves_open(opinions.onset))
    if sum(is_open) > len(is_open) / 2:
        raise InputError(
            f"Of {len(is_open):,} charts with a yes, {sum(is_open):,} have no onset or too vague a "
            "one, and only the onset tells a new case from an earlier one. Give most of them at "
            f'least a month under "{ONSET}", as in 2018-03, or the word "{EARLIER}".'
        )


def remarks_on_onsets(readings: Sequence[Reading], roster: Roster) -> Iterator[str]:
    """Say how answers were taken that their onsets seem to contradict."""
    if not has_follow_up(roster.persons):
        return
    own = [each for each in readings if each.role in OF_CHARTS]
    if late := sum(each.answer == YES and each.outside == "after" for each in own):
        yield f"Answers of yes with an onset after the time at risk, which count as no: {late:,}."
    if dated := sum(x.answer == NO and x.onset != "" and x.outside != "after" for x in own):
        yield (
            f"Answers of no that have an onset, and count as no: {dated:,}. If the person had the "
            "condition before the time at risk, answer yes."
        )
