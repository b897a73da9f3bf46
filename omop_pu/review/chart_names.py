"""The names under which a chart stands on sheets, and as records of REDCap."""

from collections.abc import Iterable
from enum import StrEnum

from omop_pu.review.queue import digest


class Entry(StrEnum):
    """What a row is of its chart. Most values are what ends the chart's name."""

    PLAIN = ""
    MASKED = "masked"
    """On a reviewer's own sheet, where the chart's number would give a second reading away."""
    SECOND = "-second"
    RULING = "-ruling"
    ENTRY_1 = "--1"
    ENTRY_2 = "--2"
    """REDCap's double data entry ends the ids of its two entry persons' records so."""


def name_of(chart: str, entry: Entry) -> str:
    return f"chart-{digest(chart)[:10]}" if entry == Entry.MASKED else chart + entry


def every_name(charts: Iterable[str]) -> dict[str, tuple[str, Entry]]:
    """Map each name that a sheet may use to its chart, and to what such a row is."""
    return {name_of(chart, entry): (chart, entry) for chart in charts for entry in Entry}
