"""Adds a chart review to finished results."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from omop_pu.analysis.answers.calibrate import MIN_ANSWERS, Answers, calibrated
from omop_pu.analysis.settings import Assumptions
from omop_pu.estimation.inputs import Flags, Floats, Integers
from omop_pu.results.models import PlanRow, Results
from omop_pu.results.review import ChartReview, ReviewBand
from omop_pu.results.warnings import notice
from omop_pu.validation import checks
from omop_pu.validation.answers.evidence import Evidence
from omop_pu.validation.answers.sample import Sample
from omop_pu.validation.checks import Check

PLANNED_SIZES = (50, 100, 200, 300, 500, 1000)
MOST_UNREAD = 0.1


def undrawn_sample(persons: pd.DataFrame, bands: Integers | None = None) -> Sample:
    coded = persons["coded"].to_numpy(dtype=bool)
    scores = persons["score"].to_numpy() if "score" in persons else None
    expected = persons["probability"][~coded].sum() if "probability" in persons else None
    return Sample.undrawn(coded, scores, expected, bands)


def review_plan(
    sample: Sample, answers: Floats | None = None, sizes: Iterable[int] = PLANNED_SIZES
) -> list[PlanRow]:
    """The precision that each number of further charts is expected to give."""
    rows = []
    for size in sizes:
        if size <= sample.undrawn_among().sum() and (
            found := sample.expected_interval(size, answers)
        ):
            margin = (found.upper - found.lower) / 2
            rows.append(
                PlanRow(charts=size, margin=margin, relative_margin=margin / found.estimate)
            )
    return rows


def with_review(
    results: Results,
    persons: pd.DataFrame,
    sample: Sample,
    answers: Floats,
    unavailable: Flags,
    further_checks: Sequence[Check] = (),
) -> tuple[Results, pd.DataFrame]:
    """`results` and `persons` are as they were before any review.

    `answers` has 1, 0 or NaN for each of the sample's `rows`. Where it is `unavailable`, it is NaN.
    """
    read, tally = ~np.isnan(answers), sample.tally(answers)
    review = _summarise(sample, answers, unavailable)
    changes = {"review": review, "review_plan": review_plan(sample, answers)}
    results = results.model_copy(update=changes)
    if read.sum() < MIN_ANSWERS or not review.prevalence or persons["coded"].all():
        warnings = [*results.warnings, notice("review_too_small", minimum=MIN_ANSWERS)]
        return results.model_copy(update={"warnings": warnings}), persons
    lowest, highest = (sample.tally(np.where(read, answers, each)).prevalence() for each in (0, 1))
    assert lowest is not None and highest is not None
    found = Answers(
        "review",
        Evidence(sample.rows[read], answers[read], sample.weights(answers)[read], tally),
        (min(lowest.lower, review.prevalence.lower), max(highest.upper, review.prevalence.upper)),
        [
            checks.judged("unread_charts", (~read).mean() > MOST_UNREAD, share=MOST_UNREAD),
            *further_checks,
        ],
    )
    return calibrated(results, persons, found, Assumptions.stored(results.study, persons))


def _summarise(sample: Sample, answers: Floats, unavailable: Flags) -> ChartReview:
    tally, names = sample.tally(answers), _band_names(len(sample.persons))
    estimates = {
        "prevalence": tally.prevalence(),
        "positive_predictive_value": tally.positive_predictive_value(),
        "sensitivity": tally.sensitivity(),
    }
    reasons = dict.fromkeys(estimates, "no chart shows a case")
    if tally.unanswered.any():
        empty = names[int(np.argmax(tally.unanswered))]
        because = f"no chart of the band “{empty}” has an answer. Review the remaining charts"
        reasons = dict.fromkeys(estimates, because)
    reasons["positive_predictive_value"] = "no coded person's chart has an answer"
    none, every = (sample.tally(np.where(unavailable, x, answers)).prevalence() for x in (0, 1))
    reviewed, cases = (
        np.bincount(sample.bands[sample.rows[counted]], minlength=len(names))
        for counted in (~np.isnan(answers), answers == 1)
    )
    return ChartReview.model_validate(
        {
            "sampled": len(answers),
            "unreviewed": np.isnan(answers).sum(),
            "unavailable": unavailable.sum(),
            "if_unavailable": {"lower": none.estimate, "upper": every.estimate}
            if unavailable.any() and none and every
            else None,
            "bands": [
                ReviewBand(
                    name=name, persons=sample.persons[k], reviewed=reviewed[k], cases=cases[k]
                )
                for k, name in enumerate(names)
            ],
            "why_not": {name: reasons[name] for name in estimates if estimates[name] is None},
            **estimates,
        }
    )


def _band_names(bands: int) -> list[str]:
    if bands == 2:
        return ["Coded", "Unlabelled"]
    ends = {1: " (highest scores)", bands - 1: " (lowest scores)"}
    return ["Coded", *(f"Unlabelled {band}{ends.get(band, '')}" for band in range(1, bands))]
