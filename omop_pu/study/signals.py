"""A study's signals: imperfect flags from notes, a file of verdicts or a definition."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from omop_pu.study.cues import OwnCues
from omop_pu.study.definitions import Definition, Section, Terms, well_named


class VerdictFile(Section):
    path: Path | None = Field(default=None, exclude=True, repr=False)
    """None in a stored study."""


class SignalSource(Definition):
    """Has exactly one of its own keys, or else those of a definition."""

    note_terms: Terms = ()
    cues: OwnCues | None = None
    """Added to the built-in cues by which `note_terms` are read."""
    note_nlp: StrictBool = False
    file: VerdictFile | None = None

    @property
    def is_definition(self) -> bool:
        return any(getattr(self, key) != x.default for key, x in Definition.model_fields.items())

    @model_validator(mode="after")
    def _names_a_code(self) -> Self:
        if sum(map(bool, (self.note_terms, self.note_nlp, self.file, self.is_definition))) != 1:
            raise ValueError(
                "give exactly one of note_terms, note_nlp = true, file, or the keys of "
                "[condition]. Each further source is a signal of its own."
            )
        if self.cues is not None and not self.note_terms:
            raise ValueError("cues serve only note_terms. List the terms, or remove the cues.")
        return self.with_codes() if self.is_definition else self


Signals = Annotated[dict[str, SignalSource], AfterValidator(well_named)]
