"""The commands of a chart review."""

from pathlib import Path
from typing import Annotated

import typer

import omop_pu
from omop_pu.cli import options, output

app = typer.Typer(
    help="Check a run against a sample of charts.", no_args_is_help=True, rich_markup_mode=None
)


@app.command()
def sample(
    folder: options.Folder,
    size: Annotated[int, typer.Option(help="How many charts to draw.")] = 300,
    seed: options.Seed = 0,
) -> None:
    """Draw a blinded sheet of charts to review."""
    sheet = omop_pu.sample_review(folder, size, seed)
    typer.echo(f"Wrote {size:,} charts to {sheet}. Give reviewers that file and not the key.")
    typer.echo('Have them write yes, no or unsure under "case", save it as CSV UTF-8, then run:')
    typer.echo(f"omop-pu review estimate {folder} {sheet}")


@app.command()
def estimate(
    folder: options.Folder,
    sheet: Annotated[Path, typer.Argument(metavar="FILE", help="The filled sheet, as CSV.")],
    min_cell_count: options.MinCellCount = None,
    as_json: options.AsJson = False,
) -> None:
    """Add a prevalence that rests on the filled sheet to the report."""
    from omop_pu.runs.finished import as_shared, report_settings

    results = omop_pu.estimate_review(folder, sheet, min_cell_count)
    if (review := results.review) and review.unreviewed:
        typer.echo(f"{review.unreviewed:,} of {review.sampled:,} rows are unreviewed.", err=True)
    output.show_results(as_shared(results, report_settings(folder)), folder, as_json)
