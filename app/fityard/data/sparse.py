"""Rows that hold only their values that are not zero."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from fityard.data.arrays import Array, frozen

PIECE_ENTRIES = 1 << 20


class SparseRows:
    """Compressed sparse rows (CSR). Within a row, columns ascend and lie below `width`.

    Row i has the columns `indices[indptr[i]:indptr[i + 1]]`, and the same stretch of `values`.
    `values` is None where every value is 1, which halves what a pass over the rows reads. Positions
    are unsigned because numba tests every signed index for being negative.
    """

    def __init__(self, indptr: Array, indices: Array, values: Array | None, width: int) -> None:
        self.indptr = frozen(indptr.astype(np.uint64, copy=False))
        self.indices = frozen(indices.astype(np.uint32, copy=False))
        self.values = None if values is None else frozen(values)
        self.width = width

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def arrays(self) -> tuple[Array, Array, Array | None]:
        """The three arrays, in the order in which kernels take them."""
        return self.indptr, self.indices, self.values

    @property
    def entries(self) -> int:
        """How many values are stored."""
        return len(self.indices)

    @cached_property
    def longest(self) -> int:
        """The most entries in a row."""
        return int(np.diff(self.indptr).max(initial=0))

    def spans(self) -> Iterator[slice]:
        """Cut the rows into runs of about PIECE_ENTRIES entries."""
        marks = np.arange(PIECE_ENTRIES, len(self.indices), PIECE_ENTRIES, dtype=np.uint64)
        cuts = {0, *np.searchsorted(self.indptr, marks).tolist(), len(self)}
        return (slice(start, stop) for start, stop in pairwise(sorted(cuts)))
