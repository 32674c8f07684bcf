"""Predictions as arrays, which can be written out without a Python object for each number."""

from abc import abstractmethod
from typing import NamedTuple

from fityard.algorithms.base import Model
from fityard.data.arrays import Array
from fityard.data.matrix import Encoded
from fityard.schemas.models import Predictions


class Outputs(NamedTuple):
    """A regression's (rows,) or (rows, targets) `values`, or (rows, classes) scores."""

    values: Array
    classes: Array | None = None  # (classes,), of a classifier
    decided: Array | None = None  # (rows,) positions in `classes`
    probabilities: Array | None = None  # (rows, classes)

    @property
    def predicted(self) -> Array:
        """Each row's class: the one that was `decided` on, or else that of the highest score."""
        return self.values.argmax(axis=1) if self.decided is None else self.decided

    def listed(self) -> Predictions:
        """Return the public document."""
        if self.classes is None:
            return Predictions.model_construct(predictions=self.values.tolist())
        # As objects, the rows share their labels. A string array would give each its own copy.
        return Predictions.model_construct(
            predictions=self.classes.astype(object)[self.predicted].tolist(),
            classes=self.classes.tolist(),
            scores=self.values.tolist(),
            probabilities=None if self.probabilities is None else self.probabilities.tolist(),
        )


class ArrayModel(Model):
    """A model that predicts arrays."""

    @abstractmethod
    def predict_arrays(self, X: Encoded) -> Outputs:
        """Predict for X, which is (rows, features)."""

    def predict(self, X: Encoded) -> Predictions:
        return self.predict_arrays(X).listed()


Slab = Outputs | Predictions


def predicted(model: Model, X: Encoded) -> Slab:
    """Predict arrays where possible. A plug-in's own `predict` holds, also in a subclass."""
    if isinstance(model, ArrayModel) and type(model).predict is ArrayModel.predict:
        return model.predict_arrays(X)
    return model.predict(X)


def listed(slab: Slab) -> Predictions:
    """Return either form as the public document."""
    return slab.listed() if isinstance(slab, Outputs) else slab
