"""Reads a language model's reply, and checks its quotation against the chart."""

import re
import unicodedata
from typing import Literal

from pydantic import BaseModel, field_validator

from omop_pu.review.model.store import UNQUOTED, ModelVerdict, Said
from omop_pu.tables.text import parse_json

LONGEST_QUOTATION = 1_000
LONG_PASSAGE = 30
"""From so many characters, a limit on the reply's length may have cut the last word short."""
SCHEMA = {
    "type": "object",
    "properties": {
        "evidence": {"type": "string", "maxLength": 300},
        "case": {"type": "string", "enum": ["yes", "no", "unsure"]},
    },
    "required": ["evidence", "case"],
    "additionalProperties": False,
}
_ELLIPSIS = re.compile(r"\.\.\.|\u2026")


class Reply(BaseModel):
    case: Literal["yes", "no", "unsure"]
    evidence: str | None = None

    @field_validator("case", mode="before")
    @classmethod
    def _in_lower_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value


def reply_in(content: str) -> Reply:
    """Read the one JSON object after any reasoning. Anything else raises a ValueError."""
    answer = content.rpartition("</think>")[2]
    if "<think>" in answer:
        raise ValueError("The reasoning has no end.")
    return Reply.model_validate(parse_json(answer[answer.index("{") : answer.rindex("}") + 1]))


def checked_verdict(person: str, said: Said, quotation: str, chart: str) -> ModelVerdict:
    """Make a verdict. A yes is only unsure unless the chart holds its quotation."""
    kept = quotation.encode(errors="replace").decode().strip()[:LONGEST_QUOTATION]
    if is_quoted_from(chart, quotation):
        return ModelVerdict(person, said, kept)
    if said == Said.YES:
        return ModelVerdict(person, Said.UNSURE, kept, remark=UNQUOTED)
    return ModelVerdict(person, said)


def is_quoted_from(chart: str, quotation: str) -> bool:
    """Tell whether the chart has these words in this order. An ellipsis may skip some."""
    parts = [words for part in _ELLIPSIS.split(quotation) if (words := _words(part))]
    if not parts:
        return False
    text = f" {_words(chart)} "
    start = 0
    for part in parts:
        may_be_cut = len(part) >= LONG_PASSAGE
        start = text.find(f" {part}" if may_be_cut else f" {part} ", start)
        if start < 0:
            return False
        start += len(part) + 1
    return True


def _words(text: str) -> str:
    """Give the words alone, since models often change the case, the spaces and the marks."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))
