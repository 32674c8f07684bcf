"""The Lasso problems of a table with many levels, held as counts and not as Gram matrices.

Unweighted counts take half the bytes, and a pass skips the zeros within each category. For a few
categories of a thousand levels, a problem then stays in the cache.
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.blocks import Blocks
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lasso.blocks import Block, GramBlock
from fityard_workers.solvers.lasso.certificate import Penalty
from fityard_workers.solvers.lasso.problem import LassoProblem, Sweeps
from fityard_workers.solvers.lasso.table_kernels import (
    TableGram,
    correlation_at,
    sweep_table,
    table_submatrix,
)
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.solvers.linear.scaling import Scaling, scaling_from_moments
from fityard_workers.solvers.linear.table_products import TableProducts, table_products

# Columns that go together make the passes slow. After so many, working sets take over.
MOST_SWEEPS = 25


class TableProblem(LassoProblem):
    """The problem on the rows whose `dense`, `sums` and `counts` of `TableProducts` are given.

    `wider` is the problem on those rows and the ones that test it, if any do. Inside, the numbers
    come before the levels. All methods take and give the order of the features.
    """

    def __init__(
        self,
        products: TableProducts,
        own: tuple[Array, Array, Array],
        factor: Array,
        intercept: bool,
        wider: "TableProblem | None",
    ) -> None:
        dense, sums, counts = own
        self._features, self._places = products.features, np.argsort(products.features)
        self._wider, self._rows = wider, float(dense[-1, -1])
        numbers, factor = len(dense) - 2, factor[self._features]
        # The means of (numbers, y) as seen from the origin, and from the point of centring.
        mean, shares = dense[-1, :-1] / self._rows, sums[:, -1] / self._rows
        apart = np.zeros(len(mean)) if intercept else mean + products.origin
        moments = dense[:-1, :-1] / self._rows - np.outer(mean, mean) + np.outer(apart, apart)
        with_levels = sums[:, :-1].T / self._rows - np.outer(mean - apart, shares)
        rows = np.hstack([moments[:, :-1], with_levels]) * factor  # of the numbers, and then of y
        self._xty, self.yty = rows[-1].copy(), max(float(moments[-1, -1]), 0.0)
        self.xty = self._xty[self._places]
        self._means = np.append(mean[:-1], shares) * factor if intercept else np.zeros(len(factor))
        self._y_mean = mean[-1] if intercept else 0.0
        top, scale = rows[:-1] * factor[:numbers, None], factor[numbers:]
        centre = self._means[numbers:]
        self._gram = TableGram(top, counts, scale, centre, products.bounds, self._rows)
        self._latest = np.zeros(len(factor)), self._xty

    def _correlation(self, w: Array) -> Array:
        """Like `correlation`, in the inner order. It remembers where the last sweeps ended."""
        swept, correlation = self._latest
        return correlation if np.array_equal(w, swept) else correlation_at(self._gram, self._xty, w)

    def correlation(self, w: Array) -> Array:
        return self._correlation(w[self._features])[self._places]

    def sweep(self, start: Array, penalty: Penalty, tol: float, budget: int) -> Sweeps:
        w, most = start[self._features], min(budget, MOST_SWEEPS)
        correlation, used = sweep_table(self._gram, self._xty, self.yty, w, *penalty, tol, most)
        self._latest = w, correlation
        return Sweeps(w[self._places], correlation[self._places], used)

    def block(self, chosen: Array) -> Block:
        gram = table_submatrix(self._gram, self._places[chosen])
        return GramBlock(gram, self.xty[chosen], self.yty)

    def _squared_errors(self, w: Array, intercept: float) -> float:
        """Sum the squared errors of this problem's rows, for `w` in the inner order."""
        least = self.yty - w @ (self._xty + self._correlation(w))  # at the best intercept
        return float(self._rows * (least + (intercept - self._intercept(w)) ** 2))

    def _intercept(self, w: Array) -> float:
        return float(self._y_mean - self._means @ w)

    def error(self, w: Array) -> float:
        """The fold's errors are those of the wider problem, less those of the rows that train."""
        assert self._wider is not None
        w = w[self._features]
        fit = w, self._intercept(w)
        errors = self._wider._squared_errors(*fit) - self._squared_errors(*fit)
        return max(errors / (self._wider._rows - self._rows), 0.0)

    def state(self) -> dict[str, Array]:
        return {"swept": self._latest[0], "correlation": self._latest[1]}

    def restore(self, state: dict[str, Array]) -> None:
        if "swept" in state:
            self._latest = state["swept"], state["correlation"]


def table_problems(
    X: Blocks, data: Regression, threads: Threads
) -> tuple[list[LassoProblem], Scaling]:
    """Return the problem on all rows, then one for each fold, and the scaling they share."""
    products = table_products(X, data, threads)
    parts = products.dense, products.sums, products.counts
    dense, sums, counts = (
        part[0] if len(part) == 1 else part.sum(axis=0, dtype=part.dtype) for part in parts
    )
    rows, order = dense[-1, -1], np.append(np.argsort(products.features), X.width)

    def by_feature(of_dense: Array, of_levels: Array) -> Array:
        """Join values for (numbers, y) and for the levels, in the order of the features, then y."""
        joined: Array = np.concatenate([of_dense[:-1], of_levels, of_dense[-1:]])[order]
        return joined

    origin = by_feature(products.origin, np.zeros(len(sums)))
    offset = by_feature(dense[-1, :-1], sums[:, -1]) / rows
    squares = by_feature(dense.diagonal()[:-1], sums[:, -1]) / rows
    scaling = scaling_from_moments(data, origin, offset, squares)
    whole = TableProblem(products, (dense, sums, counts), scaling.factor, data.intercept, None)

    def without(fold: int) -> LassoProblem:
        rest = np.subtract(counts, products.counts[fold], out=products.counts[fold])
        own = dense - products.dense[fold], sums - products.sums[fold], rest
        return TableProblem(products, own, scaling.factor, data.intercept, whole)

    if data.forward:
        return [whole, *_forward_problems(products, whole, scaling.factor, data)], scaling
    return [whole, *threads.map(without, data.tested)], scaling


def _forward_problems(
    products: TableProducts, whole: TableProblem, factor: Array, data: Regression
) -> list[LassoProblem]:
    """Return the problems on the first fold, the first two, and so on. It overwrites `products`."""
    parts = products.dense, products.sums, products.counts
    for fold in range(1, len(data.folds) - 1):
        for part in parts:
            part[fold] += part[fold - 1]
    problems: list[LassoProblem] = []
    wider = whole
    for last in reversed(range(len(data.folds) - 1)):
        own = products.dense[last], products.sums[last], products.counts[last]
        wider = TableProblem(products, own, factor, data.intercept, wider)
        problems.insert(0, wider)
    return problems
