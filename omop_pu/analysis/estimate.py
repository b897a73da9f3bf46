"""The quick half of the analysis: from fits and assumptions to the headline and its strata."""

from collections.abc import Sequence
from importlib.metadata import version

import pandas as pd
import xgboost
from threadpoolctl import threadpool_limits

from omop_pu.analysis import summaries
from omop_pu.analysis.breakdown import Breakdown
from omop_pu.analysis.fit import Fits
from omop_pu.analysis.settings import Assumptions, Settings
from omop_pu.analysis.standardised import standardised
from omop_pu.analysis.strata import Stratifier
from omop_pu.analysis.years import Year
from omop_pu.estimation import METHODS, PULSCAR, RocMixture, Scores
from omop_pu.estimation.calibration import calibrate_to_sum
from omop_pu.results.models import CheckRow, Counts, Estimate, Prevalence, Results
from omop_pu.stats.intervals import Interval
from omop_pu.validation import bias_checks, checks
from omop_pu.validation.checks import Check
from omop_pu.validation.groups import estimable_groups
from omop_pu.validation.subgroups import EstimatedTotal, counted_subgroup, subgroup_from_headline

PACKAGES = ("omop-pu", "numpy", "scipy", "scikit-learn", "statsmodels", "sqlglot")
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
    labels, method = persons["coded"].to_numpy(dtype=bool), fits.methods.get(settings.headline)
    as_coded = method.corrected if method else None
    breakdown = _breakdown(persons, fits, as_coded, settings, assumed)
    total, by_factor = breakdown.by()[()].group, breakdown.by_each_factor()

    found, coding, leak, leak_factor = list(fits.checks), None, None, 1.0
    prevalence = Prevalence(coded=Estimate.model_validate(total.coded_prevalence))
    if fits.logits is not None:
        persons = persons.assign(score=fits.scores(labels).probabilities)
    if method:
        title, error = method.result.display_name, method.result.error
        found.append(checks.judged("headline_failed", not as_coded, method=title, error=error))
    if method and as_coded and method.slope_check and fits.coding:
        scores = fits.scores(labels, getattr(METHODS[settings.headline], "uses_weights", False))
        found.append(Check("label_leak", "passed"))
        if fits.leak:
            without = fits.leak.prevalence_without or 0.0
            leak_factor = without / as_coded.estimate
            leak = fits.leak.model_copy(update={"prevalence_without": assumed.ppv * without})
            found.append(bias_checks.leak_check(leak.features, leak.prevalence_without))
        prevalence = summaries.summarise_prevalence(
            total, as_coded, scores, settings.headline, assumed, leak_factor
        )
        alpha = (as_coded.estimate - labels.mean()) / (1 - labels.mean())
        persons["probability"] = assumed.ppv * calibrate_to_sum(scores, alpha, settings.seed)
        coding, coding_checks = fits.coding.judge(estimable_groups(by_factor))
        agreement = _agreement(as_coded, fits.scores(labels), settings.headline, assumed.ppv)
        found += [*coding_checks, method.slope_check, agreement]

    done = {check.code: check for check in found}
    every = [done.get(code, Check(code, "not_run")) for code in CHECK_ORDER]
    strata = Stratifier(assumed, settings.seed, every, leak_factor).results(breakdown, years)
    standard = assumed.strata.standard_population
    in_standard = standardised(breakdown, {}, prevalence, standard, assumed.min_age)
    results = Results(
        name=name,
        population=counts.population,
        attrition=counts.attrition,
        warnings=checks.warnings_of(every) + counts.warnings,
        verdict=checks.verdict_of(every),
        checks=[CheckRow.model_validate(check) for check in every],
        prevalence=prevalence.model_copy(update={"standardised": in_standard}),
        methods={key: each.result for key, each in fits.methods.items()},
        favoured_method=fits.favoured_method,
        coding=coding,
        leak=leak,
        classifier=fits.classifier,
        strata=strata.strata,
        differences=strata.differences,
        trends=strata.trends,
        characteristics=summaries.characteristics(by_factor, assumed.ppv),
        seed=settings.seed,
        versions={each: version(each) for each in PACKAGES} | {"xgboost": xgboost.__version__},
    )
    return results, persons


def _breakdown(
    persons: pd.DataFrame,
    fits: Fits,
    as_coded: Interval | None,
    settings: Settings,
    assumed: Assumptions,
) -> Breakdown:
    labels = persons["coded"].to_numpy(dtype=bool)
    if as_coded is None:
        return Breakdown(persons, assumed.strata.age_groups, counted_subgroup(labels), None)
    total = subgroup_from_headline(labels, as_coded)
    error = total.cases[1] * total.persons / max(total.uncoded, 1)
    other_error = 0.0 if settings.headline == "roc_mixture" else error
    model = EstimatedTotal(fits.scores(labels), total.uncoded, settings.seed, other_error)
    return Breakdown(persons, assumed.strata.age_groups, total, model)


def _agreement(as_coded: Interval, scores: Scores, headline: str, ppv: float) -> Check:
    others = {
        method.display_name: ppv * method().fit_scores(scores).prevalence_
        for method in (RocMixture, PULSCAR)
        if method is not METHODS[headline]
    }
    return bias_checks.agreement_check(as_coded.scaled(ppv), others)
