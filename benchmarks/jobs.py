"""Runs a benchmark's jobs on every core, and keeps each result so that a rerun resumes."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed, parallel_config

from omop_pu.core.files import write_atomically

CACHE = Path(__file__).parent / "cache"


def run_jobs(job: Callable[..., Any], arguments: Iterable[Sequence[Any]], jobs: int) -> list[Any]:
    """`job` must give JSON. Delete benchmarks/cache to measure changed code afresh."""
    folder = CACHE / job.__name__
    folder.mkdir(parents=True, exist_ok=True)
    paths = {
        folder / ("-".join(Path(str(part)).name for part in each) + ".json"): each
        for each in arguments
    }
    waiting = [
        delayed(_store)(job, each, path) for path, each in paths.items() if not path.exists()
    ]
    with parallel_config("loky", inner_max_num_threads=1):
        for done, name in enumerate(Parallel(jobs, return_as="generator_unordered")(waiting), 1):
            print(f"{job.__name__} {done}/{len(waiting)}: {name}", file=sys.stderr)
    return [json.loads(path.read_text()) for path in paths]


def _store(job: Callable[..., Any], arguments: Sequence[Any], path: Path) -> str:
    write_atomically(path, json.dumps(job(*arguments)))
    return path.stem
