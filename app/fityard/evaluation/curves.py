"""The ROC, precision-recall and calibration curves of held-out rows, thinned for a chart."""

import numpy as np
from pydantic import BaseModel, Field

from fityard.data.arrays import Array
from fityard.evaluation.classification import Answers, judged_classes
from fityard.evaluation.ranking import Ranking
from fityard.features.examples import Examples
from fityard.schemas.models import Label

MOST_CLASSES = 10
CUTS_A_SIDE = 50
BINS = 10
DIGITS = 5


class Roc(BaseModel):
    """The shares of the other rows and of the class's rows that lie above a falling cut."""

    false_positive_rate: list[float]
    true_positive_rate: list[float]


class PrecisionRecall(BaseModel):
    """What each threshold would give. The threshold falls, and so the recall rises."""

    threshold: list[float]
    precision: list[float]
    recall: list[float]


class Reliability(BaseModel):
    """Up to ten bins of probability, with about as many rows each."""

    predicted: list[float] = Field(description="The mean probability of the class.")
    observed: list[float] = Field(description="The share of the rows that have it.")


class ClassCurves(BaseModel):
    """The curves of one class against all others."""

    label: Label
    roc: Roc
    precision_recall: PrecisionRecall
    calibration: Reliability


def curves_of(answers: Answers, examples: Examples, classes: Array) -> list[ClassCurves] | None:
    """Return the curves of the positive class, or else those of the first ten.

    A class needs rows of its own and others. An answer without probabilities has no curves.
    """
    if answers.probabilities is None:
        return None
    actual, weights, labels = examples.targets, examples.weights, classes.tolist()
    return [
        _curves(labels[k], answers.probabilities[:, k], is_positive, weights)
        for k in judged_classes(examples.positive, len(classes))[:MOST_CLASSES]
        if (is_positive := actual == k).any() and not is_positive.all()
    ]


def _curves(label: Label, shares: Array, is_positive: Array, weights: Array | None) -> ClassCurves:
    ranking = Ranking(shares, is_positive, weights)
    ones, zeros = ranking.positives, ranking.negatives
    # Cuts at even steps through each side keep both axes fine, however rare the class is.
    steps = np.linspace(0, 1, CUTS_A_SIDE)
    picked = [side.scores[(steps * (len(side.scores) - 1)).astype(int)] for side in (ones, zeros)]
    cuts = np.unique(np.concatenate(picked))[::-1]
    hits, false_alarms = ranking.counts(cuts)
    recall = _rounded(hits / ones.total)
    return ClassCurves(
        label=label,
        roc=Roc(
            false_positive_rate=[0, *_rounded(false_alarms / zeros.total)],
            true_positive_rate=[0, *recall],
        ),
        precision_recall=PrecisionRecall(
            threshold=cuts.tolist(), precision=_rounded(hits / (hits + false_alarms)), recall=recall
        ),
        calibration=_reliability(shares, is_positive, weights),
    )


def _reliability(shares: Array, is_positive: Array, weights: Array | None) -> Reliability:
    bins = np.searchsorted(np.quantile(shares, np.arange(1, BINS) / BINS), shares)
    weights = np.ones(len(shares)) if weights is None else weights
    sizes, predicted, observed = (
        np.bincount(bins, weights * values) for values in (1, shares, is_positive)
    )
    filled = sizes > 0
    return Reliability(
        predicted=_rounded(predicted[filled] / sizes[filled]),
        observed=_rounded(observed[filled] / sizes[filled]),
    )


def _rounded(values: Array) -> list[float]:
    return [round(value, DIGITS) for value in values.tolist()]
