"""Restates finished results on the basis of reference answers. It needs no fit and no database."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from omop_pu.analysis import summaries
from omop_pu.analysis.answers.algorithms import judged_by_answers
from omop_pu.analysis.breakdown import Breakdown, Cell
from omop_pu.analysis.profile import profile
from omop_pu.analysis.settings import Assumptions
from omop_pu.analysis.standardised import standardised
from omop_pu.analysis.strata import Stratifier
from omop_pu.analysis.years import Year
from omop_pu.estimation.inputs import Integers
from omop_pu.results.models import (
    Basis,
    CheckRow,
    Estimate,
    Headline,
    Limits,
    MethodResult,
    Plausible,
    Prevalence,
    Range,
    RecordsOnly,
    Results,
    Stratum,
)
from omop_pu.results.warnings import notice
from omop_pu.stats.intervals import Interval
from omop_pu.validation import checks
from omop_pu.validation.answers.calibrated import CalibratedTotal
from omop_pu.validation.answers.evidence import Evidence
from omop_pu.validation.answers.risk_curve import fit_risk_curve
from omop_pu.validation.checks import Check
from omop_pu.validation.groups import factor_of, factors_of
from omop_pu.validation.plausible import TOO_WIDE
from omop_pu.validation.subgroups import Subgroup

MIN_ANSWERS = 50
WIDEST_INTERVAL = 1.5
TITLES = {"review": "Chart review", "reference": "Reference test"}
# Copies of persons narrow every interval, whatever it rests on.
FAULTS_OF_ANY_BASIS = ("duplicate_persons",)


@dataclass(frozen=True, eq=False)
class Answers:
    basis: Basis
    evidence: Evidence
    plausible: tuple[float, float]
    """The prevalence's limits, if what the basis assumes is wrong."""
    checks: Sequence[Check]


def groupings(persons: pd.DataFrame, assumed: Assumptions) -> tuple[list[Integers], list[Integers]]:
    """Each person's group in every factor, and in every crossing that is reported."""
    factors = factors_of(persons, assumed.strata.age_groups)
    crossed = [list(map(factor_of, by)) for by in assumed.by if len(by) > 1 and "year" not in by]
    groups, crossings = (
        [factors.groupby(names, observed=True).ngroup().to_numpy() for names in each]
        for each in (list(factors), crossed)
    )
    return groups, crossings


def calibrated(
    results: Results, persons: pd.DataFrame, answers: Answers, assumed: Assumptions
) -> tuple[Results, pd.DataFrame]:
    """Only the years keep their estimates from records alone."""
    tally, basis = answers.evidence.tally, answers.basis
    found, model = tally.prevalence(), _model(persons, answers.evidence, assumed)
    assert found is not None
    own = [*answers.checks, checks.precision_check(found, WIDEST_INTERVAL)]
    own += [Check(w.code, "failed", w) for w in results.warnings if w.code in FAULTS_OF_ANY_BASIS]
    # The answers, or the study's assumption, have already said how many of the coded are cases.
    lower, upper = answers.plausible
    stretch = lower / (found.lower or 1), upper / found.upper
    stratifier = _Stratifier(_without_years(assumed), own, basis=basis, stretch=stretch)
    total = model.subgroup(np.arange(len(persons)))
    breakdown = Breakdown(persons, assumed.strata.age_groups, total, model)
    strata, before = stratifier.results(breakdown, []), results.prevalence

    uncoded = tally.of(slice(1, None)).prevalence() or Interval(0, 0, 0)
    prevalence = stratifier.summarise(
        total, found, tally.sensitivity(), uncoded.scaled(total.persons - total.coded)
    )
    standard = assumed.strata.standard_population
    changes: dict[str, object] = {
        "from_records": before.from_records,
        "positive_predictive_value": before.positive_predictive_value,
        "standardised": standardised(breakdown, {}, prevalence, standard, assumed.min_age),
    }
    if before.plausible and prevalence.plausible:
        gammas = {
            name: getattr(before.plausible, name) for name in ("headline_gamma", "gamma", "curve")
        }
        changes["plausible"] = prevalence.plausible.model_copy(update=gammas)
    persons = persons.assign(probability=model.probabilities)
    superseded = {row.code for row in results.checks}
    method = MethodResult(
        display_name=TITLES[basis],
        alpha=uncoded.estimate,
        prevalence=found.estimate,
        corrected=Estimate.model_validate(found),
    )
    return results.model_copy(
        update={
            "prevalence": prevalence.model_copy(update=changes),
            "verdict": checks.verdict_of(own),
            "checks": [CheckRow(code=c.code, status=c.status, basis=basis) for c in own]
            + [row for row in results.checks if row.code not in {c.code for c in own}],
            "warnings": checks.warnings_of(own)
            + [warning for warning in results.warnings if warning.code not in superseded],
            "records_only": results.records_only or _records_only(results),
            "methods": results.methods | {basis: method},
            "strata": _merged(results.strata, strata.strata),
            "differences": strata.differences
            + [row for row in results.differences if "year" in row.levels],
            "characteristics": summaries.characteristics(breakdown.by_each_factor(), 1),
            "profile": profile(persons),
            "algorithms": judged_by_answers(persons, model, basis),
        }
    ), persons


