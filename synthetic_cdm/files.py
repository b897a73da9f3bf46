"""Write a simulated CDM as a DuckDB file or a folder of Parquet files, wholly or not at all."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from synthetic_cdm.errors import SimulationError
from synthetic_cdm.packaged import read_packaged

Rows = Iterable[tuple[str, pd.DataFrame]]
"""A table's name and some of its rows, any number of times."""

TYPES = {
    "integer": pa.int32(),
    "float": pa.float64(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
}


def write_files(rows: Rows, path: Path, as_parquet: bool) -> None:
    if path.exists() and not (as_parquet and path.is_dir() and not any(path.iterdir())):
        raise SimulationError(
            f"{path} already exists, so nothing was written. Give a new file or an empty folder."
        )
    if not path.parent.is_dir():
        raise SimulationError(f"There is no folder {path.parent}. Create it, or correct the path.")
    try:
        with tempfile.TemporaryDirectory(".partial", ".", path.parent) as scratch:
            written = Path(scratch, "simulated")
            (_to_parquet if as_parquet else _to_duckdb)(rows, written)
            if path.is_dir():
                path.rmdir()
            written.rename(path)
    except (OSError, duckdb.Error) as error:
        raise SimulationError(f"Cannot write {path}: {error}") from None


def _to_parquet(rows: Rows, folder: Path) -> None:
    folder.mkdir()
    with ExitStack() as stack:
        writers = {
            name: stack.enter_context(pq.ParquetWriter(folder / f"{name}.parquet", schema))
            for name, schema in _schemas().items()
        }
        for name, frame in rows:
            given, schema = as_arrow(name, frame), _schemas()[name]
            columns = [
                given[field.name] if field.name in frame else pa.nulls(len(frame), field.type)
                for field in schema
            ]
            writers[name].write_table(pa.table(columns, schema=schema))


def _to_duckdb(rows: Rows, file: Path) -> None:
    with duckdb.connect(file, config={"memory_limit": "1GB"}) as connection:
        for name, schema in _schemas().items():
            connection.from_arrow(schema.empty_table()).create(name)
        for name, frame in rows:
            connection.register("batch", as_arrow(name, frame))
            connection.execute(f'INSERT INTO "{name}" BY NAME FROM batch')


def as_arrow(name: str, frame: pd.DataFrame) -> pa.Table:
    """The frame's columns, with the types that they have in the CDM's table `name`."""
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    return table.cast(pa.schema(map(_schemas()[name].field, table.column_names)))


@cache
def _schemas() -> dict[str, pa.Schema]:
    return {
        str(name): pa.schema(
            (row.field, TYPES.get(row.type.lower(), pa.string())) for row in fields.itertuples()
        )
        for name, fields in read_packaged("cdm_fields").groupby("table", sort=False)
    }
