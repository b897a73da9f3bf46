"""Values that are stored as JSON."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from omop_pu.core.errors import InputError
from omop_pu.core.files import file_errors

Stored = TypeVar("Stored", bound=BaseModel)

# What JSON of the wrong shape or depth raises, in the parser or in a migration.
_DAMAGE = (ValueError, TypeError, AttributeError, LookupError, ArithmeticError, RecursionError)


def read_stored(
    model: type[Stored], path: Path, migrate: Callable[[Any], Any] | None = None
) -> Stored:
    with file_errors(path):
        text = path.read_bytes()
    return parse_stored(model, text, str(path), migrate)


def parse_stored(
    model: type[Stored], text: bytes, name: str, migrate: Callable[[Any], Any] | None = None
) -> Stored:
    try:
        return model.model_validate_json(json.dumps(migrate(json.loads(text))) if migrate else text)
    except _DAMAGE:
        raise InputError(
            f"{name} is damaged. Restore it from a copy, or run the study again into a new folder."
        ) from None


def json_text(value: BaseModel) -> str:
    return value.model_dump_json(indent=2) + "\n"
