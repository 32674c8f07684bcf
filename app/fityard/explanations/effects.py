"""Each row's effects by input column. With `base`, all of them add up to the row's score.

a regression     its prediction; for poisson, the logarithm of that
two classes      the `scores` of classes[1], as the predict route gives them
more classes     the `scores` of the predicted class
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fityard.algorithms.archive import Trained
from fityard.algorithms.base import Model
from fityard.algorithms.gam_model import AdditiveModel
from fityard.algorithms.ipm_pa import LinearClassifier
from fityard.algorithms.lasso_model import LassoClassifier, LassoModel
from fityard.algorithms.linear import LinearRegressor
from fityard.algorithms.mlp_model import Perceptron
from fityard.algorithms.outputs import ArrayModel
from fityard.algorithms.regression import require_finite
from fityard.data.arrays import Array, row_spans
from fityard.data.matrix import Encoded
from fityard.errors import BadInput
from fityard.explanations.additive import AdditiveEffects
from fityard.explanations.columns import NOWHERE, Columns, Parts
from fityard.explanations.linear import ExpandedEffects, of_regressor
from fityard.explanations.network import NetworkEffects
from fityard.explanations.ranking import rank

PIECE_CELLS, LEAST_PIECE_ROWS = 1 << 16, 16
MOST_EFFECTS = 1 << 26  # in one call, with the padding
SPAN_EFFECTS = 1 << 18
PREDICTING = ("predict", "predict_arrays", "_values", "_predictor", "scores")

# From encoded rows, the numbers of some, and the output that is explained for each of those.
Method = Callable[[Encoded, Array, Array], Parts]


class Effects(NamedTuple):
    """Each row's effects, the largest in size first.

    A sparse row may have fewer than k. It then ends in positions of -1 and effects of 0.
    """

    columns: list[str]  # all of a table's. Of a matrix, the ids or words that `positions` uses
    positions: Array  # (rows, k) int32, into `columns`
    effects: Array  # (rows, k)
    base: float | Array  # (rows,), if `Explainer.shares_base` is false


def _predicts_as(model: Model, kind: type[Model]) -> bool:
    """Tell whether a model is a `kind` whose predictions no subclass has changed."""
    same = (getattr(type(model), name, None) is getattr(kind, name, None) for name in PREDICTING)
    return isinstance(model, kind) and all(same)


def method_for(model: Model, columns: Columns) -> Method | None:
    """Return the way to explain a model, if there is one."""
    linear = LinearRegressor, LassoModel, LassoClassifier
    if isinstance(model, LinearRegressor) and any(_predicts_as(model, kind) for kind in linear):
        return of_regressor(model, columns)
    if isinstance(model, LinearClassifier) and _predicts_as(model, LinearClassifier):
        return ExpandedEffects(model, columns)
    if isinstance(model, AdditiveModel) and _predicts_as(model, AdditiveModel):
        return AdditiveEffects(model, columns)
    if isinstance(model, Perceptron) and _predicts_as(model, Perceptron):
        return NetworkEffects(model, columns)
    return None


class Explainer:
    """Gives the `most` largest effects of each row, or all for None."""

    def __init__(self, trained: Trained, most: int | None) -> None:
        """Raise BadInput for a model that cannot be explained."""
        model = self._model = trained.model
        self._columns, self._most = Columns(trained.encoder, trained.profile), most
        if (method := method_for(model, self._columns)) is None:
            raise BadInput(
                "not_explainable",
                f"explain: A model of {trained.algorithm} has no effects by column. Only the "
                "linear models, gam and mlp have. Leave it out.",
            )
        if isinstance(model, Perceptron) and not len(model.classes) and model.outputs() > 1:
            raise BadInput(
                "not_explainable",
                f"explain: Effects add up to one prediction, and this model has {model.outputs()} "
                "targets. Leave it out, or train a model for each target.",
            )
        self._method, self._classes = method, len(getattr(model, "classes", ()))
        self.shares_base = self._classes <= 2 and not getattr(model, "normalize", False)

    def _width(self, X: Encoded) -> int:
        slots = self._columns.most_slots(X, dense=getattr(self._method, "is_dense", False))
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
        cells = columns.most_slots(X, getattr(self._method, "is_dense", False))
        cells += getattr(self._method, "cells_a_row", 0)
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
        each_has_one = (
            isinstance(model, Perceptron) or getattr(model, "family", "") == "multinomial"
        )
        return np.full(len(X), int(self._classes == 2 and each_has_one))
