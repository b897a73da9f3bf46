"""Reads a language model's reply, and checks its quotation against the chart."""

import re
import unicodedata
from typing import Literal

from pydantic import BaseModel, field_validator

from omop_pu.review.model.store import UNQUOTED, ModelVerdict, Said
from omop_pu.tables.text import parse_json

LONGEST_QUOTATION = 1_000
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
    if is_quoted_from(chart, quotation):
        kept = quotation.encode(errors="replace").decode().strip()
        return ModelVerdict(person, said, kept[:LONGEST_QUOTATION])
    if said == Said.YES:
        return ModelVerdict(person, Said.UNSURE, remark=UNQUOTED)
    return ModelVerdict(person, said)


def is_quoted_from(chart: str, quotation: str) -> bool:
    """Tell whether the chart has these words in this order. An ellipsis may skip some."""
    parts = [words for part in _ELLIPSIS.split(quotation) if (words := _words(part))]
    if not parts:
        return False
    text = f" {_words(chart)} "
    start = 0
    for part in parts:
        start = text.find(f" {part} ", start)
        if start < 0:
            return False
        start += len(part) + 1
    return True


def _words(text: str) -> str:
    """Give the words alone, since models often change the case, the spaces and the marks."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))
