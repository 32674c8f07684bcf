"""A regression reduced to Gram matrices, in one pass over the rows and on any device.

The rows pass through in slabs, so they need fit neither in memory nor on the GPU. Each fold's
products are summed once: a fold is tested on its own, and trains on the total less its own, or on
the sum of those before it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fityard.data.arrays import Array, frozen
from fityard.data.blocks import Blocks
from fityard.data.compiled import kernel
from fityard.data.matrix import SparseRows
from fityard.features.rows import dense_rows
from fityard_workers.backends.device import HOST, Device, DeviceArray
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.linear.device_products import device_products
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.solvers.linear.scaling import Scaling, scaling_from_moments
from fityard_workers.solvers.linear.sparse_products import sparse_products
from fityard_workers.solvers.linear.table_products import table_products

HOST_BLOCK_ROWS = 2048
BATCH_BYTES = 32 << 20
SPARSE_SHARE = 0.1  # of the cells. With fewer entries, their pairs cost less than BLAS's products
FoldProducts = tuple[int, Array]


@dataclass(frozen=True)
class Grams:
    """The weighted mean products [X y]'[X y] / n of the penalised columns and, last, of y.

    Each matrix is (columns + 1, columns + 1). `train[0]` is over all rows. For each fold that is
    tested, `test[f]` is over its own rows and `train[1 + f]` over those that its fit trains on.
    Both are centred on the means of the latter. With one fold, `test` is empty.
    """

    train: DeviceArray
    test: DeviceArray
    scaling: Scaling


@kernel
def _gather(X: Array, rows: Array, origin: Array, block: Array) -> None:
    """Write the `rows` of X, less `origin`, to the first columns of `block`."""
    for i in range(len(rows)):
        source, target = X[rows[i]], block[i]
        for j in range(np.uint64(len(source))):
            target[j] = source[j] - origin[j]


def _products(data: Regression, rows: Array, origin: Array) -> Array:
    """Return B'WB, (columns + 2, columns + 2), where B's rows are (x, y) - origin and then 1.

    B holds the `rows` of `data`, and W their weights. The column of ones makes the last row hold
    the sums, and the last entry the total weight.
    """
    block = np.empty((len(rows), len(origin) + 1), dtype=data.dtype)
    if isinstance(data.X, np.ndarray) and data.X.flags.c_contiguous:
        _gather(frozen(data.X), frozen(rows), frozen(origin), block)
    else:
        np.subtract(dense_rows(data.X, rows), origin[:-1], out=block[:, :-2])
    block[:, -2], block[:, -1] = data.y[rows] - origin[-1], 1
    if data.relative_weight is not None:  # with a root on each side, BLAS forms only half
        block *= np.sqrt(data.relative_weight[rows]).astype(data.dtype)[:, None]
    return block.T @ block


def _on_host(data: Regression, origin: Array, threads: Threads) -> Iterator[FoldProducts]:
    """Yield a fold's number and its products, a block of rows at a time.

    The blocks come in the same order for any number of threads, so their sum rounds the same.
    """
    blocks = [
        (number, fold[first : first + HOST_BLOCK_ROWS])
        for first in range(0, max(map(len, data.folds)), HOST_BLOCK_ROWS)
        for number, fold in enumerate(data.folds)
        if first < len(fold)
    ]

    @np.errstate(over="ignore", invalid="ignore")
    def multiply(block: tuple[int, Array]) -> FoldProducts:
        number, own = block
        return number, _products(data, own, origin)

    batch = max(threads.count, min(8 * threads.count, BATCH_BYTES // (8 * data.width**2)))
    for first in range(0, len(blocks), batch):
        yield from threads.map(multiply, blocks[first : first + batch])


def _summed(device: Device, data: Regression, threads: Threads) -> tuple[DeviceArray, Array]:
    """Return each fold's `_products`, (folds, columns + 2, columns + 2), and their origin."""
    xp, X = device.xp, data.X
    if isinstance(X, Blocks):
        parts, origin = table_products(X, data, threads).full()
        return xp.asarray(parts), origin
    origin = data.origin()
    if data.on_cluster is not None:
        return data.on_cluster(data, _sums_of_piece)[0], origin
    if isinstance(X, SparseRows) and X.entries < SPARSE_SHARE * len(X) * X.width:
        return xp.asarray(sparse_products(X, data, origin, threads)), origin
    if not device.is_host:
        return device_products(device, data, origin, threads), origin
    parts = np.zeros((len(data.folds), data.width + 2, data.width + 2))
    with np.errstate(over="ignore", invalid="ignore"):
        for fold, products in _on_host(data, origin, threads):
            parts[fold] += products
    return parts, origin


def _sums_of_piece(piece: Regression) -> tuple[Array]:
    return (_summed(HOST, piece, Threads(1))[0],)


def _training_sums(data: Regression, parts: DeviceArray, total: DeviceArray) -> Iterator[Any]:
    """Yield, for each tested fold, the sum of the `parts` that its fit trains on."""
    if data.forward:
        earlier = parts[0]
        for fold in data.tested:
            yield earlier
            earlier = earlier + parts[fold]
    elif data.lopsided:
        yield from (
            parts[:fold].sum(axis=0) + parts[fold + 1 :].sum(axis=0) for fold in data.tested
        )
    else:
        yield from (total - parts[fold] for fold in data.tested)


def reduce_rows(device: Device, data: Regression, threads: Threads | None = None) -> Grams:
    """Read the rows once, and return their Gram matrices on `device`.

    On the host, `threads` multiply several blocks at once. The caller should then hold BLAS to one
    thread.
    """
    xp = device.xp
    parts, origin = _summed(device, data, threads or Threads(1))
    total = parts.sum(axis=0)
    seen = device.to_host(xp.stack([total[-1], total.diagonal()]))
    offset, squares = seen[:, :-1] / seen[0, -1]
    scaling = scaling_from_moments(data, origin, offset, squares)
    factor = xp.asarray(np.append(scaling.factor, 1.0))  # y is not scaled
    zero = xp.asarray(-origin)  # the user's zero, as seen from the origin

    def centred(products: DeviceArray, sums: DeviceArray) -> DeviceArray:
        """Mean products about the mean of the training `sums`, or zero without an intercept."""
        own = products[-1, :-1] / products[-1, -1]
        apart = own - (sums[:-1] / sums[-1] if data.intercept else zero)
        moments = products[:-1, :-1] / products[-1, -1]
        moments += xp.stack([apart, own], axis=1) @ xp.stack([apart, -own])
        moments *= factor
        moments *= factor[:, None]
        return moments

    train = xp.empty((1 + len(data.tested), data.width + 1, data.width + 1))
    train[0] = centred(total, total[-1])
    centres = []
    for at, training in enumerate(_training_sums(data, parts, total), 1):
        train[at] = centred(training, training[-1])
        centres.append(training[-1].copy())
    # To save memory, each test matrix overwrites the products that it is made of.
    test = parts[data.tested.start : data.tested.stop, :-1, :-1]
    for at, fold in enumerate(data.tested):
        test[at] = centred(parts[fold], centres[at])
    return Grams(train, test, scaling)


def fold_errors(grams: Grams, w: DeviceArray) -> DeviceArray:
    """Return the weighted mean squared error of each tested fold's `w` on its own rows.

    `w` is (folds, penalties, columns), and the result is (folds, penalties).
    """
    gram, xty, yty = grams.test[:, :-1, :-1], grams.test[:, -1:, :-1], grams.test[:, -1, -1:]
    return yty + ((w @ gram - 2 * xty) * w).sum(axis=-1)
