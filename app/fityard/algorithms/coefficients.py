"""Picking the coefficients that a summary shows."""

import numpy as np

from fityard.data.arrays import Array


def largest(values: Array, count: int) -> list[int]:
    """Return the positions of up to `count` non-zero values, in falling order of absolute value.

    values: (n,). Of equal values, the earlier comes first.
    """
    sizes = np.abs(values)
    least = np.partition(sizes, -count)[-count] if len(sizes) > count else 0
    chosen = np.flatnonzero(sizes >= least) if least else np.flatnonzero(sizes)
    positions: list[int] = chosen[np.argsort(-sizes[chosen], kind="stable")[:count]].tolist()
    return positions
