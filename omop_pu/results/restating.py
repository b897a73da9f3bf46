"""Derives the shared rates from the rounded counts, so that no product gives a count back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from scipy.special import expit, logit

from omop_pu.results.classes import coarse, significant
from omop_pu.results.counts import Population
from omop_pu.results.estimate import Contrast, Estimate, proportion
from omop_pu.results.models import (
    Accuracy,
    Characteristic,
    ChartReview,
    Contrasts,
    Difference,
    Disparity,
    Headline,
    MethodResult,
    Prevalence,
    Regression,
    SharedResults,
    Trend,
)

if TYPE_CHECKING:
    from omop_pu.results.disclosure import Rule

MEASURES = tuple(Contrasts.model_fields)
DIGITS, NEAR_ONE = 3, 0.1
PLANNED_STEP = 0.05

Shown = TypeVar("Shown", bound=Estimate)
Moves = Mapping[str, tuple[float, float]]
"""Each measure's exact value and its value as shown."""


def restated(shown: SharedResults, exact: SharedResults, rule: "Rule") -> SharedResults:
    """`shown` has its counts rounded, and its estimates cut to two digits."""
    if shown.population.coded is None:
        return shown
    total = _Row(exact.population, shown.population, exact.prevalence, exact, rule)
    prevalence = total.prevalence()
    strata = []
    moves = {}
    for before, row in zip(exact.strata, shown.strata, strict=True):
        if row.population.coded is not None:
            own = _Row(
                before.population, row.population, before.prevalence, exact, rule
            ).prevalence()
            row = row.model_copy(update={"prevalence": own})
            moves[frozenset(row.levels.items())] = _moves(before.prevalence, own)
        strata.append(row)
    changes: dict[str, Any] = {
        "prevalence": prevalence,
        "strata": strata,
        "differences": [_difference(row, moves) for row in exact.differences],
        "regressions": list(map(_regression, exact.regressions, shown.regressions)),
        "trends": [_trend(row, moves) for row in exact.trends],
        "methods": {key: total.method(x, shown.methods[key]) for key, x in exact.methods.items()},
        "truth": exact.truth and shown.truth and total.truth(exact.truth, shown.truth, prevalence),
        "review": exact.review
        and shown.review
        and _review(exact.review, shown.review, prevalence, rule),
    }
    if shown.reference and exact.basis == "reference" and prevalence.corrected:
        found = Estimate.model_validate(dict(prevalence.corrected))
        changes["reference"] = shown.reference.model_copy(update={"prevalence": found})
    uncoded = [each.uncoded_cases for each in (exact.prevalence, prevalence)]
    scale = uncoded[1].ends[0] / max(uncoded[0].ends[0], 1) if uncoded[0] and uncoded[1] else 1
    for name in ("characteristics", "profile"):
        changes[name] = [
            total.characteristic(before, row, scale)
            for before, row in zip(getattr(exact, name), getattr(shown, name), strict=True)
        ]
    return shown.model_copy(update=changes)


