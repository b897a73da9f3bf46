"""Runs the analysis's tasks, and reports their progress."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel

from omop_pu.progress import Progress, silent

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Workers:
    """Tasks are joblib's `delayed` calls."""

    jobs: int = 1
    progress: Progress = silent

    def run(self, stage: str, tasks: Sequence[Any]) -> list[Any]:
        """For light tasks, which stay in this process."""
        results = []
        self.progress(stage, 0, len(tasks))
        for result in Parallel(self.jobs, prefer="threads", return_as="generator")(tasks):
            results.append(result)
            self.progress(stage, len(results), len(tasks))
        return results

    def fit(self, stage: str, tasks: Sequence[Any]) -> list[Arrays]:
        """For costly tasks, whose first argument is the matrix. No two calls share a `stage`."""
        return self.run(stage, tasks)
