"""Class labels, and their codes 0, 1, 2, … in sorted order."""

from collections.abc import Sequence

import numpy as np

from fityard.data.arrays import Array
from fityard.data.table import folded
from fityard.features.names import name_array

MAX_CLASSES = 1000
UNKNOWN = -1


def as_written(labels: Array) -> Array:
    """Give whole numbers an integer type, so that a label 1 does not come back as 1.0."""
    whole = labels.dtype.kind == "f" and np.all((labels % 1 == 0) & (np.abs(labels) < 2**53))
    return labels.astype(np.int64) if whole else labels


def exportable(classes: Array) -> Array:
    """Turn labels that are Python's strings into an array that an npz can hold."""
    return name_array(classes.tolist()) if classes.dtype == object else classes


def label_words(classes: Array) -> list[str]:
    """Return each label as a table's cell has it."""
    labels = as_written(classes).tolist()
    return [str(label).lower() if isinstance(label, bool) else str(label) for label in labels]


def differ_only_in_case(labels: Sequence[str]) -> bool:
    """Tell whether two labels would be one level of a category. Only codes can be such."""
    return len(set(map(folded, labels))) < len(labels)


def codes_of(labels: Array, classes: Array) -> Array:
    """Return each label's position in the sorted `classes`, or UNKNOWN, as (rows,) int32."""
    codes = np.searchsorted(classes, labels).clip(max=len(classes) - 1).astype(np.int32)
    codes[classes[codes] != labels] = UNKNOWN
    return codes
