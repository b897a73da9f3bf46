"""What a study takes from other files and tables, in the form that its results record.

A field with `exclude=True` is never written out, because results are shared.
"""

from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    StrictStr,
    model_validator,
)

MAX_CONCEPT_IDS = 20_000

# Concept 0 means "unmapped", which names no condition.
ConceptId = Annotated[StrictInt, Field(ge=1, le=10**15)]


def distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(values))


ConceptIds = Annotated[
    tuple[ConceptId, ...], Field(max_length=MAX_CONCEPT_IDS), AfterValidator(distinct)
]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ConceptItem(Section):
    concept_id: ConceptId
    excluded: StrictBool = False
    descendants: StrictBool = False
    mapped: StrictBool = False


class ConceptSet(Section):
    items: tuple[ConceptItem, ...] = Field(max_length=MAX_CONCEPT_IDS)

    def side(self, *, excluded: bool) -> list[ConceptItem]:
        return [item for item in self.items if item.excluded == excluded]


class CohortTable(Section):
    id: StrictInt = Field(ge=0, lt=2**63)
    table: StrictStr | None = Field(default=None, exclude=True, min_length=1)
    schema_name: StrictStr | None = Field(default=None, exclude=True, alias="schema")


class AtlasCohort(Section):
    digest: StrictStr
    concept_sets: tuple[ConceptSet, ...]
    definition: StrictStr | None = Field(default=None, exclude=True, repr=False)
    """The JSON, without its names and descriptions."""


class SqlFeature(Section):
    name: StrictStr = Field(min_length=1, max_length=100)
    digest: StrictStr
    text: StrictStr | None = Field(default=None, exclude=True, repr=False)


class MayBeCohort(Section):
    cohort_table: CohortTable | None = None
    atlas_cohort: AtlasCohort | None = None

    @model_validator(mode="after")
    def _one_cohort(self) -> Self:
        if self.cohort_table and self.atlas_cohort:
            raise ValueError("give cohort_table or atlas_cohort, not both.")
        return self

    @property
    def cohort(self) -> CohortTable | AtlasCohort | None:
        return self.cohort_table or self.atlas_cohort
