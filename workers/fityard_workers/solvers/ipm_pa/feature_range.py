"""Weights that are sharded by feature: the range that one task owns."""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel


class FeatureRange:
    """The mixed weights of some consecutive columns, their mean, and this round's change.

    All are (columns, outputs), and `levels` is (columns,). Methods number the columns from 0.
    """

    def __init__(self, mixed: Array, mean: Array | None, levels: Array) -> None:
        self.mixed, self.mean, self.levels = mixed, mean, levels
        self.change = np.zeros_like(mixed)

    def add(self, columns: Array, learnt: Array) -> None:
        """Add one shard's change. Shards must come in their order, as in `mixing.mix`."""
        _add_change(self.change, self.mixed, columns, learnt)

    def mix(self, gains: Array) -> None:
        """Finish what `mixing.mix` does. `gains` is (levels,)."""
        _apply_change(self.change, self.mixed, self.levels, gains)


@kernel
def _add_change(change: Array, mixed: Array, columns: Array, learnt: Array) -> None:
    for position, column in enumerate(columns):
        for output in range(mixed.shape[1]):
            change[column, output] += learnt[position, output] - mixed[column, output]


@kernel
def _apply_change(change: Array, mixed: Array, levels: Array, gains: Array) -> None:
    for column in range(len(mixed)):
        for output in range(mixed.shape[1]):
            mixed[column, output] += change[column, output] * gains[levels[column]]
            change[column, output] = 0
