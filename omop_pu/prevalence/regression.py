"""A regression on the true status, by multiple imputation from the case model (Rubin, 1987)."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from omop_pu.core.errors import InputError
from omop_pu.estimation.inputs import Flags, Floats
from omop_pu.prevalence.analysis import Analysis, scores_of
from omop_pu.prevalence.model import Answers, CaseModel
from omop_pu.prevalence.records import group_cases
from omop_pu.prevalence.results import case_model
from omop_pu.prevalence.small_groups import smallest_groups
from omop_pu.prevalence.terms import cell_keys
from omop_pu.results.estimate import Contrast, Z
from omop_pu.results.models import Measure, Regression, Term
from omop_pu.study.design import Design, design_of
from omop_pu.study.formula import MOST_TERMS, Formula
from omop_pu.study.groups import factors_of

IMPUTATIONS = 100
# A log ratio with a larger standard error rests on no case at all.
LARGEST_ERROR = 10
# A fit whose residuals are all below this share of the outcome's range is perfect.
PERFECT_FIT = 1e-3


@dataclass(frozen=True, eq=False)
class Imputer:
    """The case model with a formula's terms in it."""

    analysis: Analysis
    persons: pd.DataFrame
    answers: Sequence[Answers]
    formula: Formula
    variables: pd.DataFrame
    """A row for each person."""

    @cached_property
    def complete(self) -> Flags:
        if not (found := self.variables.notna().all(axis=1).to_numpy()).any():
            raise InputError("Nobody has a value for every variable of the formula. Check the ids.")
        return found

    @cached_property
    def design(self) -> Design:
        return design_of(self.formula, self.variables[self.complete])

    @cached_property
    def model(self) -> CaseModel:
        # The design comes first, since it refuses a formula that is too large.
        rows = np.column_stack([self.design.outcome, self.design.matrix])
        persons = self.persons
        records = self.analysis.records
        factors = factors_of(persons, self.analysis.assumed.strata.age_groups)
        known = {x.factorize()[0].tobytes() for _, x in (*factors.items(), ("", persons["coded"]))}
        groups = pd.DataFrame(
            {
                f"\0{name}": values.astype(str).astype("category")
                for name, values in self.variables.items()
                if values.nunique() <= (MOST_TERMS + 1 if values.dtype == "category" else 2)
                if values.factorize()[0].tobytes() not in known
            },
            persons.index,
        )
        if records:
            own = group_cases(records, scores_of(persons), groups, self.analysis.fitted.seed)
            records = replace(records, groups=records.groups | own)
        columns = np.unique(np.column_stack(np.split(rows, 2)), axis=1)
        columns = columns[:, np.ptp(columns, axis=0) > 0]
        terms = np.zeros((len(persons), columns.shape[1]))
        # Two standard deviations are the step from 0 to 1 of an even binary term.
        spreads = np.where(np.isin(columns, [0, 1]).all(axis=0), 1, 2 * columns.std(axis=0))
        terms[self.complete] = (columns - columns.mean(axis=0)) / spreads
        analysis = self.analysis.model_copy(update={"records": records})
        return case_model(analysis, persons, factors.join(groups), self.answers, terms, IMPUTATIONS)

    def statuses(self, count: int) -> Iterator[Flags]:
        """Who is a case, in each of so many draws."""
        rng = np.random.default_rng([self.model.seed, 15])
        for draw in range(1, count + 1):
            yield rng.random(len(self.persons)) < self.model.risks[:, draw][self.model.cells]

    @threadpool_limits.wrap(limits=1)
    def regression(self, measure: Measure) -> Regression:
        design = self.design
        _check_outcome(design.outcome, measure)
        other, case = np.split(np.column_stack([design.outcome, design.matrix]), 2)
        keys = cell_keys((pd.factorize(x)[0] for x in np.c_[other, case].T), len(case))
        _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
        rows = np.r_[other[first], case[first]]
        sizes = np.bincount(kinds)
        _check_rank(rows[:, 1:])

        def fit(cases: Flags) -> Floats:
            found = np.bincount(kinds, cases[self.complete], len(sizes))
            return _fit(rows, np.r_[sizes - found, found], measure)

        coded = self.persons["coded"].to_numpy(dtype=bool)
        of_codes = fit(coded)
        draws = np.array([fit(each) for each in self.statuses(IMPUTATIONS)])
        between = (1 + 1 / IMPUTATIONS) * draws[:, 0].var(axis=0, ddof=1)
        # A draw in which a rare level has no case has a variance without bound.
        combined = np.array([draws[:, 0].mean(axis=0), np.median(draws[:, 1], axis=0) + between])
        smallest = self._smallest_groups(coded)
        terms = {
            column.name: Term(
                **dict(_contrast(combined[:, place], measure)),
                of_codes=_contrast(of_codes[:, place], measure),
                reference=column.reference,
                smallest_group=smallest[place - 1],
            )
            for place, column in enumerate(design.columns[1:], 1)
        }
        return Regression(
            formula=self.formula.text,
            measure=measure,
            persons=self.complete.sum(),
            coded=coded[self.complete].sum(),
            terms=terms,
        )

    def _smallest_groups(self, coded: Flags) -> list[int]:
        """By the codes, and by the likelier status where answers can all but settle it."""
        statuses = [coded, self.model.probabilities > 0.5] if self.answers else [coded]
        counts = [smallest_groups(self.design, each[self.complete]) for each in statuses]
        return np.min(counts, axis=0).tolist()


