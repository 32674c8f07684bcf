"""Updating only those rows of the first layer that a batch touches.

A row whose column is not in a batch has no gradient, yet an optimiser would go on moving it by its
momentum, and would let its moments fade. Both are geometric series. So the row is left alone, and
`catch_up` takes all of its skipped steps at once when a batch needs it, or when the epoch ends.
Without weight decay, that gives the weights of the ordinary update, except that Adam's epsilon
fades along with the moments, from its value in the first skipped step.

Weight decay has no such closed form. The decay of n skipped steps is one implicit step,
w /= 1 + n × size × decay, where `size` is how far the optimiser moves that weight for a unit of
steady gradient, halfway through those steps. For a slight decay that approximates the n
steps, and a strong one cannot overshoot zero.

kernels.cu has the GPU's twins of both kernels.
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import inline, lean_kernel
from fityard_workers.solvers.mlp.kernels import (
    ROWS_AHEAD,
    adadelta,
    adam,
    flushed,
    prefetch_row,
    sgd,
)

U = np.uint64
RULES = {"adam": 0, "adadelta": 1, "sgd": 2}
ADAM, ADADELTA, SGD = RULES.values()
# The columns of `series`. The first three go by a number of skipped steps, the others by a step.
FIRST_LEFT, SECOND_LEFT, MOVE_LEFT, COAST, EPSILON = range(5)
NEGLIGIBLE = 1e-15
SERIES_STEPS, COAST_STEPS = 35_000, 350  # after these, 0.999 and 0.9 to their power are negligible


def series(name: str, first: float, second: float, epsilon: float) -> Array:
    """Return the (SERIES_STEPS, 5) table of an optimiser. Its last line stands for all later ones.

    Line n has the shares that n steps without a gradient leave of each moment, and of the move
    that a step makes. Line t also has COAST, the sum of all such moves after step t for a rate and
    moments of 1, and the EPSILON of step t + 1.
    """
    steps = np.arange(SERIES_STEPS + COAST_STEPS)
    fade, correction, root = first, np.ones(len(steps)), np.ones(len(steps))
    if name == "adam":
        fade, root = first / np.sqrt(second), np.sqrt(1 - second ** (steps + 1))
        correction = root / (1 - first ** (steps + 1))
    left = np.array([first, second, fade]) ** steps[:SERIES_STEPS, None]
    left[left < NEGLIGIBLE] = 0  # or their products would be subnormal, and slow
    coast = np.correlate(correction, fade ** steps[1 : COAST_STEPS + 1])
    return np.column_stack([left, coast[:SERIES_STEPS], epsilon * root[:SERIES_STEPS]])


@lean_kernel
def catch_up(
    rule: int,
    w: Array,
    first: Array,
    second: Array,
    rows: Array,
    updated: Array,
    table: Array,
    step: int,
    k: Array,
) -> None:
    """Take the steps that `rows` have skipped, up to and including `step`.

    w and the two moments are (columns, units); SGD's second is empty. `updated` is (columns,): the
    last step that each row has had. `table` is from `series`. `k` holds the learning rate, the
    weight decay, 1, and the least size that is kept.
    """
    real, end = w.dtype.type, len(table) - 1
    rate, decay, one, tiny = k
    coast_after = table[min(step, end), COAST]
    correction = real(np.sqrt(1 - table[min(step, end), SECOND_LEFT]))  # Adam's, for its `second`
    for slot in range(len(rows)):
        if slot + ROWS_AHEAD < len(rows):
            _prefetch_state(w, first, second, rows[slot + ROWS_AHEAD])
        row = U(rows[slot])
        skipped = step - updated[row]
        if skipped == 0:
            continue
        gap, since = min(skipped, end), min(updated[row], end)
        keep_first, keep_second = real(table[gap, FIRST_LEFT]), real(table[gap, SECOND_LEFT])
        coast = real(table[since, COAST] - table[gap, MOVE_LEFT] * coast_after)
        epsilon, owed = real(table[since, EPSILON]), real(skipped) * rate * decay
        units = U(w.shape[1])
        halfway = np.sqrt(keep_second)
        if rule == ADAM:
            for j in range(units):
                w[row, j] -= rate * coast * first[row, j] / (np.sqrt(second[row, j]) + epsilon)
            if decay > 0:
                for j in range(units):  # the decay is a gradient too, so it feeds the moment
                    pull = decay * w[row, j]
                    square = halfway * second[row, j] + (one - halfway) * pull * pull
                    size = correction / (np.sqrt(square) + epsilon)
                    w[row, j] = flushed(w[row, j] / (one + owed * size), tiny)
        elif rule == ADADELTA:
            if decay > 0:
                for j in range(units):
                    moves, square = halfway * first[row, j], halfway * second[row, j]
                    size = np.sqrt((moves + epsilon) / (square + epsilon))
                    w[row, j] = flushed(w[row, j] / (one + owed * size), tiny)
        else:  # a gradient moves a weight once, and then again as it coasts
            shrink = one / (one + owed * (one + real(coast_after)))
            for j in range(units):
                w[row, j] = flushed((w[row, j] + coast * first[row, j]) * shrink, tiny)
        for j in range(units):
            first[row, j] = flushed(keep_first * first[row, j], tiny)
        if rule != SGD:
            for j in range(units):
                second[row, j] = flushed(keep_second * second[row, j], tiny)


@inline
def _prefetch_state(w: Array, first: Array, second: Array, row: int) -> None:
    """Start loading a row, since the rows of a wide layer are rarely in the cache."""
    prefetch_row(w, row)
    prefetch_row(first, row)
    if len(second):
        prefetch_row(second, row)


@lean_kernel
def update_rows(
    rule: int,
    w: Array,
    g: Array,
    first: Array,
    second: Array,
    rows: Array,
    updated: Array,
    step: int,
    k: Array,
) -> None:
    """Give `rows` the ordinary step number `step`, and note that in `updated`.

    `g` is (len(rows), units), `k` is as in kernels.py, and the other arrays are as in `catch_up`.
    """
    for slot in range(len(rows)):
        if slot + ROWS_AHEAD < len(rows):
            _prefetch_state(w, first, second, rows[slot + ROWS_AHEAD])
        row = rows[slot]
        if rule == ADAM:
            adam(w[row], g[slot], first[row], second[row], k)
        elif rule == ADADELTA:
            adadelta(w[row], g[slot], first[row], second[row], k)
        else:
            sgd(w[row], g[slot], first[row], first[row], k)
        updated[row] = step
