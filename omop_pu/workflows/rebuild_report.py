"""Writes a finished run's shared files again."""

from contextlib import suppress
from pathlib import Path

from omop_pu.core.errors import InputError
from omop_pu.results.models import SharedResults
from omop_pu.runs.finished import (
    as_shared,
    earlier_shared_files,
    read_results,
    report_settings,
    shared_files,
    upgraded_store,
)
from omop_pu.runs.overview import refresh_overview
from omop_pu.runs.publishing import locked, publish
from omop_pu.runs.run import Findings, folder_of


def rebuild_report(
    path: Findings | str | Path,
    min_cell_count: int | None = None,
    *,
    cdm_name: str | None = None,
    round_counts_to: int | None = None,
) -> SharedResults:
    """Write a run's share/ folder again, with no database and no refit.

    The folder remembers each setting that is given, and one that is left out stays as it was.

    Parameters
    ----------
    path : Run, str or pathlib.Path
        A run folder, or a run that was written to one.
    min_cell_count : int, optional
        Counts from 1 to one below this are hidden. 0 gives exact figures.
    cdm_name : str, optional
        The site's name in the report and in summarised_result.csv.
    round_counts_to : int, optional
        Counts are rounded to multiples of this, if it is above 5.

    Returns
    -------
    SharedResults
        The results as they were shared.

    Raises
    ------
    InputError
        If there is no finished run in the folder, or the run has no folder.
    """
    folder = folder_of(path)
    with locked(folder):
        # The shared files need no persons, so an earlier folder may have lost its own.
        with suppress(InputError):
            upgraded_store(folder)
        results = read_results(folder)
        manifest = report_settings(folder, min_cell_count, round_counts_to, cdm_name)
        shared = as_shared(results, manifest)
        files = shared_files(shared, manifest, folder)
        publish(folder, manifest, files, earlier_shared_files(manifest))
        refresh_overview(folder)
    return shared
