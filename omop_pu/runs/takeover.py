"""Copies one run's chart review into another run of the same persons, condition and period."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.review.key import SampleKey, read_bands, read_key, store_key
from omop_pu.review.model.store import ModelVerdict, Said, add_verdicts, all_verdicts
from omop_pu.review.roster import Roster
from omop_pu.review.store import (
    Reading,
    Role,
    add_readings,
    all_readings,
    answered_persons,
    setting_aside,
)
from omop_pu.runs.answers_file import lost_answers
from omop_pu.runs.finished import read_store
from omop_pu.runs.manifest import REVIEW_FOLDER
from omop_pu.runs.same_table import places_in, refuse_lookalikes, same_label
from omop_pu.runs.store import Store
from omop_pu.runs.upgrade import EarlierStore, refiled_verdicts, upgrade_review
from omop_pu.study.model import Study
from omop_pu.study.question import other_question

Renaming = Callable[[str], str]
"""Gives this run's name for a person of the other."""


class OtherReview(InputError):
    """The review is not of this run's question or persons, or the run has one of its own."""


def take_over_for_study(home: Path, study: Study, roster: Roster, other: Path) -> list[Reading]:
    """Copy the review of a study on a CDM, and give its readings."""
    old = read_store(other)
    if old.results.study is None:
        raise _of_another(other, "a table, whose condition and period are unknown")
    if difference := other_question(study, old.results.study):
        raise _of_another(other, difference)
    return _copy(home, roster, old, lambda name: name)


def take_over_for_table(new: Store, other: Path) -> list[Reading]:
    """Copy the review of a table, and give its readings."""
    old = read_store(other)
    if old.results.study:
        raise _of_another(other, "a CDM, whose condition and period a table does not state")
    places = places_in(new, old)
    if places is None:
        raise _of_another(other, "other persons, or of rows that cannot be matched without --id")
    if not same_label(new, old, places):
        raise _of_another(other, "another condition: the two labels mark different persons")
    if "person_id" not in new.persons:
        refuse_lookalikes(new.roster, old.roster, places, answered_persons(other / REVIEW_FOLDER))
    found = places >= 0
    names = dict(zip(old.roster.names[found], new.roster.names[places[found]], strict=True))

    def renaming(name: str) -> str:
        return names.get(name) or f"{name} (not in this table)"

    return _copy(new.folder / REVIEW_FOLDER, new.roster, old, renaming)


def _copy(home: Path, roster: Roster, old: Store, renaming: Renaming) -> list[Reading]:
    theirs = old.folder / REVIEW_FOLDER
    upgrade_review(old.folder, lambda: old.roster)
    if problem := lost_answers(old.folder):
        raise InputError(problem)
    readings = all_readings(theirs)
    if isinstance(old, EarlierStore) and readings:
        readings += refiled_verdicts(readings, lambda: old.roster)
    readings = _renamed_readings(readings, renaming)
    key = read_key(theirs)
    if not (key.has_bands or readings):
        return []
    if untraced := {each.person for each in readings if each.person} - key.traits.keys():
        key = key.with_traits(old.roster, untraced)
    key = _renamed_key(key, renaming)
    if not key.applies_to(replace(roster, traits=key.traits)):
        raise _of_another(old.folder, "other persons")
    own = read_key(home)
    joined = _joined(own, key, home, old.folder)
    bands = None
    if _is_ahead(key, own):
        bands = read_bands(theirs)
        bands.index = pd.Index(map(renaming, bands.index))
    store_key(home, joined, bands)
    add_readings(home, readings)
    if key.first_phase and joined.first_phase == key.first_phase:
        verdicts = all_verdicts(theirs).values()
        _add_missing(home, [each._replace(person=renaming(each.person)) for each in verdicts])
    return readings


def _add_missing(home: Path, verdicts: list[ModelVerdict]) -> None:
    """Add a model's verdicts of the persons whom it has not read in this run."""
    read = {person for person, each in all_verdicts(home).items() if each.said != Said.UNREAD}
    add_verdicts(home, [each for each in verdicts if each.person not in read])


def _sent(key: SampleKey) -> list[str]:
    return key.first_phase.sent if key.first_phase else []


def _is_ahead(one: SampleKey, other: SampleKey) -> bool:
    return len(one.charts) > len(other.charts) or len(_sent(one)) > len(_sent(other))


def _have_parted(own: SampleKey, theirs: SampleKey) -> bool:
    """Tell whether each key has drawn something that the other has not."""
    charts = zip(own.charts.items(), theirs.charts.items(), strict=False)
    sent = zip(_sent(own), _sent(theirs), strict=False)
    if any(one != another for one, another in (*charts, *sent)):
        return True
    if not _is_ahead(theirs, own):
        return False
    readers = [key.first_phase.reader for key in (own, theirs) if key.first_phase]
    named = [each for each in readers if each.model]
    return _is_ahead(own, theirs) or any(each != readers[-1] for each in named)


def _renamed_readings(readings: list[Reading], renaming: Renaming) -> list[Reading]:
    """What the other run has set aside stays so, but that reaches none of this run's answers."""
    renamed = []
    for reading in readings:
        if reading.role != Role.SET_ASIDE:
            reading = reading.model_copy(update={"person": renaming(reading.person)})
        elif reading.covers is None:
            reading = setting_aside((each for each in readings if each.at < reading.at), reading.at)
        renamed.append(reading)
    return renamed


def _renamed_key(key: SampleKey, renaming: Renaming) -> SampleKey:
    changes: dict[str, object] = {
        "charts": {chart: renaming(name) for chart, name in key.charts.items()},
        "listed": list(map(renaming, key.listed)),
    }
    if phase := key.first_phase:
        changes["first_phase"] = phase.model_copy(update={"sent": list(map(renaming, phase.sent))})
    return key.model_copy(update=changes)


def _joined(own: SampleKey, theirs: SampleKey, home: Path, other: Path) -> SampleKey:
    """Join two keys, one of which has drawn all that the other has."""
    if _have_parted(own, theirs):
        raise OtherReview(
            f"This run has a sample of its own. Move {home} away to take that of {other}."
        )
    longer = theirs if _is_ahead(theirs, own) else own
    changes = {
        "listed": list(dict.fromkeys([*own.listed, *theirs.listed])),
        "traits": theirs.traits | own.traits,
        "accuracy": own.accuracy or theirs.accuracy,
        "test_accuracy": own.test_accuracy or theirs.test_accuracy,
        "margin": own.margin or theirs.margin,
        "rules": own.rules if own.waves else theirs.rules,
    }
    return longer.model_copy(update=changes)


def _of_another(other: Path, what: str) -> OtherReview:
    return OtherReview(
        f"The review in {other} is of {what}. Its answers do not apply here, so draw a new sample."
    )
