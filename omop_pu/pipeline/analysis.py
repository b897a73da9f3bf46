"""From a matrix and its labels to results: scores, estimates, validation and the verdict."""

from dataclasses import astuple
from functools import cached_property
from importlib.metadata import version
from typing import Any

import xgboost
from threadpoolctl import threadpool_limits

from omop_pu.estimation import METHODS, PULSCAR, RocMixture, Scores
from omop_pu.estimation.calibration import calibrate_to_sum
from omop_pu.notice import Notice
from omop_pu.pipeline import summaries
from omop_pu.pipeline.coding import CodingEvidence
from omop_pu.pipeline.run import Inputs, Run
from omop_pu.pipeline.settings import Settings
from omop_pu.progress import Progress
from omop_pu.report.results import (
    CheckRow,
    Counts,
    Estimate,
    Headline,
    Leak,
    MethodResult,
    Plausible,
    Prevalence,
)
from omop_pu.report.wording import METHOD_NAMES
from omop_pu.validation import Recovery, RemovalExperiment, bias_checks, checks
from omop_pu.validation.intervals import Interval, proportion_interval
from omop_pu.validation.leak import find_leak
from omop_pu.validation.plausible import plausible_range
from omop_pu.validation.recovery import favoured
from omop_pu.validation.workers import Workers

PACKAGES = ("omop-pu", "numpy", "scipy", "scikit-learn", "sqlglot")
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


def analyse(
    inputs: Inputs,
    counts: Counts,
    settings: Settings,
    progress: Progress,
    *,
    workers: Workers | None = None,
    **context: Any,
) -> Run:
    """`context` gives the results' fields that describe the question and the data's source."""
    analysis = _Analysis(inputs, settings, workers or Workers(settings.jobs, progress))
    # Jobs are the only parallelism, so that sums keep one order on every machine.
    with threadpool_limits(1):
        for stage in (
            analysis.check_sizes,
            analysis.score,
            analysis.estimate,
            analysis.examine_coding,
            analysis.correct,
        ):
            stage()
            if checks.verdict_of(analysis.checks) == "not_estimable":
                break
    return analysis.finish(counts, context)


class _Analysis:
    """Each stage adds to `checks`, and to `found`, which holds fields of the results."""

    def __init__(self, inputs: Inputs, settings: Settings, workers: Workers) -> None:
        self.inputs, self.settings = inputs, settings
        self.persons = inputs.persons.copy()
        self.labels = self.persons["coded"].to_numpy(dtype=bool)
        self.experiment = RemovalExperiment(
            inputs.matrix, self.labels, seed=settings.seed, workers=workers
        )
        self.coded = proportion_interval(int(self.labels.sum()), len(self.labels))
        self.found: dict[str, Any] = {"prevalence": Prevalence(coded=Estimate(**vars(self.coded)))}
        self.checks: list[checks.Check] = []
        self.recoveries: dict[str, Recovery] = {}

    @cached_property
    def evidence(self) -> CodingEvidence:
        return CodingEvidence(self.inputs, self.experiment.scores)

    def check_sizes(self) -> None:
        self.checks += checks.size_checks(self.labels)

    def score(self) -> None:
        scores = self.experiment.scores
        self.persons["score"] = scores.probabilities
        self.found["classifier"] = classifier = summaries.summarise_classifier(scores, self.inputs)
        self.checks.append(signal := checks.signal_check(classifier.auc, self.labels))
        if signal.status == "passed":
            self.checks.append(checks.strength_check(classifier.auc, self.labels))

    def estimate(self) -> None:
        methods = {name: self._test(name) for name in self.settings.methods}
        self.found |= {"methods": methods, "favoured_method": favoured(self.recoveries)}
        failure = methods[self.settings.headline].error
        message = (
            f"{METHOD_NAMES[self.settings.headline]} gave no estimate. {failure} "
            "Choose another headline method."
        )
        self.checks.append(checks.judged("headline_failed", failure is not None, message))

    def examine_coding(self) -> None:
        coding, found_checks = self.evidence.examine(self.settings.seed, self.experiment.workers)
        self.found["coding"] = coding
        self.checks += found_checks
        names, without = [], None
        if leak := find_leak(self.inputs.matrix, self.labels, self.experiment.score):
            names = summaries.feature_labels(self.inputs, leak.columns)
            without = self._prevalence(leak.alpha_without) * self.settings.ppv
            self.found["leak"] = Leak(features=names, prevalence_without=without)
        self.checks.append(bias_checks.leak_check(names, without))

    def correct(self) -> None:
        name, ppv = self.settings.headline, self.settings.ppv
        recovery = self.recoveries[name]
        as_coded = recovery.headline()
        # Wrong codes dilute the coded with non-cases, which scales every count of cases alike.
        headline = Interval(*(ppv * value for value in astuple(as_coded)))
        scores = self._scores_for(name)
        plausible = plausible_range(scores, as_coded, self.settings.gamma).scaled(ppv)
        if leak := self.found.get("leak"):
            plausible = plausible.reaching(
                leak.prevalence_without * headline.upper / headline.estimate
            )
        self.found["prevalence"] = Prevalence(
            coded=self.found["prevalence"].coded,
            corrected=Headline(**vars(headline), method=name),
            plausible=Plausible.model_validate(plausible),
            coding_sensitivity=self.coded.estimate / as_coded.estimate,
            positive_predictive_value=ppv,
        )
        alpha = (as_coded.estimate - self.coded.estimate) / (1 - self.coded.estimate)
        self.persons["probability"] = ppv * calibrate_to_sum(scores, alpha, self.settings.seed)

        others = {
            METHOD_NAMES[other]: ppv * method().fit_scores(self._scores_for(other)).prevalence_
            for other, method in (("roc_mixture", RocMixture), ("pulscar", PULSCAR))
            if other != name
        }
        self.checks += [checks.slope_check(recovery), bias_checks.agreement_check(headline, others)]

    def finish(self, counts: Counts, context: dict[str, Any]) -> Run:
        done = {check.code: check for check in self.checks}
        every = [done.get(code, checks.Check(code, "not_run")) for code in CHECK_ORDER]
        warnings = [Notice(check.code, check.message) for check in every if check.message]
        return Run(
            **context,
            **self.found,
            population=counts.population,
            attrition=counts.attrition,
            warnings=warnings + counts.warnings,
            verdict=checks.verdict_of(every),
            checks=[CheckRow.model_validate(check) for check in every],
            seed=self.settings.seed,
            versions={name: version(name) for name in PACKAGES} | {"xgboost": xgboost.__version__},
            inputs=self.inputs,
            persons=self.persons,
        )

    def _test(self, name: str) -> MethodResult:
        estimator = METHODS[name](random_state=self.settings.seed)
        try:
            fitted, self.recoveries[name] = self.experiment.test(
                estimator, METHOD_NAMES[name], self.evidence.missed_odds
            )
        except (ValueError, ArithmeticError, RuntimeError) as error:
            return MethodResult(error=str(error).partition("\n")[0])
        return summaries.summarise_method(fitted, self.recoveries[name])

    def _scores_for(self, name: str) -> Scores:
        weighted = getattr(METHODS[name], "uses_weights", False)
        return self.evidence.weighted_scores if weighted else self.experiment.scores

    def _prevalence(self, alpha: float) -> float:
        return self.coded.estimate + alpha * (1 - self.coded.estimate)
