"""Keeps a table's cells as they were given, so that a reviewer can read a person's whole row.

The Parquet file has one row for each cell that differs from its column's usual one. That is empty,
or 0 in a column that is mostly 0, so a wide table of codes stays small.
"""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from omop_pu.tables.table import Table

USUAL = -1
"""Stands for every person who has no cell of their own."""
_SCHEMA = pa.schema({"column": pa.string(), "person": pa.int32(), "cell": pa.string()})


def given_cells(table: Table, columns: Sequence[str], order: Sequence[int]) -> bytes:
    """Write these columns as Parquet. `order` lists the table's rows as the run has its persons."""
    persons = np.argsort(order).astype(np.int32)
    content = BytesIO()
    encodings = {"person": "DELTA_BINARY_PACKED"}
    with pq.ParquetWriter(
        content,
        _SCHEMA,
        compression="zstd",
        use_dictionary=["column", "cell"],
        column_encoding=encodings,
    ) as writer:
        for name in columns:
            usual, rows, cells = _column(table, name)
            names = pa.repeat(name, len(rows) + 1)
            whose = np.r_[USUAL, persons[rows]]
            texts = pa.concat_arrays([pa.array([usual]), cells])
            writer.write_table(pa.table([names, whose, texts], schema=_SCHEMA))
    return content.getvalue()


def _column(table: Table, name: str) -> tuple[str, NDArray[np.intp], pa.Array]:
    """Give a column's usual cell, and the rows that have another, with those cells."""
    cells = table.cells[name]
    labels = table.value_labels.get(name)
    if labels:
        codes = cells.astype(object)
        cells = codes.map(lambda code: f"{code:g} ({labels[code]})" if code in labels else code)
    if isinstance(cells.dtype, pd.SparseDtype):
        usual = _as_text(pd.Series([cells.dtype.fill_value]))[0].as_py()
        rows = cells.array.sp_index.to_int_index().indices
        return usual, rows, _as_text(pd.Series(cells.array.sp_values))
    return "", np.arange(len(cells)), _as_text(cells)


def _as_text(cells: pd.Series) -> pa.Array:
    # Arrow spells numbers many times faster than pandas, and 3.0 as 3.
    if cells.dtype.kind in "biuf":
        return pa.array(cells, from_pandas=True).cast(pa.string()).fill_null("")
    texts = cells.astype(str).where(cells.notna(), "")
    return pa.array(texts.to_numpy(dtype=object), pa.string())


def rows_of(path: Path, persons: Sequence[int]) -> pd.DataFrame:
    """Read these persons' rows as text, with the columns in the table's order."""
    with path.open("rb") as file:
        cells = pq.read_table(file, filters=[("person", "in", [USUAL, *persons])]).to_pandas()
    wide = cells.pivot(index="person", columns="column", values="cell")
    wide = wide[cells["column"].unique()]
    return wide.reindex(persons).fillna(wide.loc[USUAL])


def own_cells(path: Path, persons: int) -> pd.DataFrame:
    """Read the `column` and `cell` of what the first so many persons have that is not usual."""
    among_the_first = [("person", "!=", USUAL), ("person", "<", persons)]
    with path.open("rb") as file:
        return pq.read_table(file, columns=["column", "cell"], filters=among_the_first).to_pandas()
