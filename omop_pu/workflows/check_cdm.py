"""Can this CDM support the study? Reads everything that a count does, and more."""

from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from omop_pu import cdm
from omop_pu.cdm.census.census import (
    Request,
    census_of,
    counted_cohort,
    limited_to_sample,
    needs_census,
)
from omop_pu.cdm.census.slices import Slices
from omop_pu.cdm.cohort.findings import read_findings
from omop_pu.cdm.cohort.reference import unit_rows
from omop_pu.cdm.cohort.timeline import CodingTrend
from omop_pu.cdm.db import opening
from omop_pu.cdm.db.self_test import self_test
from omop_pu.cdm.features.companions import reference_concepts
from omop_pu.cdm.notes.signals import WITH_NOTES, describe_notes
from omop_pu.cdm.tables import EVENT_TABLES
from omop_pu.core.draws import sample_seed
from omop_pu.core.errors import InputError, OmopPuError
from omop_pu.core.notice import Notice
from omop_pu.core.progress import NOTE, Progress, silent
from omop_pu.report.sample_words import to_come
from omop_pu.results.cdm_check import CdmCheck, Finding, TableRow
from omop_pu.results.disclosure import Rule, check_for_analyst, check_rules
from omop_pu.results.warnings import notice, pack_notices
from omop_pu.study.file import as_study
from omop_pu.study.model import ReportSettings, Study
from omop_pu.tables.table import quoted
from omop_pu.workflows.count_study import cohort_counts

STAGE = "Checking the tables"
MUCH_UNMAPPED = 0.2


def check_cdm(
    db: str | Path,
    study: Study | str | Path | None = None,
    *,
    cdm_schema: str | None = None,
    vocab_schema: str | None = None,
    min_cell_count: int | None = None,
    progress: Progress = silent,
) -> CdmCheck:
    """Check that a CDM, and a study on it, can be run. No model is fitted.

    Parameters
    ----------
    db : str or Path
        A database URL, or the path of a SQLite or DuckDB file or of a folder or zip of tables.
    study : Study, str or Path, optional
        A study, or the path of its file, whose population and codes are checked too.
    cdm_schema, vocab_schema : str, optional
        The schemas of the clinical tables and of the vocabulary. The second defaults to the
        first.
    min_cell_count : int, optional
        Counts below this are hidden. By default the study's, or 5.
    progress : callable, optional
        Called with the name of a stage, the number of its steps done and the total.

    Returns
    -------
    CdmCheck
        The findings, with small counts hidden. A fault of the database is a finding, and is not
        raised.

    Raises
    ------
    InputError
        If the study or `min_cell_count` is invalid.
    """
    study = None if study is None else as_study(study)
    if min_cell_count is None:
        min_cell_count = (study.report if study else ReportSettings()).min_cell_count
    check_rules(min_cell_count)
    check = _Check(Rule(min_cell_count, min_cell_count))
    step, exit_code = "cannot_open", 0
    try:
        with cdm.open_cdm(db, cdm_schema, vocab_schema, WITH_NOTES) as database:
            step = "cannot_read"
            check.structure(database, study, progress)
            step = "self_test"
            check.self_test(database, progress)
            step = "cannot_read"
            check.notes(database)
            check.records(database, progress)
            if study:
                step = "cannot_count"
                check.study(database, study, progress)
    # A server abandons the transaction at an error, so nothing can be checked after it.
    except OmopPuError as error:
        check.findings.append(Finding(code=step, level="blocking", message=str(error)))
        exit_code = error.exit_code
    if any(finding.level == "blocking" for finding in check.findings):
        exit_code = exit_code or InputError.exit_code
    found = CdmCheck(exit_code=exit_code, findings=check.findings, **check.found)
    return check_for_analyst(found, min_cell_count)


