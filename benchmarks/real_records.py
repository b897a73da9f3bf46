"""Accuracy on real persons, whose truth is known from another source."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from numpy.typing import ArrayLike

from benchmarks.jobs import run_jobs
from benchmarks.pages import DOCS, benchmark_parser, markdown_table, publish
from benchmarks.real_records_data import MEPS, NHANES
from benchmarks.real_records_jobs import CDM, CODE_DAYS, MAIN_FORMS, OTHER_FORMS, PLAIN, real_run
from omop_pu.analysis.settings import DEFAULT_METHODS
from omop_pu.report.figures.drawing import BLUE, ORANGE, PALE_BLUE
from omop_pu.stats.intervals import Interval
from omop_pu.validation.plausible import (
    TOO_WIDE,
    WITH_REPEAT_CODES,
    WITHOUT_REPEAT_CODES,
    RangeRule,
    calibrated_factor,
)

FORMS = {CODE_DAYS: "table with code days", CDM: "CDM", PLAIN: "table"}
FAR_OFF = 0.2
NEAR_ONE = 0.15


@dataclass(frozen=True)
class Outcome:
    """One form of one task, as `real_run` stored it."""

    task: str
    form: str
    found: dict[str, Any]

    @property
    def truth(self) -> float:
        return self.found["truth"]

    @property
    def coded(self) -> float:
        return self.found["prevalence"]["coded"]["estimate"]

    @property
    def method(self) -> str:
        return self.found["prevalence"]["corrected"]["method"]

    @property
    def plausible(self) -> dict[str, Any]:
        return self.found["prevalence"]["plausible"]

    @property
    def headline(self) -> Interval:
        found = self.found["prevalence"]["corrected"]
        return Interval(found["estimate"], found["lower"], found["upper"])

    @property
    def error(self) -> float:
        return self.headline.estimate / self.truth - 1

    @property
    def counted(self) -> bool:
        """Whether the repeat codes gave a count, which decides the range's factor."""
        return not np.isnan(self.estimate_of("repeat_codes"))

    def name_of(self, method: str) -> str:
        return self.found["methods"][method]["display_name"]

    def estimate_of(self, method: str) -> float:
        """What the method would give as the headline. Here and below, NaN stands for none."""
        return (self.found["methods"].get(method, {}).get("corrected") or {}).get(
            "estimate", np.nan
        )

    def error_of(self, method: str) -> float:
        """Before any correction by label removal."""
        estimate = self.found["methods"].get(method, {}).get("prevalence")
        return np.nan if estimate is None else estimate / self.truth - 1

    def slope_of(self, method: str) -> float:
        return (self.found["methods"].get(method, {}).get("label_removal") or {}).get(
            "slope", np.nan
        )

    def range_with(self, factor: float) -> tuple[float, float]:
        """The run's range under another factor. A top at 100% may hide some further widening."""
        own, coded = self.plausible, self.coded
        above = own["upper"] / RangeRule(own["factor"]).limits(self.headline, coded)[1]
        return own["lower"], RangeRule(factor, above).limits(self.headline, coded)[1]


def fitted_factors(outcomes: Sequence[Outcome], without: str | None = None) -> tuple[float, float]:
    """With repeat codes and without. Each task counts once in each, by its table."""
    others = [each for each in outcomes if each.task != without]
    counted = [each for each in others if each.form == CODE_DAYS and each.counted]
    return (
        calibrated_factor([each.truth / each.estimate_of("repeat_codes") for each in counted]),
        calibrated_factor([1 / (1 + each.error) for each in others if each.form == PLAIN]),
    )


def held_out_range(outcome: Outcome, outcomes: Sequence[Outcome]) -> tuple[float, float]:
    with_count, without_count = fitted_factors(outcomes, outcome.task)
    return outcome.range_with(with_count if outcome.counted else without_count)


