"""A fit's targets and weights in units that suit its priors, and the way back to the user's."""

from dataclasses import dataclass

import numpy as np

from fityard.algorithms.families import OF_CLASSES
from fityard.data.arrays import Array
from fityard.data.blocks import Blocks
from fityard.features.examples import TrainingSet
from fityard_workers.solvers.linear.losses import Loss, loss_of


@dataclass
class Targets:
    """Numbers get mean 0 and deviation 1, and counts mean 1, as measured on the rows `sample`."""

    data: TrainingSet
    family: str
    has_offset: bool
    sample: Array

    def __post_init__(self) -> None:
        self.outputs = len(self.data.classes) if self.family == "multinomial" else 1
        self.shift, self.scale, self._count_unit, self._weight_unit = 0.0, 1.0, 1.0, 1.0
        if (weights := self.weights(self.sample)) is not None:
            # The weights then sum to their effective number of rows (Kish), whatever their unit.
            shares = weights / weights.max()
            self._weight_unit = float(weights.max() * (shares @ shares) / shares.sum())
        y, weights = self.data.train.y[self.sample], self.weights(self.sample)
        if self.family == "poisson":
            self._count_unit = float(np.average(y, weights=weights)) or 1.0
            self.shift = float(np.log(self._count_unit))
        elif self.family == "gaussian":
            y = y - self._offset_of(self.sample)
            largest = np.abs(y).max() or 1.0  # so that no square overflows
            mean = np.average(y / largest, weights=weights)
            spread = np.sqrt(np.average((y / largest - mean) ** 2, weights=weights))
            self.shift, self.scale = float(mean * largest), float(spread * largest) or 1.0

    def _offset_of(self, rows: Array) -> Array | float:
        X = self.data.train.X
        return X.numbers[rows, -1] if self.has_offset and isinstance(X, Blocks) else 0.0

    def offset(self, rows: Array) -> Array | float:
        """Return what is added to the scores of these rows."""
        return self._offset_of(rows) / self.scale

    def weights(self, rows: Array) -> Array | None:
        """Return the rows' own weights times their classes', or None if all are 1."""
        train, by_class = self.data.train, self.data.class_weights
        weights = None if train.weight is None else train.weight[rows]
        if by_class is not None:
            weights = by_class[train.y[rows]] * (1.0 if weights is None else weights)
        return None if weights is None else weights / self._weight_unit

    def loss(self, rows: Array) -> Loss:
        """Return the family's loss for these rows."""
        y = self.data.train.y[rows]
        if self.family == "gaussian":
            y = (y - self.shift) / self.scale
        elif self.family == "poisson":
            y = y / self._count_unit
        return loss_of(self.family, y, len(self.data.classes))

    def intercepts(self, rows: Array) -> Array:
        """Return (outputs,): the best constant scores for these rows."""
        weights = self.weights(rows)
        shares = np.ones(len(rows)) if weights is None else weights
        offset = np.zeros(len(rows)) + self.offset(rows)
        return self.loss(rows).intercepts(shares / shares.sum(), offset)

    @property
    def loss_unit(self) -> float:
        """What turns a mean loss into the MSE, the deviance or the cross-entropy."""
        if self.family in OF_CLASSES:
            return 1.0
        return 2 * self.scale * self.scale * self._count_unit
