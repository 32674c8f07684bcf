"""The training rows of a regression, and their folds for cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fityard.data.arrays import Array, relative_weights, scratch_array, taken
from fityard.data.blocks import Blocks
from fityard.data.matrix import Encoded, width_of
from fityard.features.rows import dense_rows

SAMPLE = 101  # about how many rows `Regression.origin` looks at
WIDE = 5000  # with more columns it looks at a tenth as many, since their medians take a while
LOPSIDED = 1e-6  # a fold with a smaller share of the weight is lost in the rounding of the total
Sums = Callable[["Regression"], tuple[Array, ...]]  # its arrays are sums over the rows


@dataclass(frozen=True)
class Regression:
    """The training rows of X and y, dealt into folds. One fold means no cross-validation.

    X is (all rows, columns) and y is (all rows,). Each fold holds ascending row numbers, and a row
    that is in no fold is never used. `dtype` is the precision of the large products. Blocks
    must have no text: see `simplest_form`.

    Each fold is tested by a fit on all the others. If they look `forward`, they are in the order of
    time, and each but the first is tested by a fit on those before it.
    """

    X: Encoded
    y: Array
    folds: list[Array]
    standardize: bool = True
    intercept: bool = True
    dtype: str = "float64"
    weight: Array | None = None  # (all rows,), positive in the folds. None is 1 for all
    forward: bool = False
    # If given, it forms the sums of a regression in place of this process: see `spark_sums`.
    on_cluster: Callable[["Regression", Sums], tuple[Array, ...]] | None = None

    @property
    def width(self) -> int:
        return width_of(self.X)

    @cached_property
    def rows(self) -> Array:
        """The ascending numbers of all training rows."""
        if len(self.folds) == 1:
            return self.folds[0]
        rows = scratch_array(sum(map(len, self.folds)), np.int64)
        np.concatenate(self.folds, out=rows).sort()
        return rows

    @property
    def tested(self) -> range:
        """The numbers of the folds that cross-validation scores."""
        if len(self.folds) == 1:
            return range(0)
        return range(1 if self.forward else 0, len(self.folds))

    @cached_property
    def relative_weight(self) -> Array | None:
        """`weight` as a share of the largest, which is what the products are formed with."""
        return None if self.weight is None else relative_weights(self.weight, self.rows)

    @cached_property
    def lopsided(self) -> bool:
        """Whether the folds' weights differ so much that none may be subtracted from the total."""
        if self.relative_weight is None:
            return False
        totals = [taken(self.relative_weight, fold).sum() for fold in self.folds]
        return bool(min(totals) < LOPSIDED * sum(totals))

    def origin(self) -> Array:
        """Return the median of a sample of each column and, last, of y: (columns + 1,).

        Subtracting it before any squaring keeps a large offset from cancelling the digits of a
        small spread. It is a value of the data, so a constant column becomes exactly zero.
        """
        rows = self.rows
        size = SAMPLE if self.width <= WIDE else SAMPLE // 10
        sample = rows[:: max(1, len(rows) // size)]
        values = np.c_[dense_rows(self.X, sample), self.y[sample]]
        typical: Array = np.partition(values, len(sample) // 2, axis=0)[len(sample) // 2]
        return typical


def deal_folds(rows: Array, count: int, seed: int) -> list[Array]:
    """Split `rows` at random into `count` ascending folds of near-equal size, or into one."""
    if count < 2:
        return [rows]
    shuffled = scratch_array(len(rows), np.int64)
    shuffled[:] = rows
    np.random.default_rng([seed, 2]).shuffle(shuffled)
    folds = np.array_split(shuffled, count)
    for fold in folds:
        fold.sort()
    return folds


def simplest_form(X: Encoded) -> Encoded:
    """Keep blocks only for a table of numbers and categories. With text it is as sparse as that."""
    if isinstance(X, Blocks) and X.only_numbers:
        return X.numbers
    if isinstance(X, Blocks) and X.has_words:
        return X.all_sparse()
    return X
