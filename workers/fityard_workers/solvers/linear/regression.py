"""The rows of a regression."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fityard.data.arrays import Array
from fityard.data.matrix import Design, width_of
from fityard.features.rows import dense_rows

SAMPLE = 101  # about how many rows `Regression.origin` looks at


@dataclass(frozen=True)
class Regression:
    """The training rows of X and y, dealt into folds. One fold means no cross-validation."""

    X: Design
    y: Array
    folds: list[Array]
    standardize: bool = True
    intercept: bool = True
    dtype: str = "float64"

    @property
    def width(self) -> int:
        return width_of(self.X)

    @cached_property
    def rows(self) -> Array:
        return np.sort(np.concatenate(self.folds))

    def origin(self) -> Array:
        """A typical value of each column, and of y. Subtracted before any squaring, it keeps a
        large offset from cancelling, and makes a constant column exactly zero."""
        rows = self.rows
        sample = rows[:: max(1, len(rows) // SAMPLE)]
        values = np.c_[dense_rows(self.X, sample), self.y[sample]]
        typical: Array = np.partition(values, len(sample) // 2, axis=0)[len(sample) // 2]
        return typical


def deal_folds(rows: Array, count: int, seed: int) -> list[Array]:
    if count < 2:
        return [rows]
    shuffled = np.random.default_rng([seed, 2]).permutation(rows)
    return [np.sort(fold) for fold in np.array_split(shuffled, count)]
