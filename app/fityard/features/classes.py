"""Class labels, and their codes 0, 1, 2, … in sorted order."""

import numpy as np

from fityard.data.arrays import Array

MAX_CLASSES = 1000
UNKNOWN = -1


def as_written(labels: Array) -> Array:
    """Give whole numbers an integer type, so that a label 1 does not come back as 1.0."""
    whole = labels.dtype.kind == "f" and np.all((labels % 1 == 0) & (np.abs(labels) < 2**53))
    return labels.astype(np.int64) if whole else labels


def codes_of(labels: Array, classes: Array) -> Array:
    codes = np.searchsorted(classes, labels).clip(max=len(classes) - 1).astype(np.int32)
    codes[classes[codes] != labels] = UNKNOWN
    return codes
