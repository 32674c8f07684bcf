"""Weights, for the solvers that learn row by row: an epoch visits a row as often as it weighs.

A longer step would not do. A Passive-Aggressive step already corrects its row in full, and one
heavy row would drown the rest of its batch.
"""

import math
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array, row_spans, scratch_array

MOST_VISITS_A_ROW = 4  # on average
STREAM = 11  # keeps these random numbers apart from the others that the seed gives


class Weighting(NamedTuple):
    """A row counts in training as its own weight times that of its class. None is 1 for all."""

    by_row: Array | None = None  # (all rows,)
    by_class: Array | None = None  # (classes,)

    def of(self, rows: Array, y: Array) -> Array:
        """Return how much each of `rows` counts. `y` is (all rows,), and numbers the classes."""
        weights = np.ones(len(rows)) if self.by_row is None else self.by_row[rows]
        return weights if self.by_class is None else weights * self.by_class[y[rows]]


UNWEIGHTED = Weighting()


class Visits:
    """Which of the training `rows` each epoch visits. `y` is (all rows,), and numbers the classes.

    If the weights average from 1 to MOST_VISITS_A_ROW, an epoch has as many visits as they sum to,
    so whole weights act exactly as repeated rows. Otherwise it has as many as there are rows.
    Fractions are settled afresh each epoch: the running sum of the weights is cut into equal
    stretches, and each gives one visit, at a random point.
    """

    def __init__(self, rows: Array, y: Array, weighting: Weighting, seed: int) -> None:
        self.count, self._seed = len(rows), seed  # `count` is the visits of an epoch
        self._ends: Array | None = None  # the running sum of the weights
        by_row, by_class = weighting
        if by_row is None and by_class is None:
            return
        self._ends, total = scratch_array(len(rows), np.float64), 0.0
        for span in row_spans(len(rows)):
            self._ends[span] = total + np.cumsum(weighting.of(rows[span], y))
            total = float(self._ends[span.stop - 1])
        if len(rows) <= total <= MOST_VISITS_A_ROW * len(rows):
            self.count = math.floor(total + 0.5)

    @property
    def weighted(self) -> bool:
        """Whether the visits may be others than each row once."""
        return self._ends is not None

    def fill(self, positions: Array, epoch: int) -> None:
        """Write an epoch's visits, as ascending positions in `rows`, into (count,) `positions`."""
        random = np.random.default_rng([self._seed, STREAM, epoch])
        for span in row_spans(self.count):
            positions[span] = np.arange(span.start, span.stop)
            if self._ends is not None:
                marks = positions[span] + random.random(span.stop - span.start, np.float32)
                marks *= self._ends[-1] / self.count
                positions[span] = np.searchsorted(self._ends[:-1], marks, "right")
