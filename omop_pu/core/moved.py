"""Keeps the import paths of earlier releases working."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "errors": ["core.errors"],
    "notice": ["core.notice"],
    "pipeline": [],
    "pipeline.cdm_study": ["workflows.run_study"],
    "pipeline.checking": ["workflows.check_cdm"],
    "pipeline.cohort_export": ["workflows.write_cohort"],
    "pipeline.counting": ["workflows.count_study"],
    "pipeline.finished_run": ["runs.finished", "workflows.rebuild_report"],
    "pipeline.folder": ["runs.folder", "workflows.rebuild_report"],
    "pipeline.review": ["workflows.review"],
    "pipeline.run": ["runs.run"],
    "pipeline.sql_listing": ["workflows.study_sql"],
    "pipeline.table_study": ["workflows.estimate_table"],
    "report.cdm_check": ["results.cdm_check"],
    "report.results": ["results.models"],
    "report.suppression": ["disclosure.suppression"],
    "simulation": ["workflows.simulation"],
    "study_file": ["study.file"],
}
"""Each released module, with those that now hold its names."""


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        package, _dot, old = name.partition(".")
        if package == "omop_pu" and old in MOVED:
            return ModuleSpec(name, self, is_package=not MOVED[old])
        return None

    def exec_module(self, module: ModuleType) -> None:
        for new in MOVED[module.__name__.removeprefix("omop_pu.")]:
            names = vars(import_module(f"omop_pu.{new}"))
            vars(module).update({k: v for k, v in names.items() if k[0] != "_"})
        vars(module)["__all__"] = [
            name
            for name, value in vars(module).items()
            if callable(value) and name[0] != "_" and value.__module__.startswith("omop_pu")
        ]


def keep_released_paths() -> None:
    """Let `import` find the modules in `MOVED`."""
    sys.meta_path.append(_Finder())
