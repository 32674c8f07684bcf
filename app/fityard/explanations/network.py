"""The effects of an mlp, by integrated gradients along the line from the average row to a row.

The line is cut into STEPS. Within each, a unit's slope is its rise over its run, and not its
derivative at one point. The effects so add up exactly, however few the steps.

Source: Sundararajan, Taly and Yan, "Axiomatic Attribution for Deep Networks" (2017).
"""

import numpy as np
from scipy.special import exprel, log_softmax

from fityard.algorithms.mlp_model import Perceptron
from fityard.data.arrays import Array
from fityard.data.matrix import Encoded
from fityard.explanations.columns import Columns, Method, Parts
from fityard.explanations.products import Products, compressed
from fityard.features.rows import scipy_rows

STEPS = 32


class NetworkEffects(Method):
    """Explains a regression's prediction, or a class's share of the softmax."""

    def __init__(self, model: Perceptron, columns: Columns, steps: int) -> None:
        (first, bias), *later = model.layers
        self._products = Products(columns, first)
        self._bias, self._start = bias, self._products.at_average + bias
        self._later = [(weights.astype(np.float64), bias) for weights, bias in later]
        self._has_classes = len(model.classes) > 0
        self._steps, self.outputs = steps, len(model.layers[-1][1])
        self.cells_a_row = steps * sum(len(bias) for _, bias in model.layers)

    def __call__(self, X: Encoded, rows: Array, chosen: Array) -> Parts:
        own = compressed(X, rows)
        end = scipy_rows(own, slice(0, len(own))) @ self._products.weights + self._bias
        # The first layer is linear, so the line is straight there too: (steps + 1, rows, units).
        along = np.linspace(0, 1, self._steps + 1)[:, None, None]
        signal, passed = self._start + along * (end - self._start), []
        for weights, bias in self._later:
            active = np.maximum(signal, 0)
            passed.append(_relu_slopes(signal, active))
            signal = _times(active, weights) + bias
        if self._has_classes:
            signal = log_softmax(signal, axis=2)
            slopes, base = _softmax_slopes(signal, chosen), np.exp(signal[0, 0, chosen])
        else:
            slopes, base = np.zeros_like(signal[1:]), signal[0, 0, chosen]
            slopes[:, np.arange(len(own)), chosen] = 1
        for (weights, _), share in zip(reversed(self._later), reversed(passed), strict=True):
            slopes = _times(slopes, weights.T) * share
        return Parts(*self._products.of(X, rows, chosen, slopes.mean(axis=0)), base)


def _times(signal: Array, weights: Array) -> Array:
    """Multiply (steps, rows, inputs) by (inputs, units) in one call of BLAS."""
    product: Array = signal.reshape(-1, len(weights)) @ weights
    return product.reshape(*signal.shape[:2], -1)


def _relu_slopes(signal: Array, active: Array) -> Array:
    """Return the slope of max(0, ·) over each step: the share of the step that lies above 0."""
    sizes = np.abs(signal)
    slopes: Array = (active[:-1] + active[1:]) / np.maximum(sizes[:-1] + sizes[1:], 1e-300)
    return slopes


def _softmax_slopes(logs: Array, chosen: Array) -> Array:
    """Return (steps, rows, classes): the slope of the chosen share by each class's output.

    `logs` has the logarithms of the shares. The derivative is p(1 − p) for the class itself, and
    −pq for another. It is exact for a whole step if p and q are the logarithmic means of its ends.
    """
    before, after = logs[:-1], logs[1:]
    means = np.exp(np.maximum(before, after)) * exprel(-np.abs(after - before))
    rows = np.arange(len(chosen))
    slopes: Array = -means / means.sum(axis=2, keepdims=True)
    slopes[:, rows, chosen] += 1
    slopes *= means[:, rows, chosen, None]
    return slopes
