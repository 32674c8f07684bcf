"""The matrices D, always sparse."""

from math import comb

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, vstack

from fityard.data.arrays import Array


def differences(width: int, order: int) -> csr_array:
    """Differences of order `order` + 1 between neighbouring columns."""
    degree = order + 1
    stencil = [(-1.0) ** (degree - k) * comb(degree, k) for k in range(degree + 1)]
    return diags_array(stencil, offsets=range(degree + 1), shape=(width - degree, width)).tocsr()


def incidence(width: int, edges: Array) -> csr_array:
    signs, starts = np.tile([1.0, -1.0], len(edges)), np.arange(len(edges) + 1) * 2
    return csr_array((signs, edges.ravel(), starts), (len(edges), width))


def stacked(D: csr_array, alpha: float, sparsity: float) -> tuple[csr_array, Array]:
    """Return one matrix for both penalties, and the weight of each of its rows."""
    both = vstack([D, eye_array(D.shape[1])], format="csr").astype(np.float64)
    both.eliminate_zeros()
    weights = np.repeat([alpha, sparsity], D.shape)
    kept = np.flatnonzero((weights > 0) & (np.diff(both.indptr) > 0))
    return both[kept], weights[kept]
