"""Every answer that was given, by sheet and reviewer, and which sheet replaces which."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from omop_pu.core.errors import InputError
from omop_pu.runs.manifest import REVIEW_FOLDER, read_stored
from omop_pu.runs.review.key import SampleKey
from omop_pu.tables.reading import TableSource
from omop_pu.tables.review_sheet import NO, YES, Answer, read_sheet

ANSWERS = f"{REVIEW_FOLDER}/answers.json"


class Reading(BaseModel):
    """What one sheet holds of one reviewer's answers to one wave."""

    wave: int
    reviewer: str
    """Empty where the sheet names nobody."""
    source: str
    """The file. Empty for a data frame."""
    adjudicates: bool
    answers: dict[str, Answer]
    """For each chart that the sheet lists."""
    notes: dict[str, str] = {}
    doubtful: bool = False
    """It replaced answers from another file, which may have been another reviewer's."""

    @property
    def filled(self) -> dict[str, Answer]:
        return {chart: answer for chart, answer in self.answers.items() if answer}

    @property
    def reader(self) -> str:
        return self.reviewer or self.source or "a data frame"


class Readings(BaseModel):
    current: list[Reading] = []
    replaced: list[Reading] = []
    """Kept so that nothing typed in is lost. They count in no estimate."""


def read_readings(folder: Path) -> Readings:
    return read_stored(Readings, folder / ANSWERS) if (folder / ANSWERS).is_file() else Readings()


def readings_in(
    sheets: Sequence[TableSource], folder: Path, key: SampleKey, disputed: Collection[str]
) -> list[Reading]:
    """A sheet that names no reviewer and lists only `disputed` charts adjudicates them."""
    found, waves = [], key.wave_of()
    for number, sheet in enumerate(sheets, 1):
        source = "" if isinstance(sheet, pd.DataFrame) else source_name(Path(sheet), folder)
        try:
            rows, marked = read_sheet(sheet, key.ids, key.id_column)
        except InputError as error:
            if len(sheets) == 1:
                raise
            raise InputError(f"{source or f'Sheet {number}'}: {error}") from None
        adjudicates = marked or bool((rows.chart.isin(disputed) & (rows.reviewer == "")).all())
        found += [
            Reading(
                wave=wave,
                reviewer=reviewer,
                source=source,
                adjudicates=adjudicates,
                answers=dict(zip(own.chart, own.answer, strict=True)),
                notes={c: note for c, note in zip(own.chart, own.notes, strict=True) if note},
            )
            for (wave, reviewer), own in rows.groupby([rows.chart.map(waves), "reviewer"])
        ]
    return _one_for_each_reviewer(found)


def source_name(path: Path, folder: Path) -> str:
    """Relative inside the run's folder, which may be moved."""
    path, folder = path.resolve(), folder.resolve()
    name = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
    return name.encode(errors="replace").decode()


def _one_for_each_reviewer(readings: Sequence[Reading]) -> list[Reading]:
    joined: dict[object, Reading] = {}
    for index, new in enumerate(readings):
        name = (new.wave, new.reviewer, new.adjudicates) if new.reviewer else index
        old = joined.get(name, new)
        for chart, answer in new.filled.items():
            if {answer, old.answers.get(chart)} == {YES, NO}:
                raise InputError(
                    f"Two sheets give different answers of {new.reviewer} for {chart}. Give only "
                    'the later one, or correct the "reviewer" column if two persons filled them in.'
                )
        decided = {chart: each for chart, each in old.answers.items() if each in (YES, NO)}
        answers = old.answers | new.answers | old.filled | new.filled | decided
        joined[name] = new.model_copy(update={"answers": answers, "notes": old.notes | new.notes})
    return list(joined.values())


