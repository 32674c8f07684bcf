"""The scores of a linear model, for rows that are not a dense array."""

import numpy as np

from fityard.data.arrays import Array, frozen
from fityard.data.blocks import NUMBER, Blocks
from fityard.data.compiled import kernel
from fityard.data.pairs import expansion_of, score_rows
from fityard.data.sparse import SparseRows
from fityard.features.rows import sparse_slabs

U = np.uint64
ROWS_TOGETHER = 32


def linear_scores(
    X: SparseRows | Blocks, rows: Array, weights: Array, degree: int = 1, normalize: bool = False
) -> Array:
    """Return (len(rows), outputs). `weights` is (features + pair slots + 1, outputs)."""
    if isinstance(X, Blocks) and not (X.has_words or normalize or degree == 2):
        return _block_scores(frozen(X.layout), X.numbers, X.codes, frozen(rows), frozen(weights))
    scores = [np.empty((0, weights.shape[1]))]
    for slab in sparse_slabs(X, rows):
        expansion = expansion_of(slab.X, degree, normalize, intercept=True)
        scores.append(score_rows(*slab.X.arrays, slab.own_rows, frozen(weights), expansion))
    return np.concatenate(scores)


@kernel
def _block_scores(layout: Array, numbers: Array, codes: Array, rows: Array, w: Array) -> Array:
    """Multiply `rows` of blocks without words by `w`, and return (len(rows), outputs).

    It adds in the order of `score_rows`, so both give the same bits. Several rows advance together,
    since each sum must wait for its last addition.
    """
    scores = np.empty((len(rows), w.shape[1]))
    sums = np.empty(ROWS_TOGETHER)
    for first in range(0, len(rows), ROWS_TOGETHER):
        group = rows[first : first + ROWS_TOGETHER]
        for output in range(U(w.shape[1])):
            sums[:] = 0.0
            number = code = U(0)
            for column in range(len(layout)):
                if layout[column, 0] == NUMBER:
                    weight = np.float64(w[layout[column, 1], output])
                    for k in range(U(len(group))):
                        sums[k] += weight * numbers[U(group[k]), number]
                    number += U(1)
                else:
                    for k in range(U(len(group))):
                        feature = codes[U(group[k]), code]
                        sums[k] += w[U(feature), output] if feature >= 0 else 0.0
                    code += U(1)
            for k in range(len(group)):
                scores[first + k, output] = sums[k] + w[-1, output]
    return scores
