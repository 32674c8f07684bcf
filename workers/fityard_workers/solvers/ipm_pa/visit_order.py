"""Any stretch of an epoch's order of rows, without forming the rest of that order."""

import numpy as np

from fityard.data.arrays import Array, scratch_array
from fityard.data.compiled import kernel
from fityard_workers.backends.intrinsics import random_bits
from fityard_workers.solvers.ipm_pa.kernels import BLOCK_ROWS, WINDOW_BLOCKS, shuffled_blocks
from fityard_workers.solvers.visits import Visits

U = np.uint64
WINDOW_ROWS = WINDOW_BLOCKS * BLOCK_ROWS


class VisitOrder:
    """The order of `shards.Shards`, as positions among the training rows.

    An epoch has `count` visits. `visits` is None if they are each row once.
    """

    def __init__(self, count: int, visits: Visits | None, shuffle: bool, seed: int) -> None:
        self._count, self._visits, self._shuffle, self._seed = count, visits, shuffle, seed
        self._visited = None if visits is None else scratch_array(count, np.int64)

    def begin(self, epoch: int) -> None:
        """Draw an epoch's visits, and its order of blocks."""
        if self._visits is not None and self._visited is not None:
            self._visits.fill(self._visited, epoch)
        self._blocks, key = shuffled_blocks(self._count, self._seed, epoch)
        self._key = U(key)

    def __getitem__(self, part: slice) -> Array:
        if self._shuffle:
            first, stop = part.start // WINDOW_ROWS, -(-part.stop // WINDOW_ROWS)
            windows = _shuffled_windows(self._count, self._blocks, self._key, first, stop)
            order: Array = windows[part.start - first * WINDOW_ROWS :][: part.stop - part.start]
        else:
            order = np.arange(part.start, part.stop)
        return order if self._visited is None else self._visited[order]


@kernel
def _shuffled_windows(count: int, blocks: Array, key: U, first: int, stop: int) -> Array:
    """Return windows first..stop-1 of what `kernels.shuffle_windows` makes of 0..count-1."""
    order, skipped = np.zeros((stop - first) * WINDOW_ROWS, np.int64), first * WINDOW_ROWS
    for window in range(first, stop):
        start = at = window * WINDOW_ROWS
        for block in blocks[window * WINDOW_BLOCKS : (window + 1) * WINDOW_BLOCKS]:
            for row in range(block * BLOCK_ROWS, min((block + 1) * BLOCK_ROWS, count)):
                bits = random_bits(key, U(at)) >> U(32)
                other = start + np.int64((bits * U(at - start + 1)) >> U(32))
                order[at - skipped] = order[other - skipped]
                order[other - skipped] = row
                at += 1
    return order
