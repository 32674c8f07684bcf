"""Each fold's sums of products, formed on a GPU from slabs of rows.

The host's threads write a slab as B, whose rows are √weight × ((x, y) - origin, 1), sorted by fold
and in the precision of the products. The card then needs one `syrk` for each fold's B'B.
"""

from functools import partial

import numpy as np

from fityard.data.arrays import Array, row_spans
from fityard.data.gram_sizes import grams_bytes
from fityard.features.rows import dense_rows
from fityard_workers.backends.cuda_uploads import BUFFERS, Uploads
from fityard_workers.backends.device import Device, DeviceArray
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.linear.regression import Regression

DEVICE_SLAB_BYTES = 128 << 20
PIECE_CELLS = 1 << 17  # a thread gathers so many at a time, so that its copy stays in the cache


def require_admm_memory(device: Device, data: Regression, penalties: int) -> None:
    """Refuse a problem whose matrices and ADMM iterates would not fit on the GPU."""
    folds, width = len(data.folds), data.width
    slabs = BUFFERS * min(DEVICE_SLAB_BYTES, 8 * (width + 2) * len(data.y))
    size = 3 * grams_bytes(width, folds) + slabs + 12 * 8 * (folds + 1) * penalties * width
    device.require_memory(size, f"{width} features, {folds} folds and {penalties} penalties")


def _fill(
    data: Regression, origin: Array, threads: Threads, folds: list[Array], slab: Array
) -> None:
    """Write the rows of B to `slab`, for each of the ascending `folds` in turn."""
    weight, size = data.relative_weight, max(PIECE_CELLS // data.width, 1)

    @np.errstate(over="ignore", invalid="ignore")
    def write(piece: tuple[Array, Array]) -> None:
        rows, out = piece
        np.subtract(dense_rows(data.X, rows), origin[:-1], out=out[:, :-2])
        out[:, -2], out[:, -1] = data.y[rows] - origin[-1], 1
        if weight is not None:
            out *= np.sqrt(weight[rows]).astype(data.dtype)[:, None]

    blocks = np.split(slab, np.cumsum([len(rows) for rows in folds[:-1]], dtype=np.int64))
    pieces = [
        (rows[span], block[span])
        for rows, block in zip(folds, blocks, strict=True)
        for span in row_spans(len(rows), size)
    ]
    threads.map(write, pieces)


def _add_products(device: Device, block: DeviceArray, total: DeviceArray) -> None:
    """Add block'block to the upper triangle of `total`. In C order, CuPy copies neither."""
    xp = device.xp
    if block.dtype == total.dtype:
        xp.cublas.syrk("T", block, out=total, beta=1.0)
    else:  # float32 would lose digits over many slabs
        total += xp.cublas.syrk("T", block, out=xp.zeros(total.shape, dtype=block.dtype))


@np.errstate(over="ignore", invalid="ignore")
def device_products(
    device: Device, data: Regression, origin: Array, threads: Threads
) -> DeviceArray:
    """Return each fold's B'B, (folds, columns + 2, columns + 2)."""
    xp, width = device.xp, data.width + 2
    size = min(max(DEVICE_SLAB_BYTES // (8 * width), 1), len(data.rows))
    parts = xp.zeros((len(data.folds), width, width))
    with Uploads(xp, size, width, data.dtype) as uploads:
        for span in row_spans(len(data.rows), size):
            rows = data.rows[span]
            ends = [rows[0], rows[-1] + 1]
            folds = [fold[slice(*np.searchsorted(fold, ends))] for fold in data.folds]
            slab = uploads.send(len(rows), partial(_fill, data, origin, threads, folds))
            first = 0
            for total, own in zip(parts, folds, strict=True):
                if len(own):
                    _add_products(device, slab[first : first + len(own)], total)
                first += len(own)
    for total in parts:
        total += xp.triu(total, 1).T
    return parts
