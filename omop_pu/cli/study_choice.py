"""The study that a command's arguments name."""

from pathlib import Path
from typing import TYPE_CHECKING

import omop_pu
from omop_pu.core.errors import InputError

if TYPE_CHECKING:
    from omop_pu.study.model import Study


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