class _Check:
    """Each step adds to `findings`, and to `found`, which holds fields of the result."""

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self.findings: list[Finding] = []
        self.found: dict[str, Any] = {}

    def structure(self, database: cdm.Database, study: Study | None, progress: Progress) -> None:
        progress(STAGE, 0, 2)
        self.found["source"] = source = cdm.describe_source(database)
        self._ok("connection", f"Opened the CDM ({source.engine}).")
        if source.cdm_version:
            self._ok("version", f"The CDM's version is {source.cdm_version}.")
        self._ok("tables", f"With rows and the needed columns: {', '.join(database.tables)}.")
        self._ok("date_storage", _date_storage(database))
        if "concept" in database.tables:
            self._ok(
                "vocabulary",
                f"Release: {source.vocabulary_version or 'not recorded'}. "
                f"ICD vocabularies: {', '.join(opening.icd_vocabularies(database)) or 'none'}.",
            )
        self._warn([*opening.version_notices(source), *opening.table_notices(database)])
        self._warn(database.notices)
        diagnoses = [] if study and study.condition.cohort else [EVENT_TABLES]
        for tables in (["person"], ["observation_period"], *diagnoses):
            if not database.present(tables):
                raise InputError(
                    f"There are no rows in {' or '.join(tables)}. Check --db and --cdm-schema."
                )

    def self_test(self, database: cdm.Database, progress: Progress) -> None:
        """Tell its result at once, since the scans that follow may take hours."""
        finding = self_test(database)
        if finding.level == "blocking":
            raise InputError(finding.message)
        self.findings.append(finding)
        progress(NOTE + "The database passed the self-test.", 1, 1)

    def notes(self, database: cdm.Database) -> None:
        def about(number: int) -> str:
            return "a few" if (shown := self._rule.count(number)) is None else f"about {shown:,}"

        found = describe_notes(database)
        if not found:
            self._ok("note", "There are no notes, so no signal can come from them.")
        for table, rows, persons, first, last, with_text, spellings in map(astuple, found):
            text = f"The table has {about(rows)} rows, of {about(persons)} persons"
            # A few rows' dates or spellings could tell of a person.
            if first and last and not self._rule.small(persons):
                text += f", from {first[:4]} to {last[:4]}"
                text += "" if with_text is None else f". {with_text:.0%} of them hold text"
            if common := [x for x, n in (spellings or {}).items() if not self._rule.small(n)]:
                text += f". Its term_exists is {', '.join(map(quoted, sorted(common)))}"
            self._ok(table, f"{text}.")

    def records(self, database: cdm.Database, progress: Progress) -> None:
        progress(STAGE, 1, 2)
        tables = opening.count_records(database)
        self.found["tables"] = [
            TableRow(**vars(each), unmapped_share=each.unmapped / each.records) for each in tables
        ]
        self.found["orphan_periods"] = periods = opening.count_orphan_periods(database)
        orphaned = ["observation_period"] * bool(periods) + [t.table for t in tables if t.orphans]
        if orphaned:
            self._warn([notice("orphans", tables=orphaned)])
        else:
            self._ok("orphans", "Every record belongs to somebody in person.")
        if unmapped := [t.table for t in tables if t.unmapped > MUCH_UNMAPPED * t.records]:
            self._warn([notice("unmapped", limit=MUCH_UNMAPPED, tables=unmapped)])
        if undated := [t.table for t in tables if t.undated]:
            self._warn([notice("undated_records", tables=undated)])
        self.found["born_after_observation"] = born = opening.count_born_after_observation(database)
        if born:
            self._warn([notice("born_after_observation")])
        progress(STAGE, 2, 2)

    def study(self, database: cdm.Database, study: Study, progress: Progress) -> None:
        is_large = needs_census(database, study)
        # The years come first, since they help most when the period matches nobody.
        trend = CodingTrend.read(database, study, Slices(database) if is_large else [None])
        self.found["years"] = trend.years()
        if gap := trend.icd_gap():
            self.findings.append(gap)
        census = census_of(database, Request(study, sample_seed(0)), progress) if is_large else None
        with limited_to_sample(database, census):
            self._cohort(database, study, counted_cohort(database, study, census, progress))

    def _cohort(self, database: cdm.Database, study: Study, cohort: cdm.Cohort) -> None:
        # Loads the classifier's libraries, which a check without a study does not need.
        from omop_pu.validation.checks import size_checks

        counts = cohort_counts(cohort, pack_notices(study))
        self.found |= {"population": counts.population, "attrition": counts.attrition}
        if counts.sample:
            self._ok("sample", to_come(counts.sample))
        said = {finding.code for finding in self.findings}
        self._warn(each for each in counts.warnings if each.code not in said)
        if idle := [match.code for match in cohort.codes.matches if not match.persons]:
            self._warn([notice("unmatched_codes", codes=idle)])
        self.findings += [
            Finding(code=check.code, level="blocking", message=check.notice.message)
            for check in size_checks(cohort.coded)
            if check.status == "failed" and check.notice
        ]
        # Before the results are judged, since the units explain most refusals.
        self.found["units"] = [
            row.model_copy(
                update={"persons": self._rule.count(row.persons)}
                | ({"quartiles": []} if self._rule.small((row.persons or 0) // 4 or 1) else {})
            )
            for row in unit_rows(database, study)
            # The spelling of a unit that few persons have could tell of them.
            if not self._rule.small(row.persons)
        ]
        self._warn(reference_concepts(database, study)[1])
        if findings := read_findings(database, study):
            # A finding keeps only a warning's words, so its counts must pass the rule first.
            warned = counts.model_copy(update={"warnings": findings.notices})
            self._warn(self._rule.passed(warned).warnings)
            if findings.reference is not None:
                self._reference(findings.reference[~cohort.coded])

    def _reference(self, of_unlabelled: np.ndarray) -> None:
        from omop_pu.prevalence.tests import MIN_RESULTS

        if np.isfinite(of_unlabelled).sum() < MIN_RESULTS:
            self._warn([notice("reference_too_small", minimum=MIN_RESULTS, whose="unlabelled")])
        else:
            self._ok("reference", "Enough unlabelled persons have a result of the reference test.")

    def _ok(self, code: str, message: str) -> None:
        self.findings.append(Finding(code=code, level="ok", message=message))

    def _warn(self, notices: Iterable[Notice]) -> None:
        self.findings += [Finding(**vars(each), level="warning") for each in notices]


def _date_storage(database: cdm.Database) -> str:
    forms = {"epoch_date": "seconds since 1970", "mixed_date": "ISO text and seconds mixed"}
    readers = [each for table in database.tables.values() for each in table.date_readers.values()]
    stored = sorted({forms.get(reader, "ISO text") for reader in readers})
    return f"Dates are read from {', and from '.join(stored) or 'columns of a date type'}."
