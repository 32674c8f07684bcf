"""Which way of explaining suits a model."""

from typing import NamedTuple

import numpy as np

from fityard.algorithms.base import Model
from fityard.algorithms.gam_model import AdditiveModel
from fityard.algorithms.ipm_pa import LinearClassifier
from fityard.algorithms.lasso_model import LassoClassifier, LassoModel
from fityard.algorithms.linear import LinearRegressor
from fityard.algorithms.mlp_model import Perceptron
from fityard.data.arrays import Array
from fityard.explanations.additive import AdditiveEffects
from fityard.explanations.columns import Columns, Method
from fityard.explanations.linear import ExpandedEffects, LinearEffects
from fityard.explanations.network import STEPS, NetworkEffects

PREDICTING = ("predict", "predict_arrays", "_values", "_predictor", "scores")


class LinearForm(NamedTuple):
    """A model whose scores are X · weights + intercept."""

    weights: Array  # (features, outputs)
    intercept: Array  # (outputs,)
    normalize: bool = False  # whether each row of X is first scaled to length 1


def _predicts_as(model: Model, kind: type[Model]) -> bool:
    """Tell whether a model is a `kind` whose predictions no subclass has changed."""
    same = (getattr(type(model), name, None) is getattr(kind, name, None) for name in PREDICTING)
    return isinstance(model, kind) and all(same)


def predicts_counts(model: Model) -> bool:
    """Tell whether a model predicts the exponential of its score."""
    return isinstance(model, LassoModel | AdditiveModel) and model.family == "poisson"


def linear_form(model: Model) -> LinearForm | None:
    """Return a linear model's weights. An offset is a last feature, whose weight is 1."""
    if isinstance(model, LinearClassifier) and _predicts_as(model, LinearClassifier):
        form = LinearForm(model.weights[:-1], model.weights[-1], model.normalize)
        return form if model.degree == 1 else None
    linear = LinearRegressor, LassoModel, LassoClassifier
    if not (isinstance(model, LinearRegressor) and any(_predicts_as(model, k) for k in linear)):
        return None
    weights = np.atleast_2d(model.coef).T
    if isinstance(model, LassoModel) and model.offset is not None:
        weights = np.vstack([weights, np.ones(weights.shape[1])])
    return LinearForm(weights, np.atleast_1d(model.intercept))


def method_for(model: Model, columns: Columns, steps: int = STEPS) -> Method | None:
    """Return the way to explain a model, if there is one. `steps` are those of an mlp's line."""
    if (form := linear_form(model)) and not form.normalize:
        fits = len(form.weights) == len(columns.average)  # a plug-in may add features of its own
        return LinearEffects(columns, form.weights, form.intercept) if fits else None
    if isinstance(model, LinearClassifier) and _predicts_as(model, LinearClassifier):
        return ExpandedEffects(model, columns)
    if isinstance(model, AdditiveModel) and _predicts_as(model, AdditiveModel):
        return AdditiveEffects(model, columns)
    if isinstance(model, Perceptron) and _predicts_as(model, Perceptron):
        return NetworkEffects(model, columns, steps)
    return None
