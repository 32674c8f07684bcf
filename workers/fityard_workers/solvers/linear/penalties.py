"""Sparse matrices D for a penalty on ‖Dw‖₁. Each has one column for each coefficient."""

from math import comb

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, vstack

from fityard.data.arrays import Array


def differences(width: int, order: int) -> csr_array:
    """Return the D that takes differences of order `order` + 1 between neighbours.

    It is (width - order - 1, width). Order 0 gives the fused Lasso, with rows (-1, 1), and order 1
    gives rows (1, -2, 1).
    """
    degree = order + 1
    stencil = [(-1.0) ** (degree - k) * comb(degree, k) for k in range(degree + 1)]
    return diags_array(stencil, offsets=range(degree + 1), shape=(width - degree, width)).tocsr()


def incidence(width: int, edges: Array) -> csr_array:
    """Return the D, (edges, width), whose row is w[i] - w[j] for each edge (i, j)."""
    signs = np.tile([1.0, -1.0], len(edges))
    starts = np.arange(len(edges) + 1) * 2
    return csr_array((signs, edges.ravel(), starts), (len(edges), width))


def stacked(D: csr_array, alpha: float, sparsity: float) -> tuple[csr_array, Array]:
    """Write alpha ‖Dw‖₁ + sparsity ‖w‖₁ as one sum, Σᵢ weightᵢ |(Mw)ᵢ|.

    Returns M, which is D above the identity, and the weights. Rows that are zero or have no weight
    are left out.
    """
    both = vstack([D, eye_array(D.shape[1])], format="csr").astype(np.float64)
    both.eliminate_zeros()
    weights = np.repeat([alpha, sparsity], D.shape)
    kept = np.flatnonzero((weights > 0) & (np.diff(both.indptr) > 0))
    return both[kept], weights[kept]
