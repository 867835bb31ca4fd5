"""Nearest neighbours among unit vectors, without comparing all pairs."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ctds.arrays import Binary, Floats

type Indices = NDArray[np.intp]

_MAX_EXACT_COUNT = 8000  # up to this many vectors, one cell holds them all
_PROBE_COUNT = 5
_BLOCK_SIZE = 1_000_000  # similarities held at once


class NeighbourIndex:
    """An inverted file: each vector is stored, and looked up, in the cells of its few nearest centroids."""

    def __init__(self, vectors: Floats) -> None:
        self._vectors = vectors
        self._cells = [np.arange(len(vectors))] if len(vectors) <= _MAX_EXACT_COUNT else _build_cells(vectors)

    def find_pairs(self, is_query: Binary, set_ids: Indices, count: int, min_cosine: float) -> list[tuple[int, int]]:
        """Pair each query with its `count` nearest vectors that have another set id. The nearest come first."""
        matches = [part for cell in self._cells for part in self._search(cell, is_query, set_ids, count, min_cosine)]
        if not matches:
            return []
        rows, columns, cosines = (np.concatenate(parts) for parts in zip(*matches, strict=True))
        order = np.argsort(-cosines, kind="stable")
        pairs = np.sort([rows[order], columns[order]], axis=0)
        return list(dict.fromkeys(zip(pairs[0].tolist(), pairs[1].tolist(), strict=True)))

    def _search(
        self, cell: Indices, is_query: Binary, set_ids: Indices, count: int, min_cosine: float
    ) -> Iterator[tuple[Indices, Indices, Floats]]:
        queries = cell[is_query[cell]]
        if not len(queries) or np.ptp(set_ids[cell]) == 0:
            return
        stored = self._vectors[cell].T
        for rows in np.array_split(queries, len(queries) * len(cell) // _BLOCK_SIZE + 1):
            cosines = self._vectors[rows] @ stored
            cosines[set_ids[rows, None] == set_ids[cell]] = -1
            row_indices = np.arange(len(rows))
            for _ in range(count):
                best = cosines.argmax(axis=1)
                is_near = cosines[row_indices, best] >= min_cosine
                yield rows[is_near], cell[best[is_near]], cosines[row_indices, best][is_near]
                cosines[row_indices, best] = -1


def _build_cells(vectors: Floats) -> list[Indices]:
    """Evenly spaced vectors are the centroids, so that dense regions get more cells."""
    centroids = vectors[:: int(len(vectors) ** 0.5) // 2]
    blocks = np.array_split(vectors, len(vectors) * len(centroids) // _BLOCK_SIZE + 1)
    cell_ids = np.concatenate(
        [np.argpartition(-block @ centroids.T, _PROBE_COUNT)[:, :_PROBE_COUNT].copy() for block in blocks]
    ).ravel()
    order = np.argsort(cell_ids, kind="stable")
    return np.split(order // _PROBE_COUNT, np.flatnonzero(np.diff(cell_ids[order])) + 1)
