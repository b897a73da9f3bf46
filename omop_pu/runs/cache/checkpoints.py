"""Finished work, kept under private/ as plain arrays so that a rerun can take it up."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse

from omop_pu.core.errors import InputError, SystemFailure
from omop_pu.core.files import Content, file_errors, write_atomically
from omop_pu.estimation.inputs import Arrays, Matrix
from omop_pu.runs.cache.digests import digest
from omop_pu.runs.cache.software import software
from omop_pu.runs.manifest import KEPT, MATRIX

_SEAL = "_seal"
_OWN_FILE = re.compile(r"(matrix|features|results|fit-[0-9a-f]+-\d+)\.npz")


class Checkpoints:
    """One analysis's entries. Each is given back only for the key and software that stored it."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._home = folder, folder / KEPT / name
        self._software = software()
        self.matrix_file: Path | None = None
        """Holds the matrix that was last stored or loaded."""

    def store(self, entry: str, key: Any, arrays: Arrays) -> None:
        if any(array.dtype.hasobject for array in arrays.values()):
            raise TypeError("An array of objects could only be kept as a pickle.")
        sealed: dict[str, Any] = {**arrays, _SEAL: self._seal(key, arrays)}
        self._write(entry, lambda file: np.savez(file, **sealed))

    def load(self, entry: str, key: Any) -> Arrays | None:
        with _unless_damaged(), (self._home / f"{entry}.npz").open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
            if str(arrays.pop(_SEAL)) == self._seal(key, arrays):
                return arrays
        return None

    def store_matrix(self, matrix: Matrix) -> str:
        """Gives the digest by which to load it."""
        self.matrix_file = self._write("matrix", lambda file: write_matrix(matrix, file))
        return digest(matrix)

    def load_matrix(self, wanted: str) -> sparse.csr_matrix | None:
        # A run that finishes moves its matrix among the results.
        for path in (self._home / "matrix.npz", self._folder / MATRIX):
            with _unless_damaged(), path.open("rb") as file:
                if digest(matrix := sparse.load_npz(file)) == wanted:
                    self.matrix_file = path
                    return matrix
                del matrix
        return None

    def _seal(self, key: Any, arrays: Arrays) -> str:
        return digest([self._software, key, arrays])

    def _write(self, entry: str, content: Content) -> Path:
        path = self._home / f"{entry}.npz"
        try:
            with file_errors(self._folder):
                self._home.mkdir(parents=True, exist_ok=True)
                write_atomically(path, content)
        except InputError as error:
            # The analysis would take a ValueError for the failure of a method.
            raise SystemFailure(str(error)) from None
        return path


def discard_checkpoints(folder: Path) -> None:
    with file_errors(folder):
        for path in list((folder / KEPT).glob("*/*.npz")):
            if _OWN_FILE.fullmatch(path.name):
                path.unlink()


def write_matrix(matrix: Matrix, file: BinaryIO) -> None:
    sparse.save_npz(file, sparse.csr_matrix(matrix), compressed=False)


def text_array(text: str | bytes) -> np.ndarray:
    return np.frombuffer(text.encode() if isinstance(text, str) else text, np.uint8)


@contextmanager
def _unless_damaged() -> Iterator[None]:
    # Stray bytes can make the zip reader and the array reader raise nearly anything.
    try:
        yield
    except Exception:
        return
