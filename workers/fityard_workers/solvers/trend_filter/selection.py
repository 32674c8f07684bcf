"""Choosing lam: the fit with the least estimated risk, from its residuals and its knots."""

import math
from collections.abc import Callable, Generator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fityard_workers.solvers.trend_filter.fitting import Signal
from fityard_workers.solvers.trend_filter.method import Iterate

# Stein's unbiased estimate charges 2 a knot (Tibshirani and Taylor 2012). Its minimum is so flat
# that noise often moves it far to the rough side, which a higher price prevents.
PRICE_OF_KNOT = 3.0
TIE = 2.0  # risks this close cannot be told apart
REFINEMENTS = 3
USUAL_TRIALS = 14
NOISE_FLOOR = 1e-6  # of the signal's size


class Trial(NamedTuple):
    lam: float
    fit: Iterate


class Score(NamedTuple):
    knots: int
    risk: float  # in units of the noise's variance
    lam: float


def _simplest_of_best(scores: list[Score]) -> float:
    """Return the lam with the fewest knots, among those that tie for the least risk."""
    least = min(score.risk for score in scores)
    return min(score for score in scores if score.risk <= least + TIE).lam


def noise_level(signal: Signal) -> float:
    """Estimate the noise in `signal.y` from differences, leaving out the large ones of jumps."""
    y = signal.y[signal.weights]
    depth = min(max(signal.order + 1, 2), len(y) - 1)
    sizes = np.abs(np.diff(y, depth)) / math.sqrt(math.comb(2 * depth, depth))
    usual = sizes[sizes <= 4 * np.median(sizes) / NormalDist().inv_cdf(0.75)]
    return max(math.sqrt(np.mean(usual**2)), NOISE_FLOOR)


def search(signal: Signal, fit: Callable[[float], Iterate]) -> Generator[Trial, None, float]:
    """Yield each lam that is tried, with its fit, and return the best.

        risk = ‖y − x‖² / noise² + PRICE_OF_KNOT × knots

    It strides down from the polynomial fit until the risk has clearly turned, then bisects.
    """
    if signal.largest_lam == 0.0:
        return 0.0
    noise = noise_level(signal)
    scores: list[Score] = []

    def attempt(lam: float) -> Generator[Trial, None, float]:
        result = fit(lam)
        residuals = (signal.y - result.x) * signal.weights
        misfit = float(residuals @ residuals) / noise**2
        knots = len(result.knots)
        scores.append(Score(knots, misfit + PRICE_OF_KNOT * knots, lam))
        yield Trial(lam, result)
        return misfit

    stride = 2.0 ** (signal.order + 2)
    lam = best = signal.largest_lam
    while True:
        misfit = yield from attempt(lam)
        best = _simplest_of_best(scores)
        # While the residuals are above the noise, finer detail may still be waiting.
        turned = lam * stride < best and misfit < signal.count
        if turned or lam < 0.01 * noise * signal.scale:
            break
        lam /= stride
    for _ in range(REFINEMENTS):
        stride = math.sqrt(stride)
        for lam in (best * stride, best / stride):
            if lam < signal.largest_lam:
                yield from attempt(lam)
        best = _simplest_of_best(scores)
    return best
