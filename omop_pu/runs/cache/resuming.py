"""Workers that store each fit as it finishes, and skip those that are stored."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from omop_pu.estimation.inputs import Arrays
from omop_pu.runs.cache.checkpoints import Checkpoints
from omop_pu.runs.cache.digests import digest
from omop_pu.runs.cluster import Cluster
from omop_pu.validation.workers import Workers


@dataclass(frozen=True)
class ResumingWorkers(Workers):
    cache: Checkpoints | None = None
    cluster: Cluster | None = None

    def fit(self, stage: str, tasks: Sequence[Any]) -> list[Arrays]:
        # The key decides what is reused. The name only lets a new fit replace an outdated one.
        entries = [f"fit-{digest(stage)[:12]}-{number}" for number in range(len(tasks))]
        keys = [digest(task) for task in tasks] if self.cache else []
        fits: dict[int, Arrays] = {}
        for number, key in enumerate(keys):
            if self.cache and (fit := self.cache.load(entries[number], key)) is not None:
                fits[number] = fit
        if fits:
            self.progress(f"Reusing {len(fits)} of {len(tasks)} stored fits ({stage})", 1, 1)
        if missing := {number: task for number, task in enumerate(tasks) if number not in fits}:
            self.progress(stage, len(fits), len(tasks))
            with closing((self.cluster or self).as_finished(missing)) as finished:
                for number, fit in finished:
                    fits[number] = {name: np.asarray(array) for name, array in fit.items()}
                    if self.cache:
                        self.cache.store(entries[number], keys[number], fits[number])
                    self.progress(stage, len(fits), len(tasks))
        return [fits[number] for number in range(len(tasks))]
