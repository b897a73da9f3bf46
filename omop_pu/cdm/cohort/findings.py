"""Reads each person's reference result, algorithms, groups and signals. None needs a fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from omop_pu.cdm.cohort.label import resolve_label
from omop_pu.cdm.cohort.population import (
    cohort_members,
    cohort_notices,
    select_population,
    window_values,
)
from omop_pu.cdm.cohort.records import RecordedCodes
from omop_pu.cdm.cohort.reference import reference_results
from omop_pu.cdm.cohort.vocabulary import concept_names, set_notices
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.notes.signals import mined_persons, noted_persons
from omop_pu.cdm.tables import EVENT_TABLES
from omop_pu.cdm.values import Integers, align
from omop_pu.core.errors import InputError
from omop_pu.core.notice import Notice
from omop_pu.results.warnings import notice
from omop_pu.study.model import Definition, Study
from omop_pu.tables.verdicts import read_verdicts


@dataclass(frozen=True, eq=False)
class Findings:
    person_ids: Integers
    reference: NDArray[np.float64] | None
    """1 for a positive result, 0 for a negative one and NaN for none."""
    algorithms: dict[str, NDArray[np.bool_]]
    groups: dict[str, NDArray[np.bool_]]
    signals: dict[str, NDArray[np.float64]]
    """1, 0, a probability, or NaN where the signal says nothing."""
    notices: list[Notice]

    @property
    def tested(self) -> NDArray[np.bool_] | None:
        return None if self.reference is None else ~np.isnan(self.reference)


def read_findings(database: Database, study: Study) -> Findings | None:
    """None if the study has no reference test, algorithm, group or signal."""
    if not (study.reference or study.named_definitions or study.signals):
        return None
    person_ids = select_population(database, study)[0]["person_id"].copy()
    reference, algorithms, groups = None, {}, {}
    notices: list[Notice] = []
    if study.reference:
        reference, notices = reference_results(database, study, study.reference, person_ids)
    for name, definition in study.algorithms.items():
        whose = f"algorithm “{name}”"
        algorithms[name], own = matching_persons(database, study, definition, person_ids, whose)
        notices += own
    for name, definition in study.strata.groups.items():
        # An exposure may be a drug, a procedure or a kind of visit as well as a diagnosis.
        groups[name], own = matching_persons(
            database, study, definition, person_ids, f"group “{name}”", EVENT_TABLES
        )
        notices += own
    signals, own = read_signals(database, study, person_ids)
    return Findings(person_ids, reference, algorithms, groups, signals, notices + own)


def read_signals(
    database: Database, study: Study, person_ids: Integers
) -> tuple[dict[str, NDArray[np.float64]], list[Notice]]:
    """The database must have been opened with `signal_tables`."""
    signals, notices = {}, []
    # Files first, so that a fault in one shows before the notes are searched.
    for name, source in sorted(study.signals.items(), key=lambda each: not each[1].file):
        whose = f"signal “{name}”"
        if source.is_definition:
            values, own = matching_persons(database, study, source, person_ids, whose)
        else:
            try:
                values = _signal_values(database, study, name, person_ids)
            except InputError as error:
                raise InputError(f"The {whose} cannot be read. {error}") from None
            own = [] if (values > 0).any() else [notice("matches_nobody", whose=whose)]
        signals[name] = values.astype(float)
        notices += own
    return {name: signals[name] for name in study.signals}, notices


def _signal_values(database: Database, study: Study, name: str, person_ids: Integers) -> np.ndarray:
    source = study.signals[name]
    if source.note_terms:
        return noted_persons(database, study, source, person_ids)
    if not source.file:
        return mined_persons(database, study, person_ids)
    if not source.file.path:
        raise InputError("Results do not record its file. Give the study file itself.")
    subjects = [each for each in (name, study.condition.label, study.condition.preset) if each]
    return read_verdicts(source.file.path, person_ids, subjects)


def matching_persons(
    database: Database,
    study: Study,
    definition: Definition,
    person_ids: Integers,
    whose: str,
    tables: Sequence[str] = EVENT_TABLES,
) -> tuple[NDArray[np.bool_], list[Notice]]:
    """Whom the definition would label as `[condition]`, with any warnings. That may be nobody.

    `whose` names it in messages, after "the": `algorithm “two codes”`.
    """
    try:
        days = _matching_days(database, study.with_condition(definition), person_ids, tables)
    except InputError as error:
        raise InputError(f"The {whose} cannot be read. {error}") from None
    members = days >= definition.min_code_days
    notices = list(cohort_notices(database, definition.cohort, whose))
    if definition.concept_set:
        notices += set_notices(database, [definition.concept_set], f"the {whose}")
    named = {*definition.concept_ids, *definition.source_concept_ids}
    if "concept" in database.tables and (unknown := named - set(concept_names(database, named))):
        notices.append(
            notice("unknown_concept.in_definition", concepts=sorted(unknown), whose=whose)
        )
    if not members.any():
        notices.append(notice("matches_nobody", whose=whose))
    return members, notices


def _matching_days(
    database: Database, study: Study, person_ids: Integers, tables: Sequence[str]
) -> Integers:
    days = window_values(study)
    if cohort := study.condition.cohort:
        first, last = days["window_start"], days["period_end"]
        rows = cohort_members(database, cohort, first, last, may_be_empty=True)
        return align(person_ids, rows, "overlapping")
    label = resolve_label(database, study, tables)
    return RecordedCodes.read(database, label, days, person_ids).code_days()
