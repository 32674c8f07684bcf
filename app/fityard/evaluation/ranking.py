"""How well scores put the rows of one class above all other rows."""

import numpy as np

from fityard.data.arrays import Array


class _Side:
    """The scores of some rows in ascending order, and the rows' weights in that order."""

    def __init__(self, scores: Array, wanted: Array, weights: Array | None) -> None:
        if weights is not None:
            wanted = wanted & (weights > 0)
        scores = scores[wanted]
        self.weights: Array | None = None
        self._sums: Array | None = None
        if weights is None:  # sorting values is several times as fast as finding their order
            self.scores, self.total = np.sort(scores), float(len(scores))
        else:
            order = np.argsort(scores)
            self.scores, self.weights = scores[order], weights[wanted][order]
            # Summed from the top, so that a small weight there is not lost in rounding.
            self._sums = np.append(np.cumsum(self.weights[::-1])[::-1], 0.0)
            self.total = float(self._sums[0])

    def above(self, cuts: Array, ties: bool = True) -> Array:
        """Return the weight of the rows that score above each cut, and with `ties` at it too."""
        first = np.searchsorted(self.scores, cuts, "left" if ties else "right")
        return len(self.scores) - first if self._sums is None else self._sums[first]


class Ranking:
    """The rows of a class against the rest. All three arrays are (rows,)."""

    def __init__(self, scores: Array, is_positive: Array, weights: Array | None = None) -> None:
        self.positives = _Side(scores, is_positive, weights)
        self.negatives = _Side(scores, ~is_positive, weights)

    def auc(self) -> float | None:
        """Return the chance that a positive row outscores a negative one, ties counting half."""
        ones, zeros = self.positives, self.negatives
        if not ones.total or not zeros.total:
            return None
        twice_beaten = 2 * zeros.total - zeros.above(ones.scores) - zeros.above(ones.scores, False)
        return float(np.average(twice_beaten, weights=ones.weights)) / (2 * zeros.total)

    def average_precision(self) -> float | None:
        """Return the mean, over the positive rows, of the precision of a cut at their score."""
        if not self.positives.total:
            return None
        hits, false_alarms = self.counts(self.positives.scores)
        return float(np.average(hits / (hits + false_alarms), weights=self.positives.weights))

    def counts(self, cuts: Array) -> tuple[Array, Array]:
        """Return the weight of the positive, and of the negative rows, from each cut upwards."""
        return self.positives.above(cuts), self.negatives.above(cuts)
