"""Cutting rows into two sides or into folds: at random, by groups, or in the order of time.

`rows` are always ascending positions in a dataset, and so is every part that comes back. A job's
own split and the inner ones of a fit both come from here.
"""

import numpy as np

from fityard.data.arrays import Array, positions_of, row_spans, taken
from fityard.data.compiled import kernel
from fityard.evaluation.keys import scrambled
from fityard.features.examples import Dependence


def hold_out(
    rows: Array, count: int, seed: int, dependence: Dependence, classes: Array | None = None
) -> tuple[Array, Array]:
    """Return the training rows, and as near `count` held-out ones as `dependence` allows.

    `classes` is (all rows,). Among independent rows, each class gives its share. Nothing is held
    out of a single group or a single moment.
    """
    if dependence.times is not None:
        times = taken(dependence.times, rows)
        cuts = _cuts(times, np.array([len(rows) - count]))
        held = times >= (cuts[0] if len(cuts) else np.inf)
    elif dependence.groups is not None:
        members, sizes = _groups(taken(dependence.groups, rows), seed)
        held = _nearest_total(sizes, count)[members]
    else:
        strata = np.zeros(len(rows), np.int32) if classes is None else taken(classes, rows)
        training, held_out = split(strata, count, seed)
        if rows[-1] == len(rows) - 1:  # the positions are the rows themselves
            return training, held_out
        return taken(rows, training), taken(rows, held_out)
    return chosen(rows, ~held), chosen(rows, held)


def deal(
    rows: Array, count: int, seed: int, dependence: Dependence, classes: Array | None = None
) -> list[Array]:
    """Cut `rows` into `count` parts of near-equal size, or fewer if `dependence` allows no more.

    With times, each part is later than the one before. Among independent rows, every part gets its
    share of each of the `classes`, which is (all rows,).
    """
    if dependence.times is not None:
        times = taken(dependence.times, rows)
        cuts = _cuts(times, np.arange(1, count) * len(rows) / count)
        parts = np.searchsorted(cuts, times, "right")
    elif dependence.groups is not None:
        members, sizes = _groups(taken(dependence.groups, rows), seed)
        parts = _balanced(sizes, np.argsort(-sizes, kind="stable"), count)[members]
    else:
        order = np.random.default_rng([seed, 3]).permutation(len(rows))
        if classes is not None:
            order = order[np.argsort(classes[rows[order]], kind="stable")]
        parts = np.empty(len(rows), np.int64)
        parts[order] = np.arange(len(rows)) % count
    dealt = (chosen(rows, parts == part) for part in range(count))
    return [part for part in dealt if len(part)]


def chosen(rows: Array, wanted: Array) -> Array:
    """Return those of `rows` where the (len(rows),) booleans are true, as a scratch array."""
    return taken(rows, positions_of(wanted))


def _cuts(times: Array, positions: Array) -> Array:
    """Return the distinct times that have nearest to `positions` rows before them, ascending.

    A part starts at such a time, so rows of the same time are never parted. There is one cut for
    each position as long as the times suffice.
    """
    values, sizes = np.unique(times, return_counts=True)
    before = np.cumsum(sizes)[:-1]  # the rows before each time but the first
    places: list[int] = []
    for position in positions[: len(before)]:
        first = places[-1] + 1 if places else 0
        # Each of the cuts that follow needs a time of its own.
        stop = len(before) - (min(len(positions), len(before)) - len(places) - 1)
        places.append(first + int(np.abs(before[first:stop] - position).argmin()))
    cuts: Array = values[1:][places]
    return cuts


def _groups(groups: Array, seed: int) -> tuple[Array, Array]:
    """Number the groups in an order that the seed decides. Return each row's, and their sizes."""
    _, members, sizes = np.unique(scrambled(groups, seed), return_inverse=True, return_counts=True)
    return members, sizes


@kernel
def _nearest_total(sizes: Array, count: int) -> Array:
    """Take each group in turn if it brings the total nearer to `count`, and leave at least one.

    If none does, the smallest is taken. Returns (groups,) booleans.
    """
    held = np.zeros(len(sizes), np.bool_)
    total, everything = 0, sizes.sum()
    for group in range(len(sizes)):
        if 2 * total + sizes[group] <= 2 * count and total + sizes[group] < everything:
            held[group] = True
            total += sizes[group]
    if total == 0 and len(sizes) > 1:
        held[sizes.argmin()] = True
    return held


@kernel
def _balanced(sizes: Array, order: Array, count: int) -> Array:
    """Give each group, in `order`, to the part that has the fewest rows so far."""
    totals, parts = np.zeros(count, np.int64), np.empty(len(sizes), np.int64)
    for group in order:
        parts[group] = totals.argmin()
        totals[parts[group]] += sizes[group]
    return parts


def split(strata: Array, count: int, seed: int) -> tuple[Array, Array]:
    """Return the ascending positions of the training rows and of about `count` held-out rows.

    `strata` is (rows,), each row's group, counted from 0. Each group gives its share, rounded by
    the largest remainders, and keeps at least one row for training.
    """
    groups = int(strata.max()) + 1
    pieces = (np.bincount(strata[span], minlength=groups) for span in row_spans(len(strata)))
    sizes = sum(pieces, np.zeros(groups, np.int64))
    exact = sizes * (count / len(strata))
    room = np.maximum(sizes - 1, 0)
    quotas = np.minimum(exact.astype(np.int64), room)
    by_remainder = np.argsort(quotas - exact, kind="stable")
    can_give = by_remainder[quotas[by_remainder] < room[by_remainder]]
    quotas[can_give[: count - quotas.sum()]] += 1

    # Each group draws the ranks of its held-out members. The groups lie in turn in `drawn`.
    random = np.random.default_rng([seed, 1])
    starts = np.cumsum(sizes) - sizes
    drawn = np.zeros(len(strata), np.bool_)
    for start, size, quota in zip(starts, sizes, quotas, strict=True):
        drawn[start + random.choice(size, quota, replace=False, shuffle=False)] = True
    held = _in_row_order(drawn, strata.astype(np.int32, copy=False), starts)
    return positions_of(~held), positions_of(held)


@kernel
def _in_row_order(drawn: Array, strata: Array, starts: Array) -> Array:
    """Give each row the next entry of its group, whose entries begin at `starts` in `drawn`."""
    following = starts.copy()
    held = np.empty(len(strata), np.bool_)
    for row in range(len(strata)):
        held[row] = drawn[following[strata[row]]]
        following[strata[row]] += 1
    return held
