"""Verdicts that are no readings of charts: signals, a language model's, and a declared test."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from omop_pu.estimation.inputs import Floats
from omop_pu.results.counts import IMPORTED_VERDICTS, MACHINE_VERDICTS
from omop_pu.review.consensus import latest_answers, opinions_of
from omop_pu.review.key import SampleKey
from omop_pu.review.model.store import ModelVerdict, all_verdicts
from omop_pu.review.model.summary import in_the_run
from omop_pu.review.roster import Roster
from omop_pu.review.store import Reading, Role, all_readings, standing

SIGNAL_NAMES = {Role.OUTSIDE: IMPORTED_VERDICTS, Role.MACHINE: MACHINE_VERDICTS}
OF_VERDICTS = (Role.OUTSIDE, Role.MACHINE, Role.TEST)


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Each array has 1, 0 or NaN for every person of the run."""

    signals: dict[str, Floats]
    test: Floats | None
    of_model: Mapping[str, ModelVerdict]
    """A language model's, by person."""
    for_model: int
    """How many persons are drawn for it."""
    unused: int = 0
    """How many persons with a verdict the run does not hold."""


def verdicts_in(home: Path, key: SampleKey, roster: Roster) -> Verdicts:
    """Give the signals, the test and the model's verdicts, as far as they are of this run."""
    if not key.applies_to(roster):
        return Verdicts({}, None, {}, 0)
    answers = _without_declared(all_readings(home))
    signals = {}
    for role, name in SIGNAL_NAMES.items():
        values = _by_person(answers, role, roster)
        if values is not None:
            signals[name] = values
    test = _by_person(answers, Role.TEST, roster)
    unused = len(opinions_of(answers, OF_VERDICTS).keys() - set(roster.names)) if answers else 0
    if key.first_phase is None:
        return Verdicts(signals, test, {}, 0, unused)
    drawn = int(roster.names.isin(key.for_the_model).sum())
    return Verdicts(signals, test, in_the_run(all_verdicts(home), roster), drawn, unused)


def _by_person(readings: Sequence[Reading], role: Role, roster: Roster) -> Floats | None:
    opinions = opinions_of(readings, [role])
    if not opinions:
        return None
    said = pd.Series({person: each.verdict for person, each in opinions.items()}, dtype=float)
    values = said.reindex(roster.names)
    return values.to_numpy() if values.notna().any() else None


def _without_declared(readings: Sequence[Reading]) -> list[Reading]:
    """Give the verdicts that stand. A file that is the test is no signal, however it was given."""
    verdicts = [each for each in standing(readings) if each.role in OF_VERDICTS]
    files = defaultdict(list)
    for answers in latest_answers(verdicts).values():
        for reading in answers:
            files[reading.role, reading.at, reading.source].append(reading)
    declared = _said_by_the_test(verdicts)
    kept = []
    for (role, _, _), rows in files.items():
        if role != Role.OUTSIDE or not _said(rows) <= declared:
            kept += rows
    return kept


def _said(readings: Sequence[Reading]) -> set[tuple[str, str]]:
    return {(each.person, each.answer) for each in readings if each.answer}


def _said_by_the_test(readings: Sequence[Reading]) -> set[tuple[str, str]]:
    return _said([each for each in standing(readings) if each.role == Role.TEST])


def remark_on(file: Sequence[Reading], stored: Sequence[Reading], key: SampleKey) -> str | None:
    """Say what became of a file, unless it holds only readings of charts or is the test."""
    roles = {each.role for each in file}
    source = file[0].source
    is_of_export = key.first_phase and {each.person for each in file} <= set(key.for_the_model)
    if is_of_export and roles <= SIGNAL_NAMES.keys():
        return (
            f"The verdicts in {source} count as a signal, and as nobody's reading of a chart. If "
            "they are a model's, of the exported profiles, they save more charts when given to "
            "`review read --verdicts` in place of this command."
        )
    if Role.MACHINE in roles:
        return (
            f"The verdicts in {source} that are a machine's count as the signal "
            f'"{SIGNAL_NAMES[Role.MACHINE]}", and as nobody\'s reading of a chart.'
        )
    if roles == {Role.OUTSIDE} and not _said(file) <= _said_by_the_test(stored):
        return (
            f"Some persons in {source} were not drawn, so all its verdicts count as the signal "
            f'"{SIGNAL_NAMES[Role.OUTSIDE]}", and none as a chart. If it is a registry whose '
            "accuracy you know, give it again with --as-test."
        )
    if roles == {Role.LISTED}:
        return f"The persons in {source} were listed for their scores, so it moves no estimate."
    return None
