"""Runs the analysis's tasks, and reports their progress."""

import warnings
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from joblib import Parallel, delayed

from omop_pu.core.progress import Progress, silent
from omop_pu.estimation.inputs import Arrays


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

    def as_finished(self, tasks: Mapping[int, Any]) -> Generator[tuple[int, Any]]:
        """Each task's number and result, as soon as it is done."""
        parallel = Parallel(
            self.jobs, prefer="threads", return_as="generator_unordered", batch_size=1
        )
        results = parallel(delayed(_numbered)(number, *task) for number, task in tasks.items())
        try:
            for result in results:  # noqa: UP028
                yield result
        finally:
            with warnings.catch_warnings():
                # joblib warns of unused tasks when the caller stops early, as on a full disk.
                warnings.simplefilter("ignore", UserWarning)
                results.close()


def _numbered(number: int, function: Any, arguments: Any, options: Any) -> tuple[int, Any]:
    return number, function(*arguments, **options)
