"""Rewriting a task's copy of some CSR rows, so that the kernels need only those rows' weights."""

import numpy as np

from fityard.data.arrays import Array, scratch_array
from fityard.data.compiled import inline, kernel
from fityard.data.pairs import Expansion, expand_row

U = np.uint64


@inline
def _ones(bits: U) -> U:
    """Count the bits that are set. LLVM makes one instruction of this."""
    bits = bits - ((bits >> U(1)) & U(0x5555555555555555))
    bits = (bits & U(0x3333333333333333)) + ((bits >> U(2)) & U(0x3333333333333333))
    return (((bits + (bits >> U(4))) & U(0x0F0F0F0F0F0F0F0F)) * U(0x0101010101010101)) >> U(56)


@kernel
def renumber(indices: Array, width: int) -> Array:
    """Return the ascending columns in `indices`, and replace each entry by its place among them.

    The intercept's column, `width`, is always the last. The table that finds the places takes two
    bits a feature: each word has a bit for each of 32 columns, and above them the count before.
    """
    table = np.zeros(width // 32 + 1, U)
    table[width // 32] = U(1) << U(width % 32)
    for index in indices:
        table[U(index) >> U(5)] |= U(1) << (U(index) & U(31))
    count = U(0)
    for word in range(len(table)):
        bits = table[word]
        table[word] |= count << U(32)
        count += _ones(bits)
    columns = np.empty(np.int64(count), np.uint32)
    for word in range(len(table)):
        bits, at = table[word] & U(0xFFFFFFFF), table[word] >> U(32)
        while bits:
            columns[at] = U(32 * word) + _ones(~bits & (bits - U(1)))  # the lowest that is set
            bits &= bits - U(1)
            at += U(1)
    for k in range(len(indices)):
        entry, below = table[U(indices[k]) >> U(5)], (U(1) << (U(indices[k]) & U(31))) - U(1)
        indices[k] = (entry >> U(32)) + _ones(entry & below)
    return columns


@kernel
def put_numbers_first(indptr: Array, indices: Array, values: Array, is_number: Array) -> None:
    """Reorder each row of a table as `kernels.learn_binary_blocks` reads it. Levels have value 1.

    `is_number` is (width,).
    """
    levels = np.empty(len(is_number), np.uint32)
    for row in range(len(indptr) - 1):
        at, count = indptr[row], 0
        for k in range(indptr[row], indptr[row + 1]):
            if is_number[indices[k]]:
                indices[at], values[at] = indices[k], values[k]
                at += U(1)
            else:
                levels[count] = indices[k]
                count += 1
        for level in levels[:count]:
            indices[at], values[at] = level, 1.0
            at += U(1)


def with_pairs(
    indptr: Array, indices: Array, values: Array | None, expansion: Expansion
) -> tuple[Array, Array, Array]:
    """Return the expanded rows without their constant. Large ones are mapped from the disk."""
    lengths = np.diff(indptr)
    ends = np.append(U(0), np.cumsum(lengths + lengths * (lengths + U(1)) // U(2)))
    columns, entries = (scratch_array(int(ends[-1]), kind) for kind in (np.uint32, np.float64))
    _expand(indptr, indices, values, expansion, columns, entries)
    return ends, columns, entries


@kernel
def _expand(
    indptr: Array,
    indices: Array,
    values: Array | None,
    expansion: Expansion,
    all_columns: Array,
    all_entries: Array,
) -> None:
    columns, entries, at = np.empty(expansion.longest, U), np.empty(expansion.longest), 0
    for row in range(len(indptr) - 1):
        size = expand_row(indptr, indices, values, row, expansion, columns, entries)
        for k in range(size - U(1)):
            all_columns[at], all_entries[at] = columns[k], entries[k]
            at += 1
