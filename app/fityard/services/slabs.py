"""Predicting a slab of rows at a time.

Memory then does not grow with the rows, and no single call holds the GIL for long enough to
stall the other requests of the process.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from fityard.algorithms.archive import Trained
from fityard.algorithms.base import Model
from fityard.algorithms.outputs import Outputs, Slab, predicted
from fityard.data.dataset import Dataset
from fityard.data.matrix import Encoded, SparseRows
from fityard.data.table import Table
from fityard.errors import BadInput, BadRow
from fityard.explanations.effects import Effects, Explainer
from fityard.features.encoders import encoded
from fityard.features.mismatches import mismatches
from fityard.features.passes import JsonPass, TablePass, pass_over_rows
from fityard.features.rows import slice_rows
from fityard.features.tables import TableEncoder
from fityard.schemas.base import Notice
from fityard.schemas.predictions import Explain
from fityard.services.kept import Kept

ENCODED_CELLS = 1 << 21  # of the input, in one call of the encoder
PREDICTED_NUMBERS = 1 << 15  # of the answer, in one call of the model
PADDED_EFFECTS, MOST_TABLED = 1 << 18, 10_000  # in a slab, and in a row of CSV or Parquet
Warnings = Callable[[], list[Notice]]


class AnsweredRows(NamedTuple):
    """What the model says of the rows `span` of its input."""

    span: slice
    predicted: Slab
    effects: Effects | None = None
    most_effects: int = 0  # of any row of the input. A table has columns for so many

    def column_names(self, kept: Kept | None) -> list[str]:
        """Return the header of a table of these rows, with the `kept` columns first."""
        if self.most_effects > MOST_TABLED:
            raise BadInput(
                "too_many_effects",
                f"explain: A row may have {self.most_effects} effects, and CSV and Parquet take up "
                f"to {MOST_TABLED}. Ask for fewer.",
            )
        slab = self.predicted
        if isinstance(slab, Outputs):
            row = np.zeros((1, *slab.values.shape[1:]))  # of the right shape, even if there is none
            shares = None if slab.probabilities is None else row
            slab = Outputs(row, slab.classes, probabilities=shares).listed()
        effects = None if self.effects is None else self.most_effects
        return slab.column_names([] if kept is None else kept.names, effects)


class Answer(NamedTuple):
    """Predictions in slabs of rows, and what is doubtful about the input.

    The slabs are computed as they are taken. Call `warnings` after the last.
    """

    slabs: Iterator[AnsweredRows]
    warnings: Warnings
    kept: Kept | None = None


class _Explaining(NamedTuple):
    """An explainer, and the most effects that it gives for a row."""

    explainer: Explainer
    width: int

    @classmethod
    def of(cls, trained: Trained, explain: int | Literal["all"]) -> Self:
        encoder = trained.encoder
        columns = len(encoder.types) if isinstance(encoder, TableEncoder) else encoder.width
        most = None if explain == "all" else explain
        return cls(Explainer(trained, most), min(most or columns, columns))

    def rows_a_call(self, X: Encoded) -> int:
        """Choose a number of rows whose effects stay small, also when a table pads them."""
        first = next(self.explainer.spans(X), slice(0, 1))
        return max(min(first.stop, PADDED_EFFECTS // min(self.width or 1, MOST_TABLED)), 1)


def answer_for(trained: Trained, rows: Dataset | list[Any], explain: Explain = None) -> Answer:
    """Predict for a dataset, or for the rows of a JSON request, and explain them if asked."""
    explaining = None if explain is None else _Explaining.of(trained, explain)
    pieces, warnings = _encoded(trained, rows)
    return Answer(_predict_in_slabs(trained.model, pieces, explaining), warnings)


def _encoded(trained: Trained, rows: Dataset | list[Any]) -> tuple[Iterator[Encoded], Warnings]:
    encoder, model = trained.encoder, trained.model
    if isinstance(encoder, TableEncoder):
        if isinstance(rows, list):
            return _in_one_pass(model, pass_over_rows(encoder, rows))
        if isinstance(rows, Table):
            return _in_one_pass(model, TablePass(encoder, rows))
    dataset = encoder.dataset_of(rows) if isinstance(rows, list) else rows
    warnings = mismatches(encoder, dataset)
    spans = _spans(len(dataset), _rows_to_encode(dataset))
    pieces = (encoded(encoder, _part(dataset, span), model.reads_blocks) for span in spans)
    return pieces, lambda: warnings


def _in_one_pass(model: Model, rows: JsonPass | TablePass) -> tuple[Iterator[Encoded], Warnings]:
    pieces = rows.blocks() if model.reads_blocks else map(rows.encoder.matrix_of, rows.blocks())
    return pieces, rows.warnings


def _predict_in_slabs(
    model: Model, pieces: Iterator[Encoded], explaining: _Explaining | None
) -> Iterator[AnsweredRows]:
    """Yield the predictions of all rows in order: at least once, even if there are no rows."""
    most_rows = max(PREDICTED_NUMBERS // model.outputs(), 1)
    done = 0
    try:
        for X in pieces:
            size = min(most_rows, explaining.rows_a_call(X)) if explaining else most_rows
            for part in _spans(len(X), size):
                span, rows = slice(done, done + part.stop - part.start), slice_rows(X, part)
                slab = predicted(model, rows)
                if explaining:
                    effects = explaining.explainer.explain(rows)
                    yield AnsweredRows(span, slab, effects, explaining.width)
                else:
                    yield AnsweredRows(span, slab)
                done = span.stop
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


def first_rows(dataset: Dataset, count: int) -> Dataset:
    """Return up to `count` rows from the start of a dataset, without copying them."""
    return _part(dataset, slice(0, min(count, len(dataset))))


def _part(dataset: Dataset, span: slice) -> Dataset:
    if span == slice(0, len(dataset)):
        return dataset
    if isinstance(dataset, Table):
        return replace(dataset, cells=dataset.cells[span])
    return replace(dataset, rows=slice_rows(dataset.rows, span), labels=None)
