"""A regression on the true status, by multiple imputation from the case model (Rubin, 1987)."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from omop_pu.core.errors import InputError
from omop_pu.estimation.inputs import Flags, Floats
from omop_pu.prevalence.charts import ENOUGH_ANSWERS
from omop_pu.prevalence.contrasts import covering, readings_of
from omop_pu.prevalence.counted_cells import CountedCells
from omop_pu.prevalence.imputation import IMPUTATIONS, Imputer
from omop_pu.prevalence.robust_fit import LARGEST_ERROR, Fit, Kinds
from omop_pu.prevalence.small_groups import smallest_groups
from omop_pu.results.estimate import Contrast, Z
from omop_pu.results.models import UNDEFINED, Measure, Regression, Term
from omop_pu.results.rows import smallest
from omop_pu.study.design import Design
from omop_pu.study.formula import CASE
from omop_pu.study.groups import count_of, is_sampled, weights_of

# With fewer answers in a group that a term contrasts, its design-based interval is too narrow.
FEWEST_FOR_A_ROBUST_VARIANCE = 5


@threadpool_limits.wrap(limits=1)
def regression_of(imputer: Imputer, measure: Measure) -> Regression:
    """Fit the formula to the codes and to each imputation, and combine those by Rubin's rules."""
    design = imputer.design
    persons = imputer.modeller.persons
    complete = imputer.complete
    _check_outcome(design.outcome, measure)
    _check_follow_up(imputer, measure)
    weights = weights_of(persons)
    counted = None
    if is_sampled(persons):
        counted = CountedCells.of(persons, imputer.modeller.factors, complete)
    kinds = Kinds.of(design, (weights / weights.mean())[complete], counted)
    if not _has_full_rank(kinds.matrix):
        raise InputError("A term is constant, or follows from the others. Leave it out.")

    coded = persons["coded"].to_numpy(dtype=bool)
    of_codes = kinds.fit(imputer.coded(measure).take(complete), measure)
    combined = _combined(imputer, kinds, measure) if imputer.is_modelled else None
    answered = imputer.evidence.answered(len(persons)).sum() >= ENOUGH_ANSWERS
    smallest_counts = _smallest_groups(imputer, coded, kinds.weights)
    design_based = _design_based(imputer, kinds, measure)
    terms = {}
    for place, column in enumerate(design.columns[1:], 1):
        corrected = _contrast(combined, place, measure) if combined else UNDEFINED
        coded_term = _contrast(of_codes, place, measure)
        if not answered and _contrasts_status(design, place):
            corrected = covering(corrected, readings_of(coded_term, measure != "difference"))
        corrected = corrected.model_copy(update={"smallest_group": smallest_counts[place - 1]})
        terms[column.name] = Term(
            **dict(corrected),
            of_codes=coded_term,
            design_based=design_based.get(place),
            reference=column.reference,
        )
    return Regression(
        formula=imputer.formula.text,
        measure=measure,
        persons=count_of(persons, complete),
        coded=count_of(persons, coded & complete),
        terms=terms,
        binary=[code for code, factor in design.factors.items() if factor.is_binary],
    )


def _combined(imputer: Imputer, kinds: Kinds, measure: Measure) -> Fit:
    fits = [kinds.fit(each.take(imputer.complete), measure) for each in imputer.imputed(measure)]
    coefficients = np.array([fit.coefficients for fit in fits])
    # A draw in which a rare level has no case has a variance without bound.
    within = np.median([fit.variances for fit in fits], axis=0)
    between = (1 + 1 / IMPUTATIONS) * coefficients.var(axis=0, ddof=1)
    return Fit(coefficients.mean(axis=0), within + between)


def _check_follow_up(imputer: Imputer, measure: Measure) -> None:
    if not imputer.followed:
        if measure == "rate":
            raise InputError("A rate needs a time at risk. Run a study with follow-up for that.")
        return
    as_non_case, as_case = np.split(imputer.design.matrix, 2)
    is_outcome = imputer.formula.outcome.lower() == CASE
    if not is_outcome or not np.array_equal(as_non_case, as_case):
        raise InputError(
            f'With follow-up, "{CASE}" is the outcome and nothing else, since it comes after the '
            f'index date. Write a formula such as "{CASE} ~ age + sex".'
        )


def _contrasts_status(design: Design, place: int) -> bool:
    """Tell whether the outcome or this term depends on who is a case."""
    as_non_case, as_case = np.split(np.c_[design.outcome, design.matrix[:, place]], 2)
    return not np.array_equal(as_non_case, as_case)


def _smallest_groups(imputer: Imputer, coded: Flags, weights: Floats) -> list[int | None]:
    """Count by the codes, and by the likelier status where answers can all but settle it."""
    statuses = [coded, imputer.model.probabilities > 0.5] if imputer.evidence.samples else [coded]
    counts = [smallest_groups(imputer.design, each[imputer.complete], weights) for each in statuses]
    return [smallest(of_term) for of_term in zip(*counts, strict=True)]


def _design_based(imputer: Imputer, kinds: Kinds, measure: Measure) -> dict[int, Contrast]:
    """Fit the formula to the reviewed alone, each weighted by their chance of an answer."""
    if imputer.evidence.charts is None:
        return {}
    observed = imputer.reviewed(imputer.evidence.charts, measure).take(imputer.complete)
    cases, weights, _ = observed
    read = weights > 0
    read_matrix = imputer.design.matrix[imputer.design.rows_of(cases)[read]]
    if read.sum() < ENOUGH_ANSWERS or not _has_full_rank(read_matrix):
        return {}
    equal_weights = np.full(len(read), 1 / weights[read].mean())
    fit = replace(kinds, weights=equal_weights, counted=None).fit(observed, measure)
    contrasts = {}
    counts = smallest_groups(imputer.design, cases, kinds.weights * read)
    for place, count in enumerate(counts, start=1):
        contrast = _contrast(fit, place, measure)
        if contrast.estimate is not None and (count or 0) >= FEWEST_FOR_A_ROBUST_VARIANCE:
            contrasts[place] = contrast.model_copy(update={"smallest_group": count})
    return contrasts


def _check_outcome(outcome: Floats, measure: Measure) -> None:
    negative = measure != "difference" and outcome.min() < 0
    if negative or (measure == "odds" and outcome.max() > 1):
        raise InputError(
            "A ratio needs an outcome of 0 or more, and odds one of 0 and 1. For any other, use "
            "--measure difference."
        )


def _has_full_rank(matrix: Floats) -> bool:
    scaled = matrix / np.abs(matrix).max(axis=0).clip(1e-300)
    return bool(np.linalg.matrix_rank(scaled) == matrix.shape[1])


def _contrast(fit: Fit, place: int, measure: Measure) -> Contrast:
    variance = fit.variances[place]
    if not variance < (np.inf if measure == "difference" else LARGEST_ERROR**2):
        return Contrast(direction="unclear")
    ends = fit.coefficients[place] + Z * np.sqrt(variance) * np.array([0, -1, 1])
    if measure == "difference":
        return Contrast.against(0, ends)
    return Contrast.against(1, np.exp(ends))
