"""What a job says of its classes: which one is positive, and how much each counts in training."""

from typing import TYPE_CHECKING

import numpy as np

from fityard.data.arrays import Array, row_spans
from fityard.errors import BadInput, quoted, suggestion
from fityard.features.classes import label_words
from fityard.features.levels import UNSEEN, LevelFinder, number_in
from fityard.features.selection import Selection
from fityard.schemas.models import Label

if TYPE_CHECKING:
    from fityard.features.examples import Examples

RARE_SHARE = 1 / 3
NO_THEN_YES = ([0, 1], [-1, 1], ["false", "true"], ["no", "yes"])


def class_number(label: Label, classes: Array, field: str) -> int:
    """Find a label among the sorted `classes`, however it is written: "1" and 1.0 both find 1."""
    words = label_words(classes)
    word = str(label).lower() if isinstance(label, bool) else str(label)
    number = LevelFinder(words, "meaning").find(word)
    if number == UNSEEN:
        detail = f"{field}: The dataset has no class {quoted(word)}. {suggestion(word, words)}"
        raise BadInput("unknown_label", detail)
    return number


def class_totals(examples: "Examples", classes: int) -> Array:
    """Return (classes,): the summed weight of each class's rows. No label may be unknown."""
    totals = np.zeros(classes)
    for span in row_spans(len(examples.rows)):
        rows = examples.rows[span]
        weights = None if examples.weight is None else examples.weight[rows]
        totals += np.bincount(examples.y[rows], weights, classes)
    return totals


def positive_number(selection: Selection, classes: Array, everything: "Examples") -> int | None:
    """Return the positive class, which by default only two classes have.

    `everything` has all the dataset's labelled rows, so that every split of them agrees.
    """
    if selection.positive is not None:
        return class_number(selection.positive, classes, "positive")
    if len(classes) != 2:
        return None
    words = [word.casefold() for word in label_words(classes)]
    # As text, "+1" sorts before "-1" and "Yes" before "no", so the yes may be the first.
    for values in (words, [number_in(word) for word in words]):
        if values in NO_THEN_YES or values[::-1] in NO_THEN_YES:
            return 1 if values in NO_THEN_YES else 0
    totals = class_totals(everything, 2)
    return 0 if totals[0] < RARE_SHARE * totals.sum() else 1


def given_weights(by_label: dict[str, float], classes: Array) -> Array:
    """Return (classes,) weights from a job's object by label. A class that it lacks has 1."""
    weights = np.ones(len(classes))
    seen: dict[int, str] = {}
    for label, weight in by_label.items():
        number = class_number(label, classes, "class_weight")
        if seen.setdefault(number, label) != label:
            twins = f"{quoted(seen[number])} and {quoted(label)}"
            raise BadInput("invalid_field", f"class_weight: {twins} are one class. Keep one.")
        weights[number] = weight
    return weights


def class_weights(selection: Selection, classes: Array, train: "Examples") -> Array | None:
    """Return (classes,): what a row's weight is multiplied by in training. None is 1 for all.

    `balanced` gives every class the same total, and leaves the sum over all rows as it was.
    """
    if isinstance(selection.class_weight, dict):
        return given_weights(selection.class_weight, classes)
    if selection.class_weight is None:
        return None
    totals = class_totals(train, len(classes))
    each = totals.sum() / np.count_nonzero(totals)
    weights: Array = np.divide(each, totals, out=np.ones(len(classes)), where=totals > 0)
    return weights
