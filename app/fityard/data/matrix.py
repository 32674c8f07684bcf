"""Datasets whose features are numbered, and the forms that encoded rows take."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fityard.data.arrays import Array, ArrayFolder
from fityard.data.blocks import Blocks
from fityard.data.sparse import SparseRows as SparseRows

WORDS_FILE = "vocabulary.txt"

# A dense design has two axes in C order, is float32 or float64, and may be a read-only map.
Design = SparseRows | Array
# A table is encoded as blocks, for the models that say they can read those.
Encoded = Design | Blocks


def width_of(X: Encoded) -> int:
    """Count the features of rows in any form."""
    return int(X.shape[1]) if isinstance(X, np.ndarray) else X.width


def as_sparse(X: Encoded) -> SparseRows:
    """Return X as sparse rows. Any other form is copied, without its zeros."""
    if isinstance(X, SparseRows):
        return X
    if isinstance(X, Blocks):
        return X.all_sparse()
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
