"""Each fold's sums of products, formed on a GPU from slabs of rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fityard.data.arrays import Array
from fityard.data.gram_sizes import grams_bytes
from fityard.features.rows import dense_rows
from fityard_workers.backends.device import Device, DeviceArray
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.linear.regression import Regression

DEVICE_SLAB_BYTES = 128 << 20
FoldProducts = tuple[int, DeviceArray]


def require_admm_memory(device: Device, data: Regression, penalties: int) -> None:
    """Refuse a problem whose matrices and ADMM iterates would not fit on the GPU."""
    folds, width = len(data.folds), data.width
    slabs = 4 * min(DEVICE_SLAB_BYTES, 8 * width * len(data.y))
    size = 3 * grams_bytes(width, folds) + slabs + 12 * 8 * (folds + 1) * penalties * width
    device.require_memory(size, f"{width} features, {folds} folds and {penalties} penalties")


def _products(xp: Any, X: DeviceArray, data: Regression, rows: Array, origin: DeviceArray) -> Any:
    """Return B'WB, (columns + 2, columns + 2), where B's rows are (x, y) - origin and then 1.

    X holds the `rows` of `data`, and W their weights. The column of ones makes the last row hold
    the sums, and the last entry the total weight.
    """
    block = xp.empty((len(rows), len(origin) + 1), dtype=data.dtype)
    xp.subtract(X, origin[:-1], out=block[:, :-2])
    block[:, -2], block[:, -1] = xp.asarray(data.y[rows]) - origin[-1], 1
    if data.relative_weight is not None:  # with a root on each side, BLAS forms only half
        block *= xp.asarray(np.sqrt(data.relative_weight[rows]).astype(data.dtype))[:, None]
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
            yield number, _products(xp, block, data, own, origin)


def device_products(
    device: Device, data: Regression, origin: Array, threads: Threads
) -> DeviceArray:
    """Return each fold's products, (folds, columns + 2, columns + 2)."""
    parts = device.xp.zeros((len(data.folds), data.width + 2, data.width + 2))
    with np.errstate(over="ignore", invalid="ignore"):
        for fold, products in _on_device(device, data, device.xp.asarray(origin)):
            parts[fold] += products
    return parts
