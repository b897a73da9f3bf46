"""The slow half of the analysis: scores, label removal and resamples. It assumes nothing."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from omop_pu.analysis import summaries
from omop_pu.analysis.coding import CodingEvidence, CodingFit, with_code_days
from omop_pu.analysis.inputs import Inputs
from omop_pu.analysis.profile import leading_features
from omop_pu.analysis.settings import Settings
from omop_pu.estimation import METHODS, RepeatCodes, Scorer, Scores
from omop_pu.estimation.inputs import carrier_counts
from omop_pu.results.models import Classifier, Leak, MethodResult
from omop_pu.stats.intervals import Interval
from omop_pu.validation import Recovery, RemovalExperiment, checks
from omop_pu.validation.checks import Check, Doubt
from omop_pu.validation.leak import find_leak
from omop_pu.validation.records import examine_records
from omop_pu.validation.recovery import favoured
from omop_pu.validation.thinning import thin_records
from omop_pu.validation.workers import Workers


@dataclass(frozen=True)
class MethodFit:
    """One method, tested by label removal. The last two are None if it failed."""

    result: MethodResult
    corrected: Interval | None = None
    """The prevalence, if every code is right."""
    slope_check: Check | None = None


@dataclass(frozen=True, eq=False)
class Fits:
    """What could be fitted. A failed check among `checks` says why the rest could not."""

    checks: tuple[Check, ...]
    logits: np.ndarray | None = None
    missed_odds: np.ndarray | None = None
    """Weights for the coded, where their repeat codes show selection."""
    testing_logits: np.ndarray | None = None
    """Of having a result of the reference test."""
    leading_names: tuple[str, ...] = ()
    carriers: np.ndarray | None = None
    """For Table 1, a column for each of `leading_names`."""
    classifier: Classifier | None = None
    methods: dict[str, MethodFit] = field(default_factory=dict)
    favoured_method: str | None = None
    coding: CodingFit | None = None
    doubts: tuple[Doubt, ...] = ()
    leak: Leak | None = None
    """Its prevalence takes every code to be right."""

    def scores(self, persons: pd.DataFrame) -> Scores:
        assert self.logits is not None
        scores = Scores(self.logits, persons["coded"].to_numpy(), weights=self.missed_odds)
        return with_code_days(scores, persons)


def fit(inputs: Inputs, settings: Settings, workers: Workers) -> Fits:
    """Score the persons and test each method. With no method, as for a year, only score them."""
    names, carriers = leading_features(inputs)
    return replace(
        _fit_labels(inputs, settings, workers),
        leading_names=names,
        carriers=carriers,
        testing_logits=fit_testing(inputs, settings, workers),
    )


def fit_testing(inputs: Inputs, settings: Settings, workers: Workers) -> np.ndarray | None:
    if "reference" not in inputs.persons:
        return None
    tested = inputs.persons["reference"].notna().to_numpy()
    if min(tested.sum(), (~tested).sum()) < checks.MIN_PERSONS:
        return None
    with threadpool_limits(1):
        run = partial(workers.fit, "Modelling who is tested")
        return Scorer().score(inputs.matrix, tested, settings.seed, run=run).logits


def _fit_labels(inputs: Inputs, settings: Settings, workers: Workers) -> Fits:
    labels = inputs.labels
    sizes = tuple(checks.size_checks(labels))
    if checks.verdict_of(sizes) == "not_estimable":
        return Fits(sizes)
    # Jobs are the only parallelism, so that sums keep one order on every machine.
    with threadpool_limits(1):
        scorer, seed = Scorer(draws=inputs.draws), settings.seed
        experiment = RemovalExperiment(inputs.matrix, labels, scorer, seed=seed, workers=workers)
        classifier = summaries.summarise_classifier(experiment.scores, inputs)
        signal = checks.score_checks(classifier.auc, labels)
        fits = Fits((*sizes, *signal), experiment.scores.logits, classifier=classifier)
        if checks.verdict_of(signal) == "not_estimable":
            return fits
        evidence = CodingEvidence(inputs, experiment.scores)
        coding = evidence.weigh(settings.seed)
        fits = replace(fits, missed_odds=evidence.weighted_scores.weights, coding=coding)
        if not settings.methods:
            return fits
        tested = {
            name: _test(name, experiment, evidence)
            if name in METHODS
            else (_test_repeat_codes(evidence, coding, inputs.min_code_days, experiment), None)
            for name in settings.methods
        }
        records = inputs.persons, inputs.matrix, inputs.features, inputs.relatives
        return replace(
            fits,
            methods={name: method for name, (method, _) in tested.items()},
            favoured_method=favoured({name: line for name, (_, line) in tested.items() if line}),
            coding=evidence.cross_check(coding, settings.seed, workers),
            doubts=examine_records(*records, experiment.scores, seed, inputs.record_counts),
            leak=_leak(inputs, experiment),
        )


def _test_repeat_codes(
    evidence: CodingEvidence, coding: CodingFit, least: int, experiment: RemovalExperiment
) -> MethodFit:
    """Removing whole labels would leave the counts' shape as it is, so the codes are thinned."""
    counter, scores = RepeatCodes(min_code_days=least), evidence.scores
    if coding.repeat_count is None or scores.code_days is None:
        return MethodFit(summaries.summarise_obstacle(counter, str(coding.obstacle)))
    line = thin_records(
        scores, scores.code_days, least, experiment.seed, experiment.workers, counter
    )
    result = summaries.summarise_method(counter.fit_scores(scores), coding.repeat_count, line)
    slope = checks.slope_check(line, thinned=True) if line else Check("slope_not_one", "not_run")
    return MethodFit(result, coding.repeat_count, slope)


def _test(
    name: str, experiment: RemovalExperiment, evidence: CodingEvidence
) -> tuple[MethodFit, Recovery | None]:
    estimator = METHODS[name](random_state=experiment.seed)
    try:
        fitted, recovery = experiment.test(estimator, estimator.display_name, evidence.missed_odds)
    except (ValueError, ArithmeticError, RuntimeError) as error:
        return MethodFit(summaries.summarise_failure(estimator, error)), None
    result = summaries.summarise_method(fitted, recovery.headline(), recovery)
    return MethodFit(result, recovery.headline(), checks.slope_check(recovery)), recovery


def _leak(inputs: Inputs, experiment: RemovalExperiment) -> Leak | None:
    leak, coded = find_leak(inputs.matrix, inputs.labels, experiment.score), inputs.labels.mean()
    if leak is None:
        return None
    return Leak(
        features=summaries.feature_labels(inputs, leak.columns),
        prevalence_without=coded + leak.alpha_without * (1 - coded),
        carriers=carrier_counts(inputs.matrix[:, leak.columns]).tolist(),
    )
