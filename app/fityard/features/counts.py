"""Whether a matrix holds counts: whole numbers from 0."""

import numpy as np

from fityard.data.matrix import Matrix, SparseRows

PIECE_VALUES = 1 << 18


def total_count(matrix: Matrix) -> tuple[int | None, str | None]:
    """Return (the sum of all values, None) if they are counts, and otherwise (None, why not)."""
    X = matrix.rows
    values = X.values if isinstance(X, SparseRows) else X.reshape(-1)
    if values is None:
        assert isinstance(X, SparseRows)
        return len(X.indices), None
    total = 0
    for start in range(0, len(values), PIECE_VALUES):
        piece = values[start : start + PIECE_VALUES]
        if (invalid := (piece < 0) | (piece != np.floor(piece)) | (piece > 2**53)).any():
            entry = start + int(invalid.argmax())
            if isinstance(X, SparseRows):
                row = int(np.searchsorted(X.indptr, np.uint64(entry), "right")) - 1
                column = int(X.indices[entry])
            else:
                row, column = divmod(entry, X.shape[1])
            feature = matrix.feature_ids[column]
            return None, f"Row {row + 1} has the value {values[entry]!s} for the id {feature}."
        total += int(piece.sum(dtype=np.float64))
    return total, None
