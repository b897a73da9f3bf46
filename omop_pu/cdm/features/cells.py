"""Gather a sparse matrix's cells as they arrive, and lay them out in rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from omop_pu.cdm.features.analyses import ID_FACTOR, Analysis, Variant
from omop_pu.cdm.query.alignment import locate
from omop_pu.cdm.values import Integers
from omop_pu.core.notice import Notice


@dataclass(frozen=True, eq=False)
class Block:
    """Some columns of the feature matrix, as the arrays of a CSR matrix and each column's id."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    ids: np.ndarray
    variants: dict[int, Variant] = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()

    @property
    def matrix(self) -> sparse.csr_matrix:
        shape = len(self.indptr) - 1, len(self.ids)
        return sparse.csr_matrix((self.data, self.indices, self.indptr), shape=shape)


class Cells:
    """Collects the non-zero cells in twelve bytes each: of the `wanted` feature ids, or of all."""

    def __init__(self, person_ids: Integers, wanted: Collection[int] | None = None) -> None:
        self.count = 0
        self.variants: dict[int, Variant] = {}
        """By feature id."""
        self._person_ids, self._is_closed = person_ids, wanted is not None
        self._column_of = {id_: column for column, id_ in enumerate(sorted(wanted or ()))}
        self._rows, self._columns = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
        self._values = [np.empty(0, np.float32)]

    def add(
        self, analysis: Analysis, rows: np.ndarray, concept_ids: np.ndarray, values: np.ndarray
    ) -> None:
        values, known = values.astype(np.float32), self._column_of
        nonzero = np.flatnonzero(values)
        codes, concepts = pd.factorize(concept_ids[nonzero])
        ids = (concepts.astype(np.int64) * ID_FACTOR + analysis.id).tolist()
        places = [
            known.get(id_, -1) if self._is_closed else known.setdefault(id_, len(known))
            for id_ in ids
        ]
        columns = np.array(places, dtype=np.int32)[codes]
        taken = nonzero[columns >= 0]
        self._rows.append(rows[taken].astype(np.int32))
        self._columns.append(columns[columns >= 0])
        self._values.append(values[taken])
        self.count += len(taken)

    def add_for_everyone(
        self, analysis: Analysis, values: np.ndarray, concept_ids: Integers | None = None
    ) -> None:
        concepts = np.zeros_like(self._person_ids) if concept_ids is None else concept_ids
        self.add(analysis, np.arange(len(values)), concepts, values)

    def add_chunk(self, measures: Sequence[Analysis], chunk: np.ndarray) -> None:
        rows, found = locate(self._person_ids, chunk["person_id"])
        concept_ids = chunk["concept_id"][found]
        for analysis in measures:
            self.add(analysis, rows, concept_ids, chunk[analysis.measure][found])

    def finish(self, notices: Sequence[Notice] = ()) -> Block:
        joined = []
        for chunks in (self._values, self._rows, self._columns):
            joined.append(np.concatenate(chunks))
            chunks.clear()
        values, rows, columns = joined
        ids = np.array(list(self._column_of), dtype=np.int64)
        matrix = sparse.csr_matrix((values, (rows, columns)), (len(self._person_ids), len(ids)))
        return Block(matrix.data, matrix.indices, matrix.indptr, ids, self.variants, (*notices,))


def side_by_side(
    parts: Sequence[tuple[sparse.csr_matrix, Integers]],
) -> tuple[sparse.csr_matrix, Integers]:
    """Takes matrices with their columns' ids, and gives one whose columns are in order of id."""
    ids = np.concatenate([own for _, own in parts])
    rank = np.argsort(np.argsort(ids)).astype(np.int32)
    sizes = sum(np.diff(matrix.indptr).astype(np.int64) for matrix, _ in parts)
    starts = np.r_[0, np.cumsum(sizes)]
    data, indices = np.empty(starts[-1], np.float32), np.empty(starts[-1], np.int32)
    # A few rows at a time, since SciPy's own stacking holds a third copy.
    for first in range(0, len(starts) - 1, step := 20_000):
        rows = sparse.hstack([matrix[first : first + step] for matrix, _ in parts], format="csr")
        place = slice(starts[first], starts[first] + rows.nnz)
        data[place], indices[place] = rows.data, rank[rows.indices]
    matrix = sparse.csr_matrix((data, indices, starts), shape=(len(starts) - 1, len(ids)))
    matrix.sort_indices()
    return matrix, np.sort(ids)
