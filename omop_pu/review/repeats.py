"""Tells what a sheet says anew from what it repeats, so that an old one undoes no correction."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from omop_pu.review.consensus import latest_answers, slot_of
from omop_pu.review.store import PAGE, Reading, Role, standing

Statement = tuple[tuple[str, Role, str], str, str, str]


class News(NamedTuple):
    readings: list[Reading]
    """Those that are to be stored."""
    outdated: int
    """The answers that an earlier sheet gave too, and that have been corrected since."""


def news_in(sheets: Sequence[Sequence[Reading]], stored: Sequence[Reading]) -> News:
    """Leave out of the sheets' readings what was said before."""
    latest = latest_answers(stored)
    upheld = {_statement(each) for answers in latest.values() for each in answers}
    earlier_sheets = _earlier_sheets(stored)
    readings = []
    outdated = 0
    for sheet in sheets:
        repeated = _repeated(sheet, earlier_sheets, upheld)
        for reading in sheet:
            answers = latest.get(slot_of(reading), [])
            if _statement(reading) not in repeated or not answers:
                readings.append(reading)
            elif (reading.answer, reading.outside) not in ((x.answer, x.outside) for x in answers):
                outdated += 1
            elif _statement(reading) in upheld and answers[-1].source != PAGE:
                # It still stands, and may have gained an onset or other cells.
                readings.append(reading)
    before = _last_said(standing(stored))
    now = _last_said(readings)
    changed = [each for each in readings if not now[slot_of(each)] <= before[slot_of(each)]]
    return News(changed, outdated)


def _statement(reading: Reading) -> Statement:
    return slot_of(reading), reading.answer, reading.outside, reading.notes


def _earlier_sheets(stored: Sequence[Reading]) -> list[set[Statement]]:
    """Give the answers that each sheet added when it was given."""
    sheets = defaultdict(set)
    for reading in stored:
        if reading.answer and reading.source not in ("", PAGE):
            sheets[reading.at, reading.source].add(_statement(reading))
    return list(sheets.values())


def _repeated(
    sheet: Sequence[Reading], earlier_sheets: Sequence[set[Statement]], upheld: set[Statement]
) -> set[Statement]:
    """Give the answers of the earlier sheets of which this one is a copy.

    A copy repeats a whole sheet, or some of its answers that nobody has corrected. A sheet that
    holds only some corrected rows is meant to change those back.
    """
    said = set(map(_statement, sheet))
    repeated: set[Statement] = set()
    for earlier in earlier_sheets:
        if earlier <= said or earlier & said & upheld:
            repeated |= earlier
    return repeated


def _last_said(readings: Sequence[Reading]) -> dict[tuple[str, Role, str], set[str]]:
    last = {slot_of(each): each.at for each in readings}
    said = defaultdict(set)
    for reading in readings:
        if reading.at == last[slot_of(reading)]:
            said[slot_of(reading)].add(reading.model_dump_json(exclude={"at", "source"}))
    return said
