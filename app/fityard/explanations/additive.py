"""The exact effects of a gam. Its terms are centred, so they need no average row."""

import numpy as np

from fityard.algorithms.gam_model import AdditiveModel
from fityard.data.arrays import Array
from fityard.data.blocks import WORDS, Blocks
from fityard.data.matrix import Encoded
from fityard.explanations.columns import Columns, Method, Parts
from fityard.explanations.products import Products, compressed


class AdditiveEffects(Method):
    """Explains the linear predictor. A pair is shared equally between its two columns."""

    def __init__(self, model: AdditiveModel, columns: Columns) -> None:
        self._model, self._columns, self.outputs = model, columns, len(model.heights)
        self._words: Products | None = None
        self.is_dense = not model.coef.size  # a curve has an effect at 0 too
        parts = np.array([axis.column for axis in model.terms.axes], np.intp)
        if columns.names is not None:
            self._owners = columns.owners[parts]  # of each axis
        elif model.coef.size:  # a wide sparse matrix has only coefficients
            self._words = Products(columns, model.coef.T)
        else:
            self._owners = parts

    def __call__(self, X: Encoded, rows: Array, chosen: Array) -> Parts:
        model, columns = self._model, self._columns
        base = model.intercept[chosen]
        if self._words is not None:
            base = base + self._words.at_average[chosen]
            return Parts(*self._words.of(X, rows, chosen), base)
        blocks, own = model.blocks_of(X, rows)
        effects = np.zeros((columns.count, len(rows)))
        positions = model.terms.locate(blocks, own, np.empty((len(model.terms.axes), len(own))))
        model.terms.add_by_column(positions, model.heights, chosen, self._owners, effects)
        if blocks.has_words:
            self._add_words(blocks, own, chosen, effects)
        if model.trend_axis is not None:
            beyond = model.beyond_range(blocks, own)
            effects[self._owners[model.trend_axis]] += beyond[chosen, np.arange(len(own))]
        if model.offset is not None:
            effects[-1] += blocks.numbers[own, -1] - columns.average[-1]
            base = base + columns.average[-1]
        return columns.parts_of(effects.T, base)

    def _add_words(self, X: Blocks, rows: Array, chosen: Array, effects: Array) -> None:
        """Add each text's words to its line of (columns, rows) `effects`."""
        words, spans = compressed(X.words, rows), X.spans_of(WORDS)
        assert words.values is not None
        row = np.repeat(np.arange(len(rows)), np.diff(words.indptr).astype(np.intp))
        text = np.cumsum(spans[:, 1] - spans[:, 0]).searchsorted(words.indices, "right")
        products = words.values * self._model.coef[chosen[row], words.indices]
        sums = np.bincount(text * len(rows) + row, products, len(spans) * len(rows))
        effects[self._columns.slots[spans[:, 0]]] += sums.reshape(len(spans), len(rows))
