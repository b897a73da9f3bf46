"""Withholds each estimate for which a group that it describes or contrasts is small.

Rounding cannot protect such a group: its count, or a person's status, follows from the estimate.
These functions take exact results, before their counts are rounded.
"""

import re
from typing import TYPE_CHECKING, Any

from omop_pu.results.counts import Population, Signal
from omop_pu.results.estimate import Estimate
from omop_pu.results.models import (
    Algorithm,
    Characteristic,
    ChartReview,
    MeanAge,
    Prevalence,
    Reference,
    Regression,
    Results,
    Standardised,
)
from omop_pu.results.term_names import stored_smallest_group

if TYPE_CHECKING:
    from omop_pu.results.disclosure import Rule

UNNAMED_LEVEL = '"..."'
# A level as a formula names it. The name of a variable in Q() is matched only to be passed over.
_LEVEL = re.compile(
    r"""(?P<variable>Q\( ?(?:"[^"]*"|'[^']*') ?\))|"[^"]*"|'[^']*'"""
    r"|(?:(?<=Treatment\()|(?<=reference=)|(?<=[=!]=)|(?<=[=!]= ))-?[\d.]+"
)


def without_small_groups(exact: Results, rule: "Rule") -> Results:
    """The results without the estimates that would tell of a small group."""
    persons = exact.population.persons
    covered = {name: signal.covered for name, signal in exact.signals.items()}
    changes: dict[str, Any] = {
        "prevalence": _prevalence(exact.prevalence, rule),
        "strata": [
            row.model_copy(update={"prevalence": _prevalence(row.prevalence, rule)})
            for row in exact.strata
        ],
        "regressions": [_regression(each, rule) for each in exact.regressions],
        "algorithms": {
            name: _accuracy(each, persons, [], rule) for name, each in exact.algorithms.items()
        },
        "signal_accuracy": {
            name: _accuracy(each, covered.get(name), _overlap(exact, name), rule)
            for name, each in exact.signal_accuracy.items()
        },
        "mean_age": exact.mean_age and _mean_age(exact.mean_age, exact, rule),
        "reference": exact.reference and _reference(exact.reference, exact, rule),
        "review": exact.review and _review(exact.review, rule),
    }
    shown = [row.levels for row in changes["strata"] if row.prevalence.design_based]
    changes["differences"] = [
        row
        if row.levels in shown and row.reference in shown
        else row.model_copy(update={"design_based_ratio": None})
        for row in exact.differences
    ]
    if exact.basis != "records":
        changes["characteristics"] = [_characteristic(x, rule) for x in exact.characteristics]
    return exact.model_copy(update=changes)


def signal_counts(signal: Signal, population: Population, rule: "Rule") -> Signal:
    """Hides a count whose complement is small, as the tables show those too."""
    changes: dict[str, None] = {}
    if rule.small(_less(population.persons, signal.covered)):
        changes["covered"] = None
    if rule.small(_less(signal.covered, signal.persons)):
        changes["persons"] = None
    if "persons" in changes or any(map(rule.small, _signal_cells(signal, population))):
        changes["coded"] = None
    return signal.model_copy(update=changes)


def _less(whole: float | None, part: float | None) -> int | None:
    return None if whole is None or part is None else round(whole - part)


def _signal_cells(signal: Signal, population: Population) -> list[int | None]:
    """The persons who are flagged and coded, flagged alone, coded alone, and neither."""
    coded_alone = _less(population.coded, signal.coded)
    neither = _less(_less(population.persons, signal.persons), coded_alone)
    return [signal.coded, _less(signal.persons, signal.coded), coded_alone, neither]


def _overlap(exact: Results, name: str) -> list[int | None]:
    signal = exact.signals.get(name)
    return _signal_cells(signal, exact.population) if signal else []


