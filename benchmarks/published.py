"""Reproduce the published error table and label-removal study."""

import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.jobs import CACHE, run_jobs
from benchmarks.pages import DOCS, benchmark_parser, markdown_table, publish
from benchmarks.published_data import load
from benchmarks.published_jobs import REMOVAL_METHODS, mixture_alphas, peer_alphas, removal_points
from omop_pu.core.errors import InputError
from omop_pu.estimation import METHODS

ERROR_ALPHAS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
REMOVAL_ALPHAS = (0.01, 0.05, 0.1, 0.15, 0.2, 0.5)
TABLED_ALPHAS = (0.05, 0.2)
KDD = ("KDD 2004", "SCAR_KDD_cup")
# Each set's title, and its name in the published results.
SETS = {
    "synthetic": ("Synthetic", "SCAR_synthetic"),
    "synthetic_snar": ("Synthetic, not at random", "SNAR_synthetic"),
    "magic": ("MAGIC", "SCAR_magic_gamma"),
    "mice": ("Mice Protein", "SCAR_mouse_protein"),
}
STYLES = {"pulscar": "#0072B2o", "km1": "#E69F00s", "km2": "#009E73^", "tice": "#CC79A7D"}

Panels = dict[tuple[str, float], list[dict[str, Any]]]


def alphas_of(data: str, alphas: tuple[float, ...]) -> list[float]:
    """Mice Protein and KDD have too few positives to hide half as many as there are rows."""
    return [alpha for alpha in alphas if alpha <= 0.4 or data.startswith(("synthetic", "magic"))]


def error_table(sets: list[str], alphas: tuple[float, ...], seeds: int, jobs: int) -> str:
    published = pd.read_csv(Path(__file__).with_name("published_errors.csv"))
    columns = []
    for data in sets:
        tried = alphas_of(data, alphas)
        cases = [(data, alpha, seed) for alpha in tried for seed in range(seeds)]
        found = pd.DataFrame(run_jobs(peer_alphas, cases, jobs))
        found["roc_mixture"] = pd.DataFrame(run_jobs(mixture_alphas, cases, jobs))["roc_mixture"]
        ours = found.drop(columns="truth").sub(found["truth"], axis=0).abs().mean()
        rows = published[
            (published.dataset == SETS.get(data, KDD)[1]) & published.true_alpha.isin(tried)
        ]
        theirs = rows.groupby(rows.method.str.lower())["mae"].mean()
        columns.append(
            {
                name: f"{error:.4f}" + (f" ({theirs[name]:.4f})" if name in theirs else "")
                for name, error in ours.items()
            }
        )
    return markdown_table(
        ["Method", *(SETS.get(data, KDD)[0] for data in sets)],
        (
            [method.display_name, *(each.get(name, "") for each in columns)]
            for name, method in METHODS.items()
        ),
    )


def removal_panels(sets: list[str], alphas: tuple[float, ...], sizes: int, jobs: int) -> Panels:
    cases = [
        (data, alpha, size)
        for data in sets
        for alpha in alphas_of(data, alphas)
        for size in range(1, sizes + 1 if data == "synthetic" else 2)
    ]
    panels = defaultdict(list)
    for case, points in zip(cases, run_jobs(removal_points, cases, jobs), strict=True):
        panels[case[:2]].append(points)
    return panels


def pooled(runs: list[dict[str, Any]], key: str) -> np.ndarray:
    return np.concatenate([run[key] for run in runs])


def slope_table(panels: Panels) -> str:
    rows = []
    for (data, alpha), runs in panels.items():
        lines = [np.polyfit(pooled(runs, "removed"), pooled(runs, m), 1) for m in REMOVAL_METHODS]
        cells = [f"{slope:z.2f}, {intercept:.3f}" for slope, intercept in lines]
        rows.append([SETS.get(data, KDD)[0], f"{alpha:.0%}", f"{runs[0]['truth']:.3f}", *cells])
    names = [METHODS[name].display_name for name in REMOVAL_METHODS]
    return markdown_table(["Data", "Alpha", "True p2", *names], rows)


def draw_panels(panels: Panels, data: str, path: Path) -> None:
    figure = Figure(figsize=(10, 6.4), layout="constrained")
    chosen = {alpha: runs for (name, alpha), runs in panels.items() if name == data}
    for index, (alpha, runs) in enumerate(chosen.items(), 1):
        axes, removed = figure.add_subplot(2, 3, index), pooled(runs, "removed")
        ends = np.array([0, removed.max()])
        for name, style in STYLES.items():
            uncoded, colour = pooled(runs, name), style[:-1]
            axes.plot(removed, uncoded, style[-1], color=colour, markersize=3, alpha=0.5)
            line = np.polyval(np.polyfit(removed, uncoded, 1), ends)
            axes.plot(ends, line, color=colour, label=METHODS[name].display_name)
        axes.plot(ends, runs[0]["truth"] + ends, "k--", label="Truth")
        axes.set(title=f"alpha = {alpha:.0%}", xlabel="x / N", ylabel="p2(x)")
    figure.legend(
        handles=figure.axes[0].get_legend_handles_labels()[0], loc="outside lower center", ncols=5
    )
    figure.suptitle(SETS.get(data, KDD)[0])
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
    print(f"Drew {path}", file=sys.stderr)


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--quick", action="store_true", help="two alphas, one seed, two sizes")
    parser.add_argument("--kdd", type=Path, metavar="FILE", help="KDD Cup 2004's phy_train.dat")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    if options.quick and options.update_docs:
        parser.error("the docs show the full run; leave out --quick")
    sets = [*SETS, *([str(options.kdd.resolve())] if options.kdd else [])]
    try:
        for data in sets:
            load(data, 0.1, 0)
    except InputError as error:
        parser.error(str(error))

    quick = (0.05, 0.2) if options.quick else None
    errors = error_table(sets, quick or ERROR_ALPHAS, 1 if quick else 5, options.jobs)
    sets.remove("synthetic_snar")
    panels = removal_panels(sets, quick or REMOVAL_ALPHAS, 2 if quick else 10, options.jobs)
    folder = DOCS / "figures" if options.update_docs else CACHE
    for data in sets:
        draw_panels(panels, data, folder / f"removal-{Path(data).stem}.png")
    shown = {key: runs for key, runs in panels.items() if key[1] in TABLED_ALPHAS}
    tables = {"errors": errors, "every_slope": slope_table(panels), "slopes": slope_table(shown)}
    publish("published.md", tables, options.update_docs)


if __name__ == "__main__":
    main()
