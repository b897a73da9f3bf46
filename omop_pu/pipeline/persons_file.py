"""private/persons.csv: one row for each person."""

import hashlib
import json
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from omop_pu.errors import InputError
from omop_pu.files import file_errors
from omop_pu.pipeline.manifest import PERSONS
from omop_pu.report.exports import csv_text

CHUNK_ROWS = 100_000


def write_persons(persons: pd.DataFrame, file: BinaryIO) -> None:
    header = csv_text(persons.iloc[:0])
    file.write(header.encode())
    for start in range(0, len(persons), CHUNK_ROWS):
        text = csv_text(persons.iloc[start : start + CHUNK_ROWS])
        file.write(text.removeprefix(header).encode())


def read_persons(folder: Path) -> pd.DataFrame:
    """With the ids, in the first column, as text."""
    path, kinds = folder / PERSONS, {"coded": bool, "score": float, "probability": float}
    with file_errors(path), path.open("rb") as file:
        try:
            persons = pd.read_csv(file, converters={0: _unguarded}, dtype=kinds)
        except ValueError:
            persons = pd.DataFrame()
    if "coded" not in persons or persons.filter(list(kinds)).isna().any(axis=None):
        raise InputError(f"{path} is damaged. Run the study again.")
    return persons


def _unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running the text."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def cohort_digest(persons: pd.DataFrame) -> str:
    """Of who is studied and coded. Line numbers stand in for ids but identify nobody."""
    ids = [_unguarded(str(each)) for each in persons.get("person_id", [])]
    coded = persons["coded"].to_numpy(dtype=bool)
    return hashlib.sha256(json.dumps(ids).encode() + coded.tobytes()).hexdigest()
