"""CPU time of the steps that are slow in the authors' programs, and the demo's wall time."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats
from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks.pages import benchmark_parser, markdown_table, publish
from benchmarks.published_data import load
from omop_pu.estimation import KM1, KM2, PULSCAR, Scores
from omop_pu.estimation.beta_kernel import BetaKernelDensities
from omop_pu.estimation.pulscar import bin_count

SCORES = 100_000
BANDWIDTH = 0.02


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return float(np.median(times))


def density_rows() -> list[tuple[str, str]]:
    generator = np.random.default_rng(0)
    labels = np.arange(SCORES) < SCORES // 20
    positive = labels | (generator.random(SCORES) < 0.05)
    scores = Scores.from_probabilities(expit(generator.normal(4 * positive - 2, 1.5)), labels)
    points = bin_count(scores.probabilities, "rice")

    def directly() -> object:
        values = scores.probabilities
        kernels = [
            stats.beta(x / BANDWIDTH + 1, (1 - x) / BANDWIDTH + 1)
            for x in np.linspace(0, 1, points)
        ]
        return [[k.pdf(values[rows]).mean() for k in kernels] for rows in (labels, ~labels)]

    direct = cpu_seconds(directly)
    binned = cpu_seconds(lambda: BetaKernelDensities(scores, points).at(BANDWIDTH))
    whole = cpu_seconds(lambda: PULSCAR().fit_scores(scores))
    return [
        (
            f"Densities of {SCORES:,} scores at one bandwidth, each kernel at each score",
            f"{direct:.3f}",
        ),
        (f"The same, binned: {direct / binned:.0f} times as fast", f"{binned:.3f}"),
        ("PULSCAR on those scores, bandwidth search included", f"{whole:.3f}"),
    ]


def both_km(data: str, size: int) -> None:
    matrix, labels, _ = load(data, 0.2, 0)
    order = np.random.default_rng(0).permutation(len(labels))
    rows = np.r_[order[labels[order]][:size], order[~labels[order]][:size]]
    for method in (KM1, KM2):
        method(max_rows=None).fit(matrix[rows], labels[rows])


def km_rows() -> list[tuple[str, str]]:
    return [
        (
            f"KM1 and KM2 on {size:,} + {size:,} rows of {title}",
            f"{cpu_seconds(partial(both_km, data, size), repeats):.2f}",
        )
        for size, repeats in ((500, 3), (1600, 1))
        for data, title in (("synthetic", "the synthetic data"), ("magic", "MAGIC"))
    ]


def demo_row() -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [sys.executable, "-m", "omop_pu", "demo"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return "`omop-pu demo` (wall time)", f"{time.perf_counter() - start:.0f}"


def help_row() -> tuple[str, str]:
    times = []
    for _ in range(5):
        before = os.times()
        subprocess.run([sys.executable, "-m", "omop_pu", "--help"], check=True, capture_output=True)
        after = os.times()
        user = after.children_user - before.children_user
        times.append(user + after.children_system - before.children_system)
    return "`omop-pu --help`", f"{np.median(times):.2f}"


def main() -> None:
    options = benchmark_parser(__doc__).parse_args()
    with threadpool_limits(1):
        rows = density_rows() + km_rows()
    table = markdown_table(["Step", "Seconds"], [*rows, help_row(), demo_row()])
    publish("speed.md", {"times": table}, options.update_docs)


if __name__ == "__main__":
    main()
