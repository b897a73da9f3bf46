"""Lets the stored answers lead a run's results. Every estimate starts from those before review."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from omop_pu.analysis.answers.review import with_review
from omop_pu.core.errors import InputError
from omop_pu.core.files import Content, file_errors
from omop_pu.results.models import Results
from omop_pu.results.review import ChartReview
from omop_pu.results.warnings import notice
from omop_pu.runs.finished import read_results
from omop_pu.runs.manifest import PERSONS, REVIEW, json_text, read_stored
from omop_pu.runs.persons_file import cohort_digest, in_order_of, read_persons
from omop_pu.runs.review.consensus import consensus
from omop_pu.runs.review.key import SampleKey, read_key, read_sample, upgraded
from omop_pu.runs.review.readings import Reading, read_readings
from omop_pu.runs.run import Run
from omop_pu.validation import checks
from omop_pu.validation.answers.agreement import agreement_of

# The results are published after the probabilities, and so vouch for them.
PROBABILITIES_BEFORE = "private/before_review/probabilities.npy"
RESULTS_BEFORE = "private/before_review/results.json"
REVIEW_OUTDATED = notice("review_outdated")


class StoredReview(BaseModel):
    """The last review's summary, which is all that release 15a5326 kept of the answers."""

    cohort: str
    review: ChartReview


def read_summary(folder: Path) -> StoredReview | None:
    return read_stored(StoredReview, folder / REVIEW) if (folder / REVIEW).is_file() else None


def before_review(folder: Path) -> tuple[Results, pd.DataFrame]:
    results, persons = read_results(folder), read_persons(folder)
    if (folder / RESULTS_BEFORE).is_file():
        results, path = read_stored(Results, folder / RESULTS_BEFORE), folder / PROBABILITIES_BEFORE
        with file_errors(path):
            try:
                found = np.load(path)
                persons = persons.assign(probability=found if len(found) else np.nan)
            except (ValueError, EOFError):
                raise InputError(f"{path} is damaged. Run the study again.") from None
        persons = persons if len(found) else persons.drop(columns="probability")
    elif results.review and "review" in results.methods:
        raise InputError(f"{folder / RESULTS_BEFORE} is missing. Run the study again.")
    warnings = [warning for warning in results.warnings if warning.code != REVIEW_OUTDATED.code]
    results = results.model_copy(update={"review": None, "warnings": warnings})
    return results, in_order_of(results, persons)


def reviewed(
    folder: Path,
    key: SampleKey,
    readings: Sequence[Reading],
    before: Results,
    persons: pd.DataFrame,
) -> tuple[Results, pd.DataFrame, dict[str, Content]]:
    """The new results and persons, and the files that must be published with them."""
    # Later waves are still out for review, and their charts are not missing.
    waves = max(each.wave for each in readings)
    sample = read_sample(folder, waves)
    found = consensus(readings, list(key.ids)[: len(sample.rows)])
    settled = [checks.judged("unresolved_disagreements", bool(found.unresolved))]
    results, calibrated = with_review(
        before, persons, sample, found.answers, found.unavailable, settled if found.pairs else ()
    )
    assert results.review is not None
    team = {"waves": waves, "read_twice": found.read_twice, "unresolved": len(found.unresolved)}
    review = results.review.model_copy(update=team | vars(agreement_of(found.pairs)))
    # A review that is too small to lead is judged by no check, but its warnings still apply.
    own = [each for each in checks.warnings_of(settled) if each not in results.warnings]
    own += [notice("answers_replaced")] if any(each.doubtful for each in readings) else []
    changes: dict[str, object] = {"review": review, "warnings": [*results.warnings, *own]}
    headline, truth = results.prevalence.corrected, before.truth
    if truth and truth.prevalence and headline and headline.estimate and headline.basis == "review":
        # The folder holds no person's truth, by which the new probabilities could be scored.
        error = headline.estimate / truth.prevalence - 1
        changes["truth"] = truth.model_copy(update={"error": error, "brier_score": None})
    files: dict[str, Content] = {
        PROBABILITIES_BEFORE: partial(np.save, arr=np.asarray(persons.get("probability", []))),
        RESULTS_BEFORE: json_text(before),
        REVIEW: json_text(StoredReview(cohort=key.cohort, review=review)),
    }
    return results.model_copy(update=changes), calibrated, files


def with_earlier_review(folder: Path, run: Run) -> tuple[Run, dict[str, Content]]:
    """A review rests on who was drawn, so new scores or methods leave it valid."""
    key, summary = read_key(folder), read_summary(folder)
    if not (key or summary):
        return run, {}
    cohort, readings = cohort_digest(run.persons), read_readings(folder).current
    if key and key.cohort == cohort and not key.waves and (folder / PERSONS).is_file():
        # This is the last sight of the scores by which the sample was drawn.
        if cohort_digest(earlier := read_persons(folder)) == cohort:
            upgraded(folder, key, earlier)
    elif key and key.cohort == cohort and readings:
        results, persons, files = reviewed(folder, key, readings, run, run.persons)
        return run.model_copy(update=dict(results) | {"persons": persons}), files
    if summary and summary.cohort == cohort:
        return run.model_copy(update={"review": summary.review}), {}
    outdated = [REVIEW_OUTDATED] if summary else []
    return run.model_copy(update={"warnings": [*run.warnings, *outdated]}), {}
