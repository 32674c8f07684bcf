"""Keeping each row's largest effects."""

import numpy as np

from fityard.data.arrays import Array, frozen
from fityard.data.compiled import kernel
from fityard.explanations.columns import NOWHERE, Parts

U = np.uint64
MOST_BY_INSERTION = 32


def rank(parts: Parts, fixed: Array, positions: Array, effects: Array) -> None:
    """Fill the two (rows, k) arrays with the columns and the effects that are largest in size.

    `fixed` has the columns of the first slots. A row with fewer ends in NOWHERE and 0. Of equal
    effects, that of the earlier slot comes first.
    """
    fixed = fixed.astype(np.int32)
    if positions.shape[1] <= MOST_BY_INSERTION:
        _insert(frozen(parts.effects), fixed, frozen(parts.others), positions, effects)
        return
    columns = np.hstack([np.broadcast_to(fixed, (len(effects), len(fixed))), parts.others])
    sizes = np.where(columns == NOWHERE, -1, np.abs(parts.effects))
    order = np.argsort(-sizes, axis=1, kind="stable")[:, : positions.shape[1]]
    positions[:], effects[:] = NOWHERE, 0
    positions[:, : order.shape[1]] = np.take_along_axis(columns, order, axis=1)
    effects[:, : order.shape[1]] = np.take_along_axis(parts.effects, order, axis=1) + 0.0


@kernel
def _insert(values: Array, fixed: Array, others: Array, positions: Array, effects: Array) -> None:
    """Do what `rank` does by insertion. Most values are turned away by one comparison."""
    most = positions.shape[1]
    for row in range(len(values) if most else 0):
        positions[row], effects[row] = NOWHERE, 0.0
        kept, least = 0, -1.0
        for slot in range(values.shape[1]):
            value = values[U(row), U(slot)]
            if abs(value) <= least:
                continue
            column = fixed[slot] if slot < len(fixed) else others[row, slot - len(fixed)]
            if column == NOWHERE:
                continue
            place = min(kept, most - 1)
            while place and abs(effects[row, place - 1]) < abs(value):
                positions[row, place] = positions[row, place - 1]
                effects[row, place] = effects[row, place - 1]
                place -= 1
            positions[row, place], effects[row, place] = column, value + 0.0  # never -0.0
            kept += 1
            if kept >= most:
                least = abs(effects[row, most - 1])
