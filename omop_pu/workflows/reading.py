"""The first steps of a study on a CDM: its cohort and features, its fits, and their analysis."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pandas as pd

from omop_pu import cdm
from omop_pu.cdm.cohort.findings import Findings, read_findings
from omop_pu.cdm.cohort.label import foresee
from omop_pu.cdm.db.addresses import DatabaseSource
from omop_pu.cdm.notes.signals import signal_tables
from omop_pu.core.errors import InputError, OmopPuError
from omop_pu.core.notice import Notice
from omop_pu.core.progress import Progress
from omop_pu.fitting.fit import Fits
from omop_pu.fitting.inputs import Inputs, Settings
from omop_pu.prevalence.analysis import Assumptions, analyse, scored
from omop_pu.prevalence.years import Year, yearly_periods
from omop_pu.results.models import Source
from omop_pu.results.warnings import notice
from omop_pu.runs.cache.extraction import Extraction, Extractor
from omop_pu.runs.cache.keys import study_question
from omop_pu.runs.cdm_inputs import with_findings
from omop_pu.runs.open_cdm import OpenCdm
from omop_pu.runs.run import RunData
from omop_pu.runs.variants import as_failure
from omop_pu.runs.workspace import Workspace
from omop_pu.study.model import Period, Study
from omop_pu.workflows.count_study import cohort_counts


class YearReading(NamedTuple):
    extraction: Extraction
    findings: Findings | None


@dataclass(frozen=True, eq=False)
class Reading:
    """All that a study needs of the CDM, so that no transaction waits on a fit."""

    source: Source
    period: Extraction
    findings: Findings | None
    years: list[YearReading | Year]
    """A `Year` has nothing to fit."""
    statements: list[tuple[str, str]]
    variants: dict[str, "Reading | OmopPuError"] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class StudyFits:
    inputs: Inputs
    notices: list[Notice]
    """About the features."""
    period: Fits
    years: list[tuple[Year, pd.DataFrame | None]]
    """Each with its scored persons, if it was fitted."""


def read_cdm(
    study: Study,
    db: DatabaseSource,
    work: Workspace,
    seed: int,
    *,
    cdm_schema: str | None = None,
    vocab_schema: str | None = None,
    sample: int | None = None,
    fresh: bool = False,
) -> Reading:
    """Open a CDM, read the cohort and features of one study and its variants, and close it."""
    with OpenCdm(db, cdm_schema, vocab_schema, [study], seed, work.progress) as source:
        return read_study(study, source, work, sample, fresh)


def read_study(
    study: Study,
    source: OpenCdm,
    work: Workspace,
    sample: int | None = None,
    fresh: bool = False,
    others: Sequence[Study] = (),
) -> Reading:
    """Read a study and its variants. The codes of the `others` are sought in the same scan."""
    extractor = source.connect()
    database = extractor.database
    database.statements = list(source.opening_statements)
    seed = extractor.seed
    identity = {"study": study_question(study), "seed": seed, "database": database.identity}
    if sample is not None:
        cdm.draw_sample(database, study, sample, seed)
        identity["sample"] = int(sample)
    work.claim(identity, fresh)
    sought = [each for one in (study, *others) for each in (one, *one.variants.values())]
    database.once(("foreseen", database.sample), lambda: foresee(database, *sought))
    reading = _read_period(study, extractor, work)
    years = [_read_year(extractor, reading.period, each, work) for each in yearly_periods(study)]
    return replace(reading, years=years, variants=_read_variants(study, source, work))


def _read_period(study: Study, extractor: Extractor, work: Workspace) -> Reading:
    database = extractor.database
    source = Source.model_validate(cdm.describe_source(database))
    # First, so that a fault in them shows before the long extraction.
    findings = read_findings(database, study)
    tested = findings.tested if findings and not study.follow_up else None
    period = extractor.extract(study, work.cache(), work.progress, tested, earlier=work.extractions)
    return Reading(source, period, findings, [], database.statements)


def _read_variants(
    study: Study, source: OpenCdm, work: Workspace
) -> dict[str, Reading | OmopPuError]:
    """Read each variant's whole period. Its row of the table needs no single year."""
    of_study = source.connect().database
    readings: dict[str, Reading | OmopPuError] = {}
    for name, variant in study.variants.items():
        try:
            # Raises for a fault in its signals, for which the CDM was opened without their tables.
            signal_tables(variant)
            extractor = source.connect()
            # A new connection, after a failure, keeps the study's sample and its list of queries.
            extractor.database.sample = of_study.sample
            extractor.database.statements = of_study.statements
            readings[name] = _read_period(variant, extractor, work.for_variant(name))
        except Exception as error:
            readings[name] = as_failure(error)
            source.recover()
    return readings


def fit_study(reading: Reading, settings: Settings, work: Workspace) -> StudyFits:
    """Fit each year and then the whole period. It empties the reading's years, to free memory."""
    work.discard_records()
    years = []
    while reading.years:
        years.append(_fit_year(reading.years.pop(0), settings, work))
    features = reading.period.features()
    inputs = replace(reading.period.inputs(features), statements=reading.statements)
    inputs = with_findings(inputs, reading.findings, reading.period.study)
    notices = list(features.notices)
    if reading.period.study.follow_up:
        notices += [notice("methods_not_run")] if settings.names_methods else []
        settings = settings.without_methods()
    return StudyFits(inputs, notices, work.fit(inputs, settings), years)


def analyse_study(
    reading: Reading, fits: StudyFits, settings: Settings, progress: Progress
) -> RunData:
    """Turn the fits into all that the results are built from."""
    study = reading.period.study
    stage = "Estimating the incidence" if study.follow_up else "Estimating the prevalence"
    progress(stage, 0, 1)
    notices = list(fits.notices)
    if reading.findings:
        notices += reading.findings.notices
    counts = cohort_counts(reading.period.cohort, notices)
    described = {
        "name": study.name,
        "study": study,
        "source": reading.source,
        "features_by_domain": fits.inputs.features_by_domain,
    }
    persons = scored(fits.inputs.persons, fits.period)
    assumed = Assumptions.of(study)
    analysis = analyse(described, counts, persons, fits.period, settings, assumed, fits.years)
    progress(stage, 1, 1)
    persons_by_year = {year.year: own for year, own in fits.years if own is not None}
    return RunData(analysis, fits.inputs, persons, persons_by_year)


def _read_year(
    extractor: Extractor, whole: Extraction, period: Period, work: Workspace
) -> YearReading | Year:
    if period == whole.study.period:
        # A study of one year has read it already.
        return Year.of(period)
    year = period.start.year
    only_whole: dict[str, object] = {"reference": None, "algorithms": {}, "signals": {}}
    study = whole.study.model_copy(update={"period": period, **only_whole})
    try:
        extraction = extractor.extract(study, work.cache(year), work.progress_in(year), whole=whole)
        return YearReading(extraction, read_findings(extractor.database, study))
    except InputError as error:
        # The whole period was read, so the fault is this year's alone.
        return Year.unread(year, error)


def _fit_year(
    reading: YearReading | Year, settings: Settings, work: Workspace
) -> tuple[Year, pd.DataFrame | None]:
    if isinstance(reading, Year):
        return reading, None
    extraction = reading.extraction
    period = extraction.study.period
    inputs = extraction.inputs(extraction.features())
    inputs = with_findings(inputs, reading.findings, extraction.study)
    fits = work.fit(inputs, replace(settings, methods=()), period.start.year)
    year = Year.of(period, fits.checks, fits.named_alpha)
    return year, scored(inputs.persons, replace(fits, carriers=None))
