"""Reduces fits and scores to the aggregates that the results hold."""

from collections.abc import Iterable, Mapping

import numpy as np

from omop_pu.analysis.inputs import Inputs
from omop_pu.analysis.settings import Settings
from omop_pu.core.notice import Notice
from omop_pu.estimation import AlphaEstimator, Scores
from omop_pu.estimation.inputs import Integers, carrier_counts
from omop_pu.results.models import (
    Characteristic,
    Classifier,
    Estimate,
    FeatureRow,
    Headline,
    LabelRemoval,
    MethodResult,
    Plausible,
    Prevalence,
    Range,
    RemovalPoint,
    ScoreBin,
)
from omop_pu.stats.intervals import Interval
from omop_pu.validation import Recovery
from omop_pu.validation.checks import Check, coded_auc
from omop_pu.validation.parts import Part
from omop_pu.validation.plausible import plausible_range

SCORE_BINS = 20
TOP_FEATURES = 15


def notices(found: Iterable[Check]) -> list[Notice]:
    """The first message for each code."""
    messages: dict[str, str] = {}
    for check in found:
        if check.message:
            messages.setdefault(check.code, check.message)
    return [Notice(*each) for each in messages.items()]


def summarise_prevalence(
    part: Part,
    as_coded: Interval,
    scores: Scores,
    method: str,
    settings: Settings,
    leak_factor: float,
) -> Prevalence:
    """`as_coded` takes every code to be right. `scores` carry the weights that it used."""
    # Wrong codes dilute the coded with non-cases, which scales every count of cases alike.
    headline = as_coded.scaled(settings.ppv)
    plausible = plausible_range(scores, as_coded, settings.gamma).scaled(settings.ppv)
    return Prevalence(
        coded=Estimate.model_validate(part.coded_prevalence),
        corrected=Headline(**vars(headline), method=method),
        plausible=Plausible.model_validate(plausible.reaching(leak_factor * headline.upper)),
        coding_sensitivity=part.sensitivity.estimate,
        coding_sensitivity_interval=Range.model_validate(part.sensitivity),
        positive_predictive_value=settings.ppv,
    )


def characteristics(parts: Mapping[str, Mapping[str, Part]], ppv: float) -> list[Characteristic]:
    return [
        Characteristic(
            factor=factor,
            level=level,
            persons=part.persons,
            coded=part.coded,
            uncoded_cases=ppv * part.uncoded if part.estimable else None,
        )
        for factor, levels in parts.items()
        for level, part in levels.items()
    ]


def summarise_method(fitted: AlphaEstimator, recovery: Recovery) -> MethodResult:
    trials = recovery.trials
    points = [
        RemovalPoint(repeat=repeat, removed=removed, uncoded=uncoded)
        for repeat, removed, uncoded in zip(
            trials.repeats, trials.removed, trials.uncoded, strict=True
        )
    ]
    line = {name: getattr(recovery, name) for name in LabelRemoval.model_fields if name != "points"}
    return MethodResult(
        alpha=fitted.alpha_,
        prevalence=fitted.prevalence_,
        at_floor=fitted.at_floor_,
        details=fitted.details_,
        label_removal=LabelRemoval(**line, points=points),
    )


def summarise_classifier(scores: Scores, inputs: Inputs) -> Classifier:
    edges = np.arange(SCORE_BINS + 1) / SCORE_BINS
    coded, unlabelled = (
        np.histogram(scores.probabilities[rows], edges)[0]
        for rows in (scores.labels, ~scores.labels)
    )
    return Classifier(
        auc=coded_auc(scores),
        features=len(inputs.features),
        score_bins=[
            ScoreBin(lower=edges[k], upper=edges[k + 1], coded=coded[k], unlabelled=unlabelled[k])
            for k in range(SCORE_BINS)
        ],
        top_features=_top_features(scores, inputs),
    )


def _top_features(scores: Scores, inputs: Inputs) -> list[FeatureRow]:
    if scores.importances is None:
        return []
    top = np.argsort(-scores.importances, kind="stable")[:TOP_FEATURES]
    top = top[scores.importances[top] > 0]
    columns = inputs.matrix[:, top]
    coded, unlabelled = (carrier_counts(columns[rows]) for rows in (scores.labels, ~scores.labels))
    return [
        FeatureRow(
            name=feature["name"],
            concept_id=feature.get("concept_id") or None,
            importance=scores.importances[top[k]],
            coded=coded[k],
            unlabelled=unlabelled[k],
        )
        for k, feature in enumerate(inputs.features.iloc[top].to_dict("records"))
    ]


def feature_labels(inputs: Inputs, columns: Integers) -> list[str]:
    """Each feature's name, with the concept id that a study needs to exclude it."""
    return [
        f"{row['name']}, concept {row['concept_id']}" if row.get("concept_id") else row["name"]
        for row in inputs.features.iloc[columns].to_dict("records")
    ]
