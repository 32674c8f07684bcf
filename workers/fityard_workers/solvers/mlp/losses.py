"""What a network's outputs cost, on the CPU. `kernels.cu` has the same for the GPU.

A loss returns its sum over the rows, and turns `outputs` into `weight` times that sum's gradient.
"""

import numpy as np

from fityard.data.arrays import Array

LEAST_LOGIT = -30.0  # a share below e^-30 adds nothing, and would breed slow subnormal numbers


def squared_error(outputs: Array, y: Array, weight: float) -> Array:
    """Return each target's summed squared error over the number of targets: (targets,).

    `outputs` and `y` are (rows, targets). The targets' parts stay apart because their units differ.
    """
    outputs -= y
    parts: Array = (outputs * outputs).sum(axis=0) / y.shape[1]
    outputs *= 2 * weight / y.shape[1]
    return parts


def cross_entropy(outputs: Array, y: Array, weight: float) -> Array:
    """Return the sum of -log softmax(outputs)[class] over the rows, with shape (1,).

    `outputs` is (rows, classes), and `y` is (rows,) class numbers.
    """
    right = np.arange(len(y)), y
    outputs -= outputs.max(axis=1, keepdims=True)
    logits = outputs[right]
    np.exp(np.maximum(outputs, LEAST_LOGIT, out=outputs), out=outputs)
    sums = outputs.sum(axis=1)
    outputs *= (weight / sums)[:, None]
    outputs[right] -= weight
    total: Array = (np.log(sums) - logits).sum(keepdims=True)
    return total
