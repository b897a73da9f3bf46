"""The quick half of the analysis: from fits and assumptions to the headline and its strata."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

import pandas as pd
import xgboost
from scipy.special import expit
from threadpoolctl import threadpool_limits

from omop_pu.analysis import summaries
from omop_pu.analysis.answers.algorithms import judged_by_model
from omop_pu.analysis.answers.reference import with_reference
from omop_pu.analysis.answers.review import review_plan, undrawn_sample
from omop_pu.analysis.breakdown import Breakdown
from omop_pu.analysis.coding import CodingFit
from omop_pu.analysis.fit import Fits
from omop_pu.analysis.headline import leading_method, range_rule
from omop_pu.analysis.profile import CARRIES, profile
from omop_pu.analysis.settings import Assumptions, Settings
from omop_pu.analysis.standardised import standardised
from omop_pu.analysis.strata import Stratifier
from omop_pu.analysis.years import Year
from omop_pu.estimation import ESTIMATORS, PULSCAR, RocMixture, Scores
from omop_pu.estimation.calibration import calibrate_to_sum
from omop_pu.results.models import (
    CheckRow,
    Coding,
    Counts,
    Estimate,
    Leak,
    MethodResult,
    Prevalence,
    Results,
    Stratum,
)
from omop_pu.stats.intervals import Interval
from omop_pu.validation import bias_checks, checks
from omop_pu.validation.checks import Check, Doubt
from omop_pu.validation.gamma import gamma_curve
from omop_pu.validation.groups import estimable_groups
from omop_pu.validation.plausible import RangeRule
from omop_pu.validation.subgroups import counted_subgroup, subgroup_from_headline

PACKAGES = ("omop-pu", "numpy", "scipy", "scikit-learn", "statsmodels", "sqlglot")
MIXTURE = "roc_mixture"
CHECK_ORDER = (
    "too_few_coded",
    "too_few_unlabelled",
    "no_signal",
    "headline_failed",
    "label_leak",
    "selective_coding",
    "rule_out_codes",
    "weak_signal",
    "slope_not_one",
    "methods_disagree",
)


@threadpool_limits.wrap(limits=1)
def estimate(
    name: str,
    persons: pd.DataFrame,
    counts: Counts,
    fits: Fits,
    settings: Settings,
    assumed: Assumptions,
    years: Sequence[Year] = (),
) -> tuple[Results, pd.DataFrame]:
    """The results, and the persons with their `score` and `probability`."""
    if fits.carriers is not None:
        carried = zip(fits.leading_names, fits.carriers.T.astype("int8"), strict=True)
        persons = persons.assign(**{CARRIES + name: column for name, column in carried})
    headline = _headline(fits, settings)
    found = _from_records(persons, fits, headline, settings.seed, assumed)
    done = {check.code: check for check in (*fits.checks, *found.checks)}
    every = [done.get(code, Check(code, "not_run")) for code in CHECK_ORDER]
    every = [check for check in done.values() if check.code not in CHECK_ORDER] + every

    stratifier = Stratifier(
        assumed, every, settings.headline, settings.seed, found.rule, found.doubts
    )
    strata = stratifier.results(found.breakdown, years)
    standard = assumed.strata.standard_population
    in_standard = standardised(found.breakdown, {}, found.prevalence, standard, assumed.min_age)
    results = Results(
        name=name,
        population=counts.population,
        attrition=counts.attrition,
        codes_by_year=counts.codes_by_year,
        warnings=checks.warnings_of(every) + counts.warnings,
        verdict=checks.verdict_of(every),
        checks=[CheckRow.model_validate(check) for check in every],
        prevalence=found.prevalence.model_copy(update={"standardised": in_standard}),
        methods=_methods(fits, persons, headline, strata.strata),
        headline_named=settings.headline is not None,
        favoured_method=fits.favoured_method,
        coding=found.coding,
        leak=found.leak,
        classifier=fits.classifier,
        strata=strata.strata,
        differences=strata.differences,
        trends=strata.trends,
        characteristics=summaries.characteristics(found.breakdown.by_each_factor(), assumed.ppv),
        profile=profile(found.persons),
        algorithms=judged_by_model(found.persons, found.prevalence),
        review_plan=review_plan(undrawn_sample(found.persons)),
        seed=settings.seed,
        versions={each: version(each) for each in PACKAGES} | {"xgboost": xgboost.__version__},
    )
    persons = found.persons
    if fits.testing_logits is not None:
        persons = persons.assign(testing_score=expit(fits.testing_logits))
    return (
        with_reference(results, persons, assumed) if "reference" in persons else (results, persons)
    )


@dataclass(frozen=True, eq=False)
class _Total:
    persons: pd.DataFrame
    breakdown: Breakdown
    prevalence: Prevalence
    checks: Sequence[Check] = ()
    coding: Coding | None = None
    leak: Leak | None = None
    rule: RangeRule | None = None
    doubts: Sequence[float] = ()


def _headline(fits: Fits, settings: Settings) -> str:
    found = {key: fit.corrected.estimate for key, fit in fits.methods.items() if fit.corrected}
    return settings.headline or leading_method(fits.coding or CodingFit(), found)


def _from_records(
    persons: pd.DataFrame, fits: Fits, headline: str, seed: int, assumed: Assumptions
) -> _Total:
    labels, ages, ppv = persons["coded"].to_numpy(bool), assumed.strata.age_groups, assumed.ppv
    found, method = [], fits.methods.get(headline)
    if fits.logits is not None:
        persons = persons.assign(score=expit(fits.logits))
    if method:
        title, error = method.result.display_name, method.result.error
        found.append(checks.judged("headline_failed", bool(error), method=title, error=error))
    if not (method and (as_coded := method.corrected) and method.slope_check and fits.coding):
        total = counted_subgroup(labels)
        counted = Prevalence(coded=Estimate.model_validate(total.coded_prevalence))
        return _Total(persons, Breakdown(persons, ages, total, None), counted, found)

    scores, total = fits.scores(persons), subgroup_from_headline(labels, as_coded)
    breakdown = Breakdown.estimated(persons, ages, total, scores, headline, seed)
    coding, coding_checks = fits.coding.judge(estimable_groups(breakdown.by_each_factor()))
    doubts, leak = list(fits.doubts), fits.leak
    if leak and (without := leak.prevalence_without):
        leak = leak.model_copy(update={"prevalence_without": ppv * without})
        check = bias_checks.leak_check(leak.features, ppv * without)
        doubts.append(Doubt(check, without / as_coded.estimate))
    else:
        found.append(Check("label_leak", "passed"))
    if fits.coding.obstacle in ("copied", "too_low"):
        doubts.append(Doubt(checks.warned("codes_copied_forward")))
    found += [
        *(doubt.stated(ppv * as_coded.estimate) for doubt in doubts),
        *coding_checks,
        method.slope_check,
    ]
    found.append(_agreement(as_coded, scores, headline, ppv))

    factors = [doubt.factor for doubt in doubts]
    rule, mixture = range_rule(fits.coding, as_coded.estimate, factors), fits.methods.get(MIXTURE)
    anchor = mixture.corrected.estimate if mixture and mixture.corrected else None
    curve = gamma_curve(scores, assumed.gamma, anchor)
    prevalence = summaries.summarise_prevalence(total, as_coded, headline, rule, curve, ppv)
    alpha = total.uncoded / (total.persons - total.coded)
    probabilities = calibrate_to_sum(_like_the_uncoded(scores, headline), alpha, seed)
    persons = persons.assign(probability=ppv * probabilities)
    return _Total(persons, breakdown, prevalence, found, coding, leak, rule, factors)


def _like_the_uncoded(scores: Scores, headline: str) -> Scores:
    """With the coded weighted as the headline's method takes the uncoded cases to be."""
    if headline == "repeat_codes" and (days := scores.code_days) is not None:
        return replace(scores, weights=(days == days[scores.labels].min()).astype(float))
    return scores if headline == MIXTURE else replace(scores, weights=None)


def _agreement(as_coded: Interval, scores: Scores, headline: str, ppv: float) -> Check:
    others = {
        method.display_name: ppv * method().fit_scores(scores).prevalence_
        for method in (RocMixture, PULSCAR)
        if method is not ESTIMATORS[headline]
    }
    return bias_checks.agreement_check(as_coded.scaled(ppv), others)


def _methods(
    fits: Fits, persons: pd.DataFrame, headline: str, strata: Sequence[Stratum]
) -> dict[str, MethodResult]:
    methods = {key: each.result for key, each in fits.methods.items()}
    if "code_days" not in persons and headline != "repeat_codes":
        methods.pop("repeat_codes", None)
    # Years use the mixture even where the period does not.
    used = {found.method for each in strata if (found := each.prevalence.corrected)}
    if MIXTURE in used - methods.keys():
        fitted = RocMixture().fit_scores(fits.scores(persons))
        methods[MIXTURE] = summaries.summarise_method(fitted, None, None)
    return methods
