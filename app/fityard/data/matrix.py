"""Datasets whose features are numbered, and the two forms that their rows take."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from fityard.data.arrays import Array, ArrayFolder, frozen

WORDS_FILE = "vocabulary.txt"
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

    @cached_property
    def longest(self) -> int:
        """The most entries in a row."""
        return int(np.diff(self.indptr).max(initial=0))

    def spans(self) -> Iterator[slice]:
        """Cut the rows into runs of about PIECE_ENTRIES entries."""
        marks = np.arange(PIECE_ENTRIES, len(self.indices), PIECE_ENTRIES, dtype=np.uint64)
        cuts = {0, *np.searchsorted(self.indptr, marks).tolist(), len(self)}
        return (slice(start, stop) for start, stop in pairwise(sorted(cuts)))


# A dense design has two axes in C order, is float32 or float64, and may be a read-only map.
Design = SparseRows | Array


def width_of(X: Design) -> int:
    """Count the columns of a design of either form."""
    return X.width if isinstance(X, SparseRows) else int(X.shape[1])


def as_sparse(X: Design) -> SparseRows:
    """Return a design as sparse rows. A dense one is copied, without its zeros."""
    if isinstance(X, SparseRows):
        return X
    kept = X != 0
    indptr = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])
    columns = np.broadcast_to(np.arange(X.shape[1], dtype=np.uint32), X.shape)
    return SparseRows(indptr, columns[kept], X[kept], X.shape[1])


@dataclass(frozen=True)
class Matrix:
    """Column j of `rows` is the feature that the file calls `feature_ids[j]`. Ids ascend."""

    rows: Design
    feature_ids: Array
    labels: Array | None  # (rows,), or (rows, targets) for two or more targets
    words: list[str] | None = None  # one for each column, from a vocabulary
    weights: Array | None = None  # one for each row

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def load(cls, folder: ArrayFolder) -> Self:
        """Map a stored matrix from its folder, without reading the rows."""
        ids = folder.load("feature_ids")
        file = folder.path / WORDS_FILE
        words = file.read_bytes().decode().split("\n") if file.exists() else None
        labels, weights = folder.get("labels"), folder.get("weights")
        if "dense" in folder:
            return cls(folder.load("dense"), ids, labels, words, weights)
        indptr, indices = folder.load("indptr"), folder.load("indices")
        rows = SparseRows(indptr, indices, folder.get("values"), len(ids))
        return cls(rows, ids, labels, words, weights)
