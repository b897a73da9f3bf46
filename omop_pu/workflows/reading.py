"""All that a study needs of the CDM, and its analysis once the connection is closed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from omop_pu import cdm
from omop_pu.cdm.cohort.findings import Findings, read_findings
from omop_pu.cdm.cohort.label import foresee
from omop_pu.core.errors import InputError
from omop_pu.fitting.inputs import Settings
from omop_pu.prevalence.analysis import Assumptions, Year, analyse, scored, yearly_periods
from omop_pu.results.models import Source
from omop_pu.runs.cache.extraction import Extraction, Extractor
from omop_pu.runs.cache.keys import study_question
from omop_pu.runs.cdm_inputs import with_findings
from omop_pu.runs.run import Analysed
from omop_pu.runs.workspace import Workspace
from omop_pu.study.model import Period, Study
from omop_pu.workflows.count_study import cohort_counts


@dataclass(frozen=True, eq=False)
class Reading:
    work: Workspace
    source: Source
    period: Extraction
    findings: Findings | None
    years: list[tuple[Extraction, Findings | None] | Year]
    statements: list[tuple[str, str]]

    @classmethod
    def of(
        cls,
        study: Study,
        extractor: Extractor,
        work: Workspace,
        sample: int | None = None,
        fresh: bool = False,
        others: Sequence[Study] = (),
    ) -> Self:
        """The codes of `others`, which will be read next, are sought in the same scan."""
        database, seed = extractor.database, extractor.seed
        identity = {"study": study_question(study), "seed": seed, "database": database.identity}
        if sample is not None:
            cdm.draw_sample(database, study, sample, seed)
            identity["sample"] = int(sample)
        work.claim(identity, fresh)
        database.once(("foreseen", database.sample), lambda: foresee(database, study, *others))
        source = Source.model_validate(cdm.describe_source(database))
        # First, so that a fault in them shows before the long extraction.
        findings = read_findings(database, study)
        tested = findings.tested if findings else None
        period = extractor.extract(study, work.cache(), work.progress, tested)
        years = [_extract_year(extractor, period, each, work) for each in yearly_periods(study)]
        return cls(work, source, period, findings, years, database.statements)

    def analysed(self, settings: Settings) -> Analysed:
        """Call it once the connection is closed, so that no transaction waits on a fit."""
        work, study, findings = self.work, self.period.study, self.findings
        work.discard_records()
        years = [_fit_year(self.years.pop(0), settings, work) for _ in range(len(self.years))]
        features = self.period.features()
        inputs = replace(self.period.inputs(features), statements=self.statements)
        inputs = with_findings(inputs, findings, study)
        fits = work.fit(inputs, settings)

        work.progress("Estimating the prevalence", 0, 1)
        notices = [*features.notices, *(findings.notices if findings else ())]
        counts = cohort_counts(self.period.cohort, notices)
        described = {"name": study.name, "study": study, "source": self.source}
        described["features_by_domain"] = inputs.features_by_domain
        persons = scored(inputs.persons, fits)
        analysis = analyse(described, counts, persons, fits, settings, Assumptions.of(study), years)
        work.progress("Estimating the prevalence", 1, 1)
        own = {year.year: each for year, each in years if each is not None}
        return Analysed(analysis, inputs, persons, own)


def _extract_year(
    extractor: Extractor, whole: Extraction, period: Period, work: Workspace
) -> tuple[Extraction, Findings | None] | Year:
    if period == (study := whole.study).period:
        # A study of one year has read it already.
        return Year.of(period)
    year = period.start.year
    only_whole: dict[str, object] = {"reference": None, "algorithms": {}, "signals": {}}
    study = study.model_copy(update={"period": period, **only_whole})
    try:
        found = extractor.extract(study, work.cache(year), work.progress_in(year), whole=whole)
        return found, read_findings(extractor.database, study)
    except InputError as error:
        # The whole period was read, so the fault is this year's alone.
        return Year.unread(year, error)


def _fit_year(
    read: tuple[Extraction, Findings | None] | Year, settings: Settings, work: Workspace
) -> tuple[Year, pd.DataFrame | None]:
    if isinstance(read, Year):
        return read, None
    (found, findings), period = read, read[0].study.period
    inputs = with_findings(found.inputs(found.features()), findings, found.study)
    fits = work.fit(inputs, replace(settings, methods=()), period.start.year)
    year = Year.of(period, fits.checks, fits.named_alpha)
    return year, scored(inputs.persons, replace(fits, carriers=None))
