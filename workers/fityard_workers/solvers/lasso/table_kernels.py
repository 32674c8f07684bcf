"""Block coordinate descent on a table's products, where a category is one block.

The levels of a category share no row, so before centring their Gram block is diagonal. Centring
adds one term of rank one, which stands for the intercept. With that one number fixed, each level
has its solution in closed form, so a search for the number solves the whole block exactly. Single
coordinates would need hundreds of passes, since the levels add up to the intercept's column.
"""

from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import inline, kernel
from fityard_workers.solvers.lasso.kernels import certify_one, coordinate_minimum

U = np.uint64
SEARCH_STEPS = 100


class TableGram(NamedTuple):
    """A Gram matrix of scaled columns: first those of the numbers, and then those of the levels.

    Its entry for levels i and j is scale[i] scale[j] counts[i, j] / rows - centre[i] centre[j].
    """

    top: Array  # (numbers, columns): the rows of the numbers
    counts: Array  # (levels, levels)
    scale: Array  # (levels,)
    centre: Array  # (levels,): the scaled means, or zeros without an intercept
    bounds: Array  # (categories + 1,): where each category's levels begin
    rows: float


@inline
def _add_rows(counts: Array, which: Array, times: Array, first: U, stop: U, total: Array) -> None:
    """Add `times` the rows `which` of `counts` to `total`, in the columns first..stop-1.

    Four rows go at once, which saves most of the loads and stores of `total`.
    """
    for at in range(0, len(which), 4):
        a, b, c, d = U(which[at]), U(which[at + 1]), U(which[at + 2]), U(which[at + 3])
        p, q, r, s = times[at], times[at + 1], times[at + 2], times[at + 3]
        for i in range(first, stop):
            total[i] += p * counts[a, i] + q * counts[b, i] + r * counts[c, i] + s * counts[d, i]


@kernel
def _move_category(gram: TableGram, category: int, change: Array, correlation: Array) -> None:
    """Update `correlation` for a `change`, (its levels,), in a category's coefficients."""
    top, counts, scale, centre, bounds, rows = gram
    numbers, first, stop = len(top), bounds[category], bounds[category + 1]
    which, times = np.zeros(len(change) + 3, np.int64), np.zeros(len(change) + 3)
    total, mean, size = np.zeros(len(scale)), 0.0, 0
    for level in range(first, stop):
        step = change[level - first]
        if step != 0:
            which[size], times[size] = level, step * scale[level] / rows
            total[level] = times[size] * counts[level, level]
            mean += step * centre[level]
            size += 1
            for j in range(U(numbers)):
                correlation[j] -= step * top[j, U(numbers + level)]
    if size:
        padded = which[: (size + 3) // 4 * 4]  # the rows that are added count zero times
        _add_rows(counts, padded, times, U(0), U(first), total)
        _add_rows(counts, padded, times, U(stop), U(len(scale)), total)
        for level in range(U(len(scale))):
            correlation[U(numbers) + level] -= scale[level] * total[level] - centre[level] * mean


@inline
def _move_number(top: Array, number: int, change: float, correlation: Array) -> None:
    if change != 0:
        for j in range(U(len(correlation))):
            correlation[j] -= change * top[number, j]


@kernel
def correlation_at(gram: TableGram, xty: Array, w: Array) -> Array:
    """Return xty - Gw. All three are (columns,)."""
    correlation, numbers, bounds = xty.copy(), len(gram.top), gram.bounds
    for number in range(numbers):
        _move_number(gram.top, number, w[number], correlation)
    for category in range(len(bounds) - 1):
        own = w[numbers + bounds[category] : numbers + bounds[category + 1]]
        _move_category(gram, category, own, correlation)
    return correlation


@kernel
def _category_minimum(
    w: Array, correlation: Array, curvature: Array, centre: Array, l1: float, l2: float
) -> Array:
    """Return the best coefficients of one category, the others being fixed. All are (its levels,).

    `curvature` is the uncentred diagonal. If the intercept moves by t, level j's best value is
    w_j(t), a soft threshold. The best t is the root of t + centre · (w(t) - w), which rises and is
    piecewise linear. Newton's method finds it, with bisection wherever that leaves the bracket.
    """
    new = np.empty(len(w))
    t, low, high, stride = 0.0, -np.inf, np.inf, l1
    for _ in range(SEARCH_STEPS):
        excess, slope, size = t, 1.0, abs(t)
        for j in range(len(w)):
            pull = correlation[j] - t * centre[j]
            new[j] = coordinate_minimum(w[j], pull, curvature[j], l1, l2)
            excess += centre[j] * (new[j] - w[j])
            size += centre[j] * abs(new[j])
            if new[j] != 0:
                slope -= centre[j] * centre[j] / (curvature[j] + l2)
        if abs(excess) <= 1e-14 * size:
            break
        low, high = (low, t) if excess > 0 else (t, high)
        if slope > 1e-9 and low < t - excess / slope < high:
            t -= excess / slope
        elif np.isfinite(high - low):
            t = (low + high) / 2
        else:  # the function is flat here, since every level has a coefficient
            t -= np.sign(excess) * stride
            stride *= 4
    return new


@kernel
def sweep_table(
    gram: TableGram, xty: Array, yty: float, w: Array, l1: float, l2: float, tol: float, most: int
) -> tuple[Array, int]:
    """Descend in `w` until the duality gap is at most `tol`, for no more than `most` passes.

    Return the correlation there, and the number of passes.
    """
    top, counts, scale, centre, bounds, rows = gram
    correlation, numbers = correlation_at(gram, xty, w), len(top)
    curvature = scale * scale * np.diag(counts) / rows
    for done in range(most):
        if certify_one(w, correlation, xty, yty, l1, l2)[1] <= tol:
            return correlation, done
        for category in range(len(bounds) - 1):
            first, stop = bounds[category], bounds[category + 1]
            own, pull = w[numbers + first : numbers + stop], correlation[numbers + first :]
            new = _category_minimum(own, pull, curvature[first:stop], centre[first:stop], l1, l2)
            _move_category(gram, category, new - own, correlation)
            own[:] = new
        for j in range(numbers):
            value = coordinate_minimum(w[j], correlation[j], top[j, j], l1, l2)
            _move_number(top, j, value - w[j], correlation)
            w[j] = value
    return correlation, most


@kernel
def table_submatrix(gram: TableGram, chosen: Array) -> Array:
    """Return the Gram matrix's rows and columns `chosen`, as (len(chosen), len(chosen))."""
    top, counts, scale, centre, _, rows = gram
    block, numbers = np.empty((len(chosen), len(chosen))), len(top)
    for a, i in enumerate(chosen):
        for b, j in enumerate(chosen):
            if i < numbers or j < numbers:
                block[a, b] = top[U(min(i, j)), U(max(i, j))]
            else:
                p, q = U(i - numbers), U(j - numbers)
                block[a, b] = scale[p] * scale[q] * counts[p, q] / rows - centre[p] * centre[q]
    return block
