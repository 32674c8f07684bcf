"""From the user's columns to those that are penalised, and back."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fityard.data.arrays import Array
from fityard.features.standardize import inverse_of, spread_from_moments
from fityard_workers.solvers.linear.regression import Regression


@dataclass(frozen=True)
class Scaling:
    """A penalised column is (x - centre) × factor. The factor of a useless column is 0."""

    centre: Array
    factor: Array
    spread: Array  # each column's population standard deviation
    y_centre: float

    @classmethod
    def of(cls, data: Regression, mean: Array, variance: Array, y_mean: float) -> Self:
        spread = spread_from_moments(mean, variance)
        factor = inverse_of(spread) if data.standardize else np.where(spread > 0, 1.0, 0.0)
        if data.intercept:
            return cls(mean, factor, spread, y_mean)
        factor = np.where(spread > 0, factor, 1.0)  # a constant column can stand for the intercept
        return cls(np.zeros(len(mean)), factor, spread, 0.0)

    def original(self, w: Array) -> tuple[Array, float]:
        """Return the coefficients in the user's units, and the intercept."""
        coef = w * self.factor + 0.0  # adding zero turns -0.0 into 0.0
        return coef, float(self.y_centre - coef @ self.centre)
