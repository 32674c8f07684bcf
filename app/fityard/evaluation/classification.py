"""The metrics of a classifier, and those of the trivial one. They equal scikit-learn's.

Classes are numbered from 0. An actual class of -1 is a label that training lacks. F1, precision,
recall and average precision are those of the positive class. If none is named, that is the second
of two, and more classes give their means.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array, row_spans
from fityard.evaluation.ranking import Ranking
from fityard.features.class_roles import class_totals
from fityard.features.examples import Examples, TrainingSet
from fityard.schemas.base import Metrics

OF_ANY_CLASSIFIER = ("accuracy", "f1", "auc")
OF_POSITIVE_CLASS = ("f1", "precision", "recall", "average_precision")
OF_PROBABILITIES = ("log_loss", "brier")
LEAST_PROBABILITY = np.finfo(np.float64).eps  # so one row costs a log loss of at most 36
PIECE_CELLS = 1 << 16


class Answers(NamedTuple):
    """What a classifier says of some rows."""

    predicted: Array  # (rows,) class numbers
    scores: Array  # (rows, classes). Within a column, a higher score means a likelier row
    probabilities: Array | None = None  # (rows, classes)

    def ranked_by(self, number: int) -> Array:
        """Return the (rows,) values whose order is that of one class's probability."""
        if self.probabilities is None or self.scores.shape[1] == 2:
            return self.scores[:, number]  # unlike probabilities, these never round to 0 or 1
        return self.probabilities[:, number]


def judged_classes(positive: int | None, classes: int) -> Sequence[int]:
    """Return the numbers of the classes that F1 and its like are about."""
    if positive is not None:
        return [positive]
    return range(classes) if classes > 2 else [1]


def all_metrics(answers: Answers, examples: Examples) -> Metrics:
    """Score the answers for `examples`. Without probabilities there is no log loss or Brier."""
    return _scored(answers, examples.targets, examples.weights, examples.positive)


def all_baselines(data: TrainingSet) -> Metrics:
    """Score, on the held-out rows, knowing nothing but the classes' shares in training."""
    assert data.held_out is not None
    return _of_shares(data, data.held_out.positive)


def metrics(scores: Array, actual: Array, weights: Array | None = None) -> Metrics:
    """Return the accuracy, F1 and AUC of `scores` (rows, classes) against `actual` (rows,).

    This and `baseline` serve a classifier that knows of no positive class and no probabilities.
    """
    found = _scored(Answers(scores.argmax(axis=1), scores), actual, weights, None)
    return {name: found[name] for name in OF_ANY_CLASSIFIER}


def baseline(data: TrainingSet) -> Metrics:
    """Return what `metrics` does, for always answering with the commonest class of training."""
    found = _of_shares(data, None)
    return {name: found[name] for name in OF_ANY_CLASSIFIER}


def _scored(
    answers: Answers, actual: Array, weights: Array | None, positive: int | None
) -> Metrics:
    classes = answers.scores.shape[1]
    judged = judged_classes(positive, classes)
    if classes == 2:
        ranking = Ranking(answers.ranked_by(judged[0]), actual == judged[0], weights)
        auc, average_precision = ranking.auc(), ranking.average_precision()
    else:
        auc = _mean(
            Ranking(answers.scores[:, k], actual == k, weights).auc() for k in range(classes)
        )
        average_precision = _mean(
            Ranking(answers.ranked_by(k), actual == k, weights).average_precision() for k in judged
        )
    found = _of_labels(actual, answers.predicted, weights, classes, judged)
    found |= {"auc": auc, "average_precision": average_precision}
    if answers.probabilities is not None:
        found |= _of_probabilities(answers.probabilities, actual, weights)
    return found


def _of_shares(data: TrainingSet, positive: int | None) -> Metrics:
    assert data.held_out is not None
    actual, weights, classes = data.held_out.targets, data.held_out.weights, len(data.classes)
    totals, judged = class_totals(data.train, classes), judged_classes(positive, classes)
    found = _of_labels(actual, np.full(len(actual), totals.argmax()), weights, classes, judged)
    # All rows tie, so a class's AUC is a half, and its average precision is its share of the rows.
    sizes = np.bincount(actual + 1, weights, classes + 1)
    present = [k for k in judged if sizes[k + 1]]
    has_auc = np.count_nonzero(sizes) > 1 and (classes > 2 or bool(present))
    found["auc"] = 0.5 if has_auc else None
    found["average_precision"] = _mean(sizes[k + 1] / sizes.sum() for k in present)
    # All rows of a class get the same answer, so one row with their weight stands for them.
    shares = np.broadcast_to(totals / totals.sum(), (classes + 1, classes))
    return found | _of_probabilities(shares, np.arange(-1, classes), sizes)


def _mean(values: Iterable[float | None]) -> float | None:
    """Return the mean of those that are defined, or None if none is."""
    defined = [value for value in values if value is not None]
    return float(sum(defined) / len(defined)) if defined else None


def _of_labels(
    actual: Array, predicted: Array, weights: Array | None, classes: int, judged: Sequence[int]
) -> Metrics:
    """Return the accuracy, F1, precision and recall of (rows,) class numbers.

    A class's precision is hits / its predicted rows, its recall hits / its actual rows, and its F1
    2 · hits / the sum of both. A class that occurs and is never predicted has a precision of 0.
    """
    right = actual == predicted
    # The first place counts all unknown labels together, as one more class that is never found.
    hits = np.bincount(actual[right] + 1, None if weights is None else weights[right], classes + 1)
    sizes = np.bincount(actual + 1, weights, classes + 1)
    claims = np.bincount(predicted + 1, weights, classes + 1)
    places = [judged[0] + 1] if len(judged) == 1 else range(classes + 1)
    occurring = [k for k in places if sizes[k] or claims[k]]
    recall = _mean(hits[k] / (sizes[k] or 1) for k in occurring)
    return {
        "accuracy": float(hits.sum() / sizes.sum()),
        "f1": _mean(2 * hits[k] / (sizes[k] + claims[k]) for k in occurring),
        "precision": _mean(hits[k] / (claims[k] or 1) for k in occurring),
        "recall": recall if sizes[places].any() else None,
    }


def _of_probabilities(probabilities: Array, actual: Array, weights: Array | None) -> Metrics:
    """Return the log loss and the Brier score. An unknown label has the probability 0.

    A row's Brier score is the sum of its squared errors over the classes, and for two, half of it.
    """
    classes = probabilities.shape[1]
    log_loss = brier = total = 0.0
    for span in row_spans(len(actual), max(PIECE_CELLS // classes, 1)):
        piece, numbers = probabilities[span], actual[span]
        weight = np.ones(len(piece)) if weights is None else weights[span]
        own = np.where(numbers >= 0, piece[np.arange(len(piece)), numbers], 0)
        log_loss -= np.sum(weight * np.log(np.maximum(own, LEAST_PROBABILITY)))
        brier += np.sum(weight * np.maximum(np.einsum("ij,ij->i", piece, piece) - 2 * own + 1, 0))
        total += weight.sum()
    brier /= 2 if classes == 2 else 1
    return {"log_loss": float(log_loss / total), "brier": float(brier / total)}
