"""The arguments that several commands share, and the study that they name."""

from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand, TyperOption

import omop_pu
from omop_pu.core.errors import InputError

StudyFile = Annotated[
    Path | None,
    Argument(metavar="STUDY", help="A study file. Or use --condition, --start and --end."),
]
Condition = Annotated[str | None, Option(help="A preset, such as ptsd, in place of STUDY.")]
Start = Annotated[str | None, Option(metavar="YYYY-MM-DD", help="First day, with --condition.")]
End = Annotated[str | None, Option(metavar="YYYY-MM-DD", help="Last day, with --condition.")]
Db = Annotated[
    str,
    Option(
        envvar="OMOP_PU_DB",
        metavar="URL",
        help="A SQLAlchemy URL, a SQLite or DuckDB file, or a folder or zip of CSV or Parquet "
        "tables.",
    ),
]
ProfileDb = Annotated[
    str | None,
    Option(
        envvar="OMOP_PU_DB",
        metavar="URL",
        help="The run's CDM, unless it is a file that is still there.",
    ),
]
CdmSchema = Annotated[str | None, Option(help="The schema of the clinical tables.")]
VocabSchema = Annotated[
    str | None, Option(help="The schema of the vocabulary, if not the CDM's own.")
]
Out = Annotated[Path, Option(metavar="DIR", help="The run folder.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="A run folder.")]
Methods = Annotated[
    list[str] | None,
    Option(
        "--method",
        metavar="NAME",
        help="An estimator: roc_mixture, repeat_codes, pulscar,"
        " pulsnar, dedpul, bbe, km1, km2, tice, "
        "elkan_noto, or all. Repeat for several.",
    ),
]
Headline = Annotated[
    str | None,
    Option(metavar="NAME", help="The estimator that leads. By default the evidence chooses it."),
]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Jobs = Annotated[int | None, Option(help="Fits to run at once. By default, one for each core.")]
Sample = Annotated[
    int | None, Option(metavar="N", help="Use only a seeded sample of N persons, for a first look.")
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Fit on this Dask cluster, which gets person-level features."),
]
Fresh = Annotated[
    bool, Option("--fresh", help="Extract and fit anew, whatever the run folder has kept.")
]
MinCellCount = Annotated[
    int | None,
    Option(
        min=0,
        help="Hide counts below this; 0 hides none. By default the study's or 5, or the run "
        "folder's if that is higher.",
    ),
]
RoundCountsTo = Annotated[
    int | None,
    Option(min=0, max=100, metavar="N", help="Round counts to the nearest N; 0 rounds none."),
]
CdmName = Annotated[
    str | None, Option(metavar="NAME", help="Names the site. By default, as in cdm_source.")
]
AsJson = Annotated[bool, Option("--json", help="Put only JSON on standard output.")]
Persons = Annotated[int, Option(help="How many persons to simulate.")]
Scenario = Annotated[
    str,
    Option(
        help="How cases get coded: random, weak, rare, complete, selective, hurdle, subtypes, "
        "ruleout, false_codes, unequal_detection, leak, nosignal, or another from the manual's "
        "page on the simulator."
    ),
]
if TYPE_CHECKING:
    from omop_pu.study.model import Study


class StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # The parser keeps only an option's last value, unless it is told to expect several.
        collecting = copy(self)
        collecting.params = [copy(each) for each in self.params]
        single = [
            each
            for each in collecting.params
            if isinstance(each, TyperOption) and not (each.multiple or each.is_flag)
        ]
        for option in single:
            option.multiple = True
        given = collecting.make_parser(ctx).parse_args(list(args))[0]
        for option in single:
            if len(set(given.get(option.name or "", ()))) > 1:
                raise InputError(
                    f"{option.opts[0]} was given more than once, with different values. It takes "
                    "one: keep that, or run the command once for each."
                )
        return super().parse_args(ctx, args)


def chosen_study(
    path: Path | None,
    condition: str | None,
    start: str | None,
    end: str | None,
    min_cell_count: int | None = None,
    round_counts_to: int | None = None,
) -> "Study":
    if path and not (condition or start or end):
        study = omop_pu.load_study(path)
    elif not path and condition and start and end:
        study = omop_pu.preset_study(condition, start, end)
    else:
        raise InputError(
            "Give either a study file, or all of --condition, --start and --end. "
            "`omop-pu init` writes a study file."
        )
    given = {"min_cell_count": min_cell_count, "round_counts_to": round_counts_to}
    report = study.report.model_copy(update={k: v for k, v in given.items() if v is not None})
    return study.model_copy(update={"report": report})
