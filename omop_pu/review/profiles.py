"""What a reviewer reads of one person, and the files under private/ that keep it."""

import json
import shutil
from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from omop_pu.core.errors import InputError
from omop_pu.core.files import file_errors, numbered_paths, write_atomically

PROFILES = "profiles"
EXPORTED = "profiles.jsonl"

Kind = Literal["visit", "condition", "drug", "procedure", "result", "observation", "note", "column"]


class Record(BaseModel):
    id: str
    """The same whenever the profile is read, so that an answer can cite it."""
    date: str = ""
    kind: Kind
    name: str
    detail: str = ""
    """The value with its unit and range, the status, and the source code."""
    flag: Literal["", "high", "low"] = ""
    text: str = ""
    """A note's text."""
    relevant: bool = False
    """Whether it bears on the condition, by the study alone and never by the classifier."""


class Profile(BaseModel):
    person: str
    age: int | None = None
    sex: str | None = None
    source_value: str | None = None
    records: list[Record] = []
    """From the earliest."""


def timeline(fields: Iterable[Mapping[str, Any]]) -> list[Record]:
    """An id comes from what the record says, since a CDM's row ids may repeat or be dealt anew."""
    records = {}
    for each in fields:
        said = json.dumps([each.get(key, "") for key in ("date", "name", "detail", "text")])
        id_ = f"{each['kind']}:{sha256(said.encode()).hexdigest()[:12]}"
        records[id_] = Record(id=id_, **each)
    return sorted(records.values(), key=lambda x: (x.date, x.kind != "visit", x.kind, x.name, x.id))


def profile_path(home: Path, person: str) -> Path:
    """Named by a hash, since a table's id may be any text."""
    return home / PROFILES / f"{sha256(person.encode()).hexdigest()[:32]}.json"


def read_profile(home: Path, person: str) -> Profile | None:
    """None if it has not been read from the data yet."""
    with file_errors(path := profile_path(home, person)):
        try:
            return Profile.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValueError:
            raise InputError(f"{path} is damaged. Remove it, and it will be read again.") from None


def store_profile(home: Path, profile: Profile) -> None:
    with file_errors(path := profile_path(home, profile.person)):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, profile.model_dump_json(exclude_defaults=True))


def remove_profiles(home: Path) -> None:
    """Remove every profile, and their exports. They are read again when they are next needed."""
    with file_errors(home):
        if (home / PROFILES).exists():
            shutil.rmtree(home / PROFILES)
        for path in numbered_paths(home / EXPORTED):
            path.unlink()
