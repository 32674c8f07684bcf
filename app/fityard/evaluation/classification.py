"""The metrics of a classifier, and those of the trivial one.

Classes are numbered from 0. An actual class of -1 is a label that training lacks.
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.features.examples import TrainingSet
from fityard.schemas.base import Metrics


def metrics(scores: Array, actual: Array) -> Metrics:
    """Return the accuracy, F1 and AUC of `scores` (rows, classes) against `actual` (rows,).

    For two classes, F1 and AUC are those of the second. For more, they are means over the classes.
    """
    classes = scores.shape[1]
    positives = range(classes) if classes > 2 else [1]
    areas = [_auc(scores[:, positive], actual == positive) for positive in positives]
    defined = [area for area in areas if area is not None]
    auc = sum(defined) / len(defined) if defined else None
    return _label_metrics(actual, scores.argmax(axis=1), classes) | {"auc": auc}


def baseline(data: TrainingSet) -> Metrics:
    """Score, on the held-out rows, always answering with the commonest class of training."""
    assert data.held_out is not None
    actual = data.held_out.targets
    always = np.full(len(actual), np.bincount(data.train.targets).argmax())
    has_auc = (actual != actual[0]).any() and (len(data.classes) > 2 or (actual == 1).any())
    return _label_metrics(actual, always, len(data.classes)) | {"auc": 0.5 if has_auc else None}


def _label_metrics(actual: Array, predicted: Array, classes: int) -> Metrics:
    """Return the accuracy and F1 of (rows,) class numbers.

    A class's F1 is 2 · hits / (its actual rows + its predicted rows).
    """
    hits = np.bincount(actual[actual == predicted], minlength=classes)
    sizes = np.bincount(actual + 1, minlength=classes + 1)  # the first counts unknown labels
    rows = sizes[1:] + np.bincount(predicted, minlength=classes)
    if classes == 2:
        f1 = 2 * hits[1] / rows[1] if rows[1] else None
    else:
        present = rows > 0
        count = np.count_nonzero(present)
        if sizes[0]:  # all unknown labels together count as one more class, which is never found
            count += 1
        f1 = np.sum(2 * hits[present] / rows[present]) / count
    return {"accuracy": int(hits.sum()) / len(actual), "f1": None if f1 is None else float(f1)}


def _auc(scores: Array, positive: Array) -> float | None:
    """Return the chance that a positive row outscores a negative one, ties counting half."""
    ones, zeros = np.sort(scores[positive]), np.sort(scores[~positive])
    if not len(ones) or not len(zeros):
        return None
    below = np.searchsorted(zeros, ones, "left").sum() + np.searchsorted(zeros, ones, "right").sum()
    return int(below) / (2 * len(ones) * len(zeros))
