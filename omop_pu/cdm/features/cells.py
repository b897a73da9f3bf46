"""Gather a sparse matrix's cells as they arrive, and lay them out in rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from omop_pu.cdm.features.analyses import ID_FACTOR, Analysis, Variant
from omop_pu.cdm.query.alignment import locate
from omop_pu.cdm.values import Integers


class Cells:
    """Collects the non-zero cells in twelve bytes each."""

    def __init__(self, person_ids: Integers) -> None:
        self.count = 0
        self.variants: dict[int, Variant] = {}
        """By feature id."""
        self._person_ids = person_ids
        self._column_of: dict[int, int] = {}
        self._chunks: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def add(
        self, analysis: Analysis, rows: np.ndarray, concept_ids: np.ndarray, values: np.ndarray
    ) -> None:
        values = values.astype(np.float32)
        nonzero = values != 0
        codes, concepts = pd.factorize(concept_ids[nonzero])
        ids = [concept * ID_FACTOR + analysis.id for concept in concepts.tolist()]
        columns = [self._column_of.setdefault(id_, len(self._column_of)) for id_ in ids]
        self._chunks.append(
            (
                rows[nonzero].astype(np.int32),
                np.array(columns, dtype=np.int32)[codes],
                values[nonzero],
            )
        )
        self.count += len(codes)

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

    def finish(self) -> tuple[csr_matrix, list[int]]:
        """The matrix and its columns' ids. Each chunk goes straight to its place and is let go."""
        ids = sorted(self._column_of)
        rank = np.empty(len(ids), dtype=np.int32)
        rank[[self._column_of[id_] for id_ in ids]] = np.arange(len(ids))
        row_starts = np.zeros(len(self._person_ids) + 1, dtype=np.int64)
        for rows, _, _ in self._chunks:
            np.add.at(row_starts[1:], rows, 1)
        np.cumsum(row_starts, out=row_starts)
        next_free = row_starts[:-1].copy()
        indices, data = np.empty(self.count, np.int32), np.empty(self.count, np.float32)
        while self._chunks:
            rows, columns, values = self._chunks.pop()
            order = np.argsort(rows, kind="stable")
            present, first, counts = np.unique(rows[order], return_index=True, return_counts=True)
            places = np.repeat(next_free[present] - first, counts) + np.arange(len(rows))
            indices[places], data[places] = rank[columns[order]], values[order]
            next_free[present] += counts
        matrix = csr_matrix((data, indices, row_starts), shape=(len(self._person_ids), len(ids)))
        matrix.sum_duplicates()  # There are none, but this sorts each row in place.
        return matrix, ids
