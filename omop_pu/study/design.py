"""The design matrix of a formula, for each person as a non-case and as a case."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.study.factors import Factor, evaluate
from omop_pu.study.formula import CASE, MOST_TERMS, TOO_MANY_TERMS, Formula, explained
from omop_pu.tables.table import quoted


class Column(NamedTuple):
    """A column of the design, which gives one term of the results."""

    name: str
    factors: frozenset[str]
    reference: dict[str, str]
    """The reference levels on which its meaning depends, by factor."""


@dataclass(frozen=True, eq=False)
class Design:
    """Its rows are all the persons as non-cases, and then all of them as cases."""

    outcome: np.ndarray
    matrix: np.ndarray
    columns: list[Column]
    """The intercept comes first."""
    factors: dict[str, Factor]

    def rows_of(self, cases: np.ndarray) -> np.ndarray:
        """Each person's row, given who is a case."""
        return np.arange(len(cases)) + len(cases) * cases


def design_of(
    formula: Formula, variables: pd.DataFrame, references: Mapping[str, str] | None = None
) -> Design:
    """Builds the design for persons who have a value for every variable.

    `references` gives some variables a reference level, for where the formula names none.
    """
    data = dict(pd.concat([variables, variables], ignore_index=True).items())
    for name in formula.names:
        if name.lower() == CASE:
            data[name] = pd.Series(np.repeat([0.0, 1.0], len(variables)))
    factors = {code: evaluate(code, data, references or {}) for code in formula.factors}
    outcome = _outcome(factors[formula.outcome])
    _check_size(formula, factors)
    with explained():
        matrix, info = _expanded(formula, factors)
    if not np.isfinite([outcome.sum(), matrix.sum()]).all():
        raise InputError(
            "The outcome and every term must be finite. For the logarithm of 0, use log1p."
        )
    return Design(outcome, matrix, list(_columns(info, factors)), factors)


def _outcome(factor: Factor) -> np.ndarray:
    values = factor.values
    if isinstance(values, pd.Categorical):
        if factor.reference is None:
            return values.codes.astype(float)
    elif factor.width == 1:
        return values[:, 0]
    raise InputError(
        'The outcome must be yes or no, or a number. For one level, write I(name == "level").'
    )


def _check_size(formula: Formula, factors: Mapping[str, Factor]) -> None:
    """Refuses a large design before it is built. A term needs a column for each of its cells."""
    for term in formula.terms:
        if prod(factors[code].width for code in term) > MOST_TERMS + 1:
            raise InputError(TOO_MANY_TERMS)
        for code in term:
            if factors[code].reference is not None and factors[code].width == 1:
                raise InputError(f"Everybody has the same level of {quoted(code)}. Leave it out.")


def _expanded(formula: Formula, factors: Mapping[str, Factor]) -> tuple[np.ndarray, Any]:
    """The matrix, and patsy's description of it."""
    import patsy

    data = {code: factor.values for code, factor in factors.items()}
    terms = [patsy.Term(map(patsy.LookupFactor, term)) for term in ((), *formula.terms)]
    [info] = patsy.design_matrix_builders([terms], lambda: iter([data]), 0, _no_gaps())
    if len(info.column_names) > MOST_TERMS + 1:
        raise InputError(TOO_MANY_TERMS)
    [matrix] = patsy.build_design_matrices([info], data, _no_gaps())
    return np.asarray(matrix), info


def _no_gaps() -> Any:
    """Keeps patsy from dropping a row whose value is undefined."""
    import patsy

    return patsy.NAAction(NA_types=[])


def _columns(info: Any, factors: Mapping[str, Factor]) -> Iterator[Column]:
    for term, places in info.term_slices.items():
        own = frozenset(each.name() for each in term.factors)
        # Beside an interaction, a term holds at the reference level of the other factor too.
        reference = {
            code: level
            for other, parts in info.term_codings.items()
            if set(term.factors) <= set(other.factors)
            for code in _contrasted_factors(parts)
            if (level := factors[code].reference) is not None
        }
        for name in info.column_names[places]:
            yield Column(name, own, reference)


def _contrasted_factors(parts: Any) -> Iterator[str]:
    """The factors of a term that have no column for their reference level."""
    for part in parts:
        for factor, contrast in part.contrast_matrices.items():
            levels, columns = contrast.matrix.shape
            if columns < levels:
                yield factor.name()
