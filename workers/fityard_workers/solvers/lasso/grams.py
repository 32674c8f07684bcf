"""A regression reduced to Gram matrices, in one pass over the rows and on any device.

The rows pass through in slabs, so they need fit neither in memory nor on the GPU. Each fold's
products are summed once: a fold trains on the total less its own, and is tested on its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fityard.data.matrix import SparseRows
from fityard.errors import BadInput
from fityard_workers.backends.device import Device, DeviceArray
from fityard_workers.solvers.lasso.scaling import Regression, Scaling, dense_rows

HOST_BLOCK_ROWS = 2048
DEVICE_SLAB_BYTES = 128 << 20


@dataclass(frozen=True)
class Grams:
    """Mean products of the penalised columns and, last, of y.

    `train[0]` is over all rows. With folds, `train[1 + f]` is without fold f, and `test[f]` is over
    fold f alone, both about the former's means.
    """

    train: DeviceArray
    test: DeviceArray
    scaling: Scaling


def grams_bytes(width: int, folds: int) -> int:
    return 8 * (width + 2) ** 2 * (2 * folds + 4)


def _blocks(device: Device, data: Regression) -> Iterator[tuple[int, DeviceArray, DeviceArray]]:
    """Yield a fold's number with some of its rows of X and y, on the device."""
    xp, X, rows = device.xp, data.X, data.rows
    size = HOST_BLOCK_ROWS * len(data.folds)
    if not device.is_host:
        size = max(DEVICE_SLAB_BYTES // (8 * data.width), 1)
    for first in range(int(rows[0]), int(rows[-1]) + 1, size):
        # A dense slab crosses the bus as it lies, and is dealt into folds on the other side.
        slab = None if isinstance(X, SparseRows) else xp.asarray(X[first : first + size])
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
            yield number, block, xp.asarray(data.y[own])


def _fold_products(device: Device, data: Regression, origin: DeviceArray) -> DeviceArray:
    """For each fold, the summed products of its rows (x - origin, y - origin, 1)."""
    xp, width = device.xp, data.width
    products = xp.zeros((len(data.folds), width + 2, width + 2))
    buffer = xp.empty((0, width + 2), dtype=data.dtype)
    for fold, X, y in _blocks(device, data):
        if len(buffer) < len(y):
            buffer = xp.ones((len(y) * 9 // 8, width + 2), dtype=data.dtype)
        block = buffer[: len(y)]
        xp.subtract(X, origin[:width], out=block[:, :width])
        block[:, width] = y - origin[width]
        products[fold] += block.T @ block
    return products


def reduce_rows(device: Device, data: Regression) -> Grams:
    xp, folds, origin = device.xp, len(data.folds), data.origin()
    with np.errstate(over="ignore", invalid="ignore"):
        parts = _fold_products(device, data, xp.asarray(origin))
    total = parts.sum(axis=0)
    rows = len(data.rows)
    offset, squares = device.to_host(xp.stack([total[-1], total.diagonal()]))[:, :-1] / rows
    if not np.isfinite(squares).all():
        raise BadInput("diverged", f"A column's squares overflow {data.dtype}. Scale it down.")
    mean = origin + offset
    scaling = Scaling.of(data, mean[:-1], (squares - offset**2)[:-1], mean[-1])
    factor, zero = xp.asarray(np.append(scaling.factor, 1.0)), xp.asarray(-origin)

    def about(products: DeviceArray, training: DeviceArray) -> DeviceArray:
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
    train[0] = about(total, total)
    test = parts[:tested, :-1, :-1]  # in the place of the products that it is made of
    for fold in range(tested):
        rest = total - parts[fold]
        train[1 + fold], test[fold] = about(rest, rest), about(parts[fold], rest)
    return Grams(train, test, scaling)


def fold_errors(grams: Grams, w: DeviceArray) -> DeviceArray:
    """Each fold's mean squared error, for `w` of shape (folds, penalties, columns)."""
    gram, xty, yty = grams.test[:, :-1, :-1], grams.test[:, -1:, :-1], grams.test[:, -1, -1:]
    return yty + ((w @ gram - 2 * xty) * w).sum(axis=-1)