def _model(persons: pd.DataFrame, evidence: Evidence, assumed: Assumptions) -> CalibratedTotal:
    coded = persons["coded"].to_numpy(dtype=bool)
    groups, crossings = ([x[~coded] for x in each] for each in groupings(persons, assumed))
    scores = [
        persons[name].to_numpy()[~coded] for name in ("score", "testing_score") if name in persons
    ]
    used = ~coded[evidence.rows]
    rows = (np.cumsum(~coded) - 1)[evidence.rows[used]]
    size = int((~coded).sum())
    curve = fit_risk_curve(scores, groups, crossings, size, rows, evidence.answers[used])
    return CalibratedTotal(coded, evidence, curve)


def _without_years(assumed: Assumptions) -> Assumptions:
    by = tuple(names for names in assumed.strata.by if "year" not in names)
    return replace(assumed, ppv=1.0, strata=assumed.strata.model_copy(update={"by": by}))


def _records_only(results: Results) -> RecordsOnly:
    codes, plausible = {row.code for row in results.checks}, results.prevalence.plausible
    return RecordsOnly(
        verdict=results.verdict,
        plausible=Range(lower=plausible.lower, upper=plausible.upper) if plausible else None,
        warnings=[warning for warning in results.warnings if warning.code in codes],
    )


def _merged(before: Sequence[Stratum], now: Sequence[Stratum]) -> list[Stratum]:
    """In the order of `before`, each beside its estimate from records alone."""
    new, merged = {frozenset(row.levels.items()): row for row in now}, []
    for row in before:
        if found := new.get(frozenset(row.levels.items())):
            kept = {"from_records", "positive_predictive_value"}
            prevalence = found.prevalence.model_copy(
                update={name: getattr(row.prevalence, name) for name in kept}
            )
            merged.append(found.model_copy(update={"prevalence": prevalence}))
        else:
            warnings = list(dict.fromkeys([*row.warnings, notice("not_calibrated")]))
            merged.append(row.model_copy(update={"warnings": warnings}))
    return merged


@dataclass(frozen=True, eq=False)
class _Stratifier(Stratifier):
    basis: Basis = "review"
    stretch: tuple[float, float] = (1, 1)
    """The total's plausible limits over its 95% limits."""
    widest_interval: ClassVar[float] = WIDEST_INTERVAL

    def prevalence(self, breakdown: Breakdown, cell: Cell, year: Year | None) -> Prevalence:
        if not (group := cell.group).estimable or group.covariance is None:
            return Prevalence(coded=Estimate.model_validate(group.coded_prevalence))
        share = replace(group, coded_cases=0.0, covariance=group.covariance * np.diag([0, 1]))
        uncoded = share.prevalence.scaled(group.persons) if group.uncoded > 1e-9 else None
        return self.summarise(group, group.prevalence, group.sensitivity, uncoded)

    def summarise(
        self,
        group: Subgroup,
        found: Interval,
        sensitivity: Interval | None,
        uncoded: Interval | None,
    ) -> Prevalence:
        lower, upper = self.stretch[0] * found.lower, min(1.0, self.stretch[1] * found.upper)
        below, above = group.persons * (found.lower - lower), group.persons * (upper - found.upper)
        return Prevalence(
            coded=Estimate.model_validate(group.coded_prevalence),
            corrected=Headline(**vars(found), method=self.basis, basis=self.basis),
            plausible=Plausible(
                lower=lower,
                upper=upper,
                too_wide=upper > TOO_WIDE * lower,
                headline_gamma=0,
                gamma=0,
                curve=[],
            ),
            coding_sensitivity=sensitivity.estimate if sensitivity else None,
            coding_sensitivity_interval=Limits.model_validate(sensitivity) if sensitivity else None,
            coding_sensitivity_plausible=Range(
                lower=sensitivity.lower * found.upper / upper,
                upper=min(1.0, sensitivity.upper / (self.stretch[0] or 1)),
            )
            if sensitivity
            else None,
            uncoded_cases=Estimate.model_validate(uncoded) if uncoded else None,
            uncoded_cases_plausible=Range(
                lower=max(0, uncoded.lower - below), upper=uncoded.upper + above
            )
            if uncoded
            else None,
        )
