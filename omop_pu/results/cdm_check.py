"""What `check` finds in a CDM."""

from typing import Literal

from pydantic import Field, computed_field

from omop_pu.results.models import FORMAT_VERSION, AttritionRow, Population, Source, Value


class Finding(Value):
    """The message holds no count."""

    code: str
    level: Literal["ok", "warning", "blocking"]
    message: str

    @computed_field
    def blocks(self) -> bool:
        return self.level == "blocking"


class TableRow(Value):
    table: str
    records: int | None
    orphans: int | None
    unmapped: int | None
    unmapped_share: float | None


class YearRow(Value):
    year: int
    observed: int | None
    coded: int | None


class CdmCheck(Value):
    """What a failure kept from being checked is empty or None."""

    format_version: int = FORMAT_VERSION
    exit_code: int = 0
    """0 if nothing blocks, 1 if the database failed, else 2."""
    findings: list[Finding]
    source: Source | None = None
    tables: list[TableRow] = Field(default_factory=list)
    """Event tables only: the size of `person` could give back a hidden attrition row."""
    orphan_periods: int | None = None
    population: Population | None = None
    attrition: list[AttritionRow] = Field(default_factory=list)
    years: list[YearRow] = Field(default_factory=list)
    min_cell_count: int = 0
