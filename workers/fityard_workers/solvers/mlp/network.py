"""The predictor: linear layers with a ReLU between them."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.backends.device import DeviceArray
from fityard_workers.solvers.mlp.operations import Operations
from fityard_workers.solvers.mlp.sparse_batches import SparseBatch

Layers = list[tuple[DeviceArray, DeviceArray]]


def count_weights(sizes: Sequence[int]) -> int:
    """Count the parameters that are not biases. `sizes` runs from inputs to outputs."""
    return sum(inputs * outputs for inputs, outputs in pairwise(sizes))


def layers_of(flat: DeviceArray, sizes: Sequence[int]) -> Layers:
    """View one vector as every layer's weights (inputs × outputs), followed by all the biases."""
    layers, weight, bias = [], 0, count_weights(sizes)
    for inputs, outputs in pairwise(sizes):
        matrix = flat[weight : weight + inputs * outputs].reshape(inputs, outputs)
        layers.append((matrix, flat[bias : bias + outputs]))
        weight += inputs * outputs
        bias += outputs
    return layers


def initial_parameters(sizes: Sequence[int], random: np.random.Generator, dtype: str) -> Array:
    """Return uniform weights as in Glorot and Bengio (2010), and zero biases."""
    flat = np.zeros(count_weights(sizes) + sum(sizes[1:]), dtype)
    for weights, _ in layers_of(flat, sizes):
        weights += random.random(weights.shape, np.float32)
        weights -= 0.5
        weights *= 2 * math.sqrt(6 / sum(weights.shape))
    return flat


class Network:
    """The flat `parameters`, their `gradient`, and the activations of the latest batch."""

    def __init__(self, ops: Operations, sizes: Sequence[int], parameters: Array, rows: int) -> None:
        """Allocate for batches of up to `rows` rows."""
        xp, self._ops = ops.xp, ops
        self.parameters = xp.asarray(parameters)
        # Unlike `zeros_like`, this takes no host memory for the part that sparse rows never write.
        self.gradient = xp.zeros(len(parameters), dtype=parameters.dtype)
        self._layers = layers_of(self.parameters, sizes)
        self._gradients = layers_of(self.gradient, sizes)
        self._outputs = [xp.empty((rows, size), dtype=parameters.dtype) for size in sizes[1:]]
        self._deltas = [xp.empty_like(output) for output in self._outputs[:-1]]

    def forward(
        self, X: DeviceArray | SparseBatch, y: DeviceArray, weight: float, totals: DeviceArray
    ) -> DeviceArray:
        """Add the batch's loss to `totals`, and return `weight` times its gradient in the outputs.

        `totals` comes from `Operations.loss_totals`. The result is (rows, outputs).
        """
        inputs: DeviceArray = X
        for depth, (weights, bias) in enumerate(self._layers):
            out = self._outputs[depth][: len(X)]
            if isinstance(inputs, SparseBatch):
                self._sparse_forward(inputs, weights, out)
            else:
                self._ops.product(inputs, weights, out)
            if depth < len(self._deltas):
                self._ops.relu_forward(out, bias)
            else:
                self._ops.loss(out, bias, y, weight, totals)
            inputs = out
        return inputs

    def backward(self, X: DeviceArray | SparseBatch, delta: DeviceArray) -> None:
        """Fill `gradient`, given the `delta` that the last `forward` of X returned.

        For a sparse batch, line k of the first layer's gradient belongs to the column
        `X.touched[k]`, and the lines after those mean nothing.
        """
        ops = self._ops
        ops.bias_gradient(delta, self._gradients[-1][1])
        for depth in range(len(self._deltas), 0, -1):
            active, below = self._outputs[depth - 1][: len(X)], self._deltas[depth - 1][: len(X)]
            ops.product(active.T, delta, self._gradients[depth][0])
            ops.product(delta, self._layers[depth][0].T, below)
            ops.relu_backward(below, active, self._gradients[depth - 1][1])
            delta = below
        if isinstance(X, SparseBatch):
            self._sparse_backward(X, delta, self._gradients[0][0][: len(X.touched)])
        else:
            ops.product(X.T, delta, self._gradients[0][0])

    def _sparse_forward(self, X: SparseBatch, weights: DeviceArray, out: DeviceArray) -> None:
        if centred := X.dense.shape[1]:
            self._ops.product(X.dense, weights.take(X.touched[:centred], axis=0), out)
        else:
            out.fill(0)
        self._ops.sparse_product(X, weights, out)

    def _sparse_backward(self, X: SparseBatch, delta: DeviceArray, out: DeviceArray) -> None:
        out.fill(0)
        if centred := X.dense.shape[1]:
            self._ops.product(X.dense.T, delta, out[:centred])
        self._ops.sparse_gradient(X, delta, out)
