"""Who is in a study. Apart from the full run, so that it loads no classifier."""

from collections.abc import Sequence
from pathlib import Path

from omop_pu import cdm
from omop_pu.core.notice import Notice
from omop_pu.core.progress import Progress, silent
from omop_pu.core.seeds import check_seed
from omop_pu.results.models import AttritionRow, CodeRow, Counts, Population
from omop_pu.study.file import load_study
from omop_pu.study.model import Study


def count_study(
    study: Study | str | Path,
    db: str | Path,
    *,
    cdm_schema: str | None = None,
    vocab_schema: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Counts:
    """The attrition and the coded counts, unsuppressed. Fits no model.

    `sample` and `seed` draw the same persons as they do in `run_study`.
    """
    check_seed(seed)
    study = study if isinstance(study, Study) else load_study(study)
    with cdm.open_cdm(db, cdm_schema, vocab_schema) as database:
        if sample is not None:
            cdm.draw_sample(database, study, sample, seed)
        return cohort_counts(cdm.extract_cohort(database, study, progress))


def cohort_counts(cohort: cdm.Cohort, notices: Sequence[Notice] = ()) -> Counts:
    return Counts(
        population=Population(
            persons=len(cohort.person_ids),
            coded=int(cohort.coded.sum()),
            coded_before_window=cohort.coded_before_window,
            codes=[CodeRow.model_validate(match) for match in cohort.code_matches],
        ),
        attrition=[AttritionRow.model_validate(step) for step in cohort.attrition],
        warnings=list(dict.fromkeys([*cohort.notices, *notices])),
    )
