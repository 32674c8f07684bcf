"""Which rows are held out. It depends on the labels, the share and the seed, and nothing else."""

import numpy as np

from fityard.data.arrays import Array

DEFAULT_SHARE = 0.2
DEFAULT_MOST_ROWS = 100_000


def held_out_count(rows: int, share: float | None) -> int:
    if share is None:
        return min(round(rows * DEFAULT_SHARE), DEFAULT_MOST_ROWS)
    return round(rows * share)


def split(strata: Array, count: int, seed: int) -> tuple[Array, Array]:
    """Return the ascending positions of the training rows and of about `count` held-out rows.

    Each stratum gives its share, and keeps at least one row for training.
    """
    sizes = np.bincount(strata)
    exact = sizes * (count / len(strata))
    room = np.maximum(sizes - 1, 0)
    quotas = np.minimum(exact.astype(np.int64), room)
    by_remainder = np.argsort(quotas - exact, kind="stable")
    can_give = by_remainder[quotas[by_remainder] < room[by_remainder]]
    quotas[can_give[: count - quotas.sum()]] += 1

    random = np.random.default_rng([seed, 1])
    members = np.argsort(strata.astype(np.uint16), kind="stable")  # a radix sort
    held = np.zeros(len(strata), np.bool_)
    for start, size, quota in zip(np.cumsum(sizes) - sizes, sizes, quotas, strict=True):
        held[members[start + random.choice(size, quota, replace=False, shuffle=False)]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)
