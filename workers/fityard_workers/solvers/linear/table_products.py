"""The products of a table's columns, at the cost of its cells and not of its levels.

Numbers multiply numbers in BLAS. The products of a level with the numbers are their sums over its
rows, and those of two categories are a table of counts. A row counts as often as its weight says.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fityard.data.arrays import Array, row_spans, rows_within
from fityard.data.blocks import CODE, NUMBER, Blocks
from fityard.data.compiled import kernel
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.linear.regression import Regression

U = np.uint64
SLAB_CELLS = 1 << 23  # all folds finish such a slab before the next, so a file is read only once
PIECE_ROWS = 1024


@dataclass(frozen=True)
class TableProducts:
    """Each fold's summed products. A dense row is (numbers, y) - origin, and then 1.

    The levels of all categories are numbered in one run, and category k has those from `bounds[k]`
    to `bounds[k + 1]`.
    """

    dense: Array  # (folds, numbers + 2, numbers + 2)
    sums: Array  # (folds, levels, numbers + 2): the dense rows that have each level, summed
    counts: Array  # (folds, levels, levels): the rows with both levels; int32 unless weighted
    origin: Array  # (numbers + 1,)
    bounds: Array  # (categories + 1,)
    features: Array  # (width,): the feature of each number, and then that of each level

    def full(self) -> tuple[Array, Array]:
        """Return the products as (folds, width + 2, width + 2), and the origin as (width + 1,).

        Both are in the order of the features, which y and 1 follow.
        """
        width, numbers = len(self.features), len(self.origin) - 1
        dense = np.append(self.features[:numbers], [width, width + 1])
        levels = self.features[numbers:]
        parts = np.empty((len(self.dense), width + 2, width + 2))
        for fold, part in enumerate(parts):
            part[np.ix_(dense, dense)] = self.dense[fold]
            part[np.ix_(levels, dense)] = self.sums[fold]
            part[np.ix_(dense, levels)] = self.sums[fold].T
            part[np.ix_(levels, levels)] = self.counts[fold]
        origin = np.zeros(width + 1)
        origin[dense[:-1]] = self.origin
        return parts, origin


def table_products(X: Blocks, data: Regression, threads: Threads) -> TableProducts:
    """Read the rows of a table without text once. Any number of threads gives the same sums."""
    numbers, spans = X.spans_of(NUMBER)[:, 0], X.spans_of(CODE)
    bounds = np.append(0, np.cumsum(spans[:, 1] - spans[:, 0]))
    features = np.concatenate([numbers, *(np.arange(first, stop) for first, stop in spans)])
    offsets = spans[:, 0] - bounds[:-1]  # from a level's number to its feature
    origin = data.origin()[np.append(numbers, X.width)]
    if data.on_cluster is not None:
        dense, sums, counts = data.on_cluster(data, _sums_of_piece)
        return TableProducts(dense, sums, counts, origin, bounds, features)
    folds, size, levels = len(data.folds), len(numbers) + 2, int(bounds[-1])
    dense, sums = np.zeros((folds, size, size)), np.zeros((folds, levels, size))
    weight, totals = data.relative_weight, np.zeros((folds, 1))
    counts = np.zeros((folds, levels, levels), np.int32 if weight is None else np.float64)

    @np.errstate(over="ignore", invalid="ignore")  # the caller reports squares that overflow
    def add_dense(fold: int, rows: Array) -> None:
        buffer = np.empty((PIECE_ROWS, size), data.dtype)
        for span in row_spans(len(rows), PIECE_ROWS):
            block = buffer[: span.stop - span.start]
            given = X.numbers, data.y, weight, X.codes, offsets, rows[span], origin
            _dense_rows(*given, block, sums[fold], totals[fold])
            dense[fold] += block.T @ block

    for slab in row_spans(len(X), max(SLAB_CELLS // len(X.layout), PIECE_ROWS)):
        own = [rows_within(fold, slab) for fold in data.folds]
        tasks = [partial(add_dense, fold, rows) for fold, rows in enumerate(own)]
        for fold, rows in enumerate(own):
            tasks.append(partial(_count_pairs, X.codes, weight, offsets, rows, counts[fold]))
        threads.map(lambda task: task(), tasks)
    if weight is not None:
        # BLAS rounds the total weight otherwise than `sums` do, and a level that every row has
        # would then seem to vary.
        dense[:, -1, -1] = totals[:, 0]
    threads.map(lambda fold: _complete(counts[fold], sums[fold], bounds), range(folds))
    return TableProducts(dense, sums, counts, origin, bounds, features)


def _sums_of_piece(piece: Regression) -> tuple[Array, Array, Array]:
    assert isinstance(piece.X, Blocks)
    products = table_products(piece.X, piece, Threads(1))
    return products.dense, products.sums, products.counts


@kernel
def _dense_rows(
    numbers: Array,
    y: Array,
    weight: Array | None,
    codes: Array,
    offsets: Array,
    rows: Array,
    origin: Array,
    block: Array,
    sums: Array,
    total: Array,
) -> None:
    """Write the dense `rows` to `block`, and add each to the `sums` of its levels.

    With weights, `block` gets each row times the root of its weight, and `total`, (1,), their sum.
    """
    count = U(numbers.shape[1])
    for position in range(len(rows)):
        row = U(rows[position])
        times = 1.0 if weight is None else weight[row]
        for j in range(count):
            block[position, j] = numbers[row, j] - origin[j]
        block[position, count] = y[row] - origin[count]
        block[position, count + U(1)] = 1
        for k in range(len(offsets)):
            if codes[row, k] >= 0:
                level = U(codes[row, k] - offsets[k])
                for j in range(count + U(2)):
                    sums[level, j] += times * block[position, j]
        if weight is not None:
            total[0] += times
            root = np.sqrt(times)
            for j in range(count + U(2)):
                block[position, j] *= root


@kernel
def _count_pairs(
    codes: Array, weight: Array | None, offsets: Array, rows: Array, counts: Array
) -> None:
    """Count each pair of levels in `rows`, above the diagonal of `counts`."""
    for row in rows:
        times = 1 if weight is None else weight[U(row)]
        for k in range(len(offsets)):
            if codes[U(row), k] >= 0:
                level = U(codes[U(row), k] - offsets[k])
                for other in range(k + 1, len(offsets)):
                    if codes[U(row), other] >= 0:
                        counts[level, U(codes[U(row), other] - offsets[other])] += times


@kernel
def _complete(counts: Array, sums: Array, bounds: Array) -> None:
    """Mirror the counts below the diagonal, and put each level's own count on it."""
    for k in range(len(bounds) - 1):
        for first in range(bounds[k], bounds[k + 1], 16):  # 16 counts fill a line of the cache
            for other in range(bounds[k + 1], len(counts)):
                for level in range(first, min(first + 16, bounds[k + 1])):
                    counts[U(other), U(level)] = counts[U(level), U(other)]
    for level in range(len(counts)):
        counts[level, level] = sums[level, -1]