@dataclass(frozen=True)
class _Row:
    """The total or a stratum, with its exact counts and its rounded ones."""

    exact: Population
    shown: Population
    figures: Prevalence
    """As they are exactly."""
    results: SharedResults
    rule: "Rule"

    @property
    def shares(self) -> tuple[float, float]:
        """The coded share, exact and rounded."""
        if self.results.weights is None:
            return _coded_share(self.exact), _coded_share(self.shown)
        # Where the weights barely differ, the weighted share would give the count back.
        exact = self.figures.coded.ends[0]
        by_weight = significant(exact / max(_coded_share(self.exact), 1e-12), DIGITS + 1)
        return exact, min(by_weight * _coded_share(self.shown), 1)

    def rounded(self, persons: float) -> float:
        """An estimated number of persons."""
        return float(self.rule.step * round(persons / self.rule.step))

    def characteristic(
        self, exact: Characteristic, shown: Characteristic, scale: float
    ) -> Characteristic:
        """Round the sums of Table 1 as counts are. `scale` is that of all uncoded cases."""
        factors = {"uncoded_cases": scale, "weighted_persons": 1, "weighted_coded": 1}
        sums = {
            name: self.rounded(factor * getattr(exact, name))
            for name, factor in factors.items()
            if getattr(shown, name) is not None
        }
        return shown.model_copy(update=sums)

    def coded(self) -> Estimate:
        persons = self.shown.persons or 1
        if self.results.weights is None:
            return proportion(min(self.shown.coded or 0, persons), persons)
        exact, shown = self.shares
        limits = self.figures.coded.ends[1:]
        if exact:
            limits = shown * (limits / exact).round(2)
        ends = [significant(each, DIGITS) for each in (shown, *limits.clip(max=1))]
        return _with_ends(self.figures.coded, ends)

    def prevalence(self) -> Prevalence:
        exact = self.figures
        persons = self.shown.persons or 1
        coded = persons * self.shares[1]
        found: dict[str, Any] = {
            "coded": self.coded(),
            "corrected": (corrected := self.headline(exact.corrected)),
            "from_records": self.headline(exact.from_records),
            "from_answers": self.headline(exact.from_answers),
            "design_based": exact.design_based
            and self.from_answers(exact.design_based.model_copy(update={"smallest_group": None})),
        }
        if corrected:
            ppv, total = exact.positive_predictive_value or 0, corrected.ends[0]
            if corrected.basis != "records" and coded:
                false_codes = (1 - ppv) * (self.exact.persons or 0) * self.shares[0]
                ppv = max(1 - self.rounded(false_codes) / coded, 0)
            ppv = coarse(float(min(ppv, 1, total * persons / max(coded, 1))))
            sensitivity = coarse(float(min(ppv * coded / persons / total, 1))) if total else None
            uncoded = coarse(float(round(max(total * persons - ppv * coded, 0))))
            found |= {
                "positive_predictive_value": ppv if coded else None,
                "positive_predictive_value_interval": _at(
                    exact.positive_predictive_value_interval, ppv
                ),
                "coding_sensitivity": sensitivity,
                "coding_sensitivity_interval": _at(exact.coding_sensitivity_interval, sensitivity),
                "uncoded_cases": _at(exact.uncoded_cases, uncoded, persons),
            }
        if standard := exact.standardised:
            moves = _moves(exact, Prevalence(**found))
            rates = {
                name: _at(
                    rate, rate.ends[0] * (moves[name][1] / moves[name][0] if moves[name][0] else 1)
                )
                for name in ("coded", "corrected")
                if (rate := getattr(standard, name))
            }
            found["standardised"] = standard.model_copy(update=rates)
        return Prevalence(**found)

    def headline(self, exact: Headline | None) -> Headline | None:
        if exact is None:
            return None
        if exact.basis != "records":
            return self.from_answers(exact)
        odds = _logit(exact.ends)
        if exact.method in self.results.methods:
            stated = self.results.stated_ppv or 1
            middle = _logit(stated * self.with_alpha(exact.ends[0] / stated, DIGITS))
        else:
            # Any other estimate is a multiple of the coded, and so moves with them.
            before, after = _logit(np.array(self.shares))
            middle = after + round(odds[0] - before, 2)
        ends = expit(middle + np.array(coarse((odds - odds[0]).tolist())))
        return _with_ends(exact, [significant(each, DIGITS) for each in ends])

    def from_answers(self, exact: Shown) -> Shown:
        """Answers may be nearly a count of the cases, and owe little to that of the coded."""
        steps = exact.ends * (self.exact.persons or 0) / self.rule.step
        cases = self.rule.step * np.array([round(steps[0]), np.floor(steps[1]), np.ceil(steps[2])])
        return _with_ends(exact, coarse(np.minimum(cases / (self.shown.persons or 1), 1).tolist()))

    def with_alpha(self, prevalence: float, digits: int) -> float:
        """The prevalence with the same share of cases among the unlabelled, as they are shown."""
        before, after = self.shares
        alpha = significant((prevalence - before) / max(1 - before, 1e-9), digits)
        return significant(float(np.clip(after + alpha * (1 - after), 0, 1)), DIGITS)

    def method(self, exact: MethodResult, shown: MethodResult) -> MethodResult:
        changes: dict[str, Any] = {}
        if exact.alpha is not None and exact.prevalence is not None:
            changes["alpha"] = significant(exact.alpha, DIGITS)
            changes["prevalence"] = self.with_alpha(exact.prevalence, DIGITS)
        if own := exact.corrected:
            estimate, lower, upper = map(self.with_alpha, own.ends, (DIGITS, 2, 2))
            ends = [estimate, min(lower, estimate), max(upper, estimate)]
            changes["corrected"] = _with_ends(own, ends)
        if exact.label_removal and (removal := shown.label_removal):
            # The planned shares of the labels, and not the whole numbers that they came to.
            before = _coded_share(self.exact)
            after = _coded_share(self.shown)
            planned = [round(x.removed / before / PLANNED_STEP) for x in exact.label_removal.points]
            points = [
                point.model_copy(
                    update={"removed": significant(steps * PLANNED_STEP * after, DIGITS)}
                )
                for point, steps in zip(removal.points, planned, strict=True)
            ]
            total = exact.label_removal.corrected_prevalence
            line = {"points": points, "corrected_prevalence": total and self.with_alpha(total, 2)}
            changes["label_removal"] = removal.model_copy(update=line)
        return shown.model_copy(update=changes)

    def truth(self, exact: Accuracy, shown: Accuracy, prevalence: Prevalence) -> Accuracy:
        """Its shares are counts of cases, and are hidden or rounded as those are."""
        persons, coded = self.exact.persons or 0, self.exact.coded or 0
        if exact.prevalence is None or exact.alpha is None:
            return Accuracy()
        cases = self.rule.part(round(exact.prevalence * persons), persons)
        uncoded = self.rule.part(round(exact.alpha * (persons - coded)), persons - coded)
        if cases is None or uncoded is None:
            return Accuracy()
        persons, coded = self.shown.persons or 1, self.shown.coded or 0
        truth, headline = min(cases / persons, 1), prevalence.corrected
        found = {
            name: self.with_alpha(x.prevalence, DIGITS)
            for name, x in self.results.methods.items()
            if x.prevalence
        }
        return shown.model_copy(
            update={
                "prevalence": truth,
                "alpha": min(uncoded / max(persons - coded, 1), 1),
                "error": coarse(float(headline.ends[0] / truth - 1))
                if headline and truth
                else None,
                "method_errors": {
                    x: coarse(found[x] / truth - 1) for x in found if x in exact.method_errors
                },
            }
        )


