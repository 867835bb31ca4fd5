"""How unlike each candidate is to all that have been taken."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from ctds.active_learning.candidates import Pool
from ctds.grouping.fingerprints import compute_appearance_vectors

MOST_COMPARED = 200
"""Of the taken images. Each costs a prediction."""


class Novelty:
    """`distance` runs to the nearest taken image, in units of its first median.

    It is measured between the model's embeddings, or between layouts of light and dark while there is no model.
    """

    def __init__(self, pool: Pool, rng: np.random.Generator) -> None:
        images = [*pool.candidates, *(pool.taken[i] for i in rng.permutation(len(pool.taken))[:MOST_COMPARED].tolist())]
        if pool.model:
            vectors = _standardised([each.embedding for each in pool.model.evidence(images)])
        else:
            vectors = compute_appearance_vectors([image.fingerprint for image in images]).astype(float)
        self._vectors, taken = np.split(vectors, [len(pool.candidates)])
        distance = cdist(self._vectors, taken if len(taken) else vectors.mean(axis=0, keepdims=True)).min(axis=1)
        self._unit = float(np.median(distance)) or 1.0
        self.distance: NDArray[np.float64] = distance / self._unit

    def take(self, index: int) -> None:
        away = np.linalg.norm(self._vectors - self._vectors[index], axis=1) / self._unit
        np.minimum(self.distance, away, out=self.distance)


def _standardised(rows: Sequence[Sequence[float]]) -> NDArray[np.float64]:
    vectors = np.array(rows)
    spread = vectors.std(axis=0)
    # The floor keeps a channel that hardly ever fires from deciding alone.
    result: NDArray[np.float64] = vectors / (spread + 0.25 * spread.mean() + 1e-9)
    return result
