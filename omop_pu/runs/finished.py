"""Reading a finished run, and writing its report again."""

from pathlib import Path

from pydantic import BaseModel

from omop_pu.core.errors import InputError
from omop_pu.disclosure.suppression import suppress
from omop_pu.report.share import share_files
from omop_pu.results.models import Results
from omop_pu.results.review import ChartReview
from omop_pu.results.warnings import notice
from omop_pu.runs.manifest import (
    RESULTS,
    REVIEW,
    Manifest,
    json_text,
    read_manifest,
    read_stored,
)
from omop_pu.runs.migrations import migrated
from omop_pu.runs.publishing import publish

REVIEW_OUTDATED = notice("review_outdated")


class StoredReview(BaseModel):
    """Kept apart from the run's own files, so that it outlives a rerun."""

    cohort: str
    review: ChartReview


def read_results(folder: Path) -> Results:
    read_manifest(folder)  # Refuses a later format before its results can look damaged.
    if not (folder / RESULTS).is_file():
        raise InputError(f"The run in {folder} did not finish. Run the study again.")
    return read_stored(Results, folder / RESULTS, migrated)


def stored_min_cell_count(folder: Path, override: int | None) -> int:
    return read_manifest(folder).min_cell_count if override is None else override


def as_shared(results: Results, folder: Path, min_cell_count: int | None = None) -> Results:
    """With the folder's report settings."""
    rounding = read_manifest(folder).round_counts_to
    return suppress(results, stored_min_cell_count(folder, min_cell_count), rounding)


def store_review(
    folder: Path, review: ChartReview, cohort: str, min_cell_count: int | None
) -> Results:
    """The caller holds the folder's lock."""
    results, manifest = read_results(folder), read_manifest(folder)
    warnings = [warning for warning in results.warnings if warning.code != REVIEW_OUTDATED.code]
    results = results.model_copy(update={"review": review, "warnings": warnings})
    files = shared_files(results, stored_min_cell_count(folder, min_cell_count), manifest)
    files[REVIEW] = json_text(StoredReview(cohort=cohort, review=review))
    files[RESULTS] = json_text(results)
    publish(folder, manifest, files, replacing="share/")
    return results


def shared_files(
    results: Results, min_cell_count: int, manifest: Manifest
) -> dict[str, str | bytes]:
    files = share_files(results, min_cell_count, manifest.cdm_name, manifest.round_counts_to)
    return {f"share/{name}": content for name, content in files.items()}
