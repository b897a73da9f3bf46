"""The reviewers' names, and the charts that a wave shares out among them."""

import csv
import hashlib
import re
from collections.abc import Iterable, Sequence

import numpy as np

from omop_pu.core.errors import InputError
from omop_pu.review.key import SampleKey, Wave
from omop_pu.tables.table import column_key, plain, quoted

LONGEST_NAME = 60
MOST_REVIEWERS = 50
FIRST_ENTRY = "data entry person 1"
SECOND_ENTRY = "data entry person 2"
MERGER = "merged in redcap"
STAND_INS = (FIRST_ENTRY, SECOND_ENTRY, MERGER)
"""The names of REDCap's records that have none. Nobody can be given a chart under one."""
# Windows allows none of these in a file's name.
_NOT_IN_A_FILE_NAME = re.compile(r'[<>:"/\\|?*]')


def checked_name(given: str) -> str:
    """Give a name as it is shown. Answers are filed under its `plain` spelling."""
    name = " ".join(given.split())
    # Persian and Indic names need the two joiners, which Python calls unprintable.
    visible = name.replace("\N{ZERO WIDTH NON-JOINER}", "").replace("\N{ZERO WIDTH JOINER}", "")
    if not (any(map(str.isalnum, name)) and visible.isprintable() and len(name) <= LONGEST_NAME):
        raise InputError(
            f"{quoted(given)} cannot name a reviewer. Use up to {LONGEST_NAME} characters, with a "
            "letter or a digit among them."
        )
    return name


def checked_team(given: int | Sequence[str]) -> list[str]:
    """Read a number of reviewers, or their names. Commas part names, except inside quotes."""
    entries = [str(given)] if isinstance(given, int | str) else given
    lines = (" ".join(entry.split()) for entry in entries)
    names = [name for row in csv.reader(lines, skipinitialspace=True) for name in row]
    if len(names) == 1 and re.fullmatch(r"-?\d+", names[0]):
        count = int(names[0])
        if not 1 <= count <= MOST_REVIEWERS:
            raise InputError(f"The number of reviewers must be from 1 to {MOST_REVIEWERS}.")
        return [f"reviewer{number}" for number in range(1, count + 1)] if count > 1 else []
    names = list(map(checked_name, names))
    if len(set(map(file_stem, names))) < len(names):
        raise InputError("Two reviewers have the same name. Give each a name of their own.")
    return names


def file_stem(name: str) -> str:
    """Give the part of a sheet's file name that says whose it is."""
    stem = column_key(name)
    safe = _NOT_IN_A_FILE_NAME.sub("_", stem)
    if safe == stem:
        return stem
    return f"{safe}_{hashlib.sha256(stem.encode()).hexdigest()[:4]}"


def spellings(names: Iterable[str]) -> dict[str, str]:
    """Map each name's plain spelling to the first one given."""
    found: dict[str, str] = {}
    for name in filter(None, names):
        found.setdefault(plain(name), name)
    return found


def assignments(key: SampleKey) -> dict[str, tuple[str, ...]]:
    """Give the one or two reviewers of each chart that was shared out, by their plain names."""
    assigned: dict[str, tuple[str, ...]] = {}
    for number, wave in enumerate(key.waves, 1):
        if wave.reviewers:
            assigned |= dict(zip(key.of_wave(number), _shared_out(wave), strict=True))
    return assigned


def _shared_out(wave: Wave) -> list[tuple[str, ...]]:
    """Deal a wave's charts in turn, so that every pair of reviewers shares about as many."""
    names = list(map(plain, wave.reviewers))
    read_twice = round(wave.overlap * wave.size)
    readers: list[tuple[str, ...]] = []
    for turn in np.random.default_rng(wave.seed).permutation(wave.size):
        first = turn % len(names)
        if turn < read_twice:
            step = 1 + turn // len(names) % (len(names) - 1)
            readers.append((names[first], names[(first + step) % len(names)]))
        else:
            readers.append((names[first],))
    return readers
