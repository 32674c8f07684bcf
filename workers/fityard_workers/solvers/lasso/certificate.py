"""The elastic net's objective and duality gap, for NumPy or CuPy and along the last axis.

The objective is |y - Xw|² / 2n + l1 |w|₁ + l2 |w|² / 2, and `correlation` is X'(y - Xw) / n.
"""

from typing import Any, NamedTuple

from fityard_workers.backends.device import DeviceArray


class Penalty(NamedTuple):
    l1: DeviceArray
    l2: DeviceArray


def certify(
    xp: Any, w: DeviceArray, correlation: DeviceArray, xty: DeviceArray, yty: Any, penalty: Penalty
) -> tuple[DeviceArray, DeviceArray]:
    """Return the objective, and a bound on how far it lies above the minimum.

    The dual point is the residual, shrunk until it is feasible; the ridge counts as further rows.
    """
    l1, l2 = penalty
    ry = yty - (xty * w).sum(axis=-1)
    pull = correlation - xp.asarray(l2)[..., None] * w
    rr = xp.maximum(ry - (pull * w).sum(axis=-1), 0)
    objective = rr / 2 + l1 * xp.abs(w).sum(axis=-1)
    shrink = l1 / xp.maximum(l1, xp.abs(pull).max(axis=-1))
    return objective, xp.maximum(objective - shrink * ry + shrink**2 * rr / 2, 0)
