"""What `check` finds in a CDM."""

from typing import Annotated, Literal

from pydantic import computed_field

from omop_pu.results.classes import (
    COUNT,
    DERIVED,
    FREE,
    NESTED,
    SETTING,
    Value,
)
from omop_pu.results.models import FORMAT_VERSION, AttritionRow, Population, Source


class Finding(Value):
    """The message holds no count."""

    code: Annotated[str, FREE]
    level: Annotated[Literal["ok", "warning", "blocking"], FREE]
    message: Annotated[str, FREE]

    @computed_field
    def blocks(self) -> bool:
        return self.level == "blocking"


class TableRow(Value):
    table: Annotated[str, FREE]
    records: Annotated[int | None, COUNT]
    orphans: Annotated[int | None, COUNT]
    unmapped: Annotated[int | None, COUNT]
    unmapped_share: Annotated[float | None, DERIVED]
    datetime_only: Annotated[int | None, COUNT] = None
    undated: Annotated[int | None, COUNT] = None


class YearRow(Value):
    year: Annotated[int, FREE]
    observed: Annotated[int | None, COUNT]
    coded: Annotated[int | None, COUNT]


class CdmCheck(Value):
    """Whether a CDM can support a study, with small counts hidden as None.

    Whatever a failure kept from being checked is empty or None.

    Attributes
    ----------
    format_version : int
        The version of these keys.
    exit_code : int
        0 if nothing blocks a study, 1 if the database failed, and otherwise 2.
    findings : list of Finding
        Each has a `code`, a `message` and a `level` of "ok", "warning" or "blocking".
    source : Source or None
        The database engine, and the versions of the CDM and the vocabulary.
    tables : list of TableRow
        Each event table's records, with those of nobody in `person`, those not mapped, those
        with a datetime in place of their date, and those with neither.
    orphan_periods : int or None
        The observation periods of nobody in `person`.
    born_after_observation : int or None
        The persons born in a later year than their observation ends, rounded like `years`.
    population, attrition
        As in `Counts`, if a study was given.
    years : list of YearRow
        The persons observed and coded in each year, rounded to multiples of `min_cell_count`.
    min_cell_count : int
        Counts from 1 to one below this are hidden.
    """

    format_version: Annotated[int, FREE] = FORMAT_VERSION
    exit_code: Annotated[int, FREE] = 0
    findings: Annotated[list[Finding], NESTED]
    source: Annotated[Source | None, NESTED] = None
    tables: Annotated[list[TableRow], NESTED] = []
    """Event tables only: the size of `person` could give back a hidden attrition row."""
    orphan_periods: Annotated[int | None, COUNT] = None
    born_after_observation: Annotated[int | None, COUNT] = None
    population: Annotated[Population | None, NESTED] = None
    attrition: Annotated[list[AttritionRow], NESTED] = []
    years: Annotated[list[YearRow], NESTED] = []
    min_cell_count: Annotated[int, SETTING] = 0
