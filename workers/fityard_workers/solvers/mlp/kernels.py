"""The CPU's elementwise loops. kernels.cu has those of the GPU.

Each optimiser moves the parameters `w` against the gradient `g` plus decay × w, and updates its two
moments. All four arrays are (parameters,). `k` holds the fields of `operations.Constants`, then 1
and the least size that is kept. It has the parameters' type, so float32 is never widened.
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import inline, kernel
from fityard_workers.backends.intrinsics import prefetch

LINE_BYTES, ROWS_AHEAD = 64, 4


@inline
def prefetch_row(matrix: Array, row: int) -> None:
    """Start loading a row of a matrix in C order into the cache."""
    step = LINE_BYTES // matrix.itemsize
    # A row need not start where a cache line does, so it may reach into one more.
    for at in range(row * matrix.shape[1], (row + 1) * matrix.shape[1] + step - 1, step):
        prefetch(matrix, np.uint64(at))


@inline
def flushed(value: float, tiny: float) -> float:
    """Round a tiny value to zero. It would soon be subnormal, on which a CPU is very slow."""
    return tiny - tiny if abs(value) < tiny else value


@kernel
def adam(w: Array, g: Array, mean: Array, square: Array, k: Array) -> None:
    """Do one step of Adam: w -= rate × mean / (√square + epsilon).

    `mean` and `square` are running means of the gradient and of its square. `rate` and `epsilon`
    already carry the bias corrections. Source: Kingma and Ba (2015), end of section 2.
    """
    rate, decay, first, second, epsilon, one, tiny = k
    for i in range(len(w)):
        gradient = g[i] + decay * w[i]
        m = flushed(first * mean[i] + (one - first) * gradient, tiny)
        v = flushed(second * square[i] + (one - second) * gradient * gradient, tiny)
        mean[i], square[i] = m, v
        w[i] = flushed(w[i] - rate * m / (np.sqrt(v) + epsilon), tiny)


@kernel
def adadelta(w: Array, g: Array, moves: Array, square: Array, k: Array) -> None:
    """Do one step of AdaDelta: w -= rate × gradient × √((moves + ε) / (square + ε)).

    `moves` and `square` are running means of the squared step and of the squared gradient. Source:
    Zeiler (2012), algorithm 1, which has a rate of 1.
    """
    rate, decay, first, second, epsilon, one, tiny = k
    for i in range(len(w)):
        gradient = g[i] + decay * w[i]
        v = flushed(second * square[i] + (one - second) * gradient * gradient, tiny)
        move = np.sqrt((moves[i] + epsilon) / (v + epsilon)) * gradient
        moves[i] = flushed(first * moves[i] + (one - first) * move * move, tiny)
        square[i] = v
        w[i] = flushed(w[i] - rate * move, tiny)


@kernel
def sgd(w: Array, g: Array, velocity: Array, unused: Array, k: Array) -> None:
    """Do one step with momentum: velocity = first × velocity - rate × gradient; w += velocity.

    Source: Sutskever et al. (2013), equations 1 and 2.
    """
    rate, decay, first, _, _, _, tiny = k
    for i in range(len(w)):
        velocity[i] = flushed(first * velocity[i] - rate * (g[i] + decay * w[i]), tiny)
        w[i] = flushed(w[i] + velocity[i], tiny)


@kernel
def relu_forward(z: Array, bias: Array) -> None:
    """Set z, (rows, units), to max(z + bias, 0). A NaN stays, so that divergence shows."""
    zero = z.dtype.type(0)
    for i in range(len(z)):
        for j in range(len(bias)):
            value = z[i, j] + bias[j]
            z[i, j] = zero if value < zero else value


@kernel
def relu_backward(delta: Array, active: Array, total: Array) -> None:
    """Zero `delta` where a unit was off, and sum its rows into the bias gradient `total`.

    `delta` and the layer's outputs `active` are (rows, units), and `total` is (units,).
    """
    zero = delta.dtype.type(0)
    total[:] = zero
    for i in range(len(delta)):
        for j in range(len(total)):
            value = delta[i, j]
            value = value if active[i, j] > zero else zero
            delta[i, j] = value
            total[j] += value


@kernel
def sparse_product(indptr: Array, indices: Array, values: Array, w: Array, out: Array) -> None:
    """Add X w to `out`, (rows, units). X is CSR, and `w` is (columns, units)."""
    for i in range(len(out)):
        for entry in range(indptr[i], indptr[i + 1]):
            value, row = values[entry], w[indices[entry]]
            for j in range(len(row)):
                out[i, j] += value * row[j]


@kernel
def sparse_gradient(indptr: Array, indices: Array, values: Array, delta: Array, out: Array) -> None:
    """Add X' delta to `out`, (columns, units). X is CSR, and `delta` is (rows, units)."""
    for i in range(len(delta)):
        for entry in range(indptr[i], indptr[i + 1]):
            value, row = values[entry], out[indices[entry]]
            for j in range(len(row)):
                row[j] += value * delta[i, j]


@kernel
def scaled_rows(X: Array, rows: Array, shift: Array, factor: Array, out: Array) -> None:
    """Write (X[rows] - shift) × factor to `out`, which is (len(rows), columns).

    The shift is taken off in float64, so a large offset costs a float32 `out` no digits.
    """
    for i in range(len(rows)):
        if i + ROWS_AHEAD < len(rows):
            prefetch_row(X, rows[i + ROWS_AHEAD])
        row = X[rows[i]]
        for j in range(len(row)):
            out[i, j] = (row[j] - shift[j]) * factor[j]
