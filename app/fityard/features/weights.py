"""The weights of rows. A row of weight 2 counts as two rows, and one of weight 0 as none."""

import numpy as np

from fityard.data.arrays import PIECE_ROWS, Array, row_spans, scratch_array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Matrix
from fityard.errors import BadInput, BadRow, quoted
from fityard.features.columns import require_column

LARGEST = 1e100  # so that no weighted sum of squares overflows on account of the weights


def row_weights(
    dataset: Dataset, name: str | None, rows: Array, role: str = "dataset"
) -> Array | None:
    """Return the column `name` as (all rows,) float64, or None without a name.

    Each of `rows` must have a weight of 0 or more. Any other row gets 0.
    """
    if name is None:
        return None
    given, weights = _column(dataset, name, role), scratch_array(len(dataset), np.float64)
    for span in row_spans(len(rows)):
        own = weights[rows[span]] = given[rows[span]]
        if len(faults := np.flatnonzero(~((own >= 0) & (own <= LARGEST)))):
            value = "empty" if np.isnan(own[faults[0]]) else f"{own[faults[0]]:g}"
            raise BadRow(
                "invalid_weight",
                f"weight: In the {role}, {quoted(name)} of row",
                int(rows[span][faults[0]]),
                f" is {value}. Give every row a weight from 0 to {LARGEST:g}.",
            )
    if not weights.any():
        detail = f"weight: In the {role}, every {quoted(name)} is 0. Give some row a weight."
        raise BadInput("invalid_weight", detail)
    return weights


def _column(dataset: Dataset, name: str, role: str) -> Array:
    if isinstance(dataset, Matrix):
        if dataset.weights is None:
            raise BadInput(
                "invalid_weight",
                f"weight: The {role} has no weights. Save them in its npz file as the array "
                "`weight`, or leave the field out.",
            )
        return dataset.weights
    name = require_column(name, dataset.types, "unknown_column", f"weight: The {role}")
    values = scratch_array(len(dataset), np.float64)
    for span, piece in dataset.pieces(PIECE_ROWS):
        values[span] = piece.numbers(name)
    return values
