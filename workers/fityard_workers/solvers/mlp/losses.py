"""What a network's outputs cost.

A loss returns its sum over the rows, and turns `outputs` into `weight` times that sum's gradient.
"""

from typing import Any

from fityard_workers.backends.device import DeviceArray

LEAST_LOGIT = -30.0  # a share below e^-30 adds nothing, and would breed slow subnormal numbers


def squared_error(xp: Any, outputs: DeviceArray, y: DeviceArray, weight: float) -> DeviceArray:
    """Return each target's summed squared error over the number of targets: (targets,).

    `outputs` and `y` are (rows, targets). The targets' parts stay apart because their units differ.
    """
    outputs -= y
    parts = (outputs * outputs).sum(axis=0) / y.shape[1]
    outputs *= 2 * weight / y.shape[1]
    return parts


def cross_entropy(xp: Any, outputs: DeviceArray, y: DeviceArray, weight: float) -> DeviceArray:
    """Return the sum of -log softmax(outputs)[class] over the rows, with shape (1,).

    `outputs` is (rows, classes), and `y` is (rows,) class numbers.
    """
    right = xp.arange(len(y)), y
    outputs -= outputs.max(axis=1, keepdims=True)
    logits = outputs[right]
    xp.exp(xp.maximum(outputs, LEAST_LOGIT, out=outputs), out=outputs)
    sums = outputs.sum(axis=1)
    outputs *= (weight / sums)[:, None]
    outputs[right] -= weight
    return (xp.log(sums) - logits).sum(keepdims=True)
