"""The predictor: linear layers with a ReLU between them. It knows nothing of any loss."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.backends.device import DeviceArray
from fityard_workers.solvers.mlp.operations import Operations, SparseBatch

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
        self.gradient = xp.zeros_like(self.parameters)
        self._layers = layers_of(self.parameters, sizes)
        self._gradients = layers_of(self.gradient, sizes)
        self._outputs = [xp.empty((rows, size), dtype=parameters.dtype) for size in sizes[1:]]
        self._deltas = [xp.empty_like(output) for output in self._outputs[:-1]]

    def forward(self, X: DeviceArray | SparseBatch) -> DeviceArray:
        """Return the outputs, (rows, outputs), which the caller may overwrite."""
        inputs: DeviceArray = X
        for depth, (weights, bias) in enumerate(self._layers):
            out = self._outputs[depth][: len(X)]
            if isinstance(inputs, SparseBatch):
                self._ops.sparse("sparse_product", inputs, weights, out)
            else:
                self._ops.product(inputs, weights, out)
            if depth < len(self._deltas):
                self._ops.relu_forward(out, bias)
            else:
                out += bias
            inputs = out
        return inputs

    def backward(self, X: DeviceArray | SparseBatch, delta: DeviceArray) -> None:
        """Fill `gradient`, given the loss's gradient in the outputs of the last `forward(X)`."""
        ops = self._ops
        delta.sum(axis=0, out=self._gradients[-1][1])
        for depth in range(len(self._deltas), 0, -1):
            active, below = self._outputs[depth - 1][: len(X)], self._deltas[depth - 1][: len(X)]
            ops.product(active.T, delta, self._gradients[depth][0])
            ops.product(delta, self._layers[depth][0].T, below)
            ops.relu_backward(below, active, self._gradients[depth - 1][1])
            delta = below
        if isinstance(X, SparseBatch):
            ops.sparse("sparse_gradient", X, delta, self._gradients[0][0])
        else:
            ops.product(X.T, delta, self._gradients[0][0])
