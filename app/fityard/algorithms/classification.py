"""What all classifiers share: checks of their labels, metrics, and the form of a prediction."""

import numpy as np
from pydantic import BaseModel, Field

from fityard.data.arrays import Array
from fityard.errors import BadInput, quoted
from fityard.features.classes import MAX_CLASSES, UNKNOWN
from fityard.features.examples import TrainingSet
from fityard.features.selection import columns_of
from fityard.schemas.base import Metrics
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.models import Label, Predictions

MAX_CONFUSION_CLASSES = 100


class Confusion(BaseModel):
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
    """Widen the single score of two classes to one for each."""
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def predictions(scores: Array, classes: Array) -> Predictions:
    # As objects, the rows share their labels. A string array would give each its own copy.
    return Predictions.model_construct(
        predictions=classes.astype(object)[scores.argmax(axis=1)].tolist(),
        classes=classes.tolist(),
        scores=scores.tolist(),
    )


def _label_metrics(actual: Array, predicted: Array, classes: int) -> Metrics:
    right = actual == predicted
    hits = np.bincount(actual[right], minlength=classes)
    sizes = np.bincount(actual + 1, minlength=classes + 1)
    rows = sizes[1:] + np.bincount(predicted, minlength=classes)
    if classes == 2:
        f1 = 2 * hits[1] / rows[1] if rows[1] else None
    else:  # all unknown labels together count as one more class, never found
        f1 = np.sum(2 * hits[rows > 0] / rows[rows > 0]) / (np.sum(rows > 0) + (sizes[0] > 0))
    return {"accuracy": int(hits.sum()) / len(actual), "f1": None if f1 is None else float(f1)}


def _auc(scores: Array, positive: Array) -> float | None:
    """The chance that a positive row outscores a negative one, ties counting half."""
    ones, zeros = np.sort(scores[positive]), np.sort(scores[~positive])
    if not len(ones) or not len(zeros):
        return None
    below = np.searchsorted(zeros, ones, "left").sum() + np.searchsorted(zeros, ones, "right").sum()
    return int(below) / (2 * len(ones) * len(zeros))


def metrics(scores: Array, actual: Array) -> Metrics:
    """For two classes F1 and AUC are those of the second; for more, means over the classes."""
    classes = scores.shape[1]
    areas = [_auc(scores[:, c], actual == c) for c in (range(classes) if classes > 2 else [1])]
    defined = [area for area in areas if area is not None]
    auc = sum(defined) / len(defined) if defined else None
    return _label_metrics(actual, scores.argmax(axis=1), classes) | {"auc": auc}


def baseline(data: TrainingSet) -> Metrics:
    """Always answer with the commonest class of the training rows."""
    assert data.held_out is not None
    actual, commonest = data.held_out.targets, np.bincount(data.train.targets).argmax()
    always = np.full(len(actual), commonest)
    has_auc = (actual != actual[0]).any() and (len(data.classes) > 2 or (actual == 1).any())
    return _label_metrics(actual, always, len(data.classes)) | {"auc": 0.5 if has_auc else None}


def confusion(scores: Array, actual: Array, classes: Array) -> Confusion | None:
    if (size := len(classes)) > MAX_CONFUSION_CLASSES:
        return None
    cells = (actual * size + scores.argmax(axis=1))[actual != UNKNOWN]
    counts = np.bincount(cells, minlength=size * size).reshape(size, size)
    return Confusion(labels=classes.tolist(), counts=counts.tolist())
