# The exports. Editors and mypy read this file, and lazy_loader reads it on import.
from .core.errors import (
    InputError as InputError,
    OmopPuError as OmopPuError,
    SystemFailure as SystemFailure,
)
from .estimation import (
    BBE as BBE,
    DEDPUL as DEDPUL,
    KM1 as KM1,
    KM2 as KM2,
    PULSCAR as PULSCAR,
    PULSNAR as PULSNAR,
    AlphaEstimator as AlphaEstimator,
    ClassifierEstimator as ClassifierEstimator,
    ElkanNoto as ElkanNoto,
    RepeatCodes as RepeatCodes,
    RocMixture as RocMixture,
    ScoreEstimator as ScoreEstimator,
    Scorer as Scorer,
    Scores as Scores,
    TIcE as TIcE,
)
from .results.cdm_check import CdmCheck as CdmCheck
from .results.comparison import Comparison as Comparison
from .results.counts import Counts as Counts
from .results.disclosure import suppress as suppress
from .results.models import Results as Results
from .runs.run import Findings as Findings, Run as Run
from .study.file import (
    load_study as load_study,
    parse_study as parse_study,
    preset_study as preset_study,
    study_template as study_template,
)
from .study.model import Study as Study
from .validation import RemovalPlan as RemovalPlan, label_removal as label_removal
from .workflows.check_cdm import check_cdm as check_cdm
from .workflows.compare import compare as compare
from .workflows.count_study import count_study as count_study
from .workflows.estimate_table import estimate_table as estimate_table
from .workflows.exported_reading import (
    export_profiles as export_profiles,
    import_model_verdicts as import_model_verdicts,
)
from .workflows.find_cases import find_cases as find_cases
from .workflows.open_run import open_run as open_run
from .workflows.pack_study import pack_study as pack_study
from .workflows.read_with_model import (
    preview_model_reading as preview_model_reading,
    read_with_model as read_with_model,
)
from .workflows.rebuild_report import rebuild_report as rebuild_report
from .workflows.regress import regress as regress, write_imputations as write_imputations
from .workflows.review import (
    estimate_review as estimate_review,
    plan_review as plan_review,
    review_status as review_status,
    sample_review as sample_review,
)
from .workflows.run_studies import run_studies as run_studies
from .workflows.run_study import run_study as run_study
from .workflows.search_codes import search_codes as search_codes
from .workflows.serve_review import serve_review as serve_review
from .workflows.simulation import run_demo as run_demo, write_synthetic_cdm as write_synthetic_cdm
from .workflows.study_sql import study_sql as study_sql
from .workflows.validate import validate as validate
from .workflows.write_cohort import write_cohort as write_cohort
