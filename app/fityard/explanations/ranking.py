"""Keeping each row's largest effects."""

import numpy as np

from fityard.data.arrays import Array, frozen
from fityard.data.compiled import lean_kernel
from fityard.explanations.columns import NOWHERE, Parts

U = np.uint64
MOST_BY_PASSES = 16
SIZE_BITS = (1 << 63) - 1  # all of a float64 but its sign


def rank(parts: Parts, fixed: Array, positions: Array, effects: Array) -> None:
    """Fill the two (rows, k) arrays with the columns and the effects that are largest in size.

    `fixed` has the columns of the first slots. A row with fewer ends in NOWHERE and 0. Of equal
    effects, that of the earlier slot comes first.
    """
    fixed = fixed.astype(np.int32)
    if positions.shape[1] <= MOST_BY_PASSES:
        values = frozen(parts.effects)
        _select(values, values.view(np.int64), fixed, frozen(parts.others), positions, effects)
        return
    columns = np.hstack([np.broadcast_to(fixed, (len(effects), len(fixed))), parts.others])
    sizes = np.where(columns == NOWHERE, -1, np.abs(parts.effects))
    order = np.argsort(-sizes, axis=1, kind="stable")[:, : positions.shape[1]]
    positions[:], effects[:] = NOWHERE, 0
    positions[:, : order.shape[1]] = np.take_along_axis(columns, order, axis=1)
    effects[:, : order.shape[1]] = np.take_along_axis(parts.effects, order, axis=1) + 0.0


@lean_kernel
def _select(
    values: Array, bits: Array, fixed: Array, others: Array, positions: Array, effects: Array
) -> None:
    """Do what `rank` does, by passes over a row that each find the next three.

    Sizes have the order of their bits. With its slot in the last of those, a value is one integer,
    which needs no branch to compare. Branches would be mispredicted at almost every value.
    """
    most, slots, mask = positions.shape[1], values.shape[1], 1
    while mask < slots:
        mask = 2 * mask + 1
    for row in range(U(len(values))):
        count = slots
        while count > len(fixed) and others[row, count - 1 - len(fixed)] == NOWHERE:
            count -= 1
        first = second = third = -1
        ceiling = SIZE_BITS
        for place in range(most):
            if place >= count:
                positions[row, place], effects[row, place] = NOWHERE, 0.0
                continue
            if first < 0:
                for slot in range(count):
                    key = (bits[row, U(slot)] & SIZE_BITS | mask) - slot
                    key = key if key <= ceiling else -1
                    third = max(third, min(second, key))
                    second = max(second, min(first, key))
                    first = max(first, key)
            slot, ceiling = mask - (first & mask), first - 1
            first, second, third = second, third, -1
            value, at = values[row, U(slot)] + 0.0, place  # never -0.0
            while at and abs(effects[row, at - 1]) < abs(value):  # they differ in the last bits
                positions[row, at], effects[row, at] = positions[row, at - 1], effects[row, at - 1]
                at -= 1
            column = fixed[slot] if slot < len(fixed) else others[row, slot - len(fixed)]
            positions[row, at], effects[row, at] = column, value
