"""Where one run works: its folder, what is kept there, and its cluster. Each may be absent."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from omop_pu.analysis.inputs import Inputs
from omop_pu.analysis.settings import Settings, study_question
from omop_pu.core.errors import InputError
from omop_pu.core.progress import Progress
from omop_pu.results.models import Counts, Results
from omop_pu.runs.analysis import analyse
from omop_pu.runs.cache.checkpoints import Checkpoints, discard_checkpoints, text_array
from omop_pu.runs.cache.digests import digest
from omop_pu.runs.cache.resuming import ResumingWorkers
from omop_pu.runs.cluster import Cluster, connect_cluster
from omop_pu.runs.folder import RunFolder
from omop_pu.runs.run import Run
from omop_pu.validation.workers import Workers

WHOLE = "whole"
"""The name under which the run's main analysis is kept."""


@dataclass(frozen=True)
class Workspace:
    settings: Settings
    progress: Progress
    folder: RunFolder | None = None
    cluster: Cluster | None = None
    _kept: dict[str, Checkpoints] = field(default_factory=dict)

    def claim(self, identity: Mapping[str, Any], fresh: bool) -> None:
        if self.folder:
            self.folder.identify(identity)
            self.folder.claim()
            # Removed, not passed over, or the rerun of an interrupted fresh run would find them.
            if fresh:
                discard_checkpoints(self.folder.path)

    def kept(self, part: str) -> Checkpoints | None:
        """Each part of a run, such as a year, has a name that can be a folder's."""
        if self.folder and part not in self._kept:
            self._kept[part] = Checkpoints(self.folder.path, part)
        return self._kept.get(part)

    def workers(self, part: str) -> Workers:
        return ResumingWorkers(self.settings.jobs, self.progress, self.kept(part), self.cluster)

    def analyse(self, part: str, inputs: Inputs, counts: Counts, **context: Any) -> Run:
        """The kept results, if nothing but the name or a report setting has changed."""
        kept = self.kept(part)
        key = self._results_key(inputs, counts, context) if kept else ""
        if kept and (run := _load_run(kept, key, inputs)):
            self.progress("Reusing the kept results", 1, 1)
            return run.model_copy(update={"name": context["name"], "study": context.get("study")})
        workers = self.workers(part)
        run = analyse(inputs, counts, self.settings, self.progress, workers=workers, **context)
        if kept:
            _store_run(kept, key, run)
        return run

    def save(self, run: Run, min_cell_count: int, round_counts_to: int = 0) -> Run:
        if not self.folder:
            return run
        self.progress("Writing the results", 0, 1)
        kept = self.kept(WHOLE)
        run = self.folder.save(
            run, min_cell_count, kept.matrix_file if kept else None, round_counts_to
        )
        self.progress("Writing the results", 1, 1)
        return run

    def _results_key(self, inputs: Inputs, counts: Counts, context: dict[str, Any]) -> str:
        study = context.get("study")
        question = context | {"name": None, "study": study and study_question(study)}
        data = replace(inputs, statements=[])
        return digest([data, counts, replace(self.settings, jobs=1), question])


@contextmanager
def open_workspace(
    out: str | Path | None, settings: Settings, scheduler: str | None, progress: Progress
) -> Iterator[Workspace]:
    """A busy folder or an unfit cluster is refused here, before any data are read."""
    if scheduler is not None and not scheduler.strip():
        raise InputError("The scheduler's address is empty. Give it as tcp://HOST:PORT.")
    with ExitStack() as stack:
        folder = None if out is None else RunFolder(out)
        if folder:
            stack.callback(folder.release)
            folder.lock()
        cluster = stack.enter_context(connect_cluster(scheduler)) if scheduler else None
        yield Workspace(settings, progress, folder, cluster)


def _store_run(kept: Checkpoints, key: str, run: Run) -> None:
    added = [name for name in run.persons if name not in run.inputs.persons]
    arrays = {name: run.persons[name].to_numpy() for name in added}
    kept.store("results", key, arrays | {"_results": text_array(run.model_dump_json())})


def _load_run(kept: Checkpoints, key: str, inputs: Inputs) -> Run | None:
    if arrays := kept.load("results", key):
        with suppress(ValidationError):
            results = Results.model_validate_json(arrays.pop("_results").tobytes())
            return Run(**dict(results), inputs=inputs, persons=inputs.persons.assign(**arrays))
    return None