def _coded_share(population: Population) -> float:
    return (population.coded or 0) / (population.persons or 1)


def _logit(shares: Any) -> Any:
    return logit(np.clip(shares, 1e-9, 1 - 1e-9))


def _with_ends(model: Shown, ends: Any) -> Shown:
    found = Estimate.of(ends)
    return model.model_copy(update=dict(found) | {"standard_error": coarse(found.standard_error)})


def _at(exact: Estimate | None, estimate: float | None, highest: float = 1) -> Estimate | None:
    """The interval around the estimate as it is shown, to two digits."""
    if exact is None or estimate is None:
        return None
    ends = exact.ends * estimate / exact.ends[0] if min(exact.ends[0], estimate) > 0 else exact.ends
    ends = np.minimum([estimate, min(ends[1], estimate), max(ends[2], estimate)], highest)
    return _with_ends(exact, coarse((ends.round() if highest > 1 else ends).tolist()))


def _moves(exact: Prevalence, shown: Prevalence) -> Moves:
    def values(each: Prevalence) -> tuple[float | None, ...]:
        return (
            each.coded.estimate,
            each.corrected.estimate if each.corrected else None,
            each.coding_sensitivity,
            each.design_based.estimate if each.design_based else None,
        )

    pairs = zip((*MEASURES, "design_based"), values(exact), values(shown), strict=True)
    return {name: (before or 0, after or 0) for name, before, after in pairs}


