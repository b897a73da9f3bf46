"""One table, as the page shows it and as its CSV file holds it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from omop_pu.report.text import wording
from omop_pu.results.models import Estimate, Range
from omop_pu.results.review import Bounds


class Cell(NamedTuple):
    text: str
    detail: str = ""
    """In smaller type: an interval, a share or a reason."""


class Row:
    def __init__(
        self, record: dict[str, Any], *cells: Cell | str, strong: bool = False, group: str = ""
    ) -> None:
        self.record, self.strong, self.group = record, strong, group
        self.cells = [Cell(each) if isinstance(each, str) else each for each in cells]


@dataclass(frozen=True)
class Table:
    file: str
    """Tables that name the same file are written one after the other."""
    caption: str
    headings: Sequence[str]
    rows: Sequence[Row]
    note: str = ""
    layout: Literal["numbers", "words", "wide"] = "numbers"
    """On a phone, each row of a wide table becomes a block of its own."""
    records: Sequence[dict[str, Any]] | None = None
    """The file's rows, where they are not one for each row of the page."""


def estimate_cell(
    value: Estimate | None, style: wording.Style = wording.percent, gap: str = wording.HIDDEN
) -> Cell:
    if value is None or value.estimate is None:
        return Cell(gap)
    ends = wording.limits(value, style)
    return Cell(style(value.estimate), "" if ends == wording.HIDDEN else f"({ends})")


def estimate_columns(name: str, value: Estimate | None) -> dict[str, float | None]:
    return {name: value.estimate if value else None} | limit_columns(name, value)


def limit_columns(name: str, value: Estimate | Range | Bounds | None) -> dict[str, float | None]:
    return {f"{name}_{end}": getattr(value, end, None) for end in ("lower", "upper")}


def share(part: float | None, whole: float | None) -> float | None:
    """Rounding can put a part above its whole."""
    return min(part / whole, 1) if part is not None and whole else None


def measure_columns(
    name: str, estimate: float | None, lower: float | None = None, upper: float | None = None
) -> dict[str, str | float | None]:
    return {"measure": name, "estimate": estimate, "lower": lower, "upper": upper}
