"""The commands of a chart review."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import omop_pu
from omop_pu.cli import options, output, review_model, review_page
from omop_pu.cli.command import StrictCommand
from omop_pu.cli.output import new_console
from omop_pu.core.errors import InputError
from omop_pu.core.shell import as_argument

if TYPE_CHECKING:
    from omop_pu.review.key import Wave
    from omop_pu.review.status import ReviewStatus

app = typer.Typer(
    help="Check a run against a sample of charts.", no_args_is_help=True, rich_markup_mode=None
)


@app.command(cls=StrictCommand)
def plan(folder: options.Folder, as_json: options.AsJson = False) -> None:
    """Show the precision that each number of charts would buy."""
    from omop_pu.report.findings import planned, range_only
    from omop_pu.report.formats import interval
    from omop_pu.report.tables.answers import review_plan
    from omop_pu.results.models import PlanRow
    from omop_pu.review.key import read_key
    from omop_pu.runs.finished import as_shared, read_results, report_settings
    from omop_pu.runs.manifest import REVIEW_FOLDER

    rows = [PlanRow.model_validate(row) for row in omop_pu.plan_review(folder).itertuples()]
    results = read_results(folder).model_copy(update={"review_plan": rows})
    shared = as_shared(results, report_settings(folder))
    drawn = len(read_key(folder / REVIEW_FOLDER).charts)
    if as_json:
        found = {"drawn": drawn, "review_plan": [row.model_dump() for row in shared.review_plan]}
        output.show_exactly(json.dumps(found, indent=2) + "\n")
        return
    console = new_console()
    if shared.review and shared.review.prevalence:
        so_far = interval(shared.review.prevalence, range_only(shared))
        console.print(f"The answers so far give {so_far}.")
    if not (useful := planned(shared)):
        console.print("Too few charts are left to plan a wave for.")
        return
    output.show_table(console, review_plan(shared, further=drawn > 0))
    also = f", with the {drawn:,} that are drawn" if drawn else ""
    console.print(f"The margins are those expected if every chart is answered{also}.")
    typer.echo(f"  omop-pu review sample {as_argument(folder)} --size {useful.charts}")


@app.command(cls=StrictCommand)
def sample(
    folder: options.Folder,
    size: Annotated[
        int | None, typer.Option(metavar="N", help="How many charts to draw. By default 300.")
    ] = None,
    seed: options.Seed = 0,
    stratum: Annotated[
        list[str] | None,
        typer.Option(metavar="FACTOR=LEVEL", help="Draw a further wave from here. Repeatable."),
    ] = None,
    reviewers: Annotated[
        list[str] | None,
        typer.Option(metavar="N|NAME,...", help="Share the charts out, with a sheet for each."),
    ] = None,
    overlap: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The share that two reviewers read. By default 0.2."),
    ] = None,
    xlsx: Annotated[
        bool, typer.Option("--xlsx", help="Write workbooks with a drop-down for the answer.")
    ] = False,
    condition: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What the sheets tell reviewers to look for.")
    ] = None,
    redcap: Annotated[
        bool, typer.Option("--redcap", help="Also write a REDCap dictionary and import file.")
    ] = False,
    definition: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="With --jsonl, the case definition for the model."),
    ] = None,
    rewrite: Annotated[
        bool, typer.Option("--rewrite", help="Write lost sheets again, and draw nothing.")
    ] = False,
    jsonl: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Write N profiles for a language model. Without --size, draw no charts.",
        ),
    ] = None,
    db: options.ProfileDb = None,
    cdm_schema: options.CdmSchema = None,
    vocab_schema: options.VocabSchema = None,
) -> None:
    """Draw a blinded sheet of charts to review. Again, it draws a further wave."""
    from omop_pu.review.drawing import checked_wave
    from omop_pu.review.reviewers import checked_team
    from omop_pu.workflows.review import rewrite_sheets

    if rewrite:
        written = [f"Wrote {path} again, blank." for path in rewrite_sheets(folder)]
        typer.echo("\n".join(written) or "No sheet is missing.")
        return
    if definition and jsonl is None:
        raise InputError("--definition is for a language model. Give it with --jsonl N.")
    if size is not None or jsonl is None:
        names = checked_team(reviewers or 1)
        size = 300 if size is None else size
        wave = checked_wave(size, seed, stratum or (), names, overlap, xlsx, condition, redcap)
        _draw(folder, wave)
    if jsonl is not None:
        with output.progress_bars() as progress:
            schemas = {"cdm_schema": cdm_schema, "vocab_schema": vocab_schema}
            asked = {"condition": condition, "definition": definition}
            path = omop_pu.export_profiles(
                folder, jsonl, db, seed=seed, progress=progress, **asked, **schemas
            )
        typer.echo(f"Wrote the profiles to {path}. To give a model's verdicts back, run:")
        typer.echo(f"  omop-pu review read {as_argument(folder)} --verdicts FILE --model NAME")


def _draw(folder: Path, wave: "Wave") -> None:
    from omop_pu.runs.finished import read_results
    from omop_pu.tables import onsets
    from omop_pu.workflows.review import draw_sheets

    (whole, *others), is_new = draw_sheets(folder, wave)
    if not is_new:
        typer.echo("A sheet of this wave was missing. Run the command again for a further wave.")
    typer.echo(f"Wrote {wave.size:,} charts to {whole}. To read and answer them in a browser, run:")
    typer.echo(f"  omop-pu review serve {as_argument(folder)}")
    for_redcap = [path for path in others if path.name.startswith("redcap_")]
    sheets = [path for path in others if path not in for_redcap] or [whole]
    if for_redcap:
        typer.echo("Or set up a REDCap project with its data dictionary and its records:")
        typer.echo("\n".join(f"  {path}" for path in for_redcap))
        typer.echo("When reviewers have answered there, export the records as CSV, and run:")
    else:
        typer.echo("Or give reviewers these files, and no other:")
        typer.echo("\n".join(f"  {path}" for path in sheets))
        if read_results(folder).time_at_risk:
            typer.echo(f'Every yes needs its "onset". {onsets.REMEDY}')
        typer.echo('Have them write yes, no, unsure or "chart unavailable" under "case", then run:')
    filled = ["EXPORT.csv"] if for_redcap else sheets
    typer.echo(f"  omop-pu review estimate {' '.join(map(as_argument, [folder, *filled]))}")


app.command(cls=StrictCommand)(review_model.read)
app.command(cls=StrictCommand)(review_page.serve)


@app.command(cls=StrictCommand)
def status(
    folder: options.Folder,
    margin: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Stop at this margin: 0.02 is ± 2 percentage points."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the progress, the agreement, the present precision and what to read next."""
    from omop_pu.report import formats as f

    found = omop_pu.review_status(folder, margin)
    if as_json:
        output.show_exactly(found.model_dump_json(indent=2) + "\n")
        return
    lines = _progress(found, folder)
    if found.agreement is not None:
        kappa = "" if found.kappa is None else f", and kappa is {f.ratio(found.kappa)}"
        lines.append(f"Two readings agree in {f.rough(found.agreement)} of pairs{kappa}.")
    if found.prevalence and found.margin:
        wanted = found.wanted_margin and f", and ± {f.number(100 * found.wanted_margin)} is wanted"
        share = "proportion of new cases" if found.of_new_cases else "prevalence"
        lines.append(
            f"The {share} so far is {f.interval(found.prevalence)}. That is "
            f"± {f.number(100 * found.margin, 2)} percentage points{wanted or ''}."
        )
    typer.echo("\n".join(map(f.printable, [*lines, f"Next step: {found.next_step}"])))


