"""Read the header of a CDM table that is saved as text."""

import gzip
import re
from collections.abc import Collection

from omop_pu.cdm.files.table_files import TableFile
from omop_pu.core.errors import InputError
from omop_pu.tables.delimited import Layout, find_layout

_HEAD_CHARACTERS = 65_536


def plain_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().strip('"').lower())


def not_utf8(file: TableFile) -> InputError:
    return InputError(f'{file.name} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).')


def read_layout(file: TableFile, known: Collection[str]) -> Layout | None:
    """Find the header, which must name a `known` column. Return None for a blank file."""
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
    layout = find_layout(head.split("\n"), known, plain_name)
    if not set(layout.names) & set(known):
        raise InputError(
            f"{file.name} has no header with the CDM's column names, such as {min(known)}, "
            "separated by commas, tabs, semicolons or bars. Add one."
        )
    return layout
