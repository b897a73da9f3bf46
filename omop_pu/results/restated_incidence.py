"""Derives a group's shared risks and rates from its rounded counts, as its shares have been.

A risk or a rate is the share of the persons who are new cases, times a factor for their time at
risk. That factor tells of no count, so it stays, and the share is replaced by the shown one.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from omop_pu.results.classes import coarse, significant
from omop_pu.results.estimate import Estimate, rate_estimate, risk_estimate
from omop_pu.results.layout import IN_INCIDENCE
from omop_pu.results.rows import EstimateRow, Kind

if TYPE_CHECKING:
    from omop_pu.results.disclosure import Rule

Rows = Mapping[Kind, EstimateRow]
DIGITS = 3


def restated_incidence(exact: Rows, shown: Rows, rule: "Rule") -> Iterator[EstimateRow]:
    """`exact` has all the rows of one group, and `shown` its restated shares and accuracy."""
    for kind, row in exact.items():
        if kind not in IN_INCIDENCE:
            continue
        if value := _restated(row, exact, shown, rule):
            error = coarse(value.standard_error)
            yield replace(row.with_value(value), standard_error=error)


def _restated(row: EstimateRow, exact: Rows, shown: Rows, rule: "Rule") -> Estimate | None:
    persons = rule.count(row.persons) or 1
    ends = row.interval.ends
    if row.quantity == "person_years":
        each = _to_digits(ends / (row.persons or 1), DIGITS)
        return Estimate.of(_to_digits(persons * each, DIGITS))
    if row.quantity == "coding_specificity":
        return _specificity(row, shown)
    if row.quantity == "earlier_cases":
        cases = ends * (row.persons or 0) / rule.step
        whole = np.array([np.round(cases[0]), np.floor(cases[1]), np.ceil(cases[2])])
        return Estimate.of(_to_digits((rule.step * whole / persons).clip(max=1), 2))
    if row.quantity == "code_delay":
        return Estimate.of(_to_digits(ends, 2))
    # A stated accuracy only multiplies the coded. One year has no corrected share of its own.
    share: Kind = ("prevalence", "corrected" if row.basis == "review" else "coded")
    move = 1.0
    if share in shown and exact[share].estimate:
        before = exact[share].interval.ends[0]
        move = shown[share].interval.ends[0] / before
    if row.estimator == "coded" and ends[0]:
        return _coded(row, significant(ends[0] * move, DIGITS), rule)
    highest = 1 if row.quantity == "risk" else np.inf
    return Estimate.of(_to_digits((ends * move).clip(max=highest), 2))


def _coded(row: EstimateRow, estimate: float, rule: "Rule") -> Estimate:
    """Give the limits of the rounded count, since the width of the exact ones would betray it."""
    exact = row.interval.ends[0]
    variance = (row.standard_error or 0) ** 2
    coded = rule.count(row.coded) or 1
    if not variance or (row.quantity == "risk" and estimate >= 1):
        return Estimate.of(_to_digits(row.interval.ends, 2))
    if row.quantity == "rate":
        cases = coded * significant(exact**2 / variance / (row.coded or 1), 2)
        value = rate_estimate(cases, cases / estimate)
    else:
        share = significant(exact * (1 - exact) / variance / (row.persons or 1), 2)
        value = risk_estimate(estimate, share * (rule.count(row.persons) or 1))
    return Estimate.of(_to_digits(value.ends, DIGITS), value.standard_error)


def _specificity(row: EstimateRow, shown: Rows) -> Estimate | None:
    """Make it follow from the shown PPV, and keep two digits of what it lacks of 1."""
    ppv = shown.get(("positive_predictive_value", "corrected"))
    cases = shown.get(("prevalence", "corrected"))
    if not (ppv and ppv.is_complete and cases) or cases.estimate == 1:
        return None
    coded = shown["prevalence", "coded"].interval.ends[0]
    false_positives = coded * (1 - ppv.interval.ends[0]) / (1 - cases.interval.ends[0])
    highest, lowest = 1 - row.interval.ends[1:]
    lacking = [false_positives, max(highest, false_positives), min(lowest, false_positives)]
    return Estimate.of((1 - _to_digits(np.array(lacking).clip(0, 1), 2)).round(12))


def _to_digits(values: np.ndarray, digits: int) -> np.ndarray:
    return np.array([significant(each, digits) for each in values])
