"""What all classifiers share: checks of their labels, their scores, and their predictions."""

import numpy as np
from pydantic import BaseModel, Field

from fityard.algorithms.outputs import Outputs
from fityard.data.arrays import Array
from fityard.errors import BadInput, quoted
from fityard.evaluation.classification import baseline as baseline
from fityard.evaluation.classification import metrics as metrics
from fityard.features.classes import MAX_CLASSES, UNKNOWN
from fityard.features.selection import columns_of
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.models import Label, Predictions

MAX_CONFUSION_CLASSES = 100


class Confusion(BaseModel):
    """A confusion matrix: how often each class was predicted for each actual class."""

    labels: list[Label]
    counts: list[list[int]] = Field(description="Held-out rows: actual class × predicted class.")


def _too_many(fact: str) -> BadInput:
    return BadInput(
        "too_many_classes",
        f"{fact}, and a classifier takes at most {MAX_CLASSES}. "
        "If they are measurements, use a regression; else merge classes.",
    )


def _table_classes(dataset: DatasetInfo, target: str) -> int:
    count = columns_of(dataset)[target].distinct
    if count is None:
        raise _too_many(f"target: {quoted(target)} has over {MAX_CLASSES} different values")
    if count < 2:
        raise BadInput(
            "one_class", f"target: Every row has the same {quoted(target)}. Add another class."
        )
    return count


def _labels(dataset: DatasetInfo, role: str) -> list[Label]:
    if dataset.labels is None:
        raise BadInput("no_labels", f"The rows of the {role} have no labels. Start each with one.")
    if dataset.labels.counts is None:
        raise _too_many(f"The {role} has {dataset.labels.distinct} different labels")
    return [count.label for count in dataset.labels.counts]


def count_classes(
    dataset: DatasetInfo, validation: DatasetInfo | None, target: str | list[str] | None
) -> int:
    """Count the classes, and refuse labels that cannot be learnt or scored."""
    if isinstance(target, str):
        return _table_classes(dataset, target)
    labels = _labels(dataset, "dataset")
    if len(labels) < 2:
        raise BadInput(
            "one_class", f"Every row of the dataset has the label {labels[0]}. Add another class."
        )
    if validation is not None:
        theirs = _labels(validation, "validation dataset")
        if set(theirs) - set(labels) and len(set(theirs) & set(labels)) < 2:
            raise BadInput(
                "labels_differ",
                f"The dataset has the labels {labels[:10]}, but the validation dataset has "
                f"{theirs[:10]}. Write the classes the same way in both.",
            )
    return len(labels)


def class_scores(scores: Array) -> Array:
    """Return (rows, classes) scores. A single column s, for two classes, becomes -s and s."""
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def predictions(scores: Array, classes: Array) -> Predictions:
    """Answer with the class of the highest score. scores: (rows, classes). classes: (classes,)."""
    return Outputs(scores, classes).listed()


def confusion(
    scores: Array, actual: Array, classes: Array, predicted: Array | None = None
) -> Confusion | None:
    """Return the confusion matrix, or None for more than MAX_CONFUSION_CLASSES classes.

    scores: (rows, classes). actual: (rows,) positions in `classes`. A row whose label is UNKNOWN is
    left out. `predicted` is as in `predictions`.
    """
    if (size := len(classes)) > MAX_CONFUSION_CLASSES:
        return None
    predicted = scores.argmax(axis=1) if predicted is None else predicted
    cells = (actual * size + predicted)[actual != UNKNOWN]
    counts = np.bincount(cells, minlength=size * size).reshape(size, size)
    return Confusion(labels=classes.tolist(), counts=counts.tolist())
