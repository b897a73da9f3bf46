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

MOST_OPEN = 0.5
# A day that is drawn from a whole year lies too early for the coded, whose onset is near the code.
MOST_OPEN_YEARS = 0.1


def refuse_undated(readings: Sequence[Reading], roster: Roster) -> None:
    """Refuse answers in which too many cases could be either new or earlier."""
    yeses = 0
    left_open = []
    for person, opinions in opinions_of(readings).items():
        if opinions.onset is not None and (dates := dates_of(roster, person)):
            yeses += 1
            if dates.leaves_open(opinions.onset):
                left_open.append(opinions.onset)
    years = sum(onset.isdigit() for onset in left_open)
    if len(left_open) > MOST_OPEN * yeses or years > MOST_OPEN_YEARS * yeses:
        raise InputError(
            f"Of {yeses:,} charts with a yes, {len(left_open):,} have no onset or too vague a one, "
            "such as the year of the index date, and only the onset tells a new case from an "
            f'earlier one. Give them at least a month under "{ONSET}", as in 2018-03, or the word '
            f'"{EARLIER}".'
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