@app.command(cls=StrictCommand)
def estimate(
    folder: options.Folder,
    sheet: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE...",
            help="Filled sheets, verdicts by person_id, or another run's folder. Answers from the "
            "reviewers' page need none.",
        ),
    ] = None,
    min_cell_count: options.MinCellCount = None,
    replace_all: Annotated[
        bool, typer.Option("--replace-all", help="Count these sheets alone, and no earlier answer.")
    ] = False,
    reader_sensitivity: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share of cases that get a yes.")
    ] = None,
    reader_specificity: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share of non-cases that get a no.")
    ] = None,
    as_test: Annotated[
        bool,
        typer.Option(
            "--as-test",
            help="Declare the verdicts by person_id a test, such as a registry. Otherwise a file "
            "with persons who were not drawn is a signal.",
        ),
    ] = False,
    test_sensitivity: Annotated[
        float | None, typer.Option(metavar="SHARE", help="That test's sensitivity. By default 1.")
    ] = None,
    test_specificity: Annotated[
        float | None, typer.Option(metavar="SHARE", help="That test's specificity. By default 1.")
    ] = None,
    adjudicate_own: Annotated[
        bool,
        typer.Option(
            "--adjudicate-own", help="Let reviewers adjudicate charts that they have read."
        ),
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Update the estimate, the regressions and the report with the chart review."""
    from omop_pu.report.formats import printable
    from omop_pu.runs.finished import read_results, read_store
    from omop_pu.runs.reviewed import open_review
    from omop_pu.workflows.review import status_with

    before = read_results(folder)
    remarks: list[str] = []
    results = omop_pu.estimate_review(
        folder,
        sheet or (),
        min_cell_count,
        replace_all=replace_all,
        reader_sensitivity=reader_sensitivity,
        reader_specificity=reader_specificity,
        as_test=as_test,
        test_sensitivity=test_sensitivity,
        test_specificity=test_specificity,
        adjudicate_own=adjudicate_own,
        progress=lambda remark, *_: remarks.append(remark),
    )
    review = open_review(read_store(folder))
    lines = _progress(status_with(review, results.review, results.review), folder)
    lines += remarks
    typer.echo("\n".join(map(printable, lines)), err=True)
    after = omop_pu.suppress(results, *results.disclosure)
    if as_json:
        output.show_results(after, folder, as_json)
    else:
        output.show_changes(omop_pu.suppress(before, *results.disclosure), after, folder)


def _progress(found: "ReviewStatus", folder: Path) -> list[str]:
    """For the person who runs the review, and so with exact counts."""
    answered = f"{found.answered:,} of {found.drawn:,} drawn charts have a yes or a no."
    lines = [answered if found.drawn else "No chart has been drawn for people yet."]
    for name, own in found.reviewers.items():
        pace = f", at a median of {own.minutes:.1f} minutes each" if own.minutes else ""
        rulings = f" ({own.adjudicated:,} as adjudicator)" if own.adjudicated else ""
        lines.append(f"  {name or 'No reviewer named'}: {own.charts:,} read{rulings}{pace}")
    lines += [f"Waiting for their {role}: {n:,}." for role, n in found.waiting.items() if n]
    if found.unavailable:
        lines.append(f"Unavailable or undecidable: {found.unavailable:,}.")
    if found.left_out:
        lines.append(f"Charts left out, as their persons are not in this run: {found.left_out:,}.")
    if found.not_drawn:
        lines.append(f"Persons with a verdict whose chart was not drawn: {found.not_drawn:,}.")
    if found.unused:
        lines.append(f"Verdicts unused, as their persons are not in this run: {found.unused:,}.")
    for name, persons in found.signals.items():
        lines.append(f'Persons with a verdict in the signal "{name}": {persons:,}.')
    if found.tested:
        lines.append(f"Persons with a result of the declared test: {found.tested:,}.")
    if found.model:
        lines += review_model.status_lines(found.model, folder)
    return lines
