"""The exact effects of a linear model: a coefficient times the distance from the average row."""

import numpy as np

from fityard.algorithms.ipm_pa import LinearClassifier
from fityard.data.arrays import Array, frozen
from fityard.data.compiled import inline, kernel
from fityard.data.matrix import Encoded, SparseRows
from fityard.data.pairs import HASH_BITS, HASH_MULTIPLIER, HASHED_SLOTS
from fityard.explanations.columns import NOWHERE, Columns, Method, Parts
from fityard.explanations.products import Products, compressed, with_values

U = np.uint64
MOST_PAIRED_LEVELS = 2000


class LinearEffects(Method):
    """Explains X · weights + intercept. `weights` is (features, outputs)."""

    def __init__(self, columns: Columns, weights: Array, intercept: Array) -> None:
        self._products, self._intercept = Products(columns, weights), intercept
        self.outputs = len(intercept)

    def __call__(self, X: Encoded, rows: Array, chosen: Array) -> Parts:
        base = (self._intercept + self._products.at_average)[chosen]
        return Parts(*self._products.of(X, rows, chosen), base)


class ExpandedEffects(Method):
    """Explains an ipm_pa model that scales its rows, or adds the products of pairs.

    With `normalize`, the average row is scaled as the row is, so each row has a base of its own.
    A pair's product (a − ā)(b − b̄) is shared equally, and (a − ā) b̄ belongs to a.
    """

    def __init__(self, model: LinearClassifier, columns: Columns) -> None:
        self._model, self._columns, self.outputs = model, columns, model.weights.shape[1]
        self._products = Products(columns, model.weights[: model.width])
        if model.degree == 1:
            return
        # Pairs are measured from the numbers' means, which keeps a row's levels sparse. What the
        # levels' shares add is the same for every row, and is taken off afterwards.
        average, numbers = columns.average, columns.numbers
        self._centred = numbers[average[numbers] != 0]
        features = columns.averaged
        commonest = features[np.argsort(-average[features], kind="stable")[:MOST_PAIRED_LEVELS]]
        self._of_shares = self._pairs_of_average(
            np.union1d(commonest, self._centred), self._centred
        )
        of_means = self._pairs_of_average(self._centred, self._centred[:0])
        self._pairs_at_average = self._of_shares.sum(axis=1) + of_means.sum(axis=1)

    def _pairs_of_average(self, features: Array, centred: Array) -> Array:
        """Return (outputs, fixed slots): the pairs' effects in a row of these features' means."""
        outputs = self.outputs
        cells = np.tile(features, outputs), np.tile(self._columns.average[features], outputs)
        X = SparseRows(np.arange(outputs + 1) * len(features), *cells, self._model.width)
        return self._pairs(X, np.arange(outputs), centred, len(self._columns.fixed))

    def _pairs(self, X: SparseRows, chosen: Array, centred: Array, slots: int) -> Array:
        effects, columns = np.zeros((len(X), slots)), self._columns
        weights = frozen(self._model.weights[self._model.width : -1])
        centre, places = (centred, columns.average[centred]), (columns.slots, len(columns.fixed))
        _share_pairs(*with_values(X), *centre, weights, frozen(chosen), *places, effects)
        return effects

    def __call__(self, X: Encoded, rows: Array, chosen: Array) -> Parts:
        own = compressed(X, rows)
        effects, others = self._products.of(own, np.arange(len(own)), chosen)
        base = self._products.at_average[chosen]
        scales = np.ones(len(rows))
        if self._model.normalize:
            _inverse_lengths(own.indptr, with_values(own)[2], scales)
        if self._model.degree == 2:
            pairs = self._pairs(own, chosen, self._centred, effects.shape[1])
            pairs[:, : self._of_shares.shape[1]] -= self._of_shares[chosen]
            effects += pairs * scales[:, None]
            base += self._pairs_at_average[chosen] * scales
        if self._model.normalize:
            effects *= scales[:, None]
        return Parts(effects, others, base * scales + self._model.weights[-1, chosen])


@kernel
def _inverse_lengths(indptr: Array, values: Array, scales: Array) -> None:
    """Write 1 / length for each CSR row that has a length."""
    for row in range(len(scales)):
        squares = 0.0
        for k in range(indptr[row], indptr[row + 1]):
            squares += values[k] * values[k]
        if squares > 0:
            scales[row] = 1.0 / np.sqrt(squares)


@inline
def _pair_slot(first: U, second: U, slots: int) -> U:
    """Return the place of a pair's weight, as `data.pairs.expand_row` has it."""
    pair = second * (second + U(1)) // U(2) + first
    return (pair * U(HASH_MULTIPLIER)) >> U(64 - HASH_BITS) if slots == HASHED_SLOTS else pair


@kernel
def _share_pairs(
    indptr: Array,
    indices: Array,
    values: Array,
    centred: Array,
    means: Array,
    weights: Array,
    chosen: Array,
    slots: Array,
    fixed: int,
    effects: Array,
) -> None:
    """Add the pairs' effects of each CSR row to its slots. `weights` is (pair slots, outputs).

    With ā the mean of a `centred` feature and 0 of any other,
    ab − āb̄ = (a − ā)(b + b̄)/2 + (b − b̄)(a + ā)/2, and each of the two gets its own term.
    """
    room = len(centred) + len(indices)
    features, apart, middle, slopes = (
        np.empty(room, U),
        np.empty(room),
        np.empty(room),
        np.empty(room),
    )
    for row in range(len(effects)):
        k, stop, c, size = np.int64(indptr[row]), np.int64(indptr[row + 1]), 0, 0
        while k < stop or c < len(centred):  # merges the two ascending lists
            in_row = k < stop and (c == len(centred) or indices[k] <= centred[c])
            has_mean = c < len(centred) and (k == stop or centred[c] <= indices[k])
            value, mean = values[k] if in_row else 0.0, means[c] if has_mean else 0.0
            features[size] = indices[k] if in_row else centred[c]
            apart[size], middle[size], slopes[size] = value - mean, (value + mean) / 2, 0.0
            k, c, size = k + in_row, c + has_mean, size + 1
        output = U(chosen[row])
        for b in range(U(size)):
            slope = 0.0
            for a in range(b + U(1)):
                weight = weights[_pair_slot(features[a], features[b], len(weights)), output]
                slopes[a] += weight * middle[b]
                slope += weight * middle[a]
            slopes[b] += slope
        extra = fixed
        for a in range(size):
            slot = int(slots[features[a]])
            if slot == NOWHERE:
                slot, extra = extra, extra + 1
            effects[row, slot] += apart[a] * slopes[a]
