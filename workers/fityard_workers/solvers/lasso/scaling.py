"""From the user's columns to those that are penalised, and back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from fityard.data.arrays import Array
from fityard.data.matrix import Design, SparseRows

SAMPLE = 101
ROUNDING = 4 * np.finfo(float).eps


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
        return self.X.width if isinstance(self.X, SparseRows) else int(self.X.shape[1])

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


def sparse_rows(X: SparseRows, rows: Array) -> csr_array:
    """Copy some ascending rows, touching only the stretch of the file that they span."""
    indptr = X.indptr[rows[0] : rows[-1] + 2].astype(np.int64)
    span = slice(indptr[0], indptr[-1])
    values = np.ones(span.stop - span.start, np.float32) if X.values is None else X.values[span]
    stretch = csr_array((values, X.indices[span], indptr - indptr[0]), (len(indptr) - 1, X.width))
    return stretch[rows - rows[0]]


def dense_rows(X: Design, rows: Array) -> Array:
    """Give some ascending rows. The result may be a view."""
    if isinstance(X, SparseRows):
        return np.asarray(sparse_rows(X, rows).toarray())
    unbroken = rows[-1] - rows[0] + 1 == len(rows)
    return X[rows[0] : rows[-1] + 1] if unbroken else X.take(rows, axis=0)


@dataclass(frozen=True)
class Scaling:
    """A penalised column is (x - centre) × factor. The factor of a useless column is 0."""

    centre: Array
    factor: Array
    spread: Array  # each column's population standard deviation
    y_centre: float

    @classmethod
    def of(cls, data: Regression, mean: Array, variance: Array, y_mean: float) -> Self:
        spread = np.sqrt(np.maximum(variance, 0))
        spread[spread <= ROUNDING * np.abs(mean)] = 0  # constant, but for its own rounding
        factor = 1 / np.where(spread > 0, spread, 1) if data.standardize else np.ones(len(mean))
        if not data.intercept:
            return cls(np.zeros(len(mean)), factor, spread, 0.0)
        return cls(mean, factor * (spread > 0), spread, y_mean)

    def original(self, w: Array) -> tuple[Array, float]:
        """Return the coefficients in the user's units, and the intercept."""
        coef = w * self.factor + 0.0
        return coef, float(self.y_centre - coef @ self.centre)
