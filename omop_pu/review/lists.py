"""The ranks and reasons of the persons on the latest lists, as the reviewers' page shows them."""

from pathlib import Path

from pydantic import BaseModel

from omop_pu.core.files import file_errors, write_atomically
from omop_pu.core.stored import json_text, read_stored

LISTS = "lists.json"


class Listed(BaseModel):
    coded: bool
    """Whether the list is that of doubtful codes, and not that of likely cases."""
    rank: int
    reasons: str


class Lists(BaseModel):
    persons: dict[str, Listed] = {}


def read_lists(home: Path) -> dict[str, Listed]:
    return read_stored(Lists, home / LISTS).persons if (home / LISTS).is_file() else {}


def store_lists(home: Path, persons: dict[str, Listed]) -> None:
    with file_errors(home / LISTS):
        write_atomically(home / LISTS, json_text(Lists(persons=persons)))