def _shifted(gap: Contrast | None, move: float, digits: int = DIGITS) -> Contrast | None:
    if gap is None or gap.estimate is None:
        return gap
    margins = np.array(coarse((gap.ends - gap.estimate).tolist()))
    ends = [significant(round(each, 12), digits) for each in gap.estimate + move + margins]
    return _with_ends(Contrast.against(0, ends), ends)


def _scaled(
    ratio: Contrast | None, weights: Any, moves: list[tuple[float, float]]
) -> Contrast | None:
    """For a ratio whose logarithm is the weighted sum of those of some measures."""
    if ratio is None or not ratio.estimate or not np.all(moves):
        return None
    move = np.exp(weights @ np.log([after / before for before, after in moves]))
    margins = np.array(coarse((ratio.ends / ratio.estimate).tolist()))
    ends = coarse((ratio.estimate * move * margins).tolist())
    return _with_ends(Contrast.against(1, ends), ends)


def _difference(row: Difference, moves: Mapping[frozenset, Moves]) -> Difference:
    one, other = (moves[frozenset(each.items())] for each in (row.levels, row.reference))
    shift = {x: (one[x][1] - one[x][0]) - (other[x][1] - other[x][0]) for x in MEASURES}
    changes: dict[str, Any] = {name: _shifted(getattr(row, name), shift[name]) for name in MEASURES}
    pair = [one["design_based"], other["design_based"]]
    changes["design_based_ratio"] = _scaled(row.design_based_ratio, np.array([1, -1]), pair)
    standard = {}
    for name in ("coded", "corrected"):
        pair = [one[name], other[name]]
        key = f"{name}_ratio"
        changes[key] = _scaled(getattr(row, key), np.array([1, -1]), pair)
        if found := row.standardised:
            standard[key] = _scaled(getattr(found, key), np.array([1, -1]), pair)
            standard[f"{name}_difference"] = _shifted(
                getattr(found, f"{name}_difference"), shift[name], 2
            )
    return row.model_copy(
        update=changes | {"standardised": Disparity(**standard) if standard else None}
    )


def _trend(row: Trend, moves: Mapping[frozenset, Moves]) -> Trend:
    years = [moves[frozenset((row.levels | {"year": str(year)}).items())] for year in row.years]
    ratios = {
        name: _scaled(getattr(row, name), Trend.weights(row.years), [each[name] for each in years])
        or Contrast(direction="unclear")
        for name in MEASURES
    }
    return row.model_copy(update=ratios)


def _regression(exact: Regression, shown: Regression) -> Regression:
    """A ratio near 1, as for a year of age, keeps three decimals."""

    def near(before: Shown, after: Shown) -> Shown:
        ends = {name: getattr(before, name) for name in ("estimate", "lower", "upper")}
        close = after.estimate and np.abs(before.ends - 1).max() < NEAR_ONE
        return after.model_copy(update={k: round(x, 3) for k, x in ends.items()} if close else {})

    terms = {
        name: near(exact.terms[name], x).model_copy(
            update={"of_codes": near(exact.terms[name].of_codes, x.of_codes)}
        )
        for name, x in shown.terms.items()
    }
    return shown.model_copy(update={"terms": terms})


def _review(exact: ChartReview, shown: ChartReview, found: Prevalence, rule: "Rule") -> ChartReview:
    changes: dict[str, Any] = {}
    if found.corrected and found.corrected.basis == "review":
        figures = {
            "prevalence": Estimate.model_validate(dict(found.corrected)),
            "positive_predictive_value": found.positive_predictive_value_interval,
            "sensitivity": found.coding_sensitivity_interval,
        }
        changes = {name: each for name, each in figures.items() if getattr(exact, name)}
    # These two are ratios of a few whole numbers, so even two digits would give those back.
    if cells := exact.answer_pairs:
        if any(map(rule.small, cells)):
            changes["kappa"] = None
        if rule.small(cells[0] + cells[3]) or rule.small(cells[1] + cells[2]):
            changes["agreement"] = None
    return shown.model_copy(update=changes)
