"""A study on an OMOP CDM."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from omop_pu import cdm
from omop_pu.notice import Notice
from omop_pu.pipeline.counting import cohort_counts
from omop_pu.pipeline.database_state import file_stamps
from omop_pu.pipeline.extraction import Extractor
from omop_pu.pipeline.run import Inputs, Run
from omop_pu.pipeline.settings import checked_settings, study_question
from omop_pu.pipeline.workspace import WHOLE, open_workspace
from omop_pu.progress import Progress, silent
from omop_pu.study import Study
from omop_pu.study_file import load_study

SEXES = {8507: "male", 8532: "female"}
STRATA_NOT_COMPUTED = Notice(
    "strata_not_computed",
    "The study asks for strata, which this version does not compute. Only the total is given.",
)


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
    settings = replace(
        checked_settings(methods or chosen.methods, seed, jobs, headline or chosen.headline),
        ppv=study.condition.positive_predictive_value,
        gamma=chosen.max_gamma,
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
            statements = list(database.statements)

        inputs = cdm_inputs(cohort, features, study.condition.min_code_days, statements)
        notices = [*features.notices, *([STRATA_NOT_COMPUTED] if study.strata.by else [])]
        domains = Counter(each.domain for each in features.columns)
        run = work.analyse(
            WHOLE,
            inputs,
            cohort_counts(cohort, notices),
            name=study.name,
            study=study,
            source=source,
            features_by_domain=dict(sorted(domains.items())),
        )
        return work.save(run, study.report.min_cell_count)


def cdm_inputs(
    cohort: cdm.Cohort,
    features: cdm.Features,
    min_code_days: int = 1,
    statements: Sequence[tuple[str, str]] = (),
) -> Inputs:
    persons = pd.DataFrame(
        {
            "person_id": cohort.person_ids,
            "coded": cohort.coded,
            "code_days": cohort.code_days,
            "age": cohort.age,
            "sex": pd.Series(cohort.gender_concept_ids).map(SEXES).fillna("other or unknown"),
            "visit_days": features.visit_days,
            "observed_days": cohort.observed_days,
        }
    )
    if not cohort.has_code_days:
        del persons["code_days"]
    columns = pd.DataFrame(features.columns)
    return Inputs(persons, features.matrix, columns, list(statements), min_code_days)
