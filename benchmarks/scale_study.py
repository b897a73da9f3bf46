"""A whole default study in a fresh process, measured stage by stage. Needs Linux's /proc.

As a script it imports nothing from benchmarks, so that it can run an earlier release's code.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

FIRST_STAGE = "Starting and connecting"
NO_STAGE = "Between stages"
SAMPLING_SECONDS = 0.5


def measure_study(
    db: str, study_file: str, packages: Path | None = None, server_id: int | None = None
) -> tuple[dict[str, Any], list[int]]:
    """The measurements, and the study's persons. `db` may be "demo".

    Memory is in bytes. The server's is sampled, with shared pages counted once.
    """
    server_peak, environment = 0, {**os.environ, "PYTHONPATH": str(packages or "")}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(study_file)
        command = [sys.executable, "-P", __file__, db, str(server_id or 0)]
        with subprocess.Popen(command, cwd=folder, env=environment) as study:
            while study.poll() is None:
                held = 0
                for process in _family(server_id):
                    with suppress(psutil.NoSuchProcess):
                        held += process.memory_full_info().pss
                server_peak = max(server_peak, held)
                time.sleep(SAMPLING_SECONDS)
        if study.returncode:
            raise SystemExit("The study failed, as it says above.")
        measured, person_ids = json.loads(Path(folder, "measured.json").read_text())
    return measured | {"server_peak": server_peak}, person_ids


class StageMeter:
    """A `progress` callback. A stage lasts until it reports its last part or another reports."""

    def __init__(self, server_id: int | None) -> None:
        self.stages: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._own_id, self._server_id = psutil.Process().pid, server_id
        self._stage = FIRST_STAGE
        self._last = self._clocks() | {"cpu": 0.0}
        self._last["wall"] -= time.time() - psutil.Process().create_time()
        self._lock = threading.Lock()

    def __call__(self, stage: str, done: int, total: int) -> None:
        stage = stage if done < total else NO_STAGE
        with self._lock:
            if stage != self._stage:
                self.close_stage()
                self._stage = stage

    def close_stage(self) -> None:
        now, sums = self._clocks(), self.stages[self._stage]
        for name, reading in now.items():
            sums[name] += reading - self._last[name]
        sums["peak"] = max(sums["peak"], sum(map(_take_peak, _family(self._own_id))))
        self._last = now

    def _clocks(self) -> dict[str, float]:
        return {
            "wall": time.monotonic(),
            "cpu": _cpu_seconds(self._own_id),
            "server_cpu": _cpu_seconds(self._server_id),
        }


def _family(process_id: int | None) -> list[psutil.Process]:
    if not process_id:
        return []
    head = psutil.Process(process_id)
    return [head, *head.children(recursive=True)]


def _cpu_seconds(process_id: int | None) -> float:
    """Of a process and its descendants, living or ended."""
    seconds = 0.0
    for process in _family(process_id):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
    return seconds


def _take_peak(process: psutil.Process) -> int:
    """The kernel's high-water mark of resident memory, which this resets."""
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{process.pid}/status").read_text()
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")
        return 1024 * int(status.split("VmHWM:")[1].split()[0])
    return 0


def _watch_trees_and_rows(totals: dict[str, float]) -> None:
    """Adds up the CPU time inside xgboost's rounds and, in today's code, the rows received."""
    import xgboost

    def update(*arguments: Any, **options: Any) -> None:
        start = time.thread_time()
        plain_update(*arguments, **options)
        with lock:
            totals["trees_cpu"] += time.thread_time() - start

    def stream(*arguments: Any, **options: Any) -> None:
        *first, receive = arguments

        def counted(chunk: Any) -> None:
            totals["rows"] += len(chunk)
            receive(chunk)

        plain_stream(*first, counted, **options)

    lock, plain_update = threading.Lock(), xgboost.Booster.update
    xgboost.Booster.update = update  # type: ignore[method-assign]
    if not os.environ["PYTHONPATH"]:
        from omop_pu.cdm import Database

        plain_stream: Any = Database.stream
        Database.stream = stream  # type: ignore[method-assign]


def main() -> None:
    db, server_id = sys.argv[1:]
    meter = StageMeter(int(server_id))
    # Only now, so that loading the libraries is measured too.
    import omop_pu

    totals = {"trees_cpu": 0.0, "rows": 0.0}
    _watch_trees_and_rows(totals)
    if db == "demo":
        run = omop_pu.run_demo("run", progress=meter).run
    else:
        run = omop_pu.run_study("study.toml", db, out="run", progress=meter)
    meter.close_stage()
    assert run.inputs is not None and run.prevalence.corrected is not None
    measured = {
        "stages": meter.stages,
        "corrected": run.prevalence.corrected.model_dump(),
        "features": run.inputs.matrix.shape[1],
        "cells": run.inputs.matrix.nnz,
        **totals,
    }
    Path("measured.json").write_text(json.dumps([measured, run.persons["person_id"].tolist()]))


if __name__ == "__main__":
    main()
