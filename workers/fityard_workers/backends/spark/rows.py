"""Sparse rows in a workspace, of which a task fetches only the pages that it needs.

The rows are one object of 32-bit words. A page starts with the places of its PAGE_ROWS rows and of
their end, counted from the page's start. A row is its class, its columns, and then its values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fityard.data.arrays import Array, frozen, row_spans
from fityard.data.blocks import Blocks
from fityard.data.compiled import kernel
from fityard.data.sparse import SparseRows
from fityard_workers.backends.intrinsics import prefetch
from fityard_workers.backends.spark.checkpoints import Workspace

U = np.uint64
PAGE_ROWS = 256
WORD = 4  # bytes
ENTRIES_AT_ONCE = 1 << 21
NO_WORDS = frozen(np.empty(0, np.uint32))


@dataclass(frozen=True)
class StoredRows:
    """Rows that are numbered from 0, in the order in which they were put."""

    workspace: Workspace
    group: str
    width: int
    dtype: str | None  # of the values, or None if all are 1

    @classmethod
    def put(
        cls,
        workspace: Workspace,
        X: SparseRows | Blocks,
        classes: Array | None,
        rows: Array,
        check: Callable[[], None],
    ) -> Self:
        """Store some `rows` of X with their (all rows,) `classes`. `check` raises on a cancel."""
        group, sizes = workspace.new_group(), [np.zeros(1, np.int64)]
        pages_at_once = int(ENTRIES_AT_ONCE / (X.entries / len(X) + 1)) // PAGE_ROWS + 1
        with workspace.writer(f"{group}/pages") as file:
            for span in row_spans(len(rows), pages_at_once * PAGE_ROWS):
                check()
                own = np.array(rows[span], np.int64)
                labels = np.zeros(len(own)) if classes is None else classes[own]
                part = X.sparse(own) if isinstance(X, Blocks) else X
                if part is not X:
                    own = np.arange(len(own))
                values = NO_WORDS if part.values is None else part.values.view(np.uint32)
                dtype = None if part.values is None else part.values.dtype.name
                given = part.indptr, part.indices, values, _words_a_value(dtype)
                words, page_sizes = _pack(*given, labels.astype(np.uint32), own)
                file.write(words.data)
                sizes.append(page_sizes)
        workspace.save(f"{group}/starts", WORD * np.cumsum(np.concatenate(sizes)))
        return cls(workspace, group, X.width, dtype)

    @cached_property
    def _starts(self) -> Array:
        """(pages + 1,): where each page starts, in bytes."""
        return self.workspace.load(f"{self.group}/starts")

    def take(self, rows: Array) -> tuple[Array, Array, Array | None, Array]:
        """Copy `rows` in their order. Return CSR's three arrays, and then the rows' classes."""
        page_of = rows // PAGE_ROWS
        places = np.zeros(len(self._starts), np.int64)  # by page: its first word in the buffer
        places[page_of] = 1
        pages = np.flatnonzero(places)
        spans = self._starts[pages], self._starts[pages + 1]
        buffer, starts = self.workspace.ranges(f"{self.group}/pages", *spans)
        places[pages] = starts // WORD
        words, value_words = buffer.view(np.uint32), _words_a_value(self.dtype)
        firsts, indptr = _locate(words, places, rows, value_words)
        # NumPy asks for huge pages, which are far cheaper to touch for the first time.
        indices = np.empty(int(indptr[-1]), np.uint32)
        values = np.empty(len(indices) * value_words, np.uint32)
        classes = _unpack(words, firsts, indptr, indices, values, value_words)
        return indptr, indices, None if self.dtype is None else values.view(self.dtype), classes


def _words_a_value(dtype: str | None) -> int:
    return 0 if dtype is None else np.dtype(dtype).itemsize // WORD


@kernel
def _pack(
    indptr: Array, indices: Array, values: Array, value_words: int, classes: Array, rows: Array
) -> tuple[Array, Array]:
    """Return the pages of the CSR `rows`, and the words that each has. `classes` is (rows,)."""
    sizes = np.full((len(rows) + PAGE_ROWS - 1) // PAGE_ROWS, PAGE_ROWS + 1, np.int64)
    for position, row in enumerate(rows):
        length = np.int64(indptr[row + 1] - indptr[row])
        sizes[position // PAGE_ROWS] += 1 + length * (1 + value_words)
    words, page, at = np.zeros(sizes.sum(), np.uint32), U(0), U(0)
    for position, row in enumerate(rows):
        slot = U(position % PAGE_ROWS)
        if slot == 0:
            page, at = at, at + U(PAGE_ROWS + 1)
        words[page + slot], words[at] = at - page, classes[position]
        at += U(1)
        for k in range(indptr[row], indptr[row + 1]):
            words[at] = indices[k]
            at += U(1)
        for k in range(indptr[row] * U(value_words), indptr[row + 1] * U(value_words)):
            words[at] = values[k]
            at += U(1)
        words[page + slot + U(1)] = at - page
    return words, sizes


@kernel
def _locate(words: Array, places: Array, rows: Array, value_words: int) -> tuple[Array, Array]:
    """Return the first word of each row, (rows,), and the `indptr` of their copy."""
    firsts, indptr = np.empty(len(rows), U), np.zeros(len(rows) + 1, U)
    for position, row in enumerate(rows):
        page = places[row // PAGE_ROWS]
        start, stop = words[page + row % PAGE_ROWS], words[page + row % PAGE_ROWS + 1]
        firsts[position] = page + start
        indptr[position + 1] = indptr[position] + (U(stop - start) - U(1)) // U(1 + value_words)
    return firsts, indptr


@kernel
def _unpack(
    words: Array, firsts: Array, indptr: Array, indices: Array, values: Array, value_words: int
) -> Array:
    """Fill `indices` and the words of `values`, and return the rows' classes."""
    classes = np.empty(len(firsts), np.int32)
    for row, first in enumerate(firsts):
        coming = firsts[min(row + 8, len(firsts) - 1)]
        for line in range(4):
            prefetch(words, coming + U(16 * line))
        classes[row] = words[first]
        begin, length = indptr[row], indptr[row + 1] - indptr[row]
        for k in range(length):
            indices[begin + k] = words[first + U(1) + k]
        for k in range(length * U(value_words)):
            values[begin * U(value_words) + k] = words[first + U(1) + length + k]
    return classes
