"""A study on an OMOP CDM."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from omop_pu import cdm
from omop_pu.analysis.inputs import Inputs, Year
from omop_pu.analysis.settings import checked_settings, for_study, study_question
from omop_pu.analysis.years import score_year, unread_year, yearly_studies
from omop_pu.cdm.cohort.concept_sets import concept_names
from omop_pu.core.errors import InputError
from omop_pu.core.progress import Progress, silent
from omop_pu.runs.cache.database_state import file_stamps
from omop_pu.runs.cache.extraction import Extractor
from omop_pu.runs.run import Run
from omop_pu.runs.workspace import WHOLE, Workspace, open_workspace
from omop_pu.study.file import load_study
from omop_pu.study.model import Study
from omop_pu.workflows.count_study import cohort_counts

SEXES = {8507: "male", 8532: "female"}


def run_study(
    study: Study | str | Path,
    db: str | Path,
    out: str | Path | None = None,
    *,
    cdm_schema: str | None = None,
    vocab_schema: str | None = None,
    methods: Sequence[str] | None = None,
    headline: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    sample: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    progress: Progress = silent,
) -> Run:
    """Run the whole study and give its unsuppressed results. With `out`, write the run folder.

    Work that an earlier run kept there is taken up, unless `fresh`. `sample` is a number of
    persons to draw, and `scheduler` the address of a Dask cluster for the fits.
    """
    study = study if isinstance(study, Study) else load_study(study)
    chosen = study.analysis
    settings = for_study(
        checked_settings(methods or chosen.methods, seed, jobs, headline or chosen.headline), study
    )
    with open_workspace(out, settings, scheduler, progress) as work:
        files = file_stamps(db)
        with cdm.open_cdm(db, cdm_schema, vocab_schema) as database:
            identity = {"study": study_question(study), "seed": seed, "database": database.identity}
            if sample is not None:
                cdm.draw_sample(database, study, sample, seed)
                identity["sample"] = int(sample)
            work.claim(identity, fresh)
            source = cdm.describe_source(database)
            extractor = Extractor(database, files, progress)
            cohort, features = extractor.extract(study, work.kept(WHOLE))
            names = _category_names(database, cohort)
            years = tuple(_year(extractor, each, work) for each in yearly_studies(study))
            statements = list(database.statements)

        inputs = cdm_inputs(cohort, features, study.condition.min_code_days, statements, names)
        domains = Counter(each.domain for each in features.columns)
        run = work.analyse(
            WHOLE,
            replace(inputs, years=years),
            cohort_counts(cohort, features.notices),
            name=study.name,
            study=study,
            source=source,
            features_by_domain=dict(sorted(domains.items())),
        )
        return work.save(run, study.report.min_cell_count, study.report.round_counts_to)


def _year(extractor: Extractor, study: Study, work: Workspace) -> Year:
    part = str(year := study.period.start.year)
    try:
        cohort, features = extractor.extract(study, work.kept(part))
    except InputError as error:
        # The whole period was read, so the fault is this year's alone: nobody observed or coded.
        return unread_year(year, str(error))
    names = _category_names(extractor.database, cohort)
    inputs = cdm_inputs(cohort, features, study.condition.min_code_days, names=names)
    return score_year(study, inputs, work.settings.seed, work.workers(part))


def _category_names(database: cdm.Database, cohort: cdm.Cohort) -> dict[int, str | None]:
    ids = np.union1d(cohort.race_concept_ids, cohort.ethnicity_concept_ids)
    return concept_names(database, set(ids.tolist()) - {0})


def _categories(concept_ids: np.ndarray, names: Mapping[int, str | None]) -> pd.Series:
    spelled = {
        id_: names.get(id_) or f"concept {id_}" if id_ else "unknown"
        for id_ in np.unique(concept_ids).tolist()
    }
    return pd.Series(concept_ids).map(spelled).astype("category")


def cdm_inputs(
    cohort: cdm.Cohort,
    features: cdm.Features,
    min_code_days: int = 1,
    statements: Sequence[tuple[str, str]] = (),
    names: Mapping[int, str | None] | None = None,
) -> Inputs:
    """`names` are those of the race and ethnicity concepts."""
    persons = pd.DataFrame(
        {
            "person_id": cohort.person_ids,
            "coded": cohort.coded,
            "code_days": cohort.code_days,
            "age": cohort.age,
            "sex": pd.Series(cohort.gender_concept_ids).map(SEXES).fillna("other or unknown"),
            "visit_days": features.visit_days,
            "observed_days": cohort.observed_days,
            "race": _categories(cohort.race_concept_ids, names or {}),
            "ethnicity": _categories(cohort.ethnicity_concept_ids, names or {}),
        }
    )
    if not cohort.has_code_days:
        del persons["code_days"]
    columns = pd.DataFrame(features.columns)
    return Inputs(persons, features.matrix, columns, list(statements), min_code_days)
