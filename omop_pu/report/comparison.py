"""The files of a comparison: its page, its Word file, its forest plot and its tables."""

from collections.abc import Sequence
from functools import partial

from matplotlib.figure import Figure

from omop_pu.report import formats as f
from omop_pu.report.citations import WORKS
from omop_pu.report.figures import drawing
from omop_pu.report.page import page
from omop_pu.report.pooling import (
    POOLING_WORKS,
    methods,
    pooled_sentences,
    pooled_tables,
    ratio_sentence,
    rests_on,
    style_of,
    subject,
)
from omop_pu.report.tables.table import Cell, Record, Table, csv_text, estimate_cell
from omop_pu.results.comparison import Comparison, Pooled, flattened
from omop_pu.results.models import Headline

# In inches.
ROW = 0.42
LABEL_WIDTH = 1.7
MOST_NAME_LINES = 4


MEANINGS = {
    "prevalence": "The coded prevalence is the proportion of persons with the condition on record. "
    "The corrected prevalence adds the cases without a code, which were estimated by "
    "positive-unlabelled learning [1] and, where available, from chart review or a test.",
    "rate": "The coded rate counts first codes in the time at risk. The corrected rate counts "
    "onsets, which were estimated from charts that a positive-unlabelled classifier [1] helped to "
    "draw, or from a stated accuracy of the codes.",
}

NOTES = {
    "prevalence": "The coded prevalence counts the persons with the condition on record. The "
    "corrected one adds the estimated cases without a code.",
    "rate": "The coded rate counts first codes. The corrected one adds the new cases without a "
    "code, and takes away false codes and earlier cases.",
}


def comparison_files(found: Comparison) -> dict[str, str | bytes]:
    """By path. results.json comes first, since it marks the folder as a comparison's."""
    # Only this function needs python-docx.
    from omop_pu.report.comparison_word import comparison_word_file

    title = f"Comparison of {len(found.runs)} {'sites' if found.pooled else 'runs'}"
    picture = drawing.render("forest", _forest(found))
    tables = comparison_tables(found)
    sections = {
        "Methods": [*_estimation_methods(found), methods(found)],
        "Results": [*comparison_sentences(found), *fault_sentences(found)],
    }
    references = [WORKS["Kumar and Lambert"], *(POOLING_WORKS if found.pooled else ())]
    word = comparison_word_file(title, question(found), sections, tables, picture, references)
    files: dict[str, str | bytes] = {
        **{f"{name}.csv": csv_text(table.frame) for name, table in tables.items()},
        "figures/forest.svg": picture.svg,
        "figures/forest.png": picture.png,
        "report.docx": word,
    }
    if paragraph := methods(found):
        files["methods.txt"] = paragraph + "\n"
    text = page(
        "comparison.html",
        files,
        found=found,
        title=title,
        faults=fault_sentences(found),
        question=question(found),
        sentences=comparison_sentences(found),
        settings=differing_settings(found),
        methods=paragraph,
        tables=tables,
        pictures={"forest": picture},
    )
    return {"results.json": found.model_dump_json(indent=2) + "\n", **files, "report.html": text}


def question(found: Comparison) -> dict[str, str]:
    """The runs' condition and period, with the runs that have each if they differ."""
    facts = {}
    for name, fallback in (("condition", "as marked in the table"), ("period", "not recorded")):
        runs: dict[str, list[str]] = {}
        for run in found.runs:
            runs.setdefault(getattr(run, name) or fallback, []).append(run.name)
        named = [x + f" ({', '.join(names)})" * (len(runs) > 1) for x, names in runs.items()]
        facts[name.title()] = f.capital("; ".join(named))
    return facts


def differing_settings(found: Comparison) -> list[str]:
    """For each run, its values of the settings that differ. They are too wide for columns."""
    # A table has none of a study file's settings.
    shown = {
        run.name: [
            f"{key} = {x}"
            for key, x in run.settings.items()
            if key != "basis"
            and (key, found.measure) != ("method", "rate")
            and (run.period or x != "none")
        ]
        for run in found.runs
    }
    return [f"{name}: {'; '.join(each)}" for name, each in shown.items() if each]


def comparison_sentences(found: Comparison) -> list[str]:
    """What is pooled, and how much the runs differ."""
    ratios = (x for x in found.pooled_figures if x.kind == "rate_ratio" and len(x.levels) == 1)
    return [*map(pooled_sentences, _leading(found)), *map(ratio_sentence, ratios), _spread(found)]


def fault_sentences(found: Comparison) -> list[str]:
    """Name each run's urgent faults."""
    return [f"Limitations of {x.name}: {'; '.join(x.faults)}." for x in found.runs if x.faults]


def _estimation_methods(found: Comparison) -> list[str]:
    """Say how the runs' own figures were made, and in which settings they differ."""
    estimation = f.sentences(
        f"We compared {len(found.runs)} analyses with omop-pu, from their aggregate results.",
        MEANINGS[found.measure],
        f"The estimates rest on {_bases(found)}.",
    )
    settings = differing_settings(found)
    if not settings:
        return [estimation]
    return [f"{estimation} The analyses differed in these settings.", *settings]


def _bases(found: Comparison) -> str:
    """Say what the estimates rest on, with the runs of each basis if there are several."""
    bases: dict[str, list[str]] = {}
    for run in found.runs:
        if run.corrected:
            bases.setdefault(f.BASES[run.corrected.basis], []).append(run.name)
        elif found.measure == "rate":
            bases.setdefault("the codes alone", []).append(run.name)
    if len(bases) < 2:
        return next(iter(bases), "counts of records")
    return "; ".join(f"{basis} ({', '.join(names)})" for basis, names in bases.items())


