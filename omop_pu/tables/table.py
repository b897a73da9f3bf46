"""A table's cells, and the words that point a user to one of them."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from omop_pu.core.errors import InputError, suggest, without_secrets

MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000
SUGGESTED_COLUMNS = 12
HEADER_SEARCH_LINES = 50


def plain(text: str) -> str:
    """Normalise letter case, white space and the encoding of accents."""
    return unicodedata.normalize("NFC", " ".join(text.split()).casefold())


def column_key(name: str) -> str:
    return plain(name).replace(" ", "_")


def quoted(text: object) -> str:
    # Before it is cut, after which a password could not be told.
    shown = " ".join(without_secrets(str(text)[:1000]).split())
    return f'"{shown[:40]}..."' if len(shown) > 40 else f'"{shown}"'


def check_size(cells: int, columns: int) -> None:
    """`cells` are those held in memory, which the zeros of a sparse column are not."""
    if columns > MAX_COLUMNS or cells > MAX_CELLS:
        raise InputError(
            f"The table is past the limit of {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. "
            "Give fewer columns, or a random sample of the rows. Columns that are mostly 0 count "
            "only their other cells, except in a text file or workbook."
        )


def _with_forms_numbered(names: Sequence[str]) -> list[str]:
    """REDCap's export of labels ends each of a project's forms with a column "Complete?"."""
    numbered = list(names)
    places = [place for place, name in enumerate(names) if plain(name) == "complete?"]
    for form, place in enumerate(places[1:], start=2):
        numbered[place] = f"Complete? {form}"
    return numbered


@dataclass(frozen=True, eq=False)
class Table:
    cells: pd.DataFrame
    """Indexed by the number that a message gives for each row."""
    delimiter: str | None = None
    """The delimiter of a text file; None for Parquet and data frames."""
    has_unnamed_column: bool = False
    value_labels: Mapping[str, Mapping[float, str]] = field(default_factory=dict)
    """Of the columns whose cells are still codes."""
    worksheet: str | None = None
    """Its title, where a workbook has several."""

    @classmethod
    def named(cls, cells: pd.DataFrame, names: Sequence[str], delimiter: str | None) -> "Table":
        """Make a table of the columns that have a name."""
        names = _with_forms_numbered(names)
        seen: set[str] = set()
        for name in filter(str.strip, names):
            if column_key(name) in seen:
                raise InputError(f"Two columns are named {quoted(name)}. Rename or remove one.")
            seen.add(column_key(name))
        if not len(cells):
            raise InputError("The table has a header and no rows. Give one row for each person.")
        has_name = np.array([bool(name.strip()) for name in names], dtype=bool)
        named = cells.loc[:, has_name].set_axis([n.strip() for n in names if n.strip()], axis=1)
        return cls(named, delimiter, bool((cells.loc[:, ~has_name] != "").any(axis=None)))

    def find(self, name: str) -> str:
        """The column's name as the table spells it."""
        spellings = {column_key(each): each for each in self.cells.columns}
        if column_key(name) in spellings:
            return str(spellings[column_key(name)])
        hint = suggest(column_key(name), spellings)
        if hint.startswith("Use one of"):
            first = ", ".join(map(quoted, self.cells.columns[:SUGGESTED_COLUMNS]))
            hint = f"Its header starts with {first}. Check the column's name."
        raise InputError(f"The table{self._where} has no column {quoted(name)}. {hint}")

    @property
    def _where(self) -> str:
        return f" of the worksheet {quoted(self.worksheet)}" if self.worksheet else ""

    def text(self, column: str) -> pd.Series:
        """A column as stripped text, with empty text for missing values."""
        cells = self.cells[column]
        values = cells.astype(object).where(cells.notna(), "").tolist()
        return pd.Series([str(value).strip() for value in values], cells.index, dtype=object)

    def place(self, position: int) -> str:
        return f"{'line' if self.delimiter else 'row'} {self.cells.index[position]}{self._where}"

    def refuse(self, column: str, wrong: NDArray[np.bool_] | pd.Series, why: str) -> None:
        """Raise an InputError that names the first wrong cell, if there is one."""
        if wrong.any():
            first = int(np.argmax(wrong))
            value = self.text(column).iloc[first]
            holds = f"holds {quoted(value)}" if value else "is empty"
            if label := self.value_labels.get(column, {}).get(self.cells[column].iloc[first]):
                holds += f", labelled {quoted(label)}"
            raise InputError(f"On {self.place(first)}, column {quoted(column)} {holds}. {why}")
