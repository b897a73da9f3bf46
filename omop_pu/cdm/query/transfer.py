"""Move rows of numbers from a driver into arrays, a chunk at a time."""

import io
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from omop_pu.cdm.db.failures import CUT_OFF
from omop_pu.core.errors import SystemFailure

Receiver = Callable[[np.ndarray], None]
Transfer = Callable[[Any, str, np.dtype, Receiver], None]
"""Takes a DBAPI cursor, a SELECT, the structured type of a row, and where each chunk goes."""

CHUNK_ROWS = 200_000
CHUNK_BYTES = 4_000_000
DUCKDB_VECTOR_ROWS = 2048


def by_cursor(cursor: Any, query: str, row_type: np.dtype, receive: Receiver) -> None:
    cursor.execute(query)
    while len(chunk := np.fromiter(islice(cursor, CHUNK_ROWS), dtype=row_type)):
        receive(chunk)


def by_batches(cursor: Any, query: str, row_type: np.dtype, receive: Receiver) -> None:
    """Fetch rows in batches, using only what the DBAPI promises."""
    cursor.execute(query)
    while rows := cursor.fetchmany(CHUNK_ROWS):
        receive(np.fromiter(map(tuple, rows), dtype=row_type))


def by_frames(cursor: Any, query: str, row_type: np.dtype, receive: Receiver) -> None:
    cursor.execute(query)
    while len(frame := cursor.fetch_df_chunk(max(1, CHUNK_ROWS // DUCKDB_VECTOR_ROWS))):
        chunk = np.empty(len(frame), row_type)
        for position, name in enumerate(row_type.names or ()):
            chunk[name] = frame.iloc[:, position].to_numpy()
        receive(chunk)


def by_arrow(cursor: Any, query: str, row_type: np.dtype, receive: Receiver) -> None:
    cursor.execute(query)
    for table in cursor:
        chunk = np.empty(table.num_rows, row_type)
        for name, column in zip(row_type.names or (), table.columns, strict=True):
            chunk[name] = column.to_numpy()
        receive(chunk)


def by_copy(cursor: Any, query: str, row_type: np.dtype, receive: Receiver) -> None:
    parser = _ChunkParser(row_type, receive)
    # The driver writes once for each row, and the buffer keeps those calls out of Python.
    with io.BufferedWriter(parser, CHUNK_BYTES) as sink:
        cursor.copy_expert(f"COPY ({query}) TO STDOUT", sink)
    # The server states its count only after the last row.
    if parser.row_count != cursor.rowcount:
        raise SystemFailure(CUT_OFF.format(detail="rows are missing"))


class _ChunkParser(io.RawIOBase):
    def __init__(self, row_type: np.dtype, receive: Receiver) -> None:
        self.row_count = 0
        self._row_type = row_type
        self._receive = receive
        self._unfinished_row = b""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        rows, _, self._unfinished_row = (self._unfinished_row + bytes(data)).rpartition(b"\n")
        if rows:
            chunk = np.loadtxt(io.BytesIO(rows), self._row_type, delimiter="\t", ndmin=1)
            self.row_count += len(chunk)
            self._receive(chunk)
        return len(data)
