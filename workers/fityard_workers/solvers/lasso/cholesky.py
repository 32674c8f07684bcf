"""Kernels for a Cholesky factor L that gains and loses rows, each at the cost of a solve.

`factor` is flat, and holds the lower triangle row by row: row i starts at `cells(i)`.
Source: Golub and Van Loan, "Matrix Computations" (2013), section 6.5.4.
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import inline, summing_kernel

U = np.uint64
JITTER = 1e-10  # a pivot is at least this share of its diagonal, so duplicates can be factorised


def cells(size: int) -> int:
    """Count the entries of a factor that has `size` rows."""
    return size * (size + 1) // 2


@inline
def _row(factor: Array, i: int) -> Array:
    start = i * (i + 1) // 2
    return factor[start : start + i + 1]


@inline
def _dot(left: Array, right: Array, first: int, stop: int) -> float:
    product = 0.0
    for k in range(U(first), U(stop)):
        product += left[k] * right[k]
    return product


@summing_kernel
def solve_lower(factor: Array, first: int, size: int, vectors: Array) -> None:
    """Replace the first `size` entries of each row b of `vectors` by L⁻¹ b.

    The entries before `first` must be zero. Four rows of L share each reading of b.
    """
    fours = size - (size - first) % 4
    for i in range(first, fours, 4):
        p, q, r, s = _row(factor, i), _row(factor, i + 1), _row(factor, i + 2), _row(factor, i + 3)
        for a in range(len(vectors)):  # iterating over the rows would hide that they are contiguous
            b = vectors[a]
            with_p = with_q = with_r = with_s = 0.0
            for k in range(U(first), U(i)):
                with_p += p[k] * b[k]
                with_q += q[k] * b[k]
                with_r += r[k] * b[k]
                with_s += s[k] * b[k]
            b[i] = x = (b[i] - with_p) / p[i]
            b[i + 1] = y = (b[i + 1] - with_q - q[i] * x) / q[i + 1]
            b[i + 2] = z = (b[i + 2] - with_r - r[i] * x - r[i + 1] * y) / r[i + 2]
            b[i + 3] = (b[i + 3] - with_s - s[i] * x - s[i + 1] * y - s[i + 2] * z) / s[i + 3]
    for i in range(fours, size):
        row = _row(factor, i)
        for a in range(len(vectors)):
            vectors[a, i] = (vectors[a, i] - _dot(row, vectors[a], first, i)) / row[i]


@summing_kernel
def solve_upper(factor: Array, first: int, size: int, b: Array) -> None:
    """Replace the entries of `b` from `first` to `size` by those of L⁻ᵀ b."""
    for i in range(size - 1, first - 1, -1):
        row = _row(factor, i)
        b[i] = x = b[i] / row[i]
        for k in range(U(first), U(i)):
            b[k] -= x * row[k]


@summing_kernel
def append_rows(factor: Array, size: int, new: Array) -> None:
    """Extend a factor of `size` rows by the matrix's `new` rows, (some, size + some).

    `solve_lower` must have been applied to them. A pivot that rounding has made tiny or negative is
    raised, which can only shorten a Newton step.
    """
    for i in range(size, size + len(new)):
        row = _row(factor, i)
        for k in range(U(i + 1)):
            row[k] = new[i - size, k]
        for j in range(size, i):
            above = _row(factor, j)
            row[j] = (row[j] - _dot(above, row, 0, j)) / above[j]
        pivot = max(abs(row[i] - _dot(row, row, 0, i)), JITTER * row[i])
        row[i] = np.sqrt(pivot) if pivot > 0 else 1.0


@summing_kernel
def remove_row(factor: Array, size: int, j: int, solved: Array) -> None:
    """Take row and column `j` out of the matrix, by Givens rotations of the rows below.

    `solved` is L⁻¹ b for some b. It becomes the same for the new L, and for b without entry `j`.
    """
    cosines, sines = np.empty(size), np.empty(size)
    for i in range(j, size - 1):
        old, new = _row(factor, i + 1), _row(factor, i)
        for k in range(U(j)):
            new[k] = old[k]
        carried = old[j]
        for k in range(U(j), U(i)):
            following = old[k + U(1)]
            new[k] = cosines[k] * carried + sines[k] * following
            carried = cosines[k] * following - sines[k] * carried
        new[i] = np.hypot(carried, old[i + 1])
        cosine, sine = carried / new[i], old[i + 1] / new[i]
        cosines[i], sines[i] = cosine, sine
        upper, lower = solved[i], solved[i + 1]
        solved[i], solved[i + 1] = cosine * upper + sine * lower, cosine * lower - sine * upper
