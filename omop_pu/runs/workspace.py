"""Where one run works: its folder, its cache and its cluster. Each may be absent."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from omop_pu.core.errors import InputError
from omop_pu.core.progress import Progress
from omop_pu.fitting.fit import Fits, fit
from omop_pu.fitting.inputs import Inputs, Settings
from omop_pu.runs.cache.checkpoints import Checkpoints, ResumingWorkers, discard_checkpoints
from omop_pu.runs.cache.keys import fit_key
from omop_pu.runs.cluster import Cluster, connect_cluster
from omop_pu.runs.folder import RunFolder
from omop_pu.runs.manifest import read_manifest
from omop_pu.runs.run import Run, folder_of


@dataclass(frozen=True)
class Workspace:
    progress: Progress
    folder: RunFolder | None = None
    cluster: Cluster | None = None
    reuse: Path | None = None
    _caches: dict[int | None, Checkpoints] = field(default_factory=dict)

    def claim(self, identity: Mapping[str, Any], fresh: bool) -> None:
        if fresh and self.reuse:
            raise InputError("--fresh reuses nothing. Give either --fresh or --reuse.")
        if self.folder:
            self.folder.identify(identity)
            self.folder.claim()
            # Removed, not passed over, or the rerun of an interrupted fresh run would find them.
            if fresh:
                discard_checkpoints(self.folder.path)

    def cache(self, year: int | None = None) -> Checkpoints | None:
        """That of a calendar year, or else of the whole period."""
        if (self.folder or self.reuse) and year not in self._caches:
            path = self.folder.path if self.folder else None
            self._caches[year] = Checkpoints(path, str(year or "whole"), self.reuse)
        return self._caches.get(year)

    def discard_records(self) -> None:
        """The copy of the CDM's records is kept only until all features are counted."""
        if cache := self.cache():
            cache.discard_records()

    def progress_in(self, year: int | None) -> Progress:
        def progress(stage: str, done: int, total: int) -> None:
            self.progress(f"{stage} ({year})" if year else stage, done, total)

        return progress

    def fit(self, inputs: Inputs, settings: Settings, year: int | None = None) -> Fits:
        """The stored fits if they still apply, and otherwise new ones."""
        cache = self.cache(year)
        progress = self.progress_in(year)
        key = fit_key(inputs, settings) if cache else ""
        if cache and (fits := cache.load_value("fits", key, Fits)):
            progress("Reusing the stored fits", 1, 1)
            return fits
        fits = fit(inputs, settings, ResumingWorkers(settings.jobs, progress, cache, self.cluster))
        if cache:
            cache.store_value("fits", key, fits)
        return fits

    @property
    def matrix_file(self) -> Path | None:
        """The file in the cache that holds the whole period's matrix, if one does."""
        cache = self.cache()
        return cache.matrix_file if cache else None


@contextmanager
def open_workspace(
    out: str | Path | None,
    scheduler: str | None,
    progress: Progress,
    reuse: Run | str | Path | None = None,
) -> Iterator[Workspace]:
    """A busy folder or an unfit cluster is refused here, before any data are read."""
    if scheduler is not None and not scheduler.strip():
        raise InputError("The scheduler's address is empty. Give it as tcp://HOST:PORT.")
    earlier = None if reuse is None else folder_of(reuse)
    if earlier:
        read_manifest(earlier)
    with ExitStack() as stack:
        folder = None if out is None else RunFolder(out)
        if folder:
            stack.callback(folder.release)
            folder.lock()
        cluster = stack.enter_context(connect_cluster(scheduler)) if scheduler else None
        yield Workspace(progress, folder, cluster, earlier)
