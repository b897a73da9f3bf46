"""Derives each shared estimate from the rounded counts, so that no product gives a count back.

A group's estimates follow from its own rounded counts. A contrast moves as its parts have moved.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, logit

from omop_pu.results.classes import coarse, significant
from omop_pu.results.estimate import Contrast, Estimate, proportion
from omop_pu.results.layout import IN_INCIDENCE, IN_PREVALENCE
from omop_pu.results.models import Results
from omop_pu.results.restated_incidence import restated_incidence
from omop_pu.results.rows import (
    ALTERNATIVES,
    CONTRASTS,
    EstimateRow,
    EstimateTable,
    Kind,
    LevelsKey,
    Quantity,
    RowKey,
)

if TYPE_CHECKING:
    from omop_pu.results.disclosure import Rule

DIGITS = 3
NEAR_ONE = 0.1


def restated_rows(exact: EstimateTable, results: Results, rule: "Rule") -> list[EstimateRow]:
    """Give the rows as they may be shared. They are the `exact` ones of these `results`."""
    groups: dict[LevelsKey, dict[Kind, EstimateRow]] = defaultdict(dict)
    for row in exact:
        if row.kind in IN_PREVALENCE or row.kind in IN_INCIDENCE:
            groups[row.key.levels][row.kind] = row
    of_groups: dict[RowKey, EstimateRow] = {}
    # The total comes first, since each stratum's PPV is rounded toward the total's.
    for _, rows in sorted(groups.items(), key=lambda group: bool(group[0])):
        coded = rows["prevalence", "coded"]
        if coded.estimate is not None:
            restated = list(RoundedGroup(coded, results, rule, of_groups).restated(rows))
            of_groups |= {row.key: row for row in restated}
            shown = {row.kind: row for row in restated}
            of_groups |= {row.key: row for row in restated_incidence(rows, shown, rule)}
    shared = list(of_groups.values())
    for row in exact:
        if row.quantity in CONTRASTS:
            shared += _contrast(row, exact.rows, of_groups)
        elif row.quantity in ALTERNATIVES:
            total = RoundedGroup(groups[()]["prevalence", "coded"], results, rule)
            shared.append(total.prevalence(row))
        elif row.kind not in IN_PREVALENCE and row.kind not in IN_INCIDENCE:
            shared.append(_cut(row))
    return [replace(row, smallest_group=None) for row in shared]


@dataclass(frozen=True)
class RoundedGroup:
    """The total or a stratum, with its exact counts and its rounded ones."""

    exact: EstimateRow
    """Its coded prevalence."""
    results: Results
    rule: "Rule"
    already_shown: Mapping[RowKey, EstimateRow] = field(default_factory=dict)

    @property
    def persons(self) -> int:
        return self.rule.count(self.exact.persons) or 1

    @property
    def coded(self) -> int:
        return self.rule.count(self.exact.coded) or 0

    @property
    def shares(self) -> tuple[float, float]:
        """The coded share, exact and rounded."""
        of_rows = (self.exact.coded or 0) / (self.exact.persons or 1)
        if self.results.weights is None:
            return of_rows, self.coded / self.persons
        # Where the weights barely differ, the weighted share would give the count back.
        weighted = self.exact.estimate or 0
        by_weight = significant(weighted / max(of_rows, 1e-12), DIGITS + 1)
        return weighted, min(by_weight * self.coded / self.persons, 1)

    def rounded(self, persons: float) -> float:
        """Round an estimated number of persons."""
        return float(self.rule.step * round(persons / self.rule.step))

    def with_alpha(self, prevalence: float, digits: int) -> float:
        """Give the prevalence with the same share of cases among the unlabelled as shown."""
        before, after = self.shares
        alpha = significant((prevalence - before) / max(1 - before, 1e-9), digits)
        return significant(float(np.clip(after + alpha * (1 - after), 0, 1)), DIGITS)

    def restated(self, rows: Mapping[Kind, EstimateRow]) -> Iterator[EstimateRow]:
        """Restate each prevalence, and then what follows from it."""
        for (quantity, estimator), exact in rows.items():
            if quantity != "prevalence":
                continue
            shown = self.prevalence(exact)
            yield shown
            ppv = rows.get(("positive_predictive_value", estimator))
            for name, value in self._accuracy(shown, exact, ppv).items():
                row = rows.get((name, estimator))
                if row and value is not None and name == "uncoded_cases":
                    yield _as_persons(row, value, self.persons)
                elif row and value is not None:
                    yield _around(row, value)
            if rate := rows.get(("standardised_prevalence", estimator)):
                move = (shown.estimate or 0) / exact.estimate if exact.estimate else 1
                yield rate if rate.why_not else _around(rate, (rate.estimate or 0) * move)

    def prevalence(self, exact: EstimateRow) -> EstimateRow:
        """Restate a prevalence of this group, by the rule for what it rests on."""
        if exact.basis == "counts":
            return self._from_counts(exact)
        if exact.basis == "records":
            return self._from_records(exact)
        return self._from_answers(exact)

    def _from_counts(self, row: EstimateRow) -> EstimateRow:
        if self.results.weights is None:
            return row.with_value(proportion(min(self.coded, self.persons), self.persons))
        exact, shown = self.shares
        limits = row.interval.ends[1:]
        if exact:
            limits = shown * (limits / exact).round(2)
        return _with_ends(row, [significant(x, DIGITS) for x in (shown, *limits.clip(max=1))])

    def _from_records(self, row: EstimateRow) -> EstimateRow:
        log_odds = _logit(row.interval.ends)
        if row.method in self.results.methods:
            stated = self.results.stated_ppv or 1
            middle = _logit(stated * self.with_alpha(row.interval.ends[0] / stated, DIGITS))
        else:
            # Any other estimate is a multiple of the coded, and so moves with them.
            before, after = _logit(np.array(self.shares))
            middle = after + round(log_odds[0] - before, 2)
        ends = expit(middle + np.array(coarse((log_odds - log_odds[0]).tolist())))
        return _with_ends(row, [significant(each, DIGITS) for each in ends])

    def _from_answers(self, row: EstimateRow) -> EstimateRow:
        """Answers may be nearly a count of the cases, and owe little to that of the coded."""
        estimate, lower, upper = row.interval.ends * (self.exact.persons or 0) / self.rule.step
        cases = self.rule.step * np.array([round(estimate), np.floor(lower), np.ceil(upper)])
        return _with_ends(row, coarse(np.minimum(cases / self.persons, 1).tolist()))

    def _rounded_ppv(self, exact: EstimateRow) -> float:
        """Round the number of false codes as a count is.

        Of the numbers that round alike, a stratum takes the nearest to the total's rate. Otherwise
        every stratum could show a PPV of 100% under a total of 97%.
        """
        coded = max(self.persons * self.shares[1], 1)
        exact_coded = (self.exact.persons or 0) * self.shares[0]
        false_codes = self.rounded((1 - (exact.estimate or 0)) * exact_coded)
        if total := self.already_shown.get(exact.key._replace(levels=())):
            expected = (1 - (total.estimate or 0)) * coded
            half = self.rule.step / 2
            false_codes = float(np.clip(expected, false_codes - half, false_codes + half))
        return max(1 - false_codes / coded, 0)

    def _accuracy(
        self, shown: EstimateRow, exact: EstimateRow, exact_ppv: EstimateRow | None
    ) -> dict[Quantity, Any]:
        """Give the PPV, the sensitivity and the uncoded cases that go with a shown prevalence."""
        cases = (shown.estimate or 0) * self.persons
        coded = self.persons * self.shares[1]
        if coded and exact_ppv is None:
            return {}
        ppv = (exact_ppv and exact_ppv.estimate) or 0
        if shown.basis != "records":
            cases = min(
                self.rounded((exact.estimate or 0) * (self.exact.persons or 0)), self.persons
            )
            ppv = self._rounded_ppv(exact_ppv) if exact_ppv else 0
        ppv = coarse(float(min(ppv, 1, cases / max(coded, 1))))
        return {
            "positive_predictive_value": ppv if coded else None,
            "coding_sensitivity": coarse(float(min(ppv * coded / cases, 1))) if cases else None,
            "uncoded_cases": float(max(round(cases) - round(ppv * coded), 0)),
        }


def _logit(shares: Any) -> Any:
    return logit(np.clip(shares, 1e-9, 1 - 1e-9))


def _with_ends(row: EstimateRow, ends: Any, no_difference: float | None = None) -> EstimateRow:
    value = Estimate.of(ends) if no_difference is None else Contrast.against(no_difference, ends)
    return replace(row.with_value(value), standard_error=coarse(value.standard_error))


def _moved_to(row: EstimateRow, estimate: float) -> np.ndarray:
    """Give the estimate as it is shown, with the limits moved in proportion."""
    ends = row.interval.ends
    if min(ends[0], estimate) > 0:
        ends = ends * estimate / ends[0]
    return np.array([estimate, min(ends[1], estimate), max(ends[2], estimate)])


def _around(row: EstimateRow, share: float) -> EstimateRow:
    """Give the interval around a share as it is shown, to two digits."""
    if not row.is_complete:
        return replace(row, estimate=share)
    estimate, lower, upper = coarse(_moved_to(row, share).clip(max=1).tolist())
    return _with_ends(row, [estimate, lower, 1 if row.upper == 1 else upper])


def _as_persons(row: EstimateRow, persons: float, most: int) -> EstimateRow:
    """Keep a number of persons whole, so that it adds up with the figures that it follows from."""
    lower, upper = coarse(_moved_to(row, persons)[1:].clip(max=most).round().tolist())
    return _with_ends(row, [persons, min(lower, persons), max(upper, persons)])


def _contrast(
    row: EstimateRow, exact: Mapping[RowKey, EstimateRow], shown: Mapping[RowKey, EstimateRow]
) -> Iterator[EstimateRow]:
    """Move a contrast as its parts have moved, unless that leaves it undefined."""
    if not row.is_complete or not row.parts.keys() <= shown.keys():
        return
    weights = np.array(list(row.parts.values()))
    before = np.array([exact[key].estimate for key in row.parts], dtype=float)
    after = np.array([shown[key].estimate for key in row.parts], dtype=float)
    ends = row.interval.ends
    if CONTRASTS[row.quantity].scale == "difference":
        margins = np.array(coarse((ends - ends[0]).tolist()))
        moved = ends[0] + weights @ (after - before) + margins
        # A crude difference follows from the shown rates. Any other would add to what they tell.
        digits = 2 if row.quantity == "standardised_difference" else DIGITS
        yield _with_ends(row, [significant(round(each, 12), digits) for each in moved], 0)
    elif ends[0] and before.all() and after.all():
        margins = np.array(coarse((ends / ends[0]).tolist()))
        moved = ends[0] * np.exp(weights @ np.log(after / before)) * margins
        yield _with_ends(row, coarse(moved.tolist()), 1)


def _cut(row: EstimateRow) -> EstimateRow:
    """Cut an estimate to two digits. A ratio near 1, as for a year of age, keeps three decimals."""
    if row.quantity == "regression" and np.abs(row.interval.ends - 1).max() < NEAR_ONE:
        estimate, lower, upper = row.interval.ends.round(3).tolist()
    else:
        estimate, lower, upper = coarse([row.estimate, row.lower, row.upper])
    error = coarse(row.standard_error)
    return replace(row, estimate=estimate, lower=lower, upper=upper, standard_error=error)
