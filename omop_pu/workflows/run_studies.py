"""Several studies on one CDM, which is read once for all of them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from omop_pu import cdm
from omop_pu.cdm.db.addresses import DatabaseSource
from omop_pu.cdm.notes import signal_tables
from omop_pu.core.errors import InputError, OmopPuError, SystemFailure
from omop_pu.core.files import file_errors, is_partial
from omop_pu.core.progress import WARNING, Progress, silent
from omop_pu.report.overview import PAGE, SHEET
from omop_pu.results.disclosure import suppress
from omop_pu.results.models import SharedResults
from omop_pu.runs.cache.extraction import Extractor, file_stamps
from omop_pu.runs.finished import checked_site_name
from omop_pu.runs.overview import write_overview
from omop_pu.runs.workspace import Workspace, open_workspace
from omop_pu.study.file import load_study
from omop_pu.study.model import Study
from omop_pu.workflows.read_profiles import prepare_for_profiles
from omop_pu.workflows.reading import Reading
from omop_pu.workflows.run_study import checked_choices

MAX_STUDIES = 100
Given = Study | str | Path


def run_studies(
    studies: Mapping[str, Given] | Sequence[str | Path | tuple[str, Given]],
    db: DatabaseSource,
    out: str | Path,
    *,
    cdm_schema: str | None = None,
    vocab_schema: str | None = None,
    methods: Sequence[str] | None = None,
    headline: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    sample: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    progress: Progress = silent,
    reuse: str | Path | None = None,
    cdm_name: str | None = None,
    min_cell_count: int | None = None,
    round_counts_to: int | None = None,
) -> dict[str, SharedResults | OmopPuError]:
    """Run several studies on one reading of a CDM, and rank them by how much is uncoded.

    Each gets the results that `run_study` would give it. One that fails does not stop the others.

    Parameters
    ----------
    studies : mapping or sequence
        Studies or their files by name, or files alone, which are named by their stems.
    db : str, pathlib.Path, sqlalchemy.Engine, sqlalchemy.Connection or mapping
        The CDM, as for `run_study`.
    out : str or pathlib.Path
        Gets a run folder for each name, and overview.html.
    reuse : str or pathlib.Path, optional
        The `out` of earlier studies. Each study reuses the run of its own name there.
    cdm_schema, vocab_schema, methods, headline, seed, jobs, sample, scheduler, fresh : optional
        As for `run_study`.
    progress, cdm_name, min_cell_count, round_counts_to : optional
        Likewise.

    Returns
    -------
    dict
        By name, the shared results, or the error that stopped the study.

    Raises
    ------
    InputError
        If two studies have one name, `out` holds other files, or the CDM cannot be opened.
    """
    given, out, cdm_name = _named(studies), Path(out), checked_site_name(cdm_name)
    _refuse_if_taken(out)
    if reuse is not None and not any((Path(reuse) / name).is_dir() for name in given):
        raise InputError(f"{reuse} holds no run of these studies. Give the --out of earlier ones.")
    found: dict[str, SharedResults | OmopPuError] = {}

    @contextmanager
    def alone(name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            unforeseen = SystemFailure(f"{type(error).__name__}: {error}")
            # Its traceback would keep the study's data in memory.
            found[name] = (
                error.with_traceback(None) if isinstance(error, OmopPuError) else unforeseen
            )
            progress(f"{WARNING}The study {name} failed, and the others go on. {found[name]}", 1, 1)

    def own_progress(name: str, stage: str, done: int, total: int) -> None:
        progress(f"{stage} ({name})", done, total)

    with ExitStack() as folders:
        waiting, choices, readings = {}, {}, {}
        for name, each in given.items():
            with alone(name):
                signal_tables(study := each if isinstance(each, Study) else load_study(each))
                asked = methods, headline, seed, jobs, min_cell_count, round_counts_to
                choices[name] = checked_choices(study, *asked)
                earlier = Path(reuse, name) if reuse and Path(reuse, name).is_dir() else None
                space = open_workspace(out / name, scheduler, partial(own_progress, name), earlier)
                waiting[name] = study, folders.enter_context(space)
        works = [work for _, work in waiting.values()]
        while waiting:
            files, tables = file_stamps(db), signal_tables(*_studies(waiting))
            with cdm.open_cdm(db, cdm_schema, vocab_schema, tables) as database:
                extractor, opening = Extractor(database, files, seed, progress), database.statements
                for name in list(waiting):
                    (study, work), database.statements = waiting.pop(name), list(opening)
                    with alone(name):
                        others = _studies(waiting)
                        readings[name] = Reading.of(study, extractor, work, sample, fresh, others)
                    if name in found and not _still_answers(database):
                        break
        for work in works:
            work.discard_records()
        for name in list(readings):
            with alone(name):
                reading, (settings, rules) = readings.pop(name), choices[name]
                analysed = reading.analysed(settings)
                prepare_for_profiles(out / name, reading.period.study, db, cdm_schema, vocab_schema)
                run = reading.work.finish(analysed, rules, cdm_name)
                found[name] = suppress(run, *run.disclosure)
                del reading, analysed, run
    found = {name: found[name] for name in given}
    if not all(isinstance(each, OmopPuError) for each in found.values()):
        write_overview(out, found)
    return found


def _studies(waiting: Mapping[str, tuple[Study, Workspace]]) -> list[Study]:
    return [study for study, _ in waiting.values()]


def _still_answers(database: cdm.Database) -> bool:
    """A server answers nothing more in a transaction that has met an error."""
    try:
        return all(map(database.column_names, list(database.tables.values())[:1]))
    except OmopPuError:
        return False


def _named(
    studies: Mapping[str, Given] | Sequence[str | Path | tuple[str, Given]],
) -> dict[str, Given]:
    if isinstance(studies, str | Path | Study) or not 1 <= len(studies) <= MAX_STUDIES:
        raise InputError(f"Give a list of 1 to {MAX_STUDIES} studies.")
    named: dict[str, Given] = {}
    for each in studies.items() if isinstance(studies, Mapping) else studies:
        if isinstance(each, Study):
            raise InputError('Give each study a name for its folder, as in {"ptsd": study}.')
        name, study = each if isinstance(each, tuple) else (Path(each).stem, each)
        if name != Path(name).name or name.startswith(".") or name in ("", PAGE, SHEET):
            raise InputError(f'"{name}" cannot name a folder. Rename the study.')
        # Some file systems ignore letter case.
        if name.lower() in map(str.lower, named):
            raise InputError(f'Two studies would share the folder "{name}". Rename one.')
        named[name] = study
    return named


def _refuse_if_taken(out: Path) -> None:
    with file_errors(out):
        held = [path for path in out.iterdir() if not is_partial(path)] if out.exists() else []
        runs = [path for path in held if (path / "private").is_dir()]
    if any(path not in runs and not (runs and path.name in (PAGE, SHEET)) for path in held):
        raise InputError(f"{out} holds other files than runs. Choose a new or empty output folder.")
