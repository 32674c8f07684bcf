"""Predicting for held-out rows in which one column has the cells of other rows.

Both ways take `places` and `donors`, which are positions in the sample, and some `columns`. They
return (columns, len(places), outputs) predictions. A column has all its features shuffled together.
"""

from typing import NamedTuple

import numpy as np

from fityard.algorithms.base import Model
from fityard.algorithms.classification import class_scores
from fityard.algorithms.ipm_pa import LinearClassifier
from fityard.algorithms.lasso_model import LassoClassifier
from fityard.data.arrays import Array, frozen
from fityard.data.blocks import CODE, NUMBER, WORDS, Blocks
from fityard.data.matrix import Encoded, SparseRows
from fityard.explanations.columns import Columns
from fityard.explanations.held_out import HeldOut, indicators, predictions_of
from fityard.explanations.methods import LinearForm, predicts_counts
from fityard.explanations.products import compressed, with_values
from fityard.features.rows import take_rows

UNSHUFFLED = -1  # in place of a column


class Entries(NamedTuple):
    """The values of the sample's rows that are not 0. Each array is (entries,)."""

    places: Array
    features: Array
    values: Array


def entries_of(sample: HeldOut) -> Entries:
    indptr, indices, values = with_values(compressed(sample.X, sample.rows))
    places = np.repeat(np.arange(len(sample.rows)), np.diff(indptr).astype(np.intp))
    return Entries(places, indices.astype(np.intp), values)


class ShuffledRows:
    """Builds the shuffled rows, and lets the model predict. That suits any model."""

    def __init__(self, model: Model, sample: HeldOut, inputs: Columns) -> None:
        self._model, self._sample, self._inputs = model, sample, inputs

    def __call__(self, places: Array, donors: Array, columns: Array) -> Array:
        rows, has_classes = self._sample.rows, self._sample.has_classes
        X = self._shuffled(self._sample.X, rows[places], rows[donors], columns)
        return predictions_of(self._model, X, has_classes).reshape(len(columns), len(places), -1)

    def _shuffled(self, X: Encoded, rows: Array, donors: Array, columns: Array) -> Encoded:
        owners_of = self._inputs.owners_of
        if isinstance(X, np.ndarray):
            return _dense(X, owners_of(np.arange(X.shape[1])), rows, donors, columns)
        if isinstance(X, SparseRows):
            owners = None if self._inputs.names is None else self._inputs.slots
            return _sparse(X, owners, rows, donors, columns)
        numbers, codes = (
            _dense(block, owners_of(X.spans_of(kind)[:, 0]), rows, donors, columns)
            for block, kind in ((X.numbers, NUMBER), (X.codes, CODE))
        )
        if not X.has_words:
            return Blocks(X.layout, numbers, codes)
        first, stop = X.spans_of(WORDS).T
        words = _sparse(X.words, owners_of(first).repeat(stop - first), rows, donors, columns)
        return Blocks(X.layout, numbers, codes, words)


def _dense(X: Array, owners: Array, rows: Array, donors: Array, columns: Array) -> Array:
    """Stack a copy of `rows` for each of `columns`. `owners` has the column of each of X's own."""
    stack = np.tile(X.take(rows, axis=0), (len(columns), 1, 1))
    copies, own = np.nonzero(columns[:, None] == owners)
    stack[copies, :, own] = X[donors, own[:, None]]
    return frozen(stack.reshape(len(columns) * len(rows), X.shape[1]))


def _sparse(
    X: SparseRows, owners: Array | None, rows: Array, donors: Array, columns: Array
) -> SparseRows:
    """Do what `_dense` does. Without `owners`, each feature is a column."""
    ours, theirs = (take_rows(X, np.tile(own, len(columns))) for own in (rows, donors))
    for part in (ours, theirs):
        moved = columns.repeat(np.diff(part.indptr[:: len(rows)]))
        is_moved = moved == (part.indices if owners is None else owners[part.indices])
        part.data[is_moved if part is ours else ~is_moved] = 0
    stack = ours + theirs  # which drops the zeros
    values = None if X.values is None else stack.data.astype(X.values.dtype)
    return SparseRows(stack.indptr, stack.indices, values, X.width)


class ShuffledProducts:
    """Exchanges only what a column adds to a linear model's scores, which gives the same sooner."""

    def __init__(
        self,
        model: Model,
        form: LinearForm,
        entries: Entries,
        owners: Array,
        rows: int,
        columns: Array,
    ) -> None:
        """`owners` has the column of each entry. Only the ascending `columns` can be shuffled."""
        self._model, self._form, self._columns = model, form, columns
        slots = np.searchsorted(columns, owners)
        slots[~np.isin(owners, columns, kind="sort")] = len(columns)
        cells, size = slots * rows + entries.places, (len(columns) + 1) * rows

        def by_column(values: Array) -> Array:
            """Sum the entries' values to (columns and then all others, rows)."""
            sums = np.bincount(cells, values, size)  # of integers, if there are no entries
            return sums.astype(np.float64, copy=False).reshape(-1, rows)

        parts = [by_column(entries.values * own[entries.features]) for own in form.weights.T]
        if form.normalize:  # a last output has the squares, whose sum gives the row's length
            parts.append(by_column(np.square(entries.values)))
        self._parts = np.stack(parts, axis=-1)
        self._sums = self._parts.sum(axis=0)

    def __call__(self, places: Array, donors: Array, columns: Array) -> Array:
        parts = self._parts[np.searchsorted(self._columns, columns)]
        scores: Array = self._sums[places] - parts.take(places, axis=1)
        scores += parts.take(donors, axis=1)
        scores[columns == UNSHUFFLED] = self._sums[places]
        if self._form.normalize:
            squares = scores[..., -1:]
            scores = np.where(squares > 0, scores[..., :-1] / np.sqrt(squares), 0)
        scores += self._form.intercept
        if not isinstance(self._model, LinearClassifier | LassoClassifier):
            return np.exp(scores) if predicts_counts(self._model) else scores
        flat = class_scores(scores.reshape(-1, scores.shape[2]))
        if (calibration := self._model.decision.calibration) is None:
            shares = indicators(flat.argmax(axis=1), flat.shape[1])
        else:
            shares = calibration.probabilities(flat)
        return shares.reshape(*scores.shape[:2], -1)
