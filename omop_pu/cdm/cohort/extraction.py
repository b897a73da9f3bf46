"""Who is in the study, and who is coded."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple

import numpy as np
from numpy.lib import recfunctions

from omop_pu.cdm.cohort.atlas import has_further_rules
from omop_pu.cdm.cohort.code_records import CodeRecords
from omop_pu.cdm.cohort.entries import (
    cohort_name,
    cohort_notices,
    ended_before,
    first_days_inside,
    read_entries,
)
from omop_pu.cdm.cohort.label import Label, Record, resolve_label
from omop_pu.cdm.cohort.observation import ORIGIN, Spans
from omop_pu.cdm.cohort.population import select_population, study_days
from omop_pu.cdm.cohort.records import RecordedCodes
from omop_pu.cdm.cohort.vocabulary import concept_names, set_notices
from omop_pu.cdm.cohort.windows import Windows
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.values import NO_DAY, CodeInYear, CodeMatch, Cohort, Integers
from omop_pu.core.errors import NobodyCoded
from omop_pu.core.notice import Notice
from omop_pu.core.progress import Progress, silent
from omop_pu.results.warnings import notice
from omop_pu.study.definitions import AtlasCohort, CohortTable
from omop_pu.study.model import Study

STAGE = "Counting persons"
_SMALL_SAMPLE = "The sample may be too small to hold a coded person: raise --sample."


class _Labelling(NamedTuple):
    code_days: Integers
    first_days: Integers
    coded_before: np.ndarray
    matches: tuple[CodeMatch, ...]
    notices: list[Notice]
    not_counted: dict[str, int]
    by_year: tuple[CodeInYear, ...] = ()


def extract_cohort(database: Database, study: Study, progress: Progress = silent) -> Cohort:
    """Select a study's population, and label its coded persons."""
    progress(STAGE, 0, 3)
    persons, attrition = select_population(database, study)
    windows = study_days(database, study).whole()
    progress(STAGE, 1, 3)
    label = resolve_label(database, study)
    if study.condition.cohort:
        found = _label_by_cohort(database, study, study.condition.cohort, label, windows)
    else:
        found = _label_by_codes(database, study, label, windows)
    coded = found.code_days >= study.condition.min_code_days
    progress(STAGE, 2, 3)
    cohort = Cohort(
        person_ids=windows.person_ids,
        code_days=found.code_days,
        coded=coded,
        age=persons["age"].copy(),
        gender_concept_ids=persons["gender"].copy(),
        race_concept_ids=persons["race"].copy(),
        ethnicity_concept_ids=persons["ethnicity"].copy(),
        observed_days=persons["observed_days"].copy(),
        attrition=attrition,
        code_matches=found.matches,
        coded_before_window=int(found.coded_before[~coded].sum()),
        notices=(*database.notices, *_notices(database, study, label), *found.notices),
        has_code_days=study.condition.cohort is None,
        codes_by_year=found.by_year,
        not_counted=found.not_counted,
        cohort_ids=_cohort_ids(study, persons),
        times=_times(persons, np.where(coded, found.first_days, NO_DAY))
        if study.follow_up
        else None,
    )
    progress(STAGE, 3, 3)
    return cohort


def _cohort_ids(study: Study, persons: np.ndarray) -> Integers | None:
    arms = study.population.arms
    return np.array(arms, dtype=np.int64)[persons["arm"]] if arms else None


def _times(persons: np.ndarray, first_codes: Integers) -> np.ndarray:
    times = recfunctions.repack_fields(persons[["index_day", "risk_start", "risk_end", "died"]])
    return recfunctions.append_fields(times, "first_code", first_codes, usemask=False)


def _label_by_codes(database: Database, study: Study, label: Label, windows: Windows) -> _Labelling:
    if not label.tables:
        raise NobodyCoded(
            "The condition matches nobody: condition_occurrence and observation have no rows. "
            "Check --db and --cdm-schema."
        )
    recorded = RecordedCodes.read(database, label, windows)
    code_days = recorded.code_days()
    if not code_days.any():
        if doubts := recorded.not_counted(1):
            raise NobodyCoded(
                "The condition matches nobody in the population: none of its records says that the "
                f"person has it ({', '.join(doubts).lower()}). Check its codes under [condition]."
            )
        raise NobodyCoded(_explain_no_match(database, study, label, windows))
    notices = list(_overridden_exclusions(label, recorded.records))
    if any(map(label.is_ambiguous, recorded.records)):
        notices.append(notice("ambiguous_icd_code"))
    return _Labelling(
        code_days,
        recorded.first_days(),
        recorded.coded_before(),
        recorded.matches(),
        notices,
        recorded.not_counted(study.condition.min_code_days),
        recorded.by_year(),
    )


