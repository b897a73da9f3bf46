"""Bias-corrected prevalence from an OMOP CDM, by positive-unlabelled learning."""

from importlib import import_module
from typing import Any

from omop_pu.core.moved import keep_released_paths

keep_released_paths()

# Loaded on first use, so that the command line starts quickly.
_HOMES = {
    "omop_pu.core.errors": ["InputError", "OmopPuError", "SystemFailure"],
    "omop_pu.estimation": [
        "BBE",
        "DEDPUL",
        "KM1",
        "KM2",
        "PULSCAR",
        "PULSNAR",
        "ElkanNoto",
        "RocMixture",
        "Scorer",
        "Scores",
        "TIcE",
    ],
    "omop_pu.workflows.run_study": ["run_study"],
    "omop_pu.workflows.check_cdm": ["check_cdm"],
    "omop_pu.workflows.write_cohort": ["write_cohort"],
    "omop_pu.workflows.count_study": ["count_study"],
    "omop_pu.workflows.rebuild_report": ["rebuild_report"],
    "omop_pu.workflows.review": ["estimate_review", "sample_review"],
    "omop_pu.runs.run": ["Run"],
    "omop_pu.workflows.study_sql": ["study_sql"],
    "omop_pu.workflows.estimate_table": ["estimate_table"],
    "omop_pu.results.cdm_check": ["CdmCheck"],
    "omop_pu.results.models": ["Counts", "Results"],
    "omop_pu.disclosure.suppression": ["suppress"],
    "omop_pu.workflows.simulation": ["run_demo", "write_synthetic_cdm"],
    "omop_pu.study.model": ["Study"],
    "omop_pu.study.file": ["load_study", "parse_study", "preset_study", "study_template"],
    "omop_pu.validation": ["RemovalPlan", "label_removal"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'omop_pu' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
