"""The map from the user's columns to the centred and scaled ones that a penalty sees."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fityard.data.arrays import Array
from fityard.errors import BadInput
from fityard.features.standardize import inverse_of, spread_from_moments
from fityard_workers.solvers.linear.regression import Regression


@dataclass(frozen=True)
class Scaling:
    """A penalised column is (x - centre) × factor. The arrays are (columns,).

    With an intercept, a constant column has the factor 0, so it never enters the model.
    """

    centre: Array
    factor: Array
    spread: Array  # each column's population standard deviation
    y_centre: float

    @classmethod
    def of(cls, data: Regression, mean: Array, variance: Array, y_mean: float) -> Self:
        """Build the scaling that `data` asks for, from its columns' means and variances."""
        spread = spread_from_moments(mean, variance)
        factor = inverse_of(spread) if data.standardize else np.where(spread > 0, 1.0, 0.0)
        if data.intercept:
            return cls(mean, factor, spread, y_mean)
        factor = np.where(spread > 0, factor, 1.0)  # a constant column can stand for the intercept
        return cls(np.zeros(len(mean)), factor, spread, 0.0)

    def original(self, w: Array) -> tuple[Array, float]:
        """Turn `w`, (columns,), into coefficients in the user's units and an intercept."""
        coef = w * self.factor + 0.0  # adding zero turns -0.0 into 0.0
        return coef, float(self.y_centre - coef @ self.centre)

    def penalised(self, coef: Array) -> Array:
        """Turn coefficients in the user's units into `w`. A constant column gets 0."""
        return np.divide(coef, self.factor, out=np.zeros(len(coef)), where=self.factor > 0)


def scaling_from_moments(data: Regression, origin: Array, offset: Array, squares: Array) -> Scaling:
    """Return the scaling, given the mean and the mean square of each column about `origin`.

    All three are (columns + 1,), with y last.
    """
    if not np.isfinite(squares).all():
        raise BadInput("diverged", f"A column's squares overflow {data.dtype}. Scale it down.")
    mean = origin + offset
    return Scaling.of(data, mean[:-1], (squares - offset**2)[:-1], mean[-1])
