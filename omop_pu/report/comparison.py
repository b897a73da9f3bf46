"""The files of a comparison: its page, its forest plot and its tables."""

from typing import Any

from matplotlib.figure import Figure

from omop_pu.report.exports.csv_files import csv_text
from omop_pu.report.figures import drawing
from omop_pu.report.html.page import environment
from omop_pu.report.text import wording
from omop_pu.report.text.strata_wording import label
from omop_pu.results.comparison import ComparedRun, Comparison, Pooled, flattened
from omop_pu.results.models import Estimate, Range

BASES = {"review": "chart review", "reference": "tests", "records": "records alone"}
TWO = " Two sites say little of how sites vary, which makes the interval wide."
ROW, LABEL_WIDTH = 0.42, 1.7

Rows = list[tuple[str, ...]]


def comparison_files(found: Comparison) -> dict[str, str | bytes]:
    """By path. results.json comes first, since it marks the folder as a comparison's."""
    picture, pools = (
        drawing.render("forest", _forest(found)),
        [*found.pooled_by_basis, *found.pooled_strata],
    )
    page = (
        environment()
        .get_template("comparison.html")
        .render(
            found=found,
            sentences=pooled_sentences(found),
            runs=runs_table(found),
            settings=list(map(differing_settings, found.runs)),
            pools=_pooled_table(pools),
            picture=picture,
        )
    )
    return {
        "results.json": found.model_dump_json(indent=2) + "\n",
        "comparison.csv": _csv(found.runs),
        **({"pooled.csv": _csv(pools)} if pools else {}),
        "figures/forest.svg": picture.svg,
        "figures/forest.png": picture.png,
        "report.html": page,
    }


def runs_table(found: Comparison) -> Rows:
    """The headings, and then a row for each run."""
    headings = ("Run", "Persons", "Coded", "Corrected (95% interval)", "Plausible range")
    return [
        (*headings, "Rests on", "Verdict"),
        *(
            (
                wording.printable(run.name),
                wording.count(run.persons),
                wording.percent(run.coded.estimate),
                _with_limits(run.corrected) if run.corrected else f"none: {run.why_not}",
                wording.limits(run.plausible) if run.plausible else "",
                BASES[run.corrected.basis] if run.corrected else "",
                run.verdict.replace("_", " "),
            )
            for run in found.runs
        ),
    ]


def differing_settings(run: ComparedRun) -> list[str]:
    """Those in which the runs differ. Lists of codes are too wide for columns of their own."""
    return [wording.printable(f"{key} = {x}") for key, x in run.settings.items() if key != "basis"]


def pooled_sentences(found: Comparison) -> list[str]:
    return [
        f"Over {len(x.sites)} sites that rest on {BASES[x.basis]}, the pooled prevalence is "
        f"{wording.interval(x)}, with a plausible range of {wording.limits(x.plausible)}."
        + (f" A new site is expected at {wording.limits(x.prediction)}." if x.prediction else TWO)
        for x in found.pooled_by_basis
    ]


def _pooled_table(pools: list[Pooled]) -> Rows:
    headings = ("Persons", "Rests on", "Sites", "Pooled (95% interval)", "Plausible range")
    return [
        (*headings, "A new site", "I²", "Left out"),
        *(
            (
                label(x.levels) if x.levels else "All",
                BASES[x.basis],
                str(len(x.sites)),
                _with_limits(x),
                wording.limits(x.plausible),
                wording.limits(x.prediction) if x.prediction else "needs three sites",
                f"{x.i_squared:.0%}",
                "; ".join(f"{name} ({why})" for name, why in x.left_out.items()) or "none",
            )
            for x in pools
        ),
    ]


def _with_limits(found: Estimate) -> str:
    return f"{wording.percent(found.estimate)} ({wording.limits(found)})"


def _csv(rows: list[Any]) -> str:
    table = flattened(rows)
    return csv_text(table.map(lambda x: "; ".join(x) if isinstance(x, list) else x))


def _forest(found: Comparison) -> drawing.Drawing:
    rows: list[tuple[str, Estimate | None, Range | None, ComparedRun | None]] = [
        *((run.name, run.corrected, run.plausible, run) for run in found.runs),
        *((f"Pooled, {BASES[x.basis]}", x, x.plausible, None) for x in found.pooled_by_basis),
    ]

    def draw(figure: Figure) -> None:
        width = drawing.WIDTH - LABEL_WIDTH - 0.35
        axes = drawing.panel(figure, LABEL_WIDTH + 0.1, 0.1, width, ROW * len(rows))
        for k, (_, estimate, wide, run) in enumerate(rows):
            if run and run.coded.estimate is not None:
                axes.plot(
                    run.coded.estimate, k, "o", color=drawing.GREY, fillstyle="none", zorder=3
                )
            if estimate and wide:
                colour = drawing.BLUE if run else drawing.ORANGE
                axes.plot(
                    [wide.lower, wide.upper],
                    [k, k],
                    color=drawing.PALE_BLUE,
                    lw=9,
                    solid_capstyle="butt",
                )
                axes.plot([estimate.lower or 0, estimate.upper or 0], [k, k], color=colour, lw=2)
                axes.plot(estimate.estimate or 0, k, "s" if run else "D", color=colour)
        names = ["\n".join(drawing.wrapped(row[0], LABEL_WIDTH - 0.1)[:2]) for row in rows]
        axes.set_yticks(range(len(rows)), names)
        axes.set(ylim=(len(rows) - 0.5, -0.5), xlim=(0, None), xlabel="Prevalence")
        axes.grid(axis="x")
        drawing.percent_axis(axes.xaxis)

    return drawing.Drawing(
        ROW * len(rows) + 0.7,
        draw,
        "Each run's corrected prevalence, with its 95% interval as a line and its plausible range "
        "as a band. A ring marks the prevalence from codes alone.",
        "A forest plot of the runs' prevalences, which the table gives too.",
    )
