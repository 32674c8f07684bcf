"""The transposes of the kernels that score rows: they sum a value of each row by its slots."""

import numpy as np

from fityard.algorithms.additive import ALONE, TILE_ROWS, find_cells
from fityard.data.arrays import Array
from fityard.data.compiled import inline, kernel

U = np.uint64
COPIES, MOST_COPIED = 4, 2048


@kernel
def sum_by_slot(positions: Array, whole: Array, terms: Array, values: Array, sums: Array) -> None:
    """Share each row's value among its slots. `values` is (outputs, rows), `sums` (outputs, slots).

    The first three arguments are `Positions` and `Terms.term_table`.
    """
    room, shares = np.empty(TILE_ROWS, np.uint32), np.empty((2, TILE_ROWS))
    f, g, rows = shares[0], shares[1], values.shape[1]
    for term in terms:
        # Neighbouring rows often add to the same sum, and each would wait for the one before. So
        # they take turns among copies of the sums.
        slots = term[2] * term[3]
        count = COPIES if COPIES * slots <= min(rows, MOST_COPIED) else 1
        copies = np.zeros((len(values), count * slots))
        turns = (np.arange(TILE_ROWS) & (count - 1)).astype(np.uint32) * np.uint32(slots)
        for first in range(0, rows, TILE_ROWS):
            cells = room[: min(TILE_ROWS, rows - first)]
            step, other = find_cells(positions, whole, term, first, cells, shares)
            for r in range(U(len(cells))):
                cells[r] += turns[r]
            for output in range(len(values)):
                own, value = copies[output], values[output, first:]
                if not step:
                    for r in range(U(len(cells))):
                        own[cells[r]] += value[r]
                elif not other:
                    for r in range(U(len(cells))):
                        _share(own, U(cells[r]), step, value[r], f[r])
                else:
                    for r in range(U(len(cells))):
                        at, lower, share = U(cells[r]), value[r] * f[r], g[r]
                        _share(own, at, U(1), value[r] - lower, share)
                        _share(own, at + step, U(1), lower, share)
        for output in range(len(values)):
            total = sums[output, term[4] :]
            for start in range(0, count * slots, slots):
                copy = copies[output, start:]
                for slot in range(U(slots)):
                    total[slot] += copy[slot]


@inline
def _share(sums: Array, at: U, step: U, value: float, share: float) -> None:
    second = value * share
    sums[at] += value - second
    sums[at + step] += second


@kernel
def sum_by_word(
    indptr: Array,
    indices: Array,
    counts: Array | None,
    rows: Array,
    values: Array,
    squared: bool,
    sums: Array,
) -> None:
    """Add to (outputs, words) `sums` the rows' `values` times their counts, or squared counts."""
    for output in range(len(values)):
        own = sums[output]
        for r in range(len(rows)):
            for k in range(indptr[rows[r]], indptr[rows[r] + 1]):
                count = 1.0 if counts is None else np.float64(counts[k])
                own[indices[k]] += values[output, r] * (count * count if squared else count)


@kernel
def directions_at(
    positions: Array, terms: Array, plan: Array, matrices: Array, chosen: Array
) -> Array:
    """Return (len(chosen) + 1, rows) float32: what a unit of each chosen weight adds to each score.

    The last is the intercept's. `chosen` ascends, and `plan` and `matrices` are a `Design`'s.
    """
    result = np.ones((len(chosen) + 1, positions.shape[1]), np.float32)
    t = 0
    for k in range(len(chosen)):
        while t + 1 < len(plan) and plan[t + 1, 7] <= chosen[k]:
            t += 1
        left, slots, rank, right, width, across, _, first_weight = plan[t]
        u, v = divmod(chosen[k] - first_weight, across)
        a, b = terms[t, 0], terms[t, 1]
        of_b = matrices[right + v : right + width * across : across].copy()
        _multiply(result[k], positions[a if b == ALONE else b], of_b)
        if b != ALONE:
            _multiply(
                result[k], positions[a], matrices[left + u : left + slots * rank : rank].copy()
            )
    return result


@inline
def _multiply(out: Array, positions: Array, heights: Array) -> None:
    for r in range(U(len(out))):
        slot = U(min(int(positions[r]), len(heights) - 2))
        out[r] *= heights[slot] + (positions[r] - slot) * (heights[slot + U(1)] - heights[slot])
