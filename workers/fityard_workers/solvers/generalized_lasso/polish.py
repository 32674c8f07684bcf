"""From ADMM's guess of which rows of Dw are zero to a solution in which they are exactly so.

Given that pattern and the signs of the other rows, the objective is quadratic on a subspace.
"""

import numpy as np
from scipy.linalg import lstsq, null_space
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsmr

from fityard.data.arrays import Array

MAX_DENSE_CELLS = 4_000_000


def _subspace(zero_rows: csr_array) -> Array | csr_array:
    """Return a basis, (columns, dimensions), of the w for which `zero_rows` @ w = 0.

    Rows that fuse two coefficients or zero one are handled as a graph, so they hold exactly. Only
    the other rows need a numerical null space.
    """
    width, sizes = zero_rows.shape[1], np.diff(zero_rows.indptr)
    is_edge = (sizes == 2) & (zero_rows.sum(axis=1) == 0)
    ends = zero_rows[is_edge].indices.reshape(-1, 2).T
    graph = csr_array((np.ones(ends.shape[1]), tuple(ends)), (width, width))
    count, group = connected_components(graph, directed=False)
    free = np.setdiff1d(np.arange(count), group[zero_rows[sizes == 1].indices])
    groups = csr_array((np.ones(width), (np.arange(width), group)), (width, count))[:, free]
    others = zero_rows[~is_edge & (sizes > 1)] @ groups
    if not others.nnz:
        return groups
    dense = others.toarray()
    return groups @ null_space(np.linalg.qr(dense, mode="r") if len(dense) > len(free) else dense)


def _least_squares(gram: Array, rhs: Array) -> Array:
    """Return the shortest solution, so that what the data cannot tell is left alone."""
    scale = 1 / np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    unit = gram * scale * scale[:, None]
    return np.asarray(scale * lstsq(unit, scale * rhs, cond=1e-13, lapack_driver="gelsy")[0])


def candidates(gram: Array, linear: Array, zero_rows: csr_array, w: Array) -> tuple[Array, Array]:
    """Return the minimum of w'Gw / 2 - linear'w and the point nearest to `w`, in a subspace.

    The subspace is where `zero_rows` @ w = 0. `gram` is G, (columns, columns). `linear`, `w` and
    both results are (columns,).
    """
    basis = _subspace(zero_rows)
    if not basis.shape[1]:
        return np.zeros(len(w)), np.zeros(len(w))
    dense = isinstance(basis, np.ndarray)
    nearest = lstsq(basis, w)[0] if dense else (w @ basis) / basis.sum(axis=0)
    reduced = basis.T @ (basis.T @ gram).T
    best = nearest + _least_squares(reduced, linear @ basis - reduced @ nearest)
    return _combine(basis, best), _combine(basis, nearest)


def _combine(basis: Array | csr_array, coordinates: Array) -> Array:
    # Row by row in one order, where BLAS might round two equal rows differently.
    return np.asarray(csr_array(basis) @ coordinates)


def dual_correction(zero_rows: csr_array, residual: Array) -> Array:
    """Return the shortest v for which `zero_rows`' v is nearest to `residual`.

    `zero_rows` is (rows, columns), `residual` is (columns,), and v, the change to those rows'
    multipliers, is (rows,).
    """
    rows, width = zero_rows.shape
    if not rows:
        return np.zeros(0)
    if rows * width <= MAX_DENSE_CELLS:
        return np.asarray(lstsq(zero_rows.T.toarray(), residual, lapack_driver="gelsy")[0])
    return np.asarray(lsmr(zero_rows.T, residual, atol=1e-12, btol=1e-12, maxiter=2 * width)[0])