def _check_outcome(outcome: Floats, measure: Measure) -> None:
    negative = measure != "difference" and outcome.min() < 0
    if negative or (measure == "odds" and outcome.max() > 1):
        raise InputError(
            "A ratio needs an outcome of 0 or more, and odds one of 0 and 1. For any other, use "
            "--measure difference."
        )


def _check_rank(matrix: Floats) -> None:
    scaled = matrix / np.abs(matrix).max(axis=0).clip(1e-300)
    if np.linalg.matrix_rank(scaled) < matrix.shape[1]:
        raise InputError("A term is constant, or follows from the others. Leave it out.")


def _fit(rows: Floats, persons: Floats, measure: Measure) -> Floats:
    """The coefficients and their robust variances (Zou, 2004). A row starts with its outcome."""
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    family = {"ratio": families.Poisson, "odds": families.Binomial}.get(
        measure, families.Gaussian
    )()
    (outcome, *terms), persons = rows[persons > 0].T, persons[persons > 0]
    design = np.column_stack(terms)
    with warnings.catch_warnings(action="ignore"):
        try:
            # No fit starts from another's coefficients, from which a logistic one can diverge.
            found = GLM(outcome, design, family, var_weights=persons).fit(tol=1e-4)
        except (ValueError, np.linalg.LinAlgError):
            return np.full((2, len(terms)), np.nan)
    if np.abs(outcome - found.mu).max() <= PERFECT_FIT * np.ptp(outcome):
        # The terms hold the outcome itself, and without residuals there is no robust variance.
        return np.array([found.params, np.full(len(terms), np.inf)])
    bread = np.linalg.pinv(design.T * (persons * family.variance(found.mu)) @ design, 1e-30, True)
    variances = np.diag(bread @ (design.T * (persons * (outcome - found.mu) ** 2) @ design) @ bread)
    # Where a level has no case, the robust variance shrinks as the plain one grows.
    unbounded = (measure != "difference") & (np.diag(bread) > LARGEST_ERROR**2)
    return np.array([found.params, np.where(unbounded, np.inf, variances)])


def _contrast(fitted: Floats, measure: Measure) -> Contrast:
    estimate, variance = fitted
    ends = estimate + Z * np.sqrt(variance) * np.array([0, -1, 1]) if variance < np.inf else None
    if ends is None or (measure != "difference" and variance > LARGEST_ERROR**2):
        return Contrast(direction="unclear")
    return (
        Contrast.against(0, ends) if measure == "difference" else Contrast.against(1, np.exp(ends))
    )