def _label_by_cohort(
    database: Database,
    study: Study,
    cohort: CohortTable | AtlasCohort,
    label: Label,
    windows: Windows,
) -> _Labelling:
    entries = read_entries(database, cohort)
    first_days = first_days_inside(entries, windows)
    coded = (first_days < NO_DAY).astype(np.int64)
    if not coded.any():
        raise NobodyCoded(
            f"The condition matches nobody in the population. {cohort_name(cohort)} has entries, "
            "but none of theirs overlaps the window. Check that the cohort was generated on this "
            f"CDM, or {_other_days(study)}." + (f" {_SMALL_SAMPLE}" if database.sample else "")
        )
    notices = []
    if isinstance(cohort, AtlasCohort) and has_further_rules(cohort):
        notices.append(notice("cohort_has_further_rules"))
    if isinstance(cohort, CohortTable) and label.tables:
        with_codes = RecordedCodes.read(database, label, windows).rows
        if not np.isin(windows.person_ids[coded == 1], with_codes["person_id"]).all():
            notices.append(notice("cohort_concepts_incomplete"))
    matches = (CodeMatch(cohort_name(cohort), int(coded.sum())),)
    return _Labelling(coded, first_days, ended_before(entries, windows), matches, notices, {})


def _overridden_exclusions(label: Label, records: Iterable[Record]) -> Iterator[Notice]:
    carried = {id_ for record in records for id_ in record[:2]}
    if overridden := carried & label.set_excluded_ids:
        yield notice("exclusion_overridden", concepts=sorted(overridden))


def _other_days(study: Study) -> str:
    if study.follow_up:
        return "change the period, or lengthen the time at risk"
    return "change the period, or set lookback_days"


def _explain_no_match(database: Database, study: Study, label: Label, windows: Windows) -> str:
    values = windows.values() | label.values()
    [(in_window, elsewhere)] = CodeRecords.of(database).rows("label_dates", values)
    findings = ["The condition matches nobody in the population."]
    if database.sample:
        findings.append(_SMALL_SAMPLE)
    elif in_window and study.follow_up:
        findings.append("None of its records lies in the time at risk of a person who is at risk.")
    elif in_window:
        findings.append(
            "Its records in the period lie outside observation or belong to excluded persons: "
            "loosen the rules under [population]."
        )
    if elsewhere:
        findings.append(f"It has records at other dates: {_other_days(study)}.")
    if not (in_window or elsewhere or database.sample):
        findings.append(
            "No record in any event table has its codes, at any date. "
            'Check them under [condition]: "F43.1" is that code alone, "F43.1*" all under it.'
        )
    if label.passed_over:
        findings.append(notice("code_not_counted", tables=label.passed_over).message)
    if "concept" not in database.tables:
        findings.append("No vocabulary was found; name its schema with --vocab-schema.")
    return " ".join(findings)


def _notices(database: Database, study: Study, label: Label) -> Iterator[Notice]:
    condition = study.condition
    named_ids = {*condition.concept_ids, *condition.source_concept_ids}
    if database.sample:
        yield notice("sampled")
    if study.population.cohort and not study.follow_up:
        yield notice("cohort_without_follow_up")
    if study.follow_up:
        yield from _open_ends(database, study)
    if condition.concept_set:
        yield from set_notices(database, [condition.concept_set], "the condition's concept set")
    yield from cohort_notices(database, condition.cohort, "condition")
    yield from cohort_notices(database, study.population.cohort, "population")
    if "concept" not in database.tables:
        yield notice("no_vocabulary")
    elif unknown := named_ids - set(concept_names(database, named_ids)):
        yield notice("unknown_concept", concepts=sorted(unknown))
    if (
        condition.concept_ids
        and condition.descendants
        and "concept_ancestor" not in database.tables
    ):
        yield notice("no_descendants")
    if "observation" not in database.tables and not condition.cohort:
        yield notice("observation_not_searched")
    if label.passed_over:
        yield notice("code_not_counted", tables=list(label.passed_over))
    if label.overruling_concept_ids:
        yield notice("source_value_overruled")
    if database.rows("broken_periods"):
        yield notice("broken_observation_periods")


def _open_ends(database: Database, study: Study) -> Iterator[Notice]:
    spans = Spans.of(database)
    persons, _ = select_population(database, study)
    observed_until = spans.last[spans.holding(persons["person_id"], persons["index_day"])]
    if np.any((persons["risk_end"] == spans.end_of_data) & (observed_until > spans.end_of_data)):
        yield notice("observation_in_the_future", day=str(ORIGIN + timedelta(spans.end_of_data)))
