"""Fits regressions to a finished run, and fits its stored ones again when its estimates move."""

from omop_pu.core.errors import InputError
from omop_pu.prevalence.imputation import Imputer
from omop_pu.prevalence.regression import regression_of
from omop_pu.results.models import Regression
from omop_pu.runs.reviewed import Review
from omop_pu.runs.store import Store
from omop_pu.runs.variables import variables_of
from omop_pu.study.formula import Formula
from omop_pu.tables.reading import TableSource


def imputer_for(
    store: Store, review: Review, formula: Formula, data: TableSource | None = None
) -> Imputer:
    variables = variables_of(store, formula, data)
    return Imputer(*review.for_modelling(), formula, variables)


def fitted_again(store: Store, review: Review, stored: Regression) -> Regression | None:
    """Give None if it needed a file of variables, since that is not kept."""
    if stored.with_data:
        return None
    try:
        imputer = imputer_for(store, review, Formula.parse(stored.formula))
        return regression_of(imputer, stored.measure)
    except InputError:
        return None
