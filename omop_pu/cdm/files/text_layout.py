"""Find the header and the separator of a table saved as text."""

import csv
import gzip
import re
from collections.abc import Collection
from dataclasses import dataclass

from omop_pu.cdm.files.table_files import TableFile
from omop_pu.core.errors import InputError

SEPARATORS = (",", "\t", ";", "|")
_HEAD_CHARACTERS = 65_536
_HEAD_LINES = 50


@dataclass(frozen=True)
class Layout:
    separator: str
    lines_above: int
    names: list[str]
    quoted_header: bool


def plain_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().strip('"').lower())


def not_utf8(file: TableFile) -> InputError:
    return InputError(f'{file.name} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).')


def find_layout(file: TableFile, known: Collection[str]) -> Layout | None:
    """The header is the line that names the most `known` columns. Nothing for a blank file."""
    opener = gzip.open if file.path.suffix.lower() == ".gz" else open
    try:
        with opener(file.path, "rt", encoding="utf-8-sig") as text:
            head = text.read(_HEAD_CHARACTERS)
    except UnicodeDecodeError:
        raise not_utf8(file) from None
    if "\0" in head:
        raise not_utf8(file)
    if not head.strip():
        return None
    layouts = [
        Layout(separator, number, _names(line, separator), '"' in line)
        for number, line in enumerate(head.split("\n")[:_HEAD_LINES])
        for separator in SEPARATORS
    ]
    best = max(layouts, key=lambda layout: len(set(layout.names) & set(known)))
    if not set(best.names) & set(known):
        raise InputError(
            f"{file.name} has no header with the CDM's column names, such as {min(known)}, "
            "separated by commas, tabs, semicolons or bars. Add one."
        )
    return best


def _names(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [plain_name(cell) for cell in cells]
