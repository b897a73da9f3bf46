"""The sheets of the charts that wait for a second reading or an adjudication.

A sheet that nobody has written in is kept up to date. Any other stays as it is.
"""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.core.files import file_errors, numbered_paths
from omop_pu.review.consensus import Opinions, waiting
from omop_pu.review.key import SampleKey
from omop_pu.review.sheets import suffix_of, write_sheet
from omop_pu.review.store import Role
from omop_pu.tables.reading import read_table
from omop_pu.tables.review_sheet import ANSWER, CHART, DISAGREEMENT, NOTES, READ_FIRST_BY, REVIEWER

STEMS = {Role.SECOND: "second_reading", Role.ADJUDICATION: "disagreements"}
FOR_THE_REVIEWER = (ANSWER, NOTES, REVIEWER)


def write_follow_up_sheets(
    home: Path, key: SampleKey, opinions: Mapping[str, Opinions], every: pd.DataFrame
) -> dict[Role, Path]:
    """Write the charts that are due among `every` chart, and give each sheet's place."""
    queue = waiting({chart: key.charts[chart] for chart in every.index}, opinions)
    places = {}
    for role, stem in STEMS.items():
        charts = [chart for chart in queue if queue[chart] == role]
        said = [opinions[key.charts[chart]] for chart in charts]
        sheet = every.loc[charts].assign(**_further_columns(role, said))
        earlier = [*numbered_paths(home / f"{stem}.csv"), *numbered_paths(home / f"{stem}.xlsx")]
        blank = [path for path in earlier if _is_blank(path, sheet.columns)]
        if charts:
            places[role] = _place(home / f"{stem}{suffix_of(key.waves[-1])}", charts, blank)
            if places[role] in blank or not places[role].exists():
                write_sheet(places[role], sheet)
        for path in set(blank) - {places.get(role)}:
            with file_errors(path):
                path.unlink()
    return places


def _further_columns(role: Role, said: Sequence[Opinions]) -> dict[str, object]:
    if role == Role.SECOND:
        return {REVIEWER: "", READ_FIRST_BY: [each.everybody[0].reviewer for each in said]}
    told = [
        "; ".join(f"{one.reviewer or one.source}: {one.answer}" for one in each.everybody)
        for each in said
    ]
    return {DISAGREEMENT: told}


def _place(first: Path, charts: Sequence[str], blank: Sequence[Path]) -> Path:
    """Find the first name that is free or blank, or whose sheet lists all the charts already."""
    later = (first.with_stem(f"{first.stem}_{number}") for number in count(2))
    path = first
    while path.exists() and path not in blank and not set(charts) <= set(_cells(path)[CHART]):
        path = next(later)
    return path


def _is_blank(path: Path, columns: pd.Index) -> bool:
    cells = _cells(path)
    if list(cells.columns) != list(columns):
        return False
    return bool((cells.filter(FOR_THE_REVIEWER) == "").all(axis=None))


def _cells(path: Path) -> pd.DataFrame:
    """Read a sheet as text. One that cannot be read lists no chart."""
    try:
        table = read_table(path, CHART)
        cells = {name: table.text(name) for name in table.cells.columns}
        return pd.DataFrame(cells).rename(columns={table.find(CHART): CHART})
    except InputError:
        return pd.DataFrame({CHART: []})
