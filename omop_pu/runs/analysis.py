"""From a matrix and its labels to results: scores, estimates, validation and the verdict."""

from functools import cached_property
from importlib.metadata import version
from typing import Any

import xgboost
from joblib import delayed
from threadpoolctl import threadpool_limits

from omop_pu.analysis import summaries
from omop_pu.analysis.breakdown import Breakdown
from omop_pu.analysis.coding import CodingEvidence
from omop_pu.analysis.inputs import Inputs
from omop_pu.analysis.settings import Settings
from omop_pu.analysis.standardised import standardised
from omop_pu.analysis.strata import Stratifier
from omop_pu.core.progress import Progress
from omop_pu.estimation import METHODS, PULSCAR, RocMixture, Scores
from omop_pu.estimation.calibration import calibrate_to_sum
from omop_pu.estimation.inputs import carrier_counts
from omop_pu.results.models import (
    CheckRow,
    Counts,
    Estimate,
    Leak,
    MethodResult,
    Prevalence,
)
from omop_pu.runs.run import Run
from omop_pu.stats.intervals import Interval, proportion_interval
from omop_pu.validation import Recovery, RemovalExperiment, bias_checks, checks
from omop_pu.validation.groups import estimable_groups
from omop_pu.validation.leak import find_leak
from omop_pu.validation.parts import Whole, part_from_headline, unscored_part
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
        analysis.stratify()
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
        self.leak_factor = 1.0

    @cached_property
    def evidence(self) -> CodingEvidence:
        return CodingEvidence(self.inputs, self.experiment.scores)

    @cached_property
    def as_coded(self) -> Interval:
        """The headline, if every code is right."""
        return self.recoveries[self.settings.headline].headline()

    @cached_property
    def breakdown(self) -> Breakdown:
        total, whole = unscored_part(self.labels), None
        if checks.verdict_of(self.checks) != "not_estimable":
            total = part_from_headline(self.labels, self.as_coded)
            error = total.cases[1] * total.persons / max(total.uncoded, 1)
            other_error = 0.0 if self.settings.headline == "roc_mixture" else error
            scores = self.evidence.weighted_scores
            whole = Whole(scores, total.uncoded, self.settings.seed, other_error)
        return Breakdown(self.inputs.persons, self.settings.strata.age_groups, total, whole)

    def check_sizes(self) -> None:
        self.checks += checks.size_checks(self.labels)

    def score(self) -> None:
        scores = self.experiment.scores
        self.persons["score"] = scores.probabilities
        self.found["classifier"] = classifier = summaries.summarise_classifier(scores, self.inputs)
        self.checks += checks.score_checks(classifier.auc, self.labels)

    def estimate(self) -> None:
        methods = {name: self._test(name) for name in self.settings.methods}
        self.found |= {"methods": methods, "favoured_method": favoured(self.recoveries)}
        failure = methods[self.settings.headline].error
        message = (
            f"{METHODS[self.settings.headline].display_name} gave no estimate. {failure} "
            "Choose another headline method."
        )
        self.checks.append(checks.judged("headline_failed", failure is not None, message))

    def examine_coding(self) -> None:
        workers = self.experiment.workers
        [parts] = workers.run("Comparing groups", [delayed(self.breakdown.by_each_factor)()])
        by_group = estimable_groups(parts)
        coding, found_checks = self.evidence.examine(by_group, self.settings.seed, workers)
        self.found["coding"] = coding
        self.checks += found_checks
        names, without = [], None
        if leak := find_leak(self.inputs.matrix, self.labels, self.experiment.score):
            names = summaries.feature_labels(self.inputs, leak.columns)
            without = self._prevalence(leak.alpha_without) * self.settings.ppv
            carriers = carrier_counts(self.inputs.matrix[:, leak.columns]).tolist()
            self.found["leak"] = Leak(features=names, prevalence_without=without, carriers=carriers)
            self.leak_factor = self._prevalence(leak.alpha_without) / self.as_coded.estimate
        self.checks.append(bias_checks.leak_check(names, without))

    def correct(self) -> None:
        name, ppv = self.settings.headline, self.settings.ppv
        as_coded, scores = self.as_coded, self._scores_for(name)
        self.found["prevalence"] = summaries.summarise_prevalence(
            self.breakdown.by()[()].part, as_coded, scores, name, self.settings, self.leak_factor
        )
        alpha = (as_coded.estimate - self.coded.estimate) / (1 - self.coded.estimate)
        self.persons["probability"] = ppv * calibrate_to_sum(scores, alpha, self.settings.seed)

        others = {
            METHODS[other].display_name: ppv
            * method().fit_scores(self._scores_for(other)).prevalence_
            for other, method in (("roc_mixture", RocMixture), ("pulscar", PULSCAR))
            if other != name
        }
        self.checks += [
            checks.slope_check(self.recoveries[name]),
            bias_checks.agreement_check(as_coded.scaled(ppv), others),
        ]

    def stratify(self) -> None:
        settings, breakdown, total = self.settings, self.breakdown, self.found["prevalence"]
        standard = settings.strata.standard_population
        in_standard = standardised(breakdown, {}, total, standard, settings.min_age)
        self.found |= {
            "prevalence": total.model_copy(update={"standardised": in_standard}),
            "characteristics": summaries.characteristics(breakdown.by_each_factor(), settings.ppv),
        }
        if settings.strata.by:
            stratifier = Stratifier(settings, self._every_check(), self.leak_factor)
            task = delayed(stratifier.results)(breakdown, self.inputs.years)
            self.found |= self.experiment.workers.run("Estimating the strata", [task])[0]

    def finish(self, counts: Counts, context: dict[str, Any]) -> Run:
        every = self._every_check()
        return Run(
            **context,
            **self.found,
            population=counts.population,
            attrition=counts.attrition,
            warnings=summaries.notices(every) + counts.warnings,
            verdict=checks.verdict_of(every),
            checks=[CheckRow.model_validate(check) for check in every],
            seed=self.settings.seed,
            versions={name: version(name) for name in PACKAGES} | {"xgboost": xgboost.__version__},
            inputs=self.inputs,
            persons=self.persons,
        )

    def _every_check(self) -> list[checks.Check]:
        done = {check.code: check for check in self.checks}
        return [done.get(code, checks.Check(code, "not_run")) for code in CHECK_ORDER]

    def _test(self, name: str) -> MethodResult:
        estimator = METHODS[name](random_state=self.settings.seed)
        try:
            fitted, self.recoveries[name] = self.experiment.test(
                estimator, METHODS[name].display_name, self.evidence.missed_odds
            )
        except (ValueError, ArithmeticError, RuntimeError) as error:
            return MethodResult(error=str(error).partition("\n")[0])
        return summaries.summarise_method(fitted, self.recoveries[name])

    def _scores_for(self, name: str) -> Scores:
        weighted = getattr(METHODS[name], "uses_weights", False)
        return self.evidence.weighted_scores if weighted else self.experiment.scores

    def _prevalence(self, alpha: float) -> float:
        return self.coded.estimate + alpha * (1 - self.coded.estimate)
