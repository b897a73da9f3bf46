"""Writes a profile as the text that a language model reads, within a budget.

A record is one passage, and a long note is several. They are taken by their rank until the budget
is spent, and within a rank the latest first.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from omop_pu.review.profiles import Profile, Record

CHARACTERS_PER_TOKEN = 3
"""Plain English has about four, and dates, codes and numbers have fewer."""
GAP = " [...] "
HEADINGS = {True: "Records that bear on the condition:", False: "Other records:"}
CUT = "The chart was too long, so some records and passages are left out."
SHORTEST_HIDDEN_ID = 5
"""A shorter number in a text is far more often a year or a dose than the person's id."""

# A passage ends with a sentence or a line if it can, and else with a word.
_PASSAGE = re.compile(r".{1,400}(?:[.!?]\s|\n|\Z)|.{1,400}\s|.{1,400}", re.DOTALL)
_IDENTIFYING_COLUMN = re.compile(
    r"(?:^|_)(?:id|mrn|ssn|dob|e_?mail|phone|address|source_value|date_of_birth|birth_?date)(?:_|$)"
    r"|(?:person|patient|subject|member|pat|nhs|record)_?(?:id|key|no|num|number|name)$"
    r"|^(?:first|last|full|sur|family|given)?_?name$"
)


class Rank(IntEnum):
    BEARS_ON_THE_CONDITION = 0
    IN_A_NOTE_THAT_DOES = 1
    OTHER = 2
    REPEAT = 3
    """It says the same as a later passage, as copied notes and refilled drugs do."""


class Passage(NamedTuple):
    record: int
    """Its record's place in the profile."""
    number: int
    text: str
    rank: Rank


class ChartText(NamedTuple):
    text: str
    left_out: float
    """The share of the whole chart's characters that the budget cut."""


def without_ids(profile: Profile, ids: Collection[str], columns: Collection[str] = ()) -> Profile:
    """Leave out a table's cells that name the person, and their `ids` wherever these stand.

    The cells of the identifying `columns` are further ids.
    """
    ids = [*ids, *(record.detail for record in profile.records if record.name in columns)]
    records = []
    for record in profile.records:
        if not (record.name in columns or _identifies(record, ids)):
            texts = {key: _without(ids, getattr(record, key)) for key in ("name", "detail", "text")}
            records.append(record.model_copy(update=texts))
    return profile.model_copy(update={"records": records})


def chart_text(profile: Profile, terms: re.Pattern[str], budget: float) -> ChartText:
    """Write the chart in about `budget` tokens at most."""
    records = [_marked(record, terms) for record in profile.records]
    passages = list(_passages(records, terms))
    kept = _within(budget * CHARACTERS_PER_TOKEN, records, passages)

    lines = []
    if profile.age is not None:
        lines.append(f"Age: {profile.age}. Sex: {profile.sex}.")
    if profile.time_at_risk:
        lines.append(f"Index date: {profile.index_date}. Time at risk: {profile.time_at_risk}.")
    for is_relevant, heading in HEADINGS.items():
        places = [place for place in sorted(kept) if records[place].relevant == is_relevant]
        if places:
            lines += [heading, *(_written(records[place], kept[place]) for place in places)]
    if not records:
        lines.append("The chart has no records.")
    left_out = 0.0
    if sum(map(len, kept.values())) < len(passages):
        lines.append(CUT)
        shown = [passage for own in kept.values() for passage in own]
        left_out = 1 - _size(records, shown) / _size(records, passages)
    return ChartText("\n".join(lines), left_out)


def _marked(record: Record, terms: re.Pattern[str]) -> Record:
    """Mark a table's cell that names the condition. A CDM's records are marked already."""
    if record.kind != "column":
        return record
    words = f"{record.name.replace('_', ' ')} {record.detail} {record.text}"
    return record.model_copy(update={"relevant": bool(terms.search(words))})


def _identifies(record: Record, ids: Collection[str]) -> bool:
    """Tell whether this is a table's cell that names the person."""
    if record.kind != "column":
        return False
    name = re.sub(r"[\W_]+", "_", record.name.casefold())
    is_id = len(record.detail) >= SHORTEST_HIDDEN_ID and record.detail in ids
    return is_id or bool(_IDENTIFYING_COLUMN.search(name))


def _without(ids: Collection[str], text: str) -> str:
    for id_ in ids:
        if len(id_) >= SHORTEST_HIDDEN_ID and id_ in text:
            text = re.sub(rf"(?<!\w){re.escape(id_)}(?!\w)", "(id)", text)
    return text


def _passages(records: Sequence[Record], terms: re.Pattern[str]) -> Iterator[Passage]:
    """Give every passage with its rank, from the latest record back."""
    seen = set()
    for place, record in reversed(list(enumerate(records))):
        for number, text in enumerate(_PASSAGE.findall(record.text) or [""]):
            saying = (record.name, record.detail, text.strip())
            if saying in seen:
                rank = Rank.REPEAT
            elif not record.relevant:
                rank = Rank.OTHER
            elif text and not terms.search(text):
                rank = Rank.IN_A_NOTE_THAT_DOES
            else:
                rank = Rank.BEARS_ON_THE_CONDITION
            seen.add(saying)
            yield Passage(place, number, text, rank)


def _within(
    characters: float, records: Sequence[Record], passages: Sequence[Passage]
) -> dict[int, list[Passage]]:
    """Choose the passages that fit, and give them by record."""
    kept: dict[int, list[Passage]] = defaultdict(list)
    for passage in sorted(passages, key=lambda each: each.rank):
        size = len(passage.text) + len(GAP)
        if passage.record not in kept:
            size += len(_heading(records[passage.record]))
        if size <= characters:
            characters -= size
            kept[passage.record].append(passage)
    return kept


def _size(records: Sequence[Record], passages: Sequence[Passage]) -> int:
    headings = {each.record for each in passages}
    of_headings = sum(len(_heading(records[place])) for place in headings)
    return of_headings + sum(len(each.text) for each in passages)


def _heading(record: Record) -> str:
    if record.kind == "column":
        return f"{record.name}: {record.detail}".strip()
    details = "; ".join(filter(None, (record.detail, record.flag)))
    heading = f"{record.date} {record.kind}: {record.name}"
    return f"{heading} ({details})" if details else heading


def _written(record: Record, passages: Sequence[Passage]) -> str:
    """Write a record with these of its passages, and mark where others lay between them."""
    text = ""
    following = 0
    for passage in sorted(passages, key=lambda each: each.number):
        if passage.number > following:
            text += GAP
        text += passage.text
        following = passage.number + 1
    return f"{_heading(record)}\n{text}".strip()
