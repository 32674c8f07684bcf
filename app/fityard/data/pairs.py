"""A sparse row as a linear model sees it: scaled, with its pairs' products and a constant.

Training and prediction share this code, so they cannot disagree about a weight's place.
"""

from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.blocks import Blocks
from fityard.data.compiled import kernel, lean_kernel
from fityard.data.matrix import SparseRows

U = np.uint64
HASH_BITS = 22
HASH_MULTIPLIER = 0x9E3779B97F4A7C15
HASHED_SLOTS = 1 << HASH_BITS


class Expansion(NamedTuple):
    """An expanded row has `width` single columns, `slots` for pairs, and then the constant."""

    width: int
    slots: int
    longest: int  # entries in the longest expanded row
    normalize: bool
    bias: float  # the constant: 1 with an intercept, else 0


def pair_slots(width: int, degree: int) -> int:
    """Count the weights for pairs: one each while they are few, else a hashed table."""
    return min(width * (width + 1) // 2, HASHED_SLOTS) if degree == 2 else 0


def expansion_of(
    rows: SparseRows | Blocks, degree: int, normalize: bool, intercept: bool
) -> Expansion:
    """Describe how `rows` are expanded. A `degree` of 2 adds the products of pairs."""
    longest = rows.longest + (rows.longest * (rows.longest + 1) // 2 if degree == 2 else 0)
    slots = pair_slots(rows.width, degree)
    return Expansion(rows.width, slots, longest + 1, normalize, float(intercept))


@lean_kernel
def expand_row(
    indptr: Array,
    indices: Array,
    values: Array | None,
    row: int,
    expansion: Expansion,
    columns: Array,
    entries: Array,
) -> U:
    """Write one expanded CSR row into `columns` and `entries`, and return its length.

    Both buffers are (expansion.longest,). The pair of columns i <= j has the slot j(j + 1)/2 + i,
    which is hashed if there are more pairs than HASHED_SLOTS.
    """
    begin = indptr[row]
    size, squares = indptr[row + 1] - begin, 0.0
    for k in range(size):
        columns[k] = indices[begin + k]
        entries[k] = 1.0 if values is None else values[begin + k]
        squares += entries[k] * entries[k]
    if expansion.normalize and squares > 0:
        scale = 1.0 / np.sqrt(squares)
        for k in range(size):
            entries[k] *= scale
    length = U(size)
    if expansion.slots:
        for second in range(size):
            j = columns[second]
            for first in range(second + U(1)):
                pair = j * (j + U(1)) // U(2) + columns[first]
                if expansion.slots == HASHED_SLOTS:
                    pair = (pair * U(HASH_MULTIPLIER)) >> U(64 - HASH_BITS)
                columns[length] = U(expansion.width) + pair
                entries[length] = entries[first] * entries[second]
                length += U(1)
    columns[length], entries[length] = expansion.width + expansion.slots, expansion.bias
    return length + U(1)


@kernel
def score_rows(
    indptr: Array, indices: Array, values: Array | None, rows: Array, w: Array, expansion: Expansion
) -> Array:
    """Multiply the expanded CSR `rows` by `w`, and return (len(rows), outputs).

    `w` is (width + slots + 1, outputs), with the intercept last.
    """
    scores = np.zeros((len(rows), w.shape[1]))
    columns, entries = np.empty(expansion.longest, U), np.empty(expansion.longest)
    for position, row in enumerate(rows):
        size = expand_row(indptr, indices, values, row, expansion, columns, entries)
        for output in range(U(w.shape[1])):
            score = 0.0
            for k in range(size):
                score += w[columns[k], output] * entries[k]
            scores[position, output] = score
    return scores
