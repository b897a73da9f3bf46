"""Fits regressions to a finished run, and fits its stored ones again when its estimates move."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.core.files import file_errors, write_atomically
from omop_pu.prevalence.imputation import Imputer
from omop_pu.prevalence.regression import regression_of
from omop_pu.results.models import Regression, Results
from omop_pu.results.warnings import notice
from omop_pu.runs.finished import read_results
from omop_pu.runs.manifest import REGRESSION_VARIABLES, fingerprint_of
from omop_pu.runs.reviewed import Review
from omop_pu.runs.variables import variables_of
from omop_pu.study.formula import Formula


def imputer_for(review: Review, formula: Formula, from_file: pd.DataFrame | None) -> Imputer:
    variables = variables_of(review, formula, from_file)
    # New cases have no estimate from records alone, and then the codes' terms stand by themselves.
    codes_will_do = bool(review.analysis.fitted.time_at_risk)
    return Imputer(*review.for_modelling(codes_will_do), formula, variables)


def keep_variables(folder: Path, regression: Regression, from_file: pd.DataFrame) -> None:
    """Keep what a regression read from a user's file, so that it can be fitted again."""
    path = _variables_path(folder, regression)
    with file_errors(path):
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, from_file.dropna(axis=1, how="all").to_parquet)


def earlier_regressions(folder: Path) -> list[Regression]:
    """Give those of the folder's last run. A damaged or unfinished one must not stop a new run."""
    with suppress(InputError):
        return read_results(folder).regressions
    return []


def with_regressions_refitted(
    results: Results, stored: Sequence[Regression], review: Review, folder: Path
) -> Results:
    """Give the results with these regressions fitted again, and a warning for any that fails."""
    regressions = []
    warnings = list(results.warnings)
    for regression in stored:
        try:
            regressions.append(_fitted_again(regression, review, folder))
        except InputError as error:
            lost = f"“{regression.formula}”: {error}"
            warnings.append(notice("regressions_dropped", error=lost))
    return results.model_copy(update={"regressions": regressions, "warnings": warnings})


def _fitted_again(stored: Regression, review: Review, folder: Path) -> Regression:
    from_file = None
    if stored.with_data:
        path = _variables_path(folder, stored)
        try:
            with path.open("rb") as file:
                from_file = pd.read_parquet(file)
        except (OSError, ValueError):
            raise InputError("The variables from its file are no longer kept.") from None
    imputer = imputer_for(review, Formula.parse(stored.formula), from_file)
    regression = regression_of(imputer, stored.measure)
    return regression.model_copy(update={"with_data": stored.with_data})


def _variables_path(folder: Path, regression: Regression) -> Path:
    name = fingerprint_of([regression.formula, regression.measure])[:16]
    return folder / REGRESSION_VARIABLES / f"{name}.parquet"
