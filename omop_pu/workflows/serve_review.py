"""Opens the reviewers' page on the charts that were drawn from a run."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.core.progress import WARNING, Progress, silent
from omop_pu.review.app.desk import Desk, reviewer_name
from omop_pu.review.app.pages import pages
from omop_pu.review.app.server import serve
from omop_pu.review.key import read_key
from omop_pu.review.sheets import question
from omop_pu.review.store import Role
from omop_pu.runs.reviewed import open_review
from omop_pu.runs.run import Findings, folder_of
from omop_pu.runs.updating import locked_store
from omop_pu.workflows.read_profiles import read_profiles


def serve_review(
    folder: Findings | str | Path,
    db: str | None = None,
    *,
    reviewer: str | None = None,
    port: int = 8765,
    adjudicate: bool = False,
    cases: bool = False,
    cdm_schema: str | None = None,
    vocab_schema: str | None = None,
    ready: Callable[[str], object] | None = None,
    progress: Progress = silent,
) -> None:
    """Serve the reviewers' page on the loopback address, until a keyboard interrupt.

    Every answer is stored as it is given. `estimate_review` then adds them to the results.

    Parameters
    ----------
    folder : Run, str or pathlib.Path
        A finished run from which charts have been drawn, or its folder.
    db : str, optional
        The CDM from which missing profiles are read. By default, the run's own local file.
    reviewer : str, optional
        Whose answers these are. By default, the page asks.
    port : int, default 8765
        The port to listen on, or 0 for any free one.
    adjudicate : bool, default False
        Offer the charts on which reviewers differ, with their readings.
    cases : bool, default False
        Offer the persons whom `find_cases` has listed. Their answers count in no estimate.
    cdm_schema, vocab_schema : str, optional
        The schemas of the clinical tables and of the vocabulary.
    ready : callable, optional
        Called with the page's address once it can be opened. By default, that is printed.
    progress : callable, optional
        Called with a stage's name, the number of steps done and the total.
    """
    name = None if reviewer is None else reviewer_name(reviewer)
    if adjudicate and cases:
        raise InputError("The lists of cases are not adjudicated. Give --cases or --adjudicate.")
    role = Role.LISTED if cases else Role.ADJUDICATION if adjudicate else Role.FIRST
    desk = _desk(folder := folder_of(folder), role)
    schemas = {"cdm_schema": cdm_schema, "vocab_schema": vocab_schema}
    if missing := read_profiles(folder, db, **schemas, progress=progress, cases=cases):
        advice = "The page shows only their ids. Give the CDM with --db to read them."
        progress(f"{WARNING}{missing:,} charts have no profile. {advice}", 0, 0)
    serve(pages(desk, name), port, ready or partial(print, flush=True))


def _desk(folder: Path, role: Role) -> Desk:
    with locked_store(folder) as store:
        review = open_review(store)
    if (listed := role == Role.LISTED) and not review.listed:
        raise InputError(f"{folder} has no list of cases. Make one with `omop-pu cases`.")
    if not (listed or review.charts):
        raise InputError(f"{folder} has no review sample. Draw one with `omop-pu review sample`.")
    home, study = review.home, review.analysis.fitted.study
    shown = pd.Series(review.roster.shown, review.roster.names)

    def drawn() -> dict[str, str]:
        """Read each time, so that a further wave is offered as soon as it is drawn."""
        return {chart: x for chart, x in read_key(home).charts.items() if x in shown.index}

    return Desk(
        home,
        review.listed.copy if listed else drawn,
        lambda person: str(shown[person]),
        *question(review.key, review.analysis.fitted),
        case_definition=study.review.case_definition if study else None,
        instructions=study.review.instructions if study else None,
        terms=study.marked_terms if study else (),
        role=role,
    )
