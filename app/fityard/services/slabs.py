"""Predicting a slab of rows at a time.

Memory then does not grow with the rows, and no single call holds the GIL for long enough to
stall the other requests of the process.
"""

from collections.abc import Iterator
from dataclasses import replace

from fityard.algorithms.archive import Trained
from fityard.data.dataset import Dataset
from fityard.data.matrix import SparseRows
from fityard.data.table import Table
from fityard.errors import BadRow
from fityard.features.encoders import encoded
from fityard.features.rows import slice_rows
from fityard.schemas.models import Predictions

ENCODED_CELLS = 1 << 21  # of the input, in one call of the encoder
PREDICTED_NUMBERS = 1 << 15  # of the answer, in one call of the model


def predict_in_slabs(trained: Trained, dataset: Dataset) -> Iterator[Predictions]:
    """Yield the predictions of all rows in order: at least once, even if there are no rows."""
    rows_a_call = max(PREDICTED_NUMBERS // trained.model.outputs(), 1)
    done = 0
    try:
        for span in _spans(len(dataset), _rows_to_encode(dataset)):
            X = encoded(trained.encoder, _part(dataset, span), trained.model.reads_blocks)
            for part in _spans(len(X), rows_a_call):
                yield trained.model.predict(slice_rows(X, part))
                done += part.stop - part.start
    except BadRow as error:
        raise BadRow(error.code, error.before, done + error.row, error.after) from None


def _spans(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, max(count, 1), size))


def _rows_to_encode(dataset: Dataset) -> int:
    """Choose how many rows to encode at once.

    Each call of an encoder has a fixed cost for every column or feature id, so a slab must be large
    enough to outweigh that.
    """
    if isinstance(dataset, Table):
        return dataset.piece_rows
    if not isinstance(dataset.rows, SparseRows):
        return max(ENCODED_CELLS // max(dataset.rows.shape[1], 1), 16)
    entries = max(ENCODED_CELLS, len(dataset.feature_ids))
    return max(entries * len(dataset) // max(len(dataset.rows.indices), len(dataset), 1), 1)


def _part(dataset: Dataset, span: slice) -> Dataset:
    if span == slice(0, len(dataset)):
        return dataset
    if isinstance(dataset, Table):
        return replace(dataset, cells=dataset.cells[span])
    return replace(dataset, rows=slice_rows(dataset.rows, span), labels=None)
