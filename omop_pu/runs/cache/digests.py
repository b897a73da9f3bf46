"""Digests that differ whenever the values do."""

import hashlib
import weakref
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import joblib
import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import sparse

_of_matrix: dict[int, str] = {}


def digest(value: Any) -> str:
    """A sparse matrix is read only once, so it must not be changed in place."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        content = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return _joined(value.dtype, value.shape, content.hexdigest())
    if sparse.issparse(value):
        if id(value) not in _of_matrix:
            rows = value.tocsr()
            parts = (value.format, *map(int, rows.shape), rows.data, rows.indices, rows.indptr)
            _of_matrix[id(value)] = digest(parts)
            weakref.finalize(value, _of_matrix.pop, id(value), None)
        return _of_matrix[id(value)]
    if isinstance(value, pd.DataFrame):
        rows = pd.util.hash_pandas_object(value).to_numpy()
        return _joined(list(value), list(map(str, value.dtypes)), digest(rows))
    if isinstance(value, BaseModel):
        return _joined(type(value), value.model_dump_json())
    if isinstance(value, Mapping):
        return _joined(type(value), sorted((repr(key), digest(value[key])) for key in value))
    if isinstance(value, list | tuple):
        return _joined(type(value), *map(digest, value))
    if is_dataclass(value) and not isinstance(value, type) and hasattr(value, "__dict__"):
        return _joined(type(value), digest(vars(value)))
    if value is None or type(value) in (str, int, float, bool):
        return _joined(value)
    return _joined(joblib.hash(value, "sha1"))


def _joined(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
