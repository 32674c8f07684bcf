"""The elementwise parts of an interior-point step.

`slack` is (lam − v, lam + v) and `z` holds their multipliers, with Dx = z[0] − z[1]. A step aims at
z·slack = mu, and moves z by `aim` ± z·dv/slack. Those three arrays are (2, m), where m is the
length of Dx. `q` and `c`, which define the system in `smoother`, and its solution `dv` are (m,).

Source: Mehrotra, "On the Implementation of a Primal-Dual Interior Point Method" (1992).
"""

from fityard.data.arrays import Array
from fityard.data.compiled import kernel

# Where the predictor overshoots a bound many times over, its second-order term is far too large,
# and that one entry would cut the step short for all. A longer signal has more of such entries.
MOST_SECOND_ORDER = 8.0
MOST_CENTRING = 0.2  # mu, as a share of the mean complementarity


@kernel
def predictor(z: Array, slack: Array, q: Array, c: Array) -> None:
    """Fill `q` and `c` for the step that aims at mu = 0."""
    for t in range(len(q)):
        q[t] = z[0, t] / slack[0, t] + z[1, t] / slack[1, t]
        c[t] = z[1, t] - z[0, t]


@kernel
def centring(z: Array, slack: Array, dv: Array) -> float:
    """Return Mehrotra's mu, which is smaller the further the predictor's `dv` can go."""
    worst, now, curvature = 1.0, 0.0, 0.0
    for t in range(len(dv)):
        up, down = dv[t] / slack[0, t], -dv[t] / slack[1, t]
        worst = max(worst, max(max(up, 1.0 - up), max(down, 1.0 - down)))
        above, below = z[0, t] * slack[0, t], z[1, t] * slack[1, t]
        now += above + below
        curvature += above * up * (1.0 - up) + below * down * (1.0 - down)
    step = 1.0 / worst
    share = (1.0 - step + step * step * curvature / now) ** 3
    return min(share, MOST_CENTRING) * now / (2 * len(dv))


@kernel
def corrector(z: Array, slack: Array, dv: Array, mu: float, aim: Array, c: Array) -> None:
    """Fill `aim` and `c` for the step to `mu`, less the predictor's second-order term."""
    for t in range(len(dv)):
        above, below = 1.0 / slack[0, t], 1.0 / slack[1, t]
        up, down = dv[t] * above, -dv[t] * below
        aim[0, t] = mu * above - z[0, t] * (1.0 + max(up * (1.0 - up), -MOST_SECOND_ORDER))
        aim[1, t] = mu * below - z[1, t] * (1.0 + max(down * (1.0 - down), -MOST_SECOND_ORDER))
        c[t] = aim[0, t] - aim[1, t]


@kernel
def longest_step(z: Array, slack: Array, dv: Array, aim: Array) -> float:
    """Turn `aim` into the change of z, and return the step at which a z or a slack reaches 0."""
    worst = 1e-9
    for t in range(len(dv)):
        up, down = dv[t] / slack[0, t], -dv[t] / slack[1, t]
        aim[0, t] += z[0, t] * up
        aim[1, t] += z[1, t] * down
        worst = max(worst, max(max(up, down), max(-aim[0, t] / z[0, t], -aim[1, t] / z[1, t])))
    return 1.0 / worst


@kernel
def advance(z: Array, slack: Array, dz: Array, dv: Array, step: float, signs: Array) -> None:
    """Take the step, and guess the sign of each knot.

    At a knot the slack falls faster than its multiplier (Tapia's indicator), whatever the scale.
    """
    for t in range(len(dv)):
        side = 0 if slack[0, t] < slack[1, t] else 1
        sign = 1 - 2 * side
        closing = sign * dv[t] * z[side, t] > -dz[side, t] * slack[side, t]
        signs[t] = sign if closing and slack[side, t] < 0.01 * slack[1 - side, t] else 0
        z[0, t] += step * dz[0, t]
        z[1, t] += step * dz[1, t]
        slack[0, t] -= step * dv[t]
        slack[1, t] += step * dv[t]


@kernel
def add_scaled(target: Array, change: Array, step: float) -> None:
    """Add `step` × `change` to `target`, without a temporary array."""
    for t in range(len(target)):
        target[t] += step * change[t]
