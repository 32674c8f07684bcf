"""The scores of a linear model, for rows that are not a dense array."""

import numpy as np

from fityard.data.arrays import Array, frozen
from fityard.data.blocks import Blocks
from fityard.data.pairs import expansion_of, score_rows
from fityard.data.sparse import SparseRows
from fityard.features.rows import sparse_slabs


def linear_scores(
    X: SparseRows | Blocks, rows: Array, weights: Array, degree: int = 1, normalize: bool = False
) -> Array:
    """Return (len(rows), outputs). `weights` is (features + pair slots + 1, outputs)."""
    scores = [np.empty((0, weights.shape[1]))]
    for slab in sparse_slabs(X, rows):
        expansion = expansion_of(slab.X, degree, normalize, intercept=True)
        scores.append(score_rows(*slab.X.arrays, slab.own_rows, frozen(weights), expansion))
    return np.concatenate(scores)
