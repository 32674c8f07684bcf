"""Scaled batches on the device. Rows come from the map a slab at a time."""

from collections.abc import Iterator

import numpy as np

from fityard.data.arrays import Array, frozen, row_spans
from fityard.data.blocks import Blocks
from fityard.data.matrix import Encoded
from fityard.features.rows import dense_piece
from fityard.features.standardize import scaling_of
from fityard_workers.backends.device import Device, DeviceArray
from fityard_workers.solvers.mlp.kernels import scaled_rows
from fityard_workers.solvers.mlp.scaling import EarlierNetwork, kept_scaling
from fityard_workers.solvers.mlp.sparse_batches import SparseBatch, SparseBatcher

HOST_SLAB_CELLS, DEVICE_SLAB_CELLS = 1 << 17, 1 << 24
HOST_RESIDENT_BYTES = 1 << 26  # beyond this, scaling rows again is as fast as fetching a copy
DENSE_FROM_SHARE = 1 / 4  # of a sparse matrix's cells; from here BLAS wins, zeros and all
Batch = tuple[DeviceArray | SparseBatch, DeviceArray]


class Batches:
    """The training rows, standardised and cut into batches of `size` rows.

    A batch is a pair. Its inputs are (size, columns), dense or a `SparseBatch`. Its targets are
    (size,) class numbers or (size, targets) scaled values.
    """

    def __init__(
        self,
        device: Device,
        X: Encoded,
        y: Array,
        rows: Array,
        size: int,
        dtype: str,
        init: EarlierNetwork | None = None,
    ) -> None:
        """y holds the codes of classes as integers, or one or several targets as floats."""
        self._device, self._rows, self._size, self._dtype = device, rows, size, dtype
        if isinstance(X, Blocks) and X.only_numbers:
            X = X.numbers
        self._X = frozen(X) if isinstance(X, np.ndarray) else X
        self._y = frozen(y.reshape(len(y), -1)) if y.dtype.kind == "f" else y
        self.inputs = scaling_of(X, rows)
        self.targets = scaling_of(self._y, rows, centre_all=True) if y.dtype.kind == "f" else None
        if init is not None:
            self.inputs = kept_scaling(self.inputs, init.input_scaling, init.layers[0][0])
            if self.targets is not None:
                self.targets = kept_scaling(self.targets, init.target_scaling, init.layers[-1][0].T)
        self._factor = self.inputs.factor
        width = len(self._factor)
        entries = width if isinstance(X, np.ndarray) else X.entries / len(X)
        self.sparse: SparseBatcher | None = None
        if not isinstance(X, np.ndarray) and entries < DENSE_FROM_SHARE * width:
            self.sparse = SparseBatcher(device, X, self.inputs, size, dtype)
        self._resident: tuple[DeviceArray, DeviceArray] | None = None

    @property
    def _cells_a_row(self) -> int:
        inputs = self.sparse.cells_a_row if self.sparse else len(self._factor)
        return inputs + int(self._y[0].size)

    @property
    def _slab_rows(self) -> int:
        most = HOST_SLAB_CELLS if self._device.is_host else DEVICE_SLAB_CELLS
        return self._size * max(1, most // (self._cells_a_row * self._size))

    @property
    def slab_bytes(self) -> int:
        rows = min(self._slab_rows, len(self._rows))
        return rows * self._cells_a_row * np.dtype(self._dtype).itemsize

    def keep_resident(self) -> None:
        """Scale dense rows once and keep them, if they take at most half of the free memory."""
        xp, count, width = self._device.xp, len(self._rows), len(self._factor)
        free = HOST_RESIDENT_BYTES if self._device.is_host else xp.cuda.runtime.memGetInfo()[0]
        needed = count * (width + self._y[0].size) * np.dtype(self._dtype).itemsize
        if not self.sparse and 2 * (needed + self.slab_bytes) <= free:
            X = xp.empty((count, width), dtype=self._dtype)
            for span in row_spans(count, self._slab_rows):
                X[span] = self._inputs_of(self._rows[span])
            self._resident = X, self._targets_of(self._rows)

    def in_order(self, order: Array) -> Iterator[Batch]:
        """Yield all batches. `order` holds positions among the training rows."""
        for span in row_spans(len(order), self._slab_rows):
            if self.sparse:
                rows = self._rows[order[span]]
                yield from zip(
                    self.sparse.batches(rows), self._cut(self._targets_of(rows)), strict=True
                )
            else:
                X, y = self._dense_slab(order[span])
                yield from zip(self._cut(X), self._cut(y), strict=True)

    def _cut(self, slab: DeviceArray) -> Iterator[DeviceArray]:
        return (slab[first : first + self._size] for first in range(0, len(slab), self._size))

    def _dense_slab(self, places: Array) -> Batch:
        if self._resident is None:
            rows = self._rows[places]
            return self._inputs_of(rows), self._targets_of(rows)
        chosen = self._device.xp.asarray(places)
        return self._resident[0].take(chosen, axis=0), self._resident[1].take(chosen, axis=0)

    def _dense(self, X: Array, rows: Array, shift: Array, factor: Array) -> DeviceArray:
        out = np.empty((len(rows), len(shift)), self._dtype)
        scaled_rows(X, rows, shift, factor, out)
        return self._device.xp.asarray(out)

    def _targets_of(self, rows: Array) -> DeviceArray:
        if self.targets is None:
            return self._device.xp.asarray(self._y[rows], dtype=np.int64)
        return self._dense(self._y, rows, self.targets.shift, self.targets.factor)

    def _inputs_of(self, rows: Array) -> DeviceArray:
        if isinstance(self._X, np.ndarray):
            X = self._X
        else:
            X, rows = frozen(dense_piece(self._X, rows)), np.arange(len(rows))
        return self._dense(X, rows, self.inputs.shift, self._factor)