def _leading(found: Comparison) -> list[Pooled]:
    """The pool of all sites, and that of the charts alone."""
    return [x for x in found.totals if x is found.pooled or x.basis == "review"]


def _spread(found: Comparison) -> str:
    coded = {run.name: run.coded.estimate for run in found.runs if run.coded.estimate}
    corrected = {
        run.name: run.corrected.estimate
        for run in found.runs
        if run.corrected and run.corrected.estimate and not run.corrected.range_only
    }
    style = style_of(found.measure, f.percent)
    parts = []
    for kind, values in (("corrected", corrected), ("coded", coded)):
        if len(values) > 1:
            (low, first), *_, (high, last) = sorted((x, name) for name, x in values.items())
            text = f"is {style(low)} in each run that gives one"
            if style(low) != style(high):
                text = f"runs from {style(low)} ({first}) to {style(high)} ({last})"
                if (ratio := f.number(high / low, 2)) != "1":
                    text += f", which is {ratio} times as high"
            parts.append(f"The {kind} {subject(found.measure)} {text}.")
    ranges = [run.name for run in found.runs if run.corrected and run.corrected.range_only]
    only = ranges and f"Only a range can be given for {f.listed(ranges)}."
    return f.sentences(*parts, only) or "Too few runs have a figure to compare."


def comparison_tables(found: Comparison) -> dict[str, Table]:
    def cell(name: str, row: Record) -> Cell:
        gap = f"none: {row.get('why_not')}" if name == "corrected" else f.HIDDEN
        named = row | {name: row.get(f"{name}_estimate")}
        style = style_of(found.measure, f.percent)
        return estimate_cell(named, name, style, gap, bool(row.get(f"{name}_range_only")))

    def basis(row: Record) -> Cell:
        release = row.get("corrected_release")
        stored = f"as release {release} stored it" if release else ""
        return Cell(f.BASES.get(row.get("corrected_basis") or "", ""), stored)

    runs = Table(
        f"Each run's {subject(found.measure)}, with 95% intervals.",
        flattened(found.runs),
        {
            "Run": lambda row: Cell(row["name"], f"persons: {f.count(row.get('persons'))}"),
            "Coded": partial(cell, "coded"),
            "Corrected": partial(cell, "corrected"),
            "Rests on": basis,
            "Verdict": lambda row: Cell(f.VERDICTS[row["verdict"]], row["faults"]),
        },
        NOTES[found.measure],
        layout="wide",
    )
    return {"comparison": runs} | pooled_tables(found)


def forest_labels(names: Sequence[str]) -> list[str]:
    """Wrap the names. If long ones must be cut and then read alike, every row gets its number."""
    labels = list(map(_label, names))
    if len({"".join(label.split()) for label in labels}) == len(labels):
        return labels
    return [_label(f"{number}. {name}") for number, name in enumerate(names, start=1)]


def _label(name: str) -> str:
    """Wrap a name. A long one loses its middle, since names often differ only at their ends."""
    lines = drawing.wrapped(name, LABEL_WIDTH - 0.1)
    if len(lines) > MOST_NAME_LINES:
        lines = [lines[0], "…", *lines[2 - MOST_NAME_LINES :]]
    return "\n".join(lines)


def _forest(found: Comparison) -> drawing.Drawing:
    rows: list[tuple[str, Headline | Pooled | None, float | None]] = [
        *((run.name, run.corrected, run.coded.estimate) for run in found.runs),
        *(
            (f"Pooled, {'all sites' if x.bases[1:] else rests_on(x)}", x, None)
            for x in _leading(found)
            if len(x.sites) > 1
        ),
    ]

    labels = forest_labels([name for name, _, _ in rows])
    most_lines = max(len(label.splitlines()) for label in labels)
    height = len(rows) * max(ROW, most_lines * drawing.LINE)

    def draw(figure: Figure) -> None:
        width = drawing.WIDTH - LABEL_WIDTH - 0.35
        axes = drawing.panel(figure, LABEL_WIDTH + 0.1, 0.4, width, height)
        for k, (_, estimate, coded) in enumerate(rows):
            if coded is not None:
                axes.plot(coded, k, zorder=3, **drawing.CODED)
            if estimate:
                style = drawing.SENSITIVITY if isinstance(estimate, Pooled) else drawing.CORRECTED
                axes.plot(estimate.ends[1:], [k, k], "|-", color=style["color"], lw=2)
                if not estimate.range_only:
                    axes.plot(estimate.ends[0], k, **style)
        axes.set_yticks(range(len(rows)), labels)
        axes.set(
            ylim=(len(rows) - 0.5, -0.5), xlim=(0, None), xlabel=f.capital(subject(found.measure))
        )
        axes.grid(axis="x")
        drawing.percent_axis(axes.xaxis)
        if found.measure == "rate":
            axes.xaxis.set_major_formatter(lambda rate, _: f.per_thousand(rate))
        drawing.legend(figure)

    return drawing.Drawing(
        height + 1.0,
        draw,
        f"Each run's coded {found.measure}, and its corrected {found.measure} with the 95% "
        "interval.",
        f"A forest plot of the runs' {found.measure}s, which the table gives too.",
        _bases(found),
    )
