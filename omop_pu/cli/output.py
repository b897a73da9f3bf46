"""What the commands print. Results go to standard output, progress to standard error."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

import typer

from omop_pu.core.errors import InputError, OmopPuError, SystemFailure
from omop_pu.core.progress import NOTE, WARNING, Progress

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table as RichTable

    from omop_pu.report.tables.table import Line, Table
    from omop_pu.results.cdm_check import CdmCheck
    from omop_pu.results.counts import AttritionRow, Population, SharedCounts
    from omop_pu.results.models import SharedResults

MOST_ROWS, MOST_SENTENCES = 20, 6
SECONDS_BETWEEN_LINES = 30
PRINTED_TABLES = (
    *("strata", "incidence", "contrasts", "evidence", "variants", "review", "signals"),
    *("signal_accuracy", "methods", "truth", "truth_scores"),
)


@contextmanager
def progress_bars(detail: Callable[[], str] = str) -> Iterator[Progress]:
    """Bars on a terminal. A log gets a line as each stage starts, and then one now and again.

    `detail` gives any words that follow the time that is left.
    """
    from rich import progress as bars

    console = new_console(stderr=True)
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.fields[left]}"),
        console=console,
        disable=not console.is_terminal,
    )
    tasks: dict[str, bars.TaskID] = {}
    started: dict[str, tuple[float, int]] = {}
    logged = monotonic()

    def update(stage: str, done: int, total: int) -> None:
        nonlocal logged
        if stage.startswith((WARNING, NOTE)):
            console.print(stage)
            return
        now = monotonic()
        # Steps that a resumed run starts with took no time, so they say nothing of its pace.
        since, resumed = started.setdefault(stage, (now, done))
        left = time_left(now - since, done - resumed, total - done)
        left = ", ".join(filter(None, [left, detail()]))
        if stage not in tasks:
            tasks[stage], logged = display.add_task(stage, left=left), now
            if not console.is_terminal:
                console.print(f"{stage}...")
        elif left and not console.is_terminal and now - logged >= SECONDS_BETWEEN_LINES:
            console.print(f"{stage}: {done / total:.0%} done, {left}")
            logged = now
        display.update(tasks[stage], completed=done, total=total, left=left)

    with display:
        # Rich has hidden it, and an interrupted command may end before Rich can bring it back.
        console.show_cursor()
        yield update


def time_left(seconds: float, steps_done: int, steps_left: int) -> str:
    if steps_done <= 0 or steps_left <= 0:
        return ""
    return f"about {timedelta(seconds=round(seconds * steps_left / steps_done))} left"


def show_exactly(text: str) -> None:
    """As UTF-8 whatever the locale, since an escaped character would change JSON or SQL."""
    typer.echo(text.encode(errors="surrogateescape"), nl=False)


def show_check(check: "CdmCheck", as_json: bool) -> None:
    from omop_pu.report.formats import count, percent

    if as_json:
        show_exactly(check.model_dump_json(indent=2) + "\n")
        return
    console = new_console()
    if check.tables:
        rows = [
            (row.table, count(row.records), count(row.orphans), percent(row.unmapped_share))
            for row in check.tables
        ]
        console.print(plain_table(("Table", "Records", "Orphans", "Unmapped"), rows))
        for row in check.tables:
            if (row.datetime_only, row.undated) != (0, 0):
                console.print(
                    f"{row.table}: {count(row.datetime_only)} with a datetime only, "
                    f"{count(row.undated)} with no date at all."
                )
        if check.born_after_observation != 0:
            console.print(f"Born after their observation: {count(check.born_after_observation)}.")
        console.print(f"Orphan observation periods: {count(check.orphan_periods)}.\n")
    if check.years:
        years = [(str(row.year), count(row.observed), count(row.coded)) for row in check.years]
        console.print(plain_table(("Year", "Persons observed", "Persons coded"), years))
        rounding = f"Rounded to the nearest {check.min_cell_count}.\n"
        console.print(rounding if check.min_cell_count > 1 else "")
    if check.population:
        _show_population(console, check.population, check.attrition)
        console.print()
    if check.units:
        units = [
            (
                x.test,
                x.unit,
                count(x.persons),
                ", ".join(f"{q:g}" for q in x.quartiles) or "hidden",
                x.positive_if,
            )
            for x in check.units
        ]
        console.print(plain_table(("Test", "Unit", "Persons", "Quartiles", "Positive if"), units))
        console.print()
    for finding in check.findings:
        console.print(f"{finding.level:<8}  {finding.code}: {finding.message}", soft_wrap=True)
    blocked = "A blocking finding must be resolved first."
    console.print(f"\n{blocked if check.exit_code else 'No finding blocks a study.'}")


def show_counts(counts: "SharedCounts", as_json: bool) -> None:
    from omop_pu.report.formats import count, printable
    from omop_pu.report.sample_words import to_come
    from omop_pu.results.counts import require_shared

    require_shared(counts)
    if as_json:
        show_exactly(counts.model_dump_json(indent=2) + "\n")
        return
    console = new_console()
    _show_population(console, counts.population, counts.attrition)
    for name, found in counts.signals.items():
        flagged = f"Flagged: {count(found.persons)}. Coded among them: {count(found.coded)}."
        console.print(f"Signal {printable(name)}. {flagged}")
    if counts.sample:
        console.print(to_come(counts.sample))
    if counts.sample and counts.signals:
        console.print("The signals' counts are estimated from a weighted sample.")
    _show_warnings(console, counts, "DIR")


def _show_population(
    console: "Console", population: "Population", attrition: Sequence["AttritionRow"]
) -> None:
    from omop_pu.report.formats import count
    from omop_pu.report.tables import population as tables

    show_table(console, tables.attrition(attrition))
    show_table(console, tables.codes(population))
    if doubted := [(row.reason, count(row.persons)) for row in population.not_counted]:
        console.print(plain_table(("Codes not counted", "Persons left unlabelled"), doubted), "")
    console.print(f"Persons: {count(population.persons)}. Coded: {count(population.coded)}.")
    console.print(f"Unlabelled, but coded earlier: {count(population.coded_before_window)}.")
    if population.coded_before_window != 0:
        console.print(
            "If the condition is chronic, set lookback_days to count them as coded, or with "
            "[follow_up] lengthen washout_days to exclude them."
        )


def show_table(
    console: "Console", table: "Table", most: int | None = None, with_groups: bool = False
) -> None:
    """One of the report's tables. Where it is too wide, each cell's detail goes under it."""
    from omop_pu.report.formats import printable

    lines = table.lines[:most]
    if with_groups:
        lines = [each for line in lines for each in _with_heading(line)]
    rows = [tuple(map(str, line.cells)) for line in lines]
    widths = [max(map(len, column)) + 2 for column in zip(table.columns, *rows, strict=True)]
    if sum(widths) - 2 > console.width:
        rows = [
            tuple("\n".join(map(printable, filter(None, cell))) for cell in line.cells)
            for line in lines
        ]
    shown = plain_table(tuple(table.columns), rows)
    for index, column in enumerate(shown.columns[1:], start=1):
        # A fixed width keeps an interval on one line, and leaves the wrapping to the names.
        if any(line.cells[index].detail.startswith("(") for line in lines):
            parts = [
                *str(column.header).split(),
                *(x for row in rows for x in row[index].split("\n")),
            ]
            column.width = max(map(len, parts))
    console.print(shown)
    if most is not None and len(table.lines) > most:
        console.print(f"The other {len(table.lines) - most:,} are in the report.")
    console.print()


def _with_heading(line: "Line") -> list["Line"]:
    """Indent a line, below one of its own for any heading that it opens."""
    from omop_pu.report.tables.table import Cell

    name, *others = line.cells
    indented = line._replace(cells=[name._replace(text=f"  {name.text}"), *others])
    heading = line._replace(cells=[Cell(line.group), *[Cell("")] * len(others)])
    return [heading, indented] if line.group else [indented]


def show_results(
    results: "SharedResults", folder: Path, as_json: bool, truth: float | None = None
) -> None:
    from omop_pu.report import findings, formats as f
    from omop_pu.report.tables import report_tables
    from omop_pu.results.counts import require_shared

    require_shared(results)
    if as_json:
        show_exactly(results.model_dump_json(indent=2) + "\n")
        return
    console = new_console()
    console.print(f"\n{f.printable(findings.answer(results))}")
    if not results.time_at_risk:
        _show_prevalence(console, results)
    if truth is not None:
        console.print(f"  Simulator's truth         {f.percent(truth)}")
    _show_lines(console, findings.beside_the_answer(results))
    _show_tables(console, report_tables(results), PRINTED_TABLES)
    if comparisons := findings.comparisons(results):
        console.print("Disease or coding?", end="")
        _show_lines(
            console, [*comparisons[:MOST_SENTENCES], findings.what_comparisons_mean(results)]
        )
    console.print(f"Verdict: {f.VERDICTS[results.verdict]}. {findings.what_to_publish(results)}")
    _show_warnings(console, results, str(folder))
    _show_next_step(console, results, folder)


def _show_prevalence(console: "Console", results: "SharedResults") -> None:
    from omop_pu.report import findings, formats as f

    total = results.prevalence
    style = f.rate_style(results, results.population.coded)
    console.print(f"\n  Coded prevalence          {f.interval(total.coded, style=style)}")
    if total.corrected:
        wide = findings.range_only(results)
        sensitivity = f.interval(f.sensitivity(total), wide, f.rough)
        console.print(f"  Corrected prevalence      {f.interval(total.corrected, wide, style)}")
        console.print(f"  Sensitivity of the codes  {sensitivity}")


def show_changes(before: "SharedResults", after: "SharedResults", folder: Path) -> None:
    """Show what new answers have changed, and what to do next."""
    from omop_pu.report import findings, formats as f
    from omop_pu.report.changes import changes
    from omop_pu.report.tables import report_tables

    console = new_console()
    console.print(f"\n{f.printable(findings.answer(after))}")
    _show_lines(console, changes(before, after))
    if before.prevalence.corrected != after.prevalence.corrected:
        _show_tables(
            console, report_tables(after), ("evidence", "incidence", "contrasts", "variants")
        )
    console.print(f"Verdict: {f.VERDICTS[after.verdict]}. {findings.what_to_publish(after)}")
    new = [warning for warning in after.warnings if warning not in before.warnings]
    _show_warnings(console, after.model_copy(update={"warnings": new}), str(folder))
    _show_next_step(console, after, folder)


def _show_tables(console: "Console", tables: "Mapping[str, Table]", names: Sequence[str]) -> None:
    from omop_pu.report.formats import printable
    from omop_pu.report.tables.estimates import DESIGN_BASED, MEASURES, PPV, VERDICT

    for name in (each for each in names if each in tables):
        table = tables[name]
        console.print(printable(table.caption))
        # More than five columns of intervals do not fit a terminal.
        left_out = [PPV, MEASURES["coding_sensitivity"]] if DESIGN_BASED in table.columns else [PPV]
        left_out += [VERDICT] if name == "incidence" else []
        show_table(console, table.without(*left_out), MOST_ROWS, with_groups=name == "contrasts")


def _show_next_step(console: "Console", results: "SharedResults", folder: Path) -> None:
    from omop_pu.report.findings import next_step

    step, command = next_step(results, str(folder))
    console.print(f"\nNext step: {step}")
    if command:
        console.print(f"  {command}", soft_wrap=True)
    console.print(f"\nReport: {folder / 'share' / 'report.html'}", soft_wrap=True)


def show_overview(
    found: "Mapping[str, SharedResults | OmopPuError]", folder: Path, as_json: bool
) -> None:
    """Raises after showing the others, if a study has failed."""
    from omop_pu.report.overview import PAGE, overview_table

    table = overview_table(found)
    if as_json:
        show_exactly(table.frame.to_json(orient="records", indent=2) + "\n")
    else:
        (console := new_console()).print(table.caption)
        show_table(console, table)
        console.print(f"{table.note} Each study's report gives its next step.")
        console.print(f"\nOverview: {folder / PAGE}", soft_wrap=True)
    if failed := {name: x for name, x in found.items() if isinstance(x, OmopPuError)}:
        worst = max(failed.values(), key=lambda error: error.exit_code)
        kind = InputError if isinstance(worst, InputError) else SystemFailure
        raise kind("\n".join(f"The study {name} failed. {x}" for name, x in failed.items()))


def _show_lines(console: "Console", lines: Sequence[str]) -> None:
    from omop_pu.report.formats import printable

    console.print("".join(f"\n{printable(line)}" for line in lines) + "\n" * bool(lines))


def _show_warnings(console: "Console", counts: "SharedCounts", folder: str) -> None:
    from omop_pu.report.findings import advice
    from omop_pu.report.formats import printable

    for warning, (message, command) in zip(counts.warnings, advice(counts, folder), strict=True):
        console.print(f"- {warning.code}: {printable(message)}")
        if command:
            console.print(f"  {command}", soft_wrap=True)


def new_console(stderr: bool = False) -> "Console":
    """Make a console. One that knows no escape codes is written to as a log is."""
    from rich.console import Console

    # Rich would draw on such a console through Windows' own calls, but our streams hide its handle.
    is_terminal = False if Console().legacy_windows else None
    return Console(
        stderr=stderr, force_terminal=is_terminal, markup=False, highlight=False, emoji=False
    )


def plain_table(headings: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> "RichTable":
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table
