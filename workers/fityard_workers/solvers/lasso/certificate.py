"""The elastic net's objective and duality gap, for NumPy or CuPy and along the last axis.

The objective is |y - Xw|² / 2n + l1 |w|₁ + l2 |w|² / 2, and `correlation` is X'(y - Xw) / n.
"""

from typing import Any, NamedTuple

from fityard_workers.backends.device import DeviceArray


class Penalty(NamedTuple):
    """The weights of |w|₁ and of |w|² / 2: two numbers, or two arrays of shape (penalties,)."""

    l1: DeviceArray
    l2: DeviceArray


def certify(
    xp: Any, w: DeviceArray, correlation: DeviceArray, xty: DeviceArray, yty: Any, penalty: Penalty
) -> tuple[DeviceArray, DeviceArray]:
    """Return the objective, and the duality gap, which bounds its distance from the minimum.

    `w` and `correlation` are (..., penalties, columns), and `xty` = X'y / n broadcasts against
    them. `yty` = y'y / n broadcasts against the results, which are (..., penalties).

    The ridge counts as further rows of X, which makes the problem a plain Lasso. Its dual point is
    the residual r, shrunk until it is feasible. Below, `ry` is r'y / n and `rr` is r'r / n.
    """
    l1, l2 = penalty
    ry = yty - (xty * w).sum(axis=-1)
    downhill = correlation - xp.asarray(l2)[..., None] * w
    rr = xp.maximum(ry - (downhill * w).sum(axis=-1), 0)
    objective = rr / 2 + l1 * xp.abs(w).sum(axis=-1)
    shrink = l1 / xp.maximum(l1, xp.abs(downhill).max(axis=-1))
    return objective, xp.maximum(objective - shrink * ry + shrink**2 * rr / 2, 0)
