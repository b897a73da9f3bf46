"""What a reviewer reads of one person, and the files under private/ that keep it."""

import json
import shutil
from collections import Counter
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
    index_date: str = ""
    time_at_risk: str = ""
    dates: str = ""
    """These three are given in a study with follow-up. The last adds the washout to the time."""
    records: list[Record] = []
    """From the earliest."""

    def citations(self) -> dict[str, str]:
        """Map each record's id to its date and name, with a number where several share those."""
        seen: Counter[str] = Counter()
        cited = {}
        for record in self.records:
            # A table of answers parts citations by semicolons.
            words = " ".join(f"{record.date} {record.name}".replace(";", ",").split())
            seen[words] += 1
            cited[record.id] = words if seen[words] == 1 else f"{words} (no. {seen[words]})"
        return cited


def timeline(fields: Iterable[Mapping[str, Any]]) -> list[Record]:
    """Put records in the order of their dates, without repeats."""
    records = {record.id: record for record in map(record_of, fields)}
    return sorted(records.values(), key=lambda x: (x.date, x.kind != "visit", x.kind, x.name, x.id))


def record_of(fields: Mapping[str, Any]) -> Record:
    """Make a record. Its id comes from what it says, since a CDM's row ids may be dealt anew."""
    said = json.dumps([fields.get(key, "") for key in ("date", "name", "detail", "text")])
    return Record(id=f"{fields['kind']}:{sha256(said.encode()).hexdigest()[:12]}", **fields)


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
