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
    """Give None where the run lacks the variables, since a file of `--data` is not kept."""
    try:
        imputer = imputer_for(store, review, Formula.parse(stored.formula))
        regression = regression_of(imputer, stored.measure)
    except InputError:
        return None
    # A file may have supplied other values under the name of one of the run's own variables.
    return regression if _of_codes(regression) == _of_codes(stored) else None


def _of_codes(regression: Regression) -> list[str]:
    return sorted(f"{term.of_codes.estimate or 0:.3g}" for term in regression.terms.values())