def with_readings(stored: Readings, given: Sequence[Reading], replace_all: bool) -> Readings:
    """Each given reading takes the place of its earlier versions, and is otherwise added."""
    earlier = [] if replace_all else stored.current
    replaces = _earlier_versions(given, earlier)
    current = [old for j, old in enumerate(earlier) if all(j not in each for each in replaces)]
    added: list[Reading] = []
    # Those with an earlier version come first, so that a copy is never taken for the original.
    for new, places in sorted(zip(given, replaces, strict=True), key=lambda pair: not pair[1]):
        if not places and any(_is_copy(new, other) for other in added):
            continue
        doubtful = any(_may_be_another_reader(new, earlier[j]) for j in places)
        added.append(new.model_copy(update={"doubtful": doubtful}))
    current += [each for each in added if each.filled or each.notes]
    gone = [old for old in stored.current if not any(_is_within(old, new) for new in current)]
    return Readings(
        current=sorted(current, key=lambda each: (each.wave, each.adjudicates, each.reader)),
        replaced=[*stored.replaced, *(old for old in gone if old not in stored.replaced)],
    )


def _earlier_versions(given: Sequence[Reading], earlier: Sequence[Reading]) -> list[list[int]]:
    """The likeliest pairs first. Two readings of one chart are never both one sheet's past."""
    pairs = [
        (new.reviewer == old.reviewer != "", _same_file(new, old), _likeness(new, old), -i, -j)
        for i, new in enumerate(given)
        for j, old in enumerate(earlier)
        if _may_replace(new, old) or _is_renamed(new, old, given)
    ]
    replaces: list[list[int]] = [[] for _ in given]
    for *_, i, j in sorted(pairs, reverse=True):
        charts = earlier[-j].filled.keys()
        free = all(-j not in each for each in replaces)
        if free and all(charts.isdisjoint(earlier[k].filled) for k in replaces[-i]):
            replaces[-i].append(-j)
    return replaces


def _may_replace(new: Reading, old: Reading) -> bool:
    if (new.wave, new.adjudicates) != (old.wave, old.adjudicates):
        return False
    if new.reviewer and old.reviewer:
        return new.reviewer == old.reviewer and not new.answers.keys().isdisjoint(old.answers)
    shared = len(new.filled.keys() & old.filled.keys())
    if _same_file(new, old):
        return bool(shared or not new.filled or not old.filled)
    if new.reviewer or old.reviewer:
        return False
    # Persons who divide a sheet between them answer mostly different charts.
    return 2 * shared > min(len(new.filled), len(old.filled))


def _is_renamed(new: Reading, old: Reading, given: Sequence[Reading]) -> bool:
    """The same answers, with reviewers' names added, removed or, in the same file, changed."""
    if new.reviewer and old.reviewer and not _same_file(new, old):
        return False
    sheet = {pair for each in given if each.source == new.source for pair in each.filled.items()}
    alike = new.adjudicates == old.adjudicates and new.reviewer != old.reviewer
    return alike and _likeness(new, old) > 0 and old.filled.items() <= sheet


def _same_file(new: Reading, old: Reading) -> bool:
    return new.source == old.source != ""


def _likeness(new: Reading, old: Reading) -> float:
    same = len(new.filled.items() & old.filled.items())
    return same / max(len(new.filled), len(old.filled), 1)


def _may_be_another_reader(new: Reading, old: Reading) -> bool:
    changed = any(
        new.answers.get(c) != each for c, each in old.answers.items() if each in (YES, NO)
    )
    return changed and not new.reviewer and not _same_file(new, old)


def _is_copy(new: Reading, other: Reading) -> bool:
    """Counting a copy as a second reviewer would claim a perfect agreement."""
    alike = (new.adjudicates, new.filled) == (other.adjudicates, other.filled)
    return alike and not new.reviewer and new.notes.items() <= other.notes.items()


def _is_within(old: Reading, new: Reading) -> bool:
    typed = old.filled.items() <= new.filled.items() and old.notes.items() <= new.notes.items()
    return typed and (old.reviewer, old.adjudicates) == (new.reviewer, new.adjudicates)
