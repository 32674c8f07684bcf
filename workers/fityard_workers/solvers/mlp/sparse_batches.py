"""Batches of sparse rows, each of which names the columns that it touches."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fityard.data.arrays import Array
from fityard.data.blocks import Blocks
from fityard.data.compiled import kernel
from fityard.data.sparse import SparseRows
from fityard.features.standardize import ColumnScaling
from fityard_workers.backends.device import Device, DeviceArray


@dataclass(frozen=True)
class SparseBatch:
    """Scaled rows on a device: a dense part, and compressed sparse rows for the other columns.

    dense: (rows, centred columns). Centring has filled these columns, so BLAS multiplies them.
    indptr, indices, values: the other columns, with int64 positions and int32 columns.
    touched: (columns in use,) int32, each once. Those of `dense` come first, in their order.
    slots: like `indices`, but it gives each entry's column as a position in `touched`.
    """

    dense: DeviceArray
    indptr: DeviceArray
    indices: DeviceArray
    values: DeviceArray
    touched: DeviceArray
    slots: DeviceArray

    def __len__(self) -> int:
        return len(self.dense)


class SparseBatcher:
    """Scales sparse rows or blocks, and cuts them into batches of `size` rows."""

    def __init__(
        self, device: Device, X: SparseRows | Blocks, scaling: ColumnScaling, size: int, dtype: str
    ) -> None:
        self._device, self._X, self._size, self._dtype = device, X, size, dtype
        self._shift, self._factor = scaling.shift, scaling.factor
        self._centred = np.flatnonzero(scaling.shift)
        self._slot_of = np.full(X.width, -1, np.int32)
        self._always_touch(self._centred)

    def _always_touch(self, columns: Array) -> None:
        self._always = columns.astype(np.int32)
        self._slot_of[columns] = np.arange(len(columns))

    def touch_all(self) -> None:
        """From now on, count every column as touched by every batch."""
        self._always_touch(np.append(self._centred, np.flatnonzero(self._shift == 0)))

    @property
    def cells_a_row(self) -> int:
        """About how many numbers a row takes in a batch."""
        return int(4 * self._X.entries / len(self._X) + len(self._always) / self._size) + 1

    def batches(self, rows: Array) -> Iterator[SparseBatch]:
        """Yield the batches of a slab of `rows`, which crosses to the device at once."""
        if isinstance(self._X, Blocks):
            X, rows = self._X.sparse(rows), np.arange(len(rows))
            most = X.entries
        else:
            X = self._X
            most = int((X.indptr[rows + 1] - X.indptr[rows]).sum())
        dense = np.empty((len(rows), len(self._centred)), self._dtype)
        dense[:] = -self._shift[self._centred] * self._factor[self._centred]
        indptr = np.empty(len(rows) + 1, np.int64)
        indices, values = np.empty(most, np.int32), np.empty(most, self._dtype)
        scaling = self._shift, self._factor, self._slot_of
        used = _split(*X.arrays, rows, *scaling, dense, indptr, indices, values)
        indices, values = indices[:used], values[:used]
        cuts, touched, slots = _list_touched(
            indptr, indices, self._size, self._always, self._slot_of
        )
        on_host = dense, indptr, indices, values, touched, slots
        dense, indptr, indices, values, touched, slots = map(self._device.xp.asarray, on_host)
        for batch, first in enumerate(range(0, len(rows), self._size)):
            stop = first + self._size
            columns = touched[cuts[batch] : cuts[batch + 1]]
            yield SparseBatch(
                dense[first:stop], indptr[first : stop + 1], indices, values, columns, slots
            )


@kernel
def _split(
    source_indptr: Array,
    source_indices: Array,
    source_values: Array | None,
    rows: Array,
    shift: Array,
    factor: Array,
    slot_of: Array,
    dense: Array,
    indptr: Array,
    indices: Array,
    values: Array,
) -> int:
    """Scale the CSR `rows` into the last four arrays. Return how many entries stayed sparse.

    A centred column goes to the column `slot_of[column]` of `dense`, which holds scaled zeros.
    """
    used = indptr[0] = 0
    for position, row in enumerate(rows):
        for entry in range(source_indptr[row], source_indptr[row + 1]):
            column = source_indices[entry]
            value = 1.0 if source_values is None else source_values[entry]
            scaled = (value - shift[column]) * factor[column]
            if shift[column] != 0:
                dense[position, slot_of[column]] = scaled
            else:
                indices[used], values[used] = column, scaled
                used += 1
        indptr[position + 1] = used
    return used


@kernel
def _list_touched(
    indptr: Array, indices: Array, size: int, always: Array, slot_of: Array
) -> tuple[Array, Array, Array]:
    """Return `cuts`, `touched` and `slots`. Batch b touches `touched[cuts[b]:cuts[b + 1]]`.

    A batch has `size` of the CSR rows, and its list starts with the columns `always`. `slot_of` is
    (columns,): their positions, and -1 for any other column. It is left as it was found.
    """
    rows = len(indptr) - 1
    batches = (rows + size - 1) // size
    cuts = np.zeros(batches + 1, np.int64)
    touched = np.empty(batches * len(always) + len(indices), np.int32)
    slots = np.empty(len(indices), np.int32)
    for batch in range(batches):
        columns, count = touched[cuts[batch] :], len(always)
        for slot in range(count):
            columns[slot] = always[slot]
        for entry in range(indptr[batch * size], indptr[min((batch + 1) * size, rows)]):
            column = indices[entry]
            if slot_of[column] < 0:
                slot_of[column], columns[count] = count, column
                count += 1
            slots[entry] = slot_of[column]
        for slot in range(len(always), count):
            slot_of[columns[slot]] = -1
        cuts[batch + 1] = cuts[batch] + count
    return cuts, touched[: cuts[-1]], slots
