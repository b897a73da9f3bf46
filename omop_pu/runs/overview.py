"""Keeps the overview of several studies in step with their run folders."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from omop_pu.core.errors import InputError, OmopPuError
from omop_pu.core.files import file_errors, write_atomically
from omop_pu.report.overview import PAGE, TITLE, overview_files
from omop_pu.results.models import SharedResults
from omop_pu.runs.manifest import MANIFEST
from omop_pu.runs.shared import read_share

Outcomes = Mapping[str, SharedResults | OmopPuError]


def write_overview(out: Path, found: Outcomes) -> None:
    """Rank the studies that were `found` together with every other run in `out`."""
    others = {}
    with file_errors(out):
        folders = sorted(path for path in out.iterdir() if (path / MANIFEST).is_file())
    for folder in folders:
        if folder.name not in found:
            # One that has not finished shares nothing.
            with suppress(InputError):
                others[folder.name] = read_share(folder).results
    for name, content in overview_files({**found, **others}).items():
        with file_errors(out / name):
            write_atomically(out / name, content)


def refresh_overview(folder: Path) -> None:
    """Write again the overview that lists this run, if there is one."""
    page = folder.resolve().parent / PAGE
    with file_errors(page):
        is_overview = page.is_file() and f"<h1>{TITLE}</h1>".encode() in page.read_bytes()
    if is_overview:
        write_overview(page.parent, {})
