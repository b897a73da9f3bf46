"""The command that serves the reviewers' page."""

import signal
from contextlib import ExitStack
from typing import Annotated

import typer

from omop_pu.cli import options, output
from omop_pu.core.shell import as_argument


def serve(
    folder: options.Folder,
    reviewer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who answers. By default each signs in.")
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port; 0 takes any free one.")
    ] = 8765,
    adjudicate: Annotated[
        bool, typer.Option("--adjudicate", help="Offer only the charts on which reviewers differ.")
    ] = False,
    cases: Annotated[
        bool, typer.Option("--cases", help="Read the persons whom `omop-pu cases` has listed.")
    ] = False,
    db: options.ProfileDb = None,
    cdm_schema: options.CdmSchema = None,
    vocab_schema: options.VocabSchema = None,
) -> None:
    """Open local pages on which reviewers answer the drawn charts, and their lead follows them."""
    from omop_pu.workflows.serve_review import serve_review

    def ready(address: str) -> None:
        starting.close()
        # From here on, a signal is the ordinary way to finish and no interruption.
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        typer.echo(f"Open {address}")
        typer.echo("Whoever has this address can read the charts. Ctrl-C stops the page.", err=True)

    def lead_ready(address: str) -> None:
        typer.echo(f"The study's lead, and nobody else, opens {address}")

    with ExitStack() as starting:
        serve_review(
            folder,
            db,
            reviewer=reviewer,
            port=port,
            adjudicate=adjudicate,
            cases=cases,
            cdm_schema=cdm_schema,
            vocab_schema=vocab_schema,
            ready=ready,
            lead_ready=lead_ready,
            progress=starting.enter_context(output.progress_bars()),
        )
    typer.echo("\nThe page has stopped, and its answers are stored. To use them, run:", err=True)
    typer.echo(f"omop-pu {'cases' if cases else 'review estimate'} {as_argument(folder)}", err=True)
