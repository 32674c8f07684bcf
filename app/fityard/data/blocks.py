"""An encoded table in blocks: numbers, the codes of categories, and counts of words.

It stands for the matrix that has a column for every number, level and word, but a row costs only
its own cells. The blocks are stored by row, since two of the three solvers take rows at random,
and they are mapped from the disk when they are large.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fityard.data.arrays import Array, Spool
from fityard.data.compiled import kernel
from fityard.data.sparse import SparseRows

U = np.uint64
NUMBER, CODE, WORDS = 0, 1, 2  # the kinds of a table's columns, in `Blocks.layout`
SLAB_ENTRIES = 1 << 16  # of the rows that are copied at a time, so that the copy stays in cache
NO_WORDS = SparseRows(np.zeros(0), np.zeros(0), np.zeros(0, np.float32), 0)


@dataclass(frozen=True)
class Blocks:
    """Each column of the table has a span of features, and its cells lie in the block of its kind.

    layout: (table columns, 3) int64: the kind, the first feature, and the one after the last.
    numbers: (rows, number columns) float64.
    codes: (rows, category columns) int32: the feature that is 1, or -1 if none is.
    words: (rows, words of all text columns) counts as float32, or NO_WORDS.
    """

    layout: Array
    numbers: Array
    codes: Array
    words: SparseRows = NO_WORDS

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        return int(self.layout[-1, 2])

    def spans_of(self, kind: int) -> Array:
        """Return (columns of that kind, 2): each one's first feature, and that after its last."""
        return np.ascontiguousarray(self.layout[self.layout[:, 0] == kind, 1:])

    @property
    def only_numbers(self) -> bool:
        """If so, `numbers` is the whole matrix."""
        return bool(self.numbers.shape[1] == self.width)

    @property
    def has_words(self) -> bool:
        return self.words.width > 0

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array, Array, Array | None]:
        return self.layout, self.numbers, self.codes, *self.words.arrays

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        return _count_entries(self.numbers, self.codes, self.words.indptr)

    @property
    def entries(self) -> int:
        """How many values of the matrix are not zero."""
        return self._sizes[0]

    @property
    def longest(self) -> int:
        """The most such values in a row."""
        return self._sizes[1]

    def sparse(self, rows: Array) -> SparseRows:
        """Copy some rows, in any order, to compressed sparse rows of float64."""
        room = len(rows) * (self.numbers.shape[1] + self.codes.shape[1])
        if self.has_words:
            room += int((self.words.indptr[rows + 1] - self.words.indptr[rows]).sum())
        indptr = np.empty(len(rows) + 1, np.uint64)
        indices, values = np.empty(room, np.uint32), np.empty(room)
        used = _compress(*self.arrays, rows, indptr, indices, values)
        return SparseRows(indptr, indices[:used], values[:used], self.width)

    @property
    def slab_rows(self) -> int:
        """How many rows are few enough to copy."""
        cells = self.numbers.shape[1] + self.codes.shape[1] + self.words.entries / max(len(self), 1)
        return max(int(SLAB_ENTRIES / max(cells, 1)), 1)

    def slabs(self, rows: Array) -> Iterator[Array]:
        """Cut `rows` into runs of `slab_rows`."""
        size = self.slab_rows
        return (rows[first : first + size] for first in range(0, len(rows), size))

    def all_sparse(self) -> SparseRows:
        """Return all rows as compressed sparse rows, which are on the disk if they are large."""
        if len(self.layout) == 1 and self.has_words:
            return self.words
        with Spool(np.uint64) as indptr, Spool(np.uint32) as indices, Spool(np.float64) as values:
            indptr.append(np.zeros(1))
            for rows in self.slabs(np.arange(len(self))):
                slab = self.sparse(rows)
                assert slab.values is not None
                indptr.append(slab.indptr[1:] + U(indices.length))
                indices.append(slab.indices)
                values.append(slab.values)
            return SparseRows(indptr.array(), indices.array(), values.array(), self.width)


@kernel
def _count_entries(numbers: Array, codes: Array, word_indptr: Array) -> tuple[int, int]:
    """Return how many values are not zero: in all rows, and in the row that has most."""
    total = longest = 0
    for row in range(len(numbers)):
        size = 0
        if len(word_indptr):  # numba would add an unsigned count to a signed one as floats
            size = int(np.int64(word_indptr[row + 1] - word_indptr[row]))
        for k in range(U(numbers.shape[1])):
            size += numbers[row, k] != 0
        for k in range(U(codes.shape[1])):
            size += codes[row, k] >= 0
        total, longest = total + size, max(longest, size)
    return total, longest


@kernel
def _compress(
    layout: Array,
    numbers: Array,
    codes: Array,
    word_indptr: Array,
    word_indices: Array,
    word_counts: Array | None,
    rows: Array,
    indptr: Array,
    indices: Array,
    values: Array,
) -> int:
    """Write `rows` into the last three arrays, without zeros. Return how many entries that took."""
    at = indptr[0] = U(0)
    for position in range(len(rows)):
        row = U(rows[position])
        number = code = U(0)
        earlier_words = 0
        word = word_indptr[row] if len(word_indptr) else U(0)
        for column in range(len(layout)):
            kind, first = layout[column, 0], layout[column, 1]
            # A zero is written too, and then overwritten. A branch would be mispredicted often.
            if kind == NUMBER:
                indices[at], values[at] = first, numbers[row, number]
                at += U(numbers[row, number] != 0)
                number += U(1)
            elif kind == CODE:
                indices[at], values[at] = codes[row, code], 1.0
                at += U(codes[row, code] >= 0)
                code += U(1)
            else:
                stop = earlier_words + layout[column, 2] - first
                while word < word_indptr[row + U(1)] and word_indices[word] < stop:
                    indices[at] = first + word_indices[word] - earlier_words
                    values[at] = 1.0 if word_counts is None else word_counts[word]
                    at, word = at + U(1), word + U(1)
                earlier_words = stop
        indptr[position + 1] = at
    return int(at)
