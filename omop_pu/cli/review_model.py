"""The command with which a language model reads charts."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import omop_pu
from omop_pu.cli import options, output
from omop_pu.core.errors import InputError

if TYPE_CHECKING:
    from omop_pu.review.model.summary import ModelStatus
    from omop_pu.workflows.read_with_model import Preview


def read(
    folder: options.Folder,
    url: Annotated[
        str | None,
        typer.Option(
            "--url",
            metavar="URL",
            help="A server with OpenAI's chat protocol, such as http://127.0.0.1:8080/v1. Any key "
            "is read from OMOP_PU_MODEL_KEY.",
        ),
    ] = None,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="The model, as the server knows it.")
    ] = "",
    size: Annotated[
        int | None, typer.Option(metavar="N", help="How many charts it reads. By default 5,000.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show one prompt and the tokens, and send nothing.")
    ] = False,
    verdicts: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="In place of --url: verdicts on exported profiles."),
    ] = None,
    condition: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What to look for. By default the study's.")
    ] = None,
    definition: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The case definition. By default the study's."),
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(metavar="TOKENS", help="Cut a longer chart to this. By default 6,000."),
    ] = None,
    requests: Annotated[int, typer.Option(metavar="N", help="How many run at once.")] = 4,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long a reply is awaited.")
    ] = 300,
    may_receive_patient_data: Annotated[
        bool,
        typer.Option(
            "--may-receive-patient-data",
            help="Your word that a server on another machine may be sent patients' records.",
        ),
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Set the stored verdicts aside, and start again.")
    ] = False,
    seed: options.Seed = 0,
    db: options.ProfileDb = None,
    cdm_schema: options.CdmSchema = None,
    vocab_schema: options.VocabSchema = None,
    as_json: options.AsJson = False,
) -> None:
    """Have a language model read many charts, so that people need read only a few. It resumes."""
    common: dict[str, Any] = {
        "fresh": fresh,
        "cdm_schema": cdm_schema,
        "vocab_schema": vocab_schema,
    }
    asked: dict[str, Any] = {"condition": condition, "definition": definition, "budget": budget}
    if verdicts:
        if url or dry_run or size is not None or any(asked.values()):
            raise InputError(
                "With --verdicts, the reading is done already. Leave out --url, --size, --dry-run, "
                "--condition, --definition and --budget."
            )
        status = omop_pu.import_model_verdicts(folder, verdicts, model, db, **common)
    elif dry_run:
        asked |= {"model": model, "seed": seed}
        preview = omop_pu.preview_model_reading(folder, size, db, **asked, **common)
        _show_preview(preview, as_json)
        return
    elif url is None:
        raise InputError("Give the model's server as --url, or a file of its --verdicts.")
    else:
        tokens: list[int] = []
        with output.progress_bars(lambda: f"{sum(tokens):,} tokens") as progress:
            status = omop_pu.read_with_model(
                folder,
                url,
                model,
                size,
                db,
                seed=seed,
                requests=requests,
                timeout=timeout,
                may_receive_patient_data=may_receive_patient_data,
                progress=progress,
                count_tokens=tokens.append,
                **asked,
                **common,
            )
    if as_json:
        output.show_exactly(status.model_dump_json(indent=2) + "\n")
        return
    typer.echo("\n".join(status_lines(status, folder)))
    typer.echo(f"Next step: {omop_pu.review_status(folder).next_step}")


def _show_preview(preview: "Preview", as_json: bool) -> None:
    import json

    from omop_pu.report.formats import printable

    if as_json:
        output.show_exactly(json.dumps(preview._asdict(), indent=2) + "\n")
        return
    for message in preview.messages:
        typer.echo(f"--- {message['role']} ---")
        typer.echo("\n".join(map(printable, message["content"].splitlines())))
    typer.echo(
        f"\nNothing was sent. Charts to read: {preview.charts:,}. They should take about "
        f"{preview.tokens:,} tokens, and the budget would cut about {preview.cut:.0%} of them."
    )


def status_lines(status: "ModelStatus", folder: Path) -> Iterator[str]:
    """Tell the study's lead how far the model has come, with exact counts."""
    from omop_pu.report.formats import printable
    from omop_pu.runs.manifest import VERDICTS_EXPORT

    if status.name:
        yield (
            f"The verdicts of {printable(status.name)}: {status.yes:,} yes, {status.no:,} no, "
            f"{status.unsure:,} unsure and {status.unread:,} unread."
        )
    for remark, charts in status.remarks.items():
        yield f"  {remark.capitalize()}: {charts:,}."
    if status.cut:
        yield f"Charts that were cut to the budget: {status.cut:,}."
    if status.tokens:
        yield f"Tokens used: {status.tokens:,}."
    if status.waiting:
        yield f"Charts that wait for a model's verdict, through `review read`: {status.waiting:,}."
    if status.differences:
        yield (
            f"Finished charts on which people and the model differ: {status.differences:,}. "
            f"`review estimate` lists them first in {folder / VERDICTS_EXPORT}."
        )