def _mean_error(errors: ArrayLike) -> str:
    return f"{np.nanmean(np.abs(errors)):.1%}"


def _summary(name: str, group: Sequence[Outcome], every: Sequence[Outcome]) -> list[object]:
    ranges = [held_out_range(each, every) for each in group]
    return [
        name,
        len(group),
        _mean_error([each.coded / each.truth - 1 for each in group]),
        _mean_error([each.error_of("pulscar") for each in group]),
        _mean_error([each.error for each in group]),
        sum(each.headline.lower <= each.truth <= each.headline.upper for each in group),
        sum(low <= each.truth <= high for each, (low, high) in zip(group, ranges, strict=True)),
        f"{np.median([high / low for low, high in ranges]):.2f}",
        sum(each.found["verdict"] == "supported" and abs(each.error) > FAR_OFF for each in group),
    ]


def summary_table(outcomes: Sequence[Outcome]) -> str:
    groups = {
        "`meps_*`, tables with code days": [(task, CODE_DAYS) for task in MEPS],
        "`meps_*`, as CDMs": [(task, CDM) for task in MEPS],
        "`meps_*`, tables without code days": [(task, PLAIN) for task in MEPS],
        "`rx_*` and `exam_*`": [(task, PLAIN) for task in NHANES],
        "All twelve, with code days if they have any": MAIN_FORMS,
    }
    return markdown_table(
        [
            *("Tasks", "Number", "Counting codes", "PULSCAR", "Headline", "Interval holds"),
            *("Range holds", "Range's top / bottom, median", "Supported, over 20% off"),
        ],
        (
            _summary(name, [each for each in outcomes if (each.task, each.form) in keys], outcomes)
            for name, keys in groups.items()
        ),
    )


def _task_rows(outcomes: Sequence[Outcome], every: Sequence[Outcome]) -> Iterator[list[str]]:
    for each in sorted(outcomes, key=lambda each: each.task):
        (low, high), found = held_out_range(each, every), each.headline
        yield [
            f"`{each.task}`, {FORMS[each.form]}",
            f"{each.truth:.1%}",
            f"{each.coded:.1%}",
            each.name_of(each.method),
            f"{found.estimate:.1%} ({found.lower:.1%} to {found.upper:.1%})",
            f"{each.error:+.0%}",
            f"{low:.1%} to {high:.1%}{'' if low <= each.truth <= high else ', misses'}",
            each.found["verdict"] + ", too wide" * (high > TOO_WIDE * low),
        ]


def _method_cell(outcome: Outcome, method: str) -> str:
    error, slope = outcome.error_of(method), outcome.slope_of(method)
    if np.isnan(error):
        return "none"
    return f"{error:+.0%}" + ("" if np.isnan(slope) else f" ({slope:.2f})")


def method_table(main: Sequence[Outcome]) -> str:
    rows = [[f"`{x.task}`", *(_method_cell(x, name) for name in DEFAULT_METHODS)] for x in main]
    errors = ([x.error_of(name) for x in main] for name in DEFAULT_METHODS)
    return markdown_table(
        ["Task", *(main[0].name_of(name) for name in DEFAULT_METHODS)],
        [*rows, ["Mean absolute error", *map(_mean_error, errors)]],
    )


def _removal_points(main: Sequence[Outcome]) -> np.ndarray:
    """Slope and error of the two methods that can lead and are tested by label removal."""
    methods = ("roc_mixture", "pulscar")
    return np.array([(x.slope_of(name), x.error_of(name)) for x in main for name in methods], float)


def removal_table(main: Sequence[Outcome]) -> str:
    slopes, errors = _removal_points(main).T
    near = np.abs(slopes - 1) <= NEAR_ONE
    return markdown_table(
        ["Slope of the ROC mixture or PULSCAR", "Fits", "Mean error", "Over 20% off", "Worst"],
        (
            [name, len(found), _mean_error(found), (found > FAR_OFF).sum(), f"{found.max():.0%}"]
            for name, rows in ((f"Within {NEAR_ONE} of 1", near), ("Further from 1", ~near))
            if len(found := np.abs(errors[rows]))
        ),
    )


