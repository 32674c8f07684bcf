"""Each row's effects by input column. With `base`, all of them add up to the row's score.

a regression     its prediction; for poisson, the logarithm of that
two classes      the `scores` of classes[1], as the predict route gives them
more classes     the `scores` of the predicted class
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fityard.algorithms.archive import Trained
from fityard.algorithms.outputs import ArrayModel
from fityard.algorithms.regression import require_finite
from fityard.data.arrays import Array, row_spans
from fityard.data.matrix import Encoded
from fityard.errors import BadInput
from fityard.evaluation.profiles import read_profile
from fityard.explanations.columns import NOWHERE, Columns
from fityard.explanations.methods import method_for
from fityard.explanations.ranking import rank

PIECE_CELLS, LEAST_PIECE_ROWS = 1 << 16, 16
MOST_EFFECTS = 1 << 26  # in one call, with the padding
SPAN_EFFECTS = 1 << 18


class Effects(NamedTuple):
    """Each row's effects, the largest in size first.

    A sparse row may have fewer than k. It then ends in positions of -1 and effects of 0.
    """

    columns: list[str]  # all of a table's. Of a matrix, the ids or words that `positions` uses
    positions: Array  # (rows, k) int32, into `columns`
    effects: Array  # (rows, k)
    base: float | Array  # (rows,), if `Explainer.shares_base` is false


class Explainer:
    """Gives the `most` largest effects of each row, or all for None."""

    def __init__(self, trained: Trained, most: int | None) -> None:
        """Raise BadInput for a model that cannot be explained."""
        model = self._model = trained.model
        profile = (
            None if trained.profile is None else read_profile(trained.profile, trained.encoder)
        )
        self._columns = Columns(trained.encoder, profile.average if profile else None)
        self._most, self._classes = most, len(getattr(model, "classes", ()))
        if (method := method_for(model, self._columns)) is None:
            raise BadInput(
                "not_explainable",
                f"explain: A model of {trained.algorithm} has no effects by column. Only the "
                "linear models, gam and mlp have. Leave it out.",
            )
        if not self._classes and method.outputs > 1:
            raise BadInput(
                "not_explainable",
                f"explain: Effects add up to one prediction, and this model has {method.outputs} "
                "targets. Leave it out, or train a model for each target.",
            )
        self._method = method
        self.shares_base = self._classes <= 2 and not getattr(model, "normalize", False)

    def _width(self, X: Encoded) -> int:
        slots = self._columns.most_slots(X, self._method.is_dense)
        return slots if self._most is None else min(slots, self._most)

    def spans(self, X: Encoded) -> Iterator[slice]:
        """Cut the rows of X into runs whose `Effects` stay small, even with all of them."""
        return row_spans(len(X), max(SPAN_EFFECTS // max(self._width(X), 1), 1))

    @np.errstate(all="ignore")
    def explain(self, X: Encoded) -> Effects:
        """Explain encoded rows, in the form in which the model predicts for them."""
        columns, width = self._columns, self._width(X)
        if len(X) * width > MOST_EFFECTS:
            raise BadInput(
                "too_many_effects",
                f"explain: {len(X)} rows with up to {width} effects each are too many at once. "
                "Ask for the largest few, or send fewer rows.",
            )
        positions, effects = np.empty((len(X), width), np.int32), np.empty((len(X), width))
        base, chosen = np.empty(len(X)), self._chosen(X)
        cells = columns.most_slots(X, self._method.is_dense) + self._method.cells_a_row
        for span in row_spans(len(X), max(PIECE_CELLS // max(cells, 1), LEAST_PIECE_ROWS)):
            parts = self._method(X, np.arange(span.start, span.stop), chosen[span])
            rank(parts, columns.fixed, positions[span], effects[span])
            base[span] = parts.base
        require_finite(effects, "explanation")
        require_finite(base, "explanation")
        names = columns.names
        if names is None:
            filled = positions != NOWHERE
            used, positions[filled] = np.unique(positions[filled], return_inverse=True)
            names = list(map(columns.name, used.tolist()))
            longest = int(filled.sum(axis=1).max(initial=0))
            positions, effects = positions[:, :longest], effects[:, :longest]
        shared = self.shares_base and len(X)
        return Effects(names, positions, effects, float(base[0]) if shared else base)

    def _chosen(self, X: Encoded) -> Array:
        """Return (rows,): which of the model's outputs is explained."""
        model = self._model
        if self._classes > 2 and len(X):
            assert isinstance(model, ArrayModel)
            return model.predict_arrays(X).predicted
        return np.full(len(X), self._method.outputs - 1)
