"""Telling a score that has really dropped from one that wobbles with the rows and the seed.

Only the scores and their numbers of rows are stored, so the standard errors are those of textbook
cases: a binomial share, and a mean of squared errors.
"""

import math
from typing import NamedTuple

from fityard.evaluation.metrics import HELD_OUT, higher_is_better

# Shares of the rarer classes' rows, so that few of those make a noisy score however many others.
OF_RARER_ROWS = {"f1", "precision", "recall", "auc", "average_precision"}
SHARES = {"accuracy", *OF_RARER_ROWS}
# These grow like the root of a squared error, so their rise counts twice.
LIKE_ROOTS = {"mae", "rmse", "perplexity"}
LEAST_RISE = 0.05  # of the error. Another seed alone moves it by a few percent
LEAST_DROP = 0.002  # of a score whose best is 1, where a tiny error may double unnoticed
STANDARD_ERRORS = 3.0  # between scores of different rows


class Score(NamedTuple):
    """A metric's value on so many `rows`, with what else decides its noise."""

    value: float
    rows: int
    rarer: float = 0.5  # the share of the rows outside the commonest class
    tails: float = 0.0  # the variance of the absolute errors, over the square of their mean


def is_worse(metric: str, new: Score, old: Score, same_rows: bool, caution: float = 1.0) -> bool:
    """Tell whether `new` is worse than `old` by more than chance explains.

    On the same rows most of the noise is common to both scores, so a smaller drop counts.
    `caution` multiplies the drop that is needed.
    """
    name = metric.removeprefix(HELD_OUT)
    drop = drop_in(metric, new.value, old.value)
    best_is_one = name in SHARES or name == "r2"
    if drop <= (LEAST_DROP if best_is_one else 0):
        return False
    error = 1 - old.value if best_is_one else abs(old.value)
    rise = math.log1p(drop / error) if error > 0 else math.inf
    if name in LIKE_ROOTS:
        rise *= 2
    if rise < caution * LEAST_RISE * (1 if same_rows else 2):
        return False
    if name in SHARES:
        size, noises = drop, [_share_noise(name, score) for score in (new, old)]
    else:
        size, noises = rise, [_error_noise(score, same_rows) for score in (new, old)]
    if not same_rows:
        return size > caution * STANDARD_ERRORS * math.hypot(*noises)
    # A count of right answers jumps with each row that changes sides. The others move smoothly.
    jumps = name in SHARES - {"auc", "average_precision"}
    return size > caution * max(noises) * (1 if jumps else 0.5)


def drop_in(metric: str, new: float, old: float) -> float:
    """Return by how much `new` is worse than `old`, which is negative if it is better."""
    return old - new if higher_is_better(metric) else new - old


def _share_noise(name: str, score: Score) -> float:
    """Return a share's standard error, which one more row of each kind keeps above 0."""
    count = score.rows * (score.rarer if name in OF_RARER_ROWS else 1)
    share = (score.value * count + 1) / (count + 2)
    return math.sqrt(share * (1 - share) / (count + 2))


def _error_noise(score: Score, same_rows: bool) -> float:
    """Return the relative standard error of a mean square.

    Normal errors give √(2 / rows). Heavy tails give more, which matters where the rows differ.
    """
    return math.sqrt((2 if same_rows else 4 * max(score.tails, 1)) / score.rows)