def factor_table(outcomes: Sequence[Outcome]) -> str:
    held_out = np.array([fitted_factors(outcomes, task) for task in (*MEPS, *NHANES)]).T
    return markdown_table(
        ["Truth over", "Fitted on all tasks", "With one task left out", "In the product"],
        (
            [name, f"{fitted:.2f}", f"{each.min():.2f} to {each.max():.2f}", used]
            for name, fitted, each, used in zip(
                ("the repeat-code count", "the headline without code days"),
                fitted_factors(outcomes),
                held_out,
                (WITH_REPEAT_CODES, WITHOUT_REPEAT_CODES),
                strict=True,
            )
        ),
    )


def draw(main: Sequence[Outcome], every: Sequence[Outcome], path: Path) -> None:
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    tasks, removal = figure.subplots(1, 2, width_ratios=(3, 2))
    rows, truths = np.arange(len(main)), np.array([each.truth for each in main])
    ranges = np.array([held_out_range(each, every) for each in main]).T / truths
    tasks.hlines(rows, *ranges, PALE_BLUE, linewidth=9, label="Plausible range")
    for label, values, style, colour in (
        ("Coded", [each.coded / each.truth for each in main], "s", ORANGE),
        ("Headline", [1 + each.error for each in main], "o", BLUE),
        ("PULSCAR", [1 + each.error_of("pulscar") for each in main], "x", "black"),
    ):
        tasks.plot(values, rows, style, color=colour, label=label)
    tasks.axvline(1, color="black", linewidth=1)
    tasks.set(xscale="log", xlabel="Estimate over the truth", ylim=(len(main) - 0.5, -0.5))
    tasks.set_xticks(ticks := [0.2, 0.5, 1, 2], map(str, ticks))
    tasks.xaxis.set_minor_locator(NullLocator())
    tasks.set_yticks(rows, [each.task for each in main])
    figure.legend(loc="outside upper left", ncols=4, frameon=False)
    slopes, errors = _removal_points(main).T
    removal.plot(slopes, 100 * errors, "o", color="grey")
    removal.axvline(1, color="black", linewidth=1)
    removal.axhline(0, color="black", linewidth=1)
    removal.set(xlabel="Label-removal slope", ylabel="Error of the mixture or PULSCAR (%)")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = benchmark_parser(__doc__)
    default = os.environ.get("OMOP_PU_DATA", DOCS.parent.parent / "shared" / "data")
    parser.add_argument("--data", type=Path, default=default, help="the folder that holds real/")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    if not (options.data / "real").is_dir():
        parser.error(f"{options.data} holds no folder real/. Give --data or set OMOP_PU_DATA.")
    forms = MAIN_FORMS + OTHER_FORMS
    found = run_jobs(real_run, [(*each, options.data) for each in forms], options.jobs)
    outcomes = [Outcome(*key, each) for key, each in zip(forms, found, strict=True)]
    main_forms = outcomes[: len(MAIN_FORMS)]
    headings = ["Task", "Truth", "Coded", "Method", "Headline (95% interval)", "Error", "Range"]
    tables = {
        "summary": summary_table(outcomes),
        "every_form": markdown_table([*headings, "Verdict"], _task_rows(outcomes, outcomes)),
        "tasks": markdown_table(
            headings, ([x[0].split(",")[0], *x[1:-1]] for x in _task_rows(main_forms, outcomes))
        ),
        "methods": method_table(main_forms),
        "removal": removal_table(main_forms),
        "factors": factor_table(outcomes),
    }
    publish("accuracy.md", tables, options.update_docs)
    if options.update_docs:
        draw(main_forms, outcomes, DOCS / "figures" / "real-records.png")


if __name__ == "__main__":
    main()