def _accuracy(
    found: Algorithm, covered: int | None, overlap: list[int | None], rule: "Rule"
) -> Algorithm:
    unflagged = _less(covered, found.persons)
    cells = _implied_cells(found, unflagged) if found.smallest_group is None else []
    if not any(map(rule.small, [found.persons, unflagged, found.smallest_group, *overlap, *cells])):
        return found
    return Algorithm(basis=found.basis, persons=None if rule.small(unflagged) else found.persons)


def _implied_cells(found: Algorithm, unflagged: int | None) -> list[int]:
    """The true and false positives and negatives, for results that stored no counts."""
    cells = []
    for size, right in ((found.persons, found.ppv), (unflagged, found.npv)):
        if size and right and right.estimate is not None:
            cells += [round(size * right.estimate), round(size * (1 - right.estimate))]
    return cells


def _regression(found: Regression, rule: "Rule") -> Regression:
    """Leaves out terms, whose names may be those of rare levels."""

    def passes(name: str) -> bool:
        count = found.terms[name].smallest_group
        if count is None:
            count = stored_smallest_group(found, name)
        return count is not None and not rule.small(count)

    terms = {name: term for name, term in found.terms.items() if passes(name)}
    if len(terms) == len(found.terms):
        return found
    shown = {level[0] for name in terms for level in _LEVEL.finditer(name)}
    formula = _LEVEL.sub(
        lambda level: level[0] if level["variable"] or level[0] in shown else UNNAMED_LEVEL,
        found.formula,
    )
    return found.model_copy(update={"formula": formula, "terms": terms, "hidden": True})


def _prevalence(found: Prevalence, rule: "Rule") -> Prevalence:
    if found.design_based and rule.small(found.design_based.smallest_group):
        found = found.model_copy(update={"design_based": None})
    rates = found.standardised
    if rates and rates.coded and (rates.smallest_group is None or rule.small(rates.smallest_group)):
        why_not = (
            "A few persons may weigh so much in the standard population that the rate would tell "
            "of them. Give it wider age groups."
        )
        return found.model_copy(update={"standardised": Standardised(why_not=why_not)})
    return found


def _characteristic(row: Characteristic, rule: "Rule") -> Characteristic:
    """With answers, the share of cases that are coded can give back a count of the uncoded."""
    if row.uncoded_cases is not None and rule.small(round(row.uncoded_cases)):
        return row.model_copy(update={"coding_sensitivity": None})
    return row


def _mean_age(found: MeanAge, exact: Results, rule: "Rule") -> MeanAge:
    unlabelled = _less(exact.population.persons, exact.population.coded)
    uncoded = exact.prevalence.uncoded_cases
    if not uncoded or uncoded.estimate is None:
        return found
    sizes = [round(uncoded.estimate), _less(unlabelled, uncoded.estimate)]
    if not any(map(rule.small, sizes)):
        return found
    # The larger of the two groups is all but the unlabelled, and keeps its mean.
    name = "uncoded_cases" if rule.small(sizes[0]) else "others"
    return found.model_copy(update={name: None})


def _reference(found: Reference, exact: Results, rule: "Rule") -> Reference:
    unlabelled = _less(exact.population.persons, exact.population.coded)
    changes: dict[str, Any] = {}
    if rule.small(_less(unlabelled, found.tested)):
        changes["tested"] = None
    if rule.small(found.positive) or rule.small(_less(found.tested, found.positive)):
        # Where the tests give the headline, `restating` puts its rounded figure here.
        changes |= {"positive": None, "prevalence": None, "curve": []}
    return found.model_copy(update=changes)


def _review(found: ChartReview, rule: "Rule") -> ChartReview:
    changes: dict[str, Any] = {}
    if rule.small(found.unavailable):
        changes["if_unavailable"] = None
    if rule.small(found.read_twice):
        changes |= {"agreement": None, "kappa": None}
    disagreements = sum(found.answer_pairs[1:3])
    if found.reader_sensitivity and not found.readers_stated and rule.small(disagreements):
        # Empty and not absent, since absent means that each answer was taken as true.
        changes |= {"reader_sensitivity": Estimate(), "reader_specificity": Estimate()}
    return found.model_copy(update=changes)
