"""Builds a finished run's results again with its answers, and publishes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pandas as pd

from omop_pu.core.files import Content, numbered_paths
from omop_pu.core.stored import json_text
from omop_pu.prevalence.results import build_results
from omop_pu.results.models import Regression, Results
from omop_pu.runs.answers_file import answer_files
from omop_pu.runs.finished import as_shared, earlier_shared_files, shared_files, upgraded_store
from omop_pu.runs.manifest import IMPUTED_EXPORT, PERSONS_EXPORT, RESULTS_EXPORT, Manifest
from omop_pu.runs.overview import refresh_overview
from omop_pu.runs.persons_file import write_persons
from omop_pu.runs.publishing import locked, publish
from omop_pu.runs.reviewed import Review, with_review_totals
from omop_pu.runs.store import Store, store_files


@contextmanager
def locked_store(folder: Path) -> Iterator[Store]:
    """Hold a finished run's folder, and give its store."""
    with locked(folder):
        yield upgraded_store(folder)


def publish_results(
    store: Store, review: Review, manifest: Manifest, regression: Regression | None = None
) -> Results:
    """Build the results with every stored answer. What rests on the estimates goes if they move."""
    folder = store.folder
    analysis = with_review_totals(folder, review.analysis, review.persons)
    charts, outside = review.evidence
    results, probabilities = build_results(
        analysis, review.persons, store.years, charts, None, outside
    )
    outdated = list(earlier_shared_files(manifest))
    regressions = store.results.regressions
    if results.prevalence != store.results.prevalence:
        regressions = []
        outdated += imputed_files(folder)
    if regression:
        asked = regression.formula, regression.measure
        others = [each for each in regressions if (each.formula, each.measure) != asked]
        regressions = [*others, regression]
    results = results.model_copy(update={"regressions": regressions})
    persons = review.persons.drop(columns="probability", errors="ignore")
    if probabilities is not None:
        persons = persons.assign(probability=probabilities)
    files = store_files(results, analysis, persons) | exported_files(results, persons)
    files |= shared_files(as_shared(results, manifest), manifest, folder)
    files |= answer_files(folder, review.roster)
    publish(folder, manifest, files, outdated)
    refresh_overview(folder)
    return results


def exported_files(results: Results, persons: pd.DataFrame) -> dict[str, Content | Path]:
    """Give the private files that are for users to open."""
    return {RESULTS_EXPORT: json_text(results), PERSONS_EXPORT: partial(write_persons, persons)}


def imputed_files(folder: Path) -> list[str]:
    paths = numbered_paths(folder / IMPUTED_EXPORT)
    return [path.relative_to(folder).as_posix() for path in paths]
