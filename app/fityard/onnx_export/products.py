"""Encoded rows times weights, at a cost that follows a row's cells and not its features.

The pairs and the scaling of `ipm_pa` are those of `data.pairs`.
"""

import numpy as np

from fityard.algorithms.ipm_pa import LinearClassifier
from fityard.data.arrays import Array
from fityard.data.pairs import HASH_BITS, HASH_MULTIPLIER, HASHED_SLOTS
from fityard.onnx_export.encoding import Features, Levels
from fityard.onnx_export.graph import Graph, Tensor

U = np.uint64
LOW_BITS = 64 - HASH_BITS  # of a hash, which are below its slot


def product(graph: Graph, X: Features, weights: Array) -> Tensor:
    """Return X @ weights as (rows, outputs). `weights` is (features, outputs)."""
    parts = [_of_level(graph, column, _own(weights, column)) for column in X.levels.values()]
    if X.numbers is not None:
        parts.insert(0, graph.op("MatMul", X.numbers, weights[X.number_features]))
    return graph.total(parts)


def expanded_scores(graph: Graph, X: Features, model: LinearClassifier) -> Tensor:
    """Return the (rows, outputs) scores of an ipm_pa model."""
    op = graph.op
    single, pairs, intercept = np.split(model.weights, [model.width, -1])
    scores = product(graph, X, single)
    if model.degree == 2:
        of_pairs = graph.total(_Pairs(graph, X, pairs).parts())
    if model.normalize:  # a product of two entries is scaled twice
        length = _length(graph, X)
        if model.degree == 2:
            of_pairs = op("Div", of_pairs, length)
    if model.degree == 2:
        scores = op("Add", scores, of_pairs)
    if model.normalize:
        scores = op("Div", scores, length)
    return op("Add", scores, intercept)


def _own(weights: Array, column: Levels) -> Array:
    return weights[column.first : column.first + column.width]


def _of_level(graph: Graph, column: Levels, table: Array) -> Tensor:
    """Return each row's line of `table`, (column.width, any), or zeros if it sets no indicator."""
    return graph.lookup(np.pad(table, [(0, 1), (0, 0)]), column.indicator)


def _length(graph: Graph, X: Features) -> Tensor:
    """Return (rows, 1): each row's Euclidean length, or 1 for a row of zeros."""
    op = graph.op
    parts = [graph.cast(op("Less", c.indicator, c.width), np.float64) for c in X.levels.values()]
    if X.numbers is not None:
        parts.append(op("ReduceSum", op("Mul", X.numbers, X.numbers), [1]))
    squares = graph.total(parts)
    return op("Where", op("Greater", squares, 0.0), op("Sqrt", squares), 1.0)


class _Pairs:
    """The products of each two entries of a row, times their `weights`: (slots, outputs)."""

    def __init__(self, graph: Graph, X: Features, weights: Array) -> None:
        self._graph, self._X, self._weights = graph, X, weights
        self._hashed = len(weights) == HASHED_SLOTS

    def parts(self) -> list[Tensor]:
        """Return several (rows, outputs), whose sum is that of all pairs."""
        parts = self._among_levels() if self._X.levels else []
        if self._X.numbers is not None:
            parts.append(self._with_a_number(self._X.numbers))
        return parts

    def _with_a_number(self, numbers: Tensor) -> Tensor:
        """Find what each number is multiplied by, which is linear in the row, and multiply."""
        graph, features = self._graph, self._X.number_features
        parts = [graph.op("MatMul", numbers, self._beside_numbers(features))]
        for column in self._X.levels.values():
            table = self._beside_numbers(column.first + np.arange(column.width))
            parts.append(_of_level(graph, column, table))
        shape = [-1, self._weights.shape[1], len(features)]
        factors = graph.op("Reshape", graph.total(parts), shape)
        products = graph.op("MatMul", factors, graph.op("Unsqueeze", numbers, [2]))
        return graph.op("Squeeze", products, [2])

    def _beside_numbers(self, features: Array) -> Array:
        """Return (len(features), outputs * numbers): each one's weights as a pair with a number."""
        numbers, outputs = self._X.number_features, self._weights.shape[1]
        self._graph.require_room(len(features) * outputs * len(numbers))
        table = np.empty((len(features), outputs, len(numbers)))
        for line, feature in zip(table, features.tolist(), strict=True):
            lower, upper = np.minimum(numbers, feature), np.maximum(numbers, feature)
            slots = self._hash(upper * (upper + 1) // 2 + lower)
            line[:] = self._weights[slots >> U(LOW_BITS) if self._hashed else slots].T
            if feature in numbers:  # then each pair comes up twice, and must count once
                line[:, numbers < feature] = 0
        return table.reshape(len(features), -1)

    def _hash(self, pairs: Array) -> Array:
        return pairs.astype(U) * U(HASH_MULTIPLIER if self._hashed else 1)

    def _among_levels(self) -> list[Tensor]:
        """Pair each category's indicator with itself and with those of the earlier columns."""
        graph, op, columns = self._graph, self._graph.op, list(self._X.levels.values())
        graph.require_room(self._weights.size)
        weights = graph.constant(np.pad(self._weights, [(0, 1), (0, 0)]))  # the last is for no pair
        indices = graph.side_by_side([column.indicator for column in columns])
        is_set = op("Less", indices, np.array([column.width for column in columns]))
        features = op("Add", indices, np.array([column.first for column in columns]))
        # The pair i <= j is j(j + 1)/2 + i, and its hash is the sum of those two terms' hashes.
        every = np.arange(columns[-1].first + columns[-1].width + 1)
        as_upper = self._digits(every * (every + 1) // 2, features)
        as_lower = self._digits(every, features)
        parts = []
        for k in range(len(columns)):
            sums = [
                op("Add", graph.column(upper, k), op("Slice", lower, [0], [k + 1], [1]))
                for upper, lower in zip(as_upper, as_lower, strict=True)
            ]
            slots = sums[0]
            if self._hashed:
                carry = op("Div", sums[1], 1 << LOW_BITS)
                slots = op("Mod", op("Add", slots, carry), HASHED_SLOTS)
            both = op("And", graph.column(is_set, k), op("Slice", is_set, [0], [k + 1], [1]))
            found = op("Gather", weights, op("Where", both, slots, len(self._weights)))
            parts.append(op("ReduceSum", found, [1], keepdims=0))
        return parts

    def _digits(self, terms: Array, features: Tensor) -> list[Tensor]:
        """Look up each feature's term. A hash comes as its high and its low bits.

        ONNX does not say what an overflow gives, and those two can be added without one.
        """
        tables = np.divmod(self._hash(terms), U(1 << LOW_BITS)) if self._hashed else (terms,)
        return [self._graph.op("Gather", table, features) for table in tables]
