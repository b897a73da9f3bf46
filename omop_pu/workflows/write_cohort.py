"""Write a finished run's coded and probable cases as OHDSI cohorts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omop_pu import cdm
from omop_pu.cdm.cohort import timeline
from omop_pu.cdm.db.cohort_writer import Destination, Rows, write_cohort_rows
from omop_pu.core.errors import InputError
from omop_pu.core.progress import Progress, silent
from omop_pu.runs.finished import read_store
from omop_pu.runs.reviewed import open_review
from omop_pu.runs.store import Store
from omop_pu.study.groups import is_sampled
from omop_pu.study.model import Study
from omop_pu.study.window import window_values
from omop_pu.workflows.everyone import Everyone
from omop_pu.workflows.run_source import CHANGED, Source, own_database, own_study

LARGEST_COHORT_ID = 2**31 - 1


@dataclass(frozen=True)
class WrittenCohorts:
    """`coded` and `probable` count persons, and are not suppressed."""

    table: str
    probability_table: str
    coded: int
    probable: int
    verdict: str


def write_cohort(
    folder: str | Path,
    db: str | Path,
    *,
    results_schema: str,
    coded_id: int,
    probable_id: int,
    table: str = "cohort",
    threshold: float = 0.5,
    replace: bool = False,
    study: Study | str | Path | None = None,
    cdm_schema: str | None = None,
    vocab_schema: str | None = None,
    progress: Progress = silent,
) -> WrittenCohorts:
    """Write a finished run's coded and probable cases to an OHDSI cohort table.

    Parameters
    ----------
    folder : str or Path
        The run's folder.
    db : str or Path
        The database on which the run was made.
    results_schema : str
        The schema to write to.
    coded_id, probable_id : int
        The cohort definition ids of the coded persons and of the probable cases.
    table : str, default "cohort"
        The cohort table. Each person's probability goes to a second table beside it.
    threshold : float, default 0.5
        The lowest probability at which an unlabelled person is a probable case.
    replace : bool, default False
        Whether to replace rows that already have these ids.
    study : Study, str or Path, optional
        The run's own study, needed only if it names a cohort, or a file and the run read a sample.
    cdm_schema, vocab_schema : str, optional
        The schemas of the clinical tables and of the vocabulary. The folder remembers them.
    progress : callable, optional
        Called with the name of a stage, the number of its steps done and the total.

    Returns
    -------
    WrittenCohorts
        The names of the two tables, the verdict, and the numbers of persons, not suppressed.

    Raises
    ------
    InputError
        If the run has no probabilities, the database or its persons are not the run's, or the
        ids are taken.
    SystemFailure
        If the database fails.
    """
    folder, ids = Path(folder), (coded_id, probable_id)
    if coded_id == probable_id or not all(0 <= id_ <= LARGEST_COHORT_ID for id_ in ids):
        raise InputError(f"Give two different cohort ids, each from 0 to {LARGEST_COHORT_ID}.")
    if not 0 < threshold <= 1:
        raise InputError("The threshold is a probability: above 0 and at most 1, such as 0.5.")
    destination = Destination(cdm.database_url(db), results_schema, table)
    store = read_store(folder)
    results = store.results
    persons = store.persons
    if results.study is None:
        raise InputError("This run analysed a table, so its persons belong to no CDM.")
    if results.time_at_risk:
        raise InputError(
            "A cohort of probable cases would have no dates of onset. For new cases, write imputed "
            "outcomes with their dates, by `omop-pu regress --impute`."
        )
    if "probability" not in persons:
        raise InputError(
            "This run has no probabilities, because its prevalence was not estimable. "
            "Its report says why."
        )
    study = own_study(folder, results.study, study, to_score=is_sampled(persons))
    _spare_the_studys_cohorts(study, destination, ids)
    source = Source(db, cdm_schema, vocab_schema).completed(folder)
    with own_database(folder, source, study) as database:
        chosen = []
        entries: list[Mapping[str, Any]] = []
        for own in _population(store, study, database, progress):
            own = own[own["coded"] | (own["probability"] >= threshold)]
            own = own.assign(cohort_definition_id=np.where(own["coded"], coded_id, probable_id))
            chosen.append(own[["cohort_definition_id", "person_id", "coded", "probability"]])
            observed = timeline.observed_stretches(database)
            records = timeline.coded_stretches(database, study)
            entries += _entries(chosen[-1], observed, records, study)

    cases = pd.concat(chosen)
    probabilities = cases.rename(columns={"person_id": "subject_id"})
    names = write_cohort_rows(
        destination,
        ids,
        entries,
        probabilities[["cohort_definition_id", "subject_id", "probability"]].to_dict("records"),
        read_schemas=(database.cdm_schema, database.vocab_schema),
        replace=replace,
    )
    coded = int(cases["coded"].sum())
    return WrittenCohorts(*names, coded, len(cases) - coded, results.verdict)


def _population(
    store: Store, study: Study, database: cdm.Database, progress: Progress
) -> Iterator[pd.DataFrame]:
    """Give everybody with their probability, in pieces to which the database is limited."""
    persons = store.persons
    if not is_sampled(persons):
        _refuse_changed_persons(persons, cdm.extract_cohort(database, study, progress))
        yield persons
        return
    modeller, evidence = open_review(store).for_modelling()
    everyone = Everyone(store, study, modeller.breakdown(evidence), evidence)
    for piece in everyone.scored(database, progress):
        yield piece.persons


def _spare_the_studys_cohorts(study: Study, destination: Destination, ids: tuple[int, int]) -> None:
    target = (destination.schema.lower(), destination.table.strip().lower())
    for section in (study.condition, study.population, *study.named_definitions.values()):
        read = section.cohort_table
        place = read and ((read.schema_name or "").lower(), (read.table or "").lower())
        if read and read.id in ids and place == target:
            raise InputError(f"The study itself reads cohort {read.id} there. Choose other ids.")


def _refuse_changed_persons(persons: pd.DataFrame, cohort: cdm.Cohort) -> None:
    same_ids = np.array_equal(persons["person_id"], cohort.person_ids)
    if not same_ids or not np.array_equal(persons["coded"], cohort.coded):
        raise InputError(CHANGED)


def _entries(
    cases: pd.DataFrame, observed: pd.DataFrame, records: pd.DataFrame, study: Study
) -> Rows:
    """A case's observed days of the period; for the coded, from their first code on."""
    period = study.period
    in_window = timeline.clipped(records, window_values(study)["window_start"], period.end)
    first_codes = in_window.groupby("person_id")["first_day"].min()
    entries = timeline.clipped(observed, period.start, period.end).merge(cases, on="person_id")
    first_code = first_codes.reindex(entries["person_id"], fill_value=0).to_numpy()
    # A cohort's entry can begin after observation ends, and its person must not be lost.
    first_code = np.minimum(first_code, entries.groupby("person_id")["last_day"].transform("max"))
    later = entries["coded"] & (first_code > entries["first_day"])
    entries["first_day"] = entries["first_day"].mask(later, first_code)
    entries = entries[entries["first_day"] <= entries["last_day"]]
    return [
        {
            "cohort_definition_id": entry.cohort_definition_id,
            "subject_id": entry.person_id,
            "cohort_start_date": _day(entry.first_day),
            "cohort_end_date": _day(entry.last_day),
        }
        for entry in entries.itertuples()
    ]


def _day(number: int) -> date:
    return timeline.ORIGIN + timedelta(days=number)
