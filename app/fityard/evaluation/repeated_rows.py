"""Held-out rows that training has too.

Rows may repeat by nature, as when all columns have few values. That is no leak, since new rows
will repeat as often. So the warning comes only if the repeats score clearly better than the rest.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fityard.data.arrays import Array, row_spans
from fityard.data.blocks import Blocks
from fityard.data.compiled import kernel
from fityard.data.matrix import Encoded
from fityard.data.sparse import SparseRows
from fityard.evaluation.metrics import HELD_OUT
from fityard.features.examples import Examples, TrainingSet
from fityard.schemas.base import Metrics, Notice

U = np.uint64
HELD_OUT_ROWS, TRAINING_ROWS = 4000, 1000  # the sizes of the samples
REMEMBERED = 0.9  # the training rows' error beside the held-out rows'
FEWEST_ROWS, LEAST_SHARE = 15, 0.05
CLEARLY_LESS, DEVIATIONS = 0.7, 3  # the repeats' error beside the rest's: its ratio, and its gap
GLANCE = 4  # a row's first values rule out most rows, which then need not be read whole
FLAG_BITS = 18
WHOLE = 1 << 62


def repeated_rows(
    data: TrainingSet, metrics: Metrics, evaluate: Callable[[Examples], Metrics]
) -> list[Notice]:
    """Warn if the model does clearly better on the held-out rows whose features it trained on."""
    assert data.held_out is not None
    held, name = data.held_out, "accuracy" if len(data.classes) else "mae"
    # A plug-in may have other metrics.
    if metrics.get(HELD_OUT + name) is None or len(held.rows) < 2 * FEWEST_ROWS:
        return []
    # A model that does not remember its training rows gains nothing from their repeats.
    trained_on = evaluate(replace(data.train, rows=_sample(data.train.rows, TRAINING_ROWS)))
    if _error(trained_on)[0] >= REMEMBERED * _error({name: metrics[HELD_OUT + name]})[0]:
        return []
    rows = _sample(held.rows, HELD_OUT_ROWS)
    repeats = _in_training(held.X, rows, data.train)
    count = int(repeats.sum())
    if min(count, len(rows) - count) < FEWEST_ROWS or count < LEAST_SHARE * len(rows):
        return []
    scores = [evaluate(replace(held, rows=rows[side])) for side in (repeats, ~repeats)]
    (ours, our_variance), (rest, rest_variance) = map(_error, scores)
    chance = math.sqrt(our_variance / count + rest_variance / (len(rows) - count))
    if not (ours < CLEARLY_LESS * rest and rest - ours > DEVIATIONS * chance):
        return []
    detail = (
        f"{count / len(rows):.0%} of the held-out rows are among the training rows too, and the "
        f"model does better on them: its {name} is {scores[0][name]:.3g} there, and "
        f"{scores[1][name]:.3g} on the others. Remove the duplicates, or keep them on one side "
        "with `validation.group`."
    )
    return [Notice(code="repeated_rows", detail=detail)]


def _sample(rows: Array, most: int) -> Array:
    return rows[:: math.ceil(len(rows) / most)].copy()


def _error(scores: Metrics) -> tuple[float, float]:
    """Return the mean and the variance of a row's error: 0 or 1 for a class, or else its size."""
    if (accuracy := scores.get("accuracy")) is not None:
        return 1 - accuracy, accuracy * (1 - accuracy)
    mean, squares = scores["mae"] or 0.0, scores.get("mse") or 0.0
    return mean, max(squares - mean * mean, 0.0)


def _in_training(X: Encoded, rows: Array, train: Examples) -> Array:
    """Return (len(rows),) booleans: whether each of these rows of X equals a training row."""
    flags = np.zeros(1 << FLAG_BITS, np.bool_)
    flags[_fingerprints(X, rows, GLANCE) >> U(64 - FLAG_BITS)] = True
    wanted, place = np.unique(_fingerprints(X, rows, WHOLE), return_inverse=True)
    found = np.zeros(len(wanted), np.bool_)
    for span in row_spans(len(train.rows)):
        piece = np.array(train.rows[span])
        alike = piece[flags[_fingerprints(train.X, piece, GLANCE) >> U(64 - FLAG_BITS)]]
        _mark(wanted, _fingerprints(train.X, alike, WHOLE), found)
    return np.asarray(found[place])


def _fingerprints(X: Encoded, rows: Array, most: int) -> Array:
    """Hash the first `most` values of each block of `rows`. Returns (len(rows),) uint64.

    The same row in two forms has two hashes, so a validation dataset that is stored in another form
    than the training data shows no repeats.
    """
    hashes = np.zeros(len(rows), U)
    if isinstance(X, SparseRows):
        _add_sparse(*X.arrays, rows, most, hashes)
    elif isinstance(X, Blocks):
        _add_dense(X.numbers, rows, most, hashes)
        _add_dense(X.codes, rows, most, hashes)
        if X.has_words:
            _add_sparse(*X.words.arrays, rows, most, hashes)
    else:
        _add_dense(X, rows, most, hashes)
    return hashes


@kernel
def _mixed(hashed: U, value: float) -> U:
    bits = hashed ^ np.float64(value).view(U)
    return U((bits ^ (bits >> U(32))) * U(0x9E3779B97F4A7C15) + U(1))


@kernel
def _add_dense(X: Array, rows: Array, most: int, hashes: Array) -> None:
    for position, row in enumerate(rows):
        hashed = hashes[position]
        for column in range(min(most, X.shape[1])):
            hashed = _mixed(hashed, X[row, column])
        hashes[position] = hashed


@kernel
def _add_sparse(
    indptr: Array, indices: Array, values: Array | None, rows: Array, most: int, hashes: Array
) -> None:
    """Take a row's entries from its end, where the rare features of most files are."""
    for position, row in enumerate(rows):
        hashed, end = hashes[position], indptr[row + 1]
        for back in range(min(U(most), end - indptr[row])):
            entry = end - U(back) - U(1)
            hashed = _mixed(hashed, indices[entry])
            hashed = _mixed(hashed, 1.0 if values is None else values[entry])
        hashes[position] = hashed


@kernel
def _mark(wanted: Array, hashes: Array, found: Array) -> None:
    """Set `found` for each of the ascending `wanted` that is among `hashes`."""
    for hashed in hashes:
        place = np.searchsorted(wanted, hashed)
        if place < len(wanted) and wanted[place] == hashed:
            found[place] = True
