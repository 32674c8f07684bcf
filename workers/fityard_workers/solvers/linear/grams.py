"""A regression reduced to Gram matrices, in one pass over the rows and on any device.

The rows pass through in slabs, so they need fit neither in memory nor on the GPU. Each fold's
products are summed once: a fold trains on the total less its own, and is tested on its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fityard.data.arrays import Array
from fityard.data.blocks import Blocks
from fityard.data.gram_sizes import grams_bytes
from fityard.data.matrix import SparseRows
from fityard.features.rows import dense_rows
from fityard_workers.backends.device import Device, DeviceArray
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.linear.regression import Regression
from fityard_workers.solvers.linear.scaling import Scaling, scaling_from_moments
from fityard_workers.solvers.linear.sparse_products import sparse_products
from fityard_workers.solvers.linear.table_products import table_products

HOST_BLOCK_ROWS = 2048
DEVICE_SLAB_BYTES = 128 << 20
BATCH_BYTES = 32 << 20
SPARSE_SHARE = 0.1  # of the cells. With fewer entries, their pairs cost less than BLAS's products
FoldProducts = tuple[int, DeviceArray]


@dataclass(frozen=True)
class Grams:
    """The mean products [X y]'[X y] / n of the penalised columns and, last, of y.

    Each matrix is (columns + 1, columns + 1). `train[0]` is over all rows. With folds, `train[1 +
    f]` is over the rows outside fold f, and `test[f]` is over fold f alone. Both are centred on the
    means of the rows outside the fold. With one fold, `test` is empty.
    """

    train: DeviceArray
    test: DeviceArray
    scaling: Scaling


def require_admm_memory(device: Device, data: Regression, penalties: int) -> None:
    """Refuse a problem whose matrices and ADMM iterates would not fit on the GPU."""
    folds, width = len(data.folds), data.width
    slabs = 4 * min(DEVICE_SLAB_BYTES, 8 * width * len(data.y))
    size = 3 * grams_bytes(width, folds) + slabs + 12 * 8 * (folds + 1) * penalties * width
    device.require_memory(size, f"{width} features, {folds} folds and {penalties} penalties")


def _products(xp: Any, X: DeviceArray, y: DeviceArray, origin: DeviceArray, dtype: str) -> Any:
    """Return B'B, (columns + 2, columns + 2), where B's rows are (x, y) - origin and then 1.

    The column of ones makes the last row hold the sums, and the last entry the count of rows.
    """
    block = xp.empty((len(y), len(origin) + 1), dtype=dtype)
    xp.subtract(X, origin[:-1], out=block[:, :-2])
    block[:, -2], block[:, -1] = y - origin[-1], 1
    return block.T @ block


def _on_device(device: Device, data: Regression, origin: DeviceArray) -> Iterator[FoldProducts]:
    """Yield a fold's number and its products, for each slab of rows and each fold in it."""
    xp, X, rows = device.xp, data.X, data.rows
    size = max(DEVICE_SLAB_BYTES // (8 * data.width), 1)
    for first in range(int(rows[0]), int(rows[-1]) + 1, size):
        # A dense slab crosses the bus as it lies, and is dealt into folds on the other side.
        slab = xp.asarray(X[first : first + size]) if isinstance(X, np.ndarray) else None
        for number, fold in enumerate(data.folds):
            own = fold[slice(*np.searchsorted(fold, [first, first + size]))]
            if not len(own):
                continue
            if slab is None:
                block = xp.asarray(dense_rows(X, own))
            elif len(own) == len(slab):
                block = slab
            else:
                block = slab.take(xp.asarray(own - first), axis=0)
            yield number, _products(xp, block, xp.asarray(data.y[own]), origin, data.dtype)


def _on_host(data: Regression, origin: Array, threads: Threads) -> Iterator[FoldProducts]:
    """Yield a fold's number and its products, a block of rows at a time.

    The blocks come in the same order for any number of threads, so their sum rounds the same.
    """
    blocks = [
        (number, fold[first : first + HOST_BLOCK_ROWS])
        for first in range(0, len(data.folds[0]), HOST_BLOCK_ROWS)
        for number, fold in enumerate(data.folds)
        if first < len(fold)
    ]

    @np.errstate(over="ignore", invalid="ignore")
    def multiply(block: tuple[int, Array]) -> FoldProducts:
        number, own = block
        return number, _products(np, dense_rows(data.X, own), data.y[own], origin, data.dtype)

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
    if isinstance(X, SparseRows) and X.entries < SPARSE_SHARE * len(X) * X.width:
        return xp.asarray(sparse_products(X, data, origin, threads)), origin
    parts = xp.zeros((len(data.folds), data.width + 2, data.width + 2))
    if device.is_host:
        blocks = _on_host(data, origin, threads)
    else:
        blocks = _on_device(device, data, xp.asarray(origin))
    with np.errstate(over="ignore", invalid="ignore"):
        for fold, products in blocks:
            parts[fold] += products
    return parts, origin


def reduce_rows(device: Device, data: Regression, threads: Threads | None = None) -> Grams:
    """Read the rows once, and return their Gram matrices on `device`.

    On the host, `threads` multiply several blocks at once. The caller should then hold BLAS to one
    thread.
    """
    xp, folds = device.xp, len(data.folds)
    parts, origin = _summed(device, data, threads or Threads(1))
    total = parts.sum(axis=0)
    offset, squares = device.to_host(xp.stack([total[-1], total.diagonal()]))[:, :-1] / len(
        data.rows
    )
    scaling = scaling_from_moments(data, origin, offset, squares)
    factor = xp.asarray(np.append(scaling.factor, 1.0))  # y is not scaled
    zero = xp.asarray(-origin)  # the user's zero, as seen from the origin

    def centred(products: DeviceArray, training: DeviceArray) -> DeviceArray:
        """Mean products about the training rows' mean, or about zero without an intercept."""
        own = products[-1, :-1] / products[-1, -1]
        apart = own - (training[-1, :-1] / training[-1, -1] if data.intercept else zero)
        moments = products[:-1, :-1] / products[-1, -1]
        moments += xp.stack([apart, own], axis=1) @ xp.stack([apart, -own])
        moments *= factor
        moments *= factor[:, None]
        return moments

    tested = folds if folds > 1 else 0
    train = xp.empty((1 + tested, data.width + 1, data.width + 1))
    train[0] = centred(total, total)
    test = parts[:tested, :-1, :-1]  # to save memory, each overwrites the products it is made of
    for fold in range(tested):
        rest = total - parts[fold]
        train[1 + fold] = centred(rest, rest)
        test[fold] = centred(parts[fold], rest)
    return Grams(train, test, scaling)


def fold_errors(grams: Grams, w: DeviceArray) -> DeviceArray:
    """Return the mean squared error of each fold's `w` on that fold's own rows.

    `w` is (folds, penalties, columns), and the result is (folds, penalties).
    """
    gram, xty, yty = grams.test[:, :-1, :-1], grams.test[:, -1:, :-1], grams.test[:, -1, -1:]
    return yty + ((w @ gram - 2 * xty) * w).sum(axis=-1)
