"""Writes a finished run's shared files again."""

from pathlib import Path

from omop_pu.core.errors import InputError
from omop_pu.disclosure.suppression import suppress
from omop_pu.report.exports.summarised_result import MISSING
from omop_pu.results.models import Results
from omop_pu.runs.finished import read_results, shared_files, stored_min_cell_count
from omop_pu.runs.lock import locked
from omop_pu.runs.manifest import read_manifest
from omop_pu.runs.publishing import publish


def rebuild_report(
    path: str | Path,
    min_cell_count: int | None = None,
    *,
    cdm_name: str | None = None,
    round_counts_to: int | None = None,
) -> Results:
    """Write share/ again and give the results as shared.

    The folder remembers a `cdm_name`, and `round_counts_to` until the study is run again.
    """
    folder = Path(path)
    with locked(folder):
        results, manifest = read_results(folder), read_manifest(folder)
        min_cell_count = stored_min_cell_count(folder, min_cell_count)
        if cdm_name is not None:
            if cdm_name.strip() in ("", MISSING) or not cdm_name.isprintable():
                raise InputError(f'The CDM name must be printable text other than "{MISSING}".')
            manifest = manifest.model_copy(update={"cdm_name": cdm_name.strip()})
        if round_counts_to is not None:
            manifest = manifest.model_copy(update={"round_counts_to": round_counts_to})
        files = shared_files(results, min_cell_count, manifest)
        publish(folder, manifest, files, replacing="share/")
    return suppress(results, min_cell_count, manifest.round_counts_to)
