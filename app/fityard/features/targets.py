"""What a model is to predict: a dataset's target as numbers, or as the numbers of its classes."""

from typing import NamedTuple

import numpy as np

from fityard.data.arrays import PIECE_ROWS, Array, positions_of, row_spans, scratch_array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Matrix
from fityard.data.table import MISSING, Table
from fityard.errors import BadInput
from fityard.features.classes import UNKNOWN, codes_of, label_words
from fityard.features.columns import names_in, require_column
from fityard.features.levels import LevelFinder, Matching, count_levels
from fityard.features.markers import markers_of, with_gaps
from fityard.features.selection import Selection


class Targets(NamedTuple):
    """A dataset's targets, and which of its rows have them."""

    y: Array  # (rows,) or (rows, targets); without meaning where a row has no target
    rows: Array  # the positions of the rows that have one
    classes: Array  # the sorted labels that `y` numbers; empty for a regression


def targets_of(dataset: Dataset, selection: Selection) -> Targets:
    """Return the targets of a training dataset, which also decides what the classes are."""
    if selection.task != "classification":
        return _complete_rows(dataset, selection, "dataset")
    classes = classes_of(dataset, selection)
    return class_numbers(dataset, selection, classes, _matching(dataset, selection))


def classes_of(dataset: Dataset, selection: Selection) -> Array:
    """Return the sorted labels of a dataset's target, with those of the job's `init`."""
    classes = _classes(dataset, selection)
    if selection.origin is None:
        return classes
    return selection.origin.classes_with(classes, _matching(dataset, selection))


def validation_targets(
    validation: Dataset, dataset: Dataset, selection: Selection, classes: Array
) -> Targets:
    """Return the targets of `validation`, read as those of the training `dataset` were."""
    validation = _with_training_markers(validation, dataset, selection)
    if selection.task != "classification":
        return _complete_rows(validation, selection, "validation dataset")
    return class_numbers(validation, selection, classes, _matching(dataset, selection))


def class_numbers(
    dataset: Dataset, selection: Selection, classes: Array, matching: Matching
) -> Targets:
    """Number each row's label by its place in `classes`, or as UNKNOWN."""
    if isinstance(dataset, Matrix):
        numbers = codes_of(target_values(dataset, selection), classes)
        return Targets(numbers, np.arange(len(dataset)), classes)
    (name,) = target_columns(dataset, selection)
    numbers = LevelFinder(label_words(classes), matching).codes(dataset, name)
    labelled = positions_of(numbers != MISSING)
    numbers[numbers < 0] = UNKNOWN
    return Targets(numbers, labelled, classes)


def target_columns(table: Table, selection: Selection) -> list[str]:
    """Return the targets' names as this table spells them."""
    names = names_in(selection.target)
    return [require_column(name, table.types, "unknown_target", "The dataset") for name in names]


def target_values(dataset: Dataset, selection: Selection) -> Array:
    """Return a target of numbers as (rows,) or (rows, targets), with NaN for a missing value."""
    if isinstance(dataset, Table):
        names = target_columns(dataset, selection)
        y = scratch_array((len(dataset), len(names)), np.float64)
        for span, piece in dataset.pieces(PIECE_ROWS):
            for k, name in enumerate(names):
                y[span, k] = piece.numbers(name)
        return y.reshape(-1) if len(names) == 1 else y
    assert dataset.labels is not None  # checked at submission
    return dataset.labels.astype(np.float64, copy=False)


def _complete_rows(dataset: Dataset, selection: Selection, role: str) -> Targets:
    y = target_values(dataset, selection)
    gaps = np.isnan(y)
    rows = positions_of(np.asarray(~gaps.reshape(len(y), -1).any(axis=1)))
    if not len(rows):
        raise BadInput(
            "no_labels",
            f"target: No row of the {role} has all the targets. Fill them, or list fewer.",
        )
    if not y.flags.writeable:  # a matrix's own labels
        y = y.copy()
    y[gaps] = 0
    return Targets(y, rows, np.empty(0))


def _classes(dataset: Dataset, selection: Selection) -> Array:
    if isinstance(dataset, Table):
        (name,) = target_columns(dataset, selection)
        if dataset.types[name] != "number":
            words = sorted(count_levels(dataset, name))
            if name in dataset.booleans:
                return np.array([word == "true" for word in words])
            return np.array(words, object)
    y = target_values(dataset, selection)
    labels = np.unique(np.concatenate([np.unique(y[span]) for span in row_spans(len(y))]))
    return np.extract(~np.isnan(labels), labels)


def _matching(dataset: Dataset, selection: Selection) -> Matching:
    """Return how labels are matched: exactly for the type `code`, and otherwise by meaning."""
    if isinstance(dataset, Table):
        (name,) = target_columns(dataset, selection)
        if dataset.types[name] == "code":
            return "exact"
    return "meaning"


def _with_training_markers(validation: Dataset, dataset: Dataset, selection: Selection) -> Dataset:
    """Apply the training file's option `missing` to targets that were read without one."""
    if not (isinstance(validation, Table) and isinstance(dataset, Table)):
        return validation
    if dataset.missing is None or validation.missing is not None:
        return validation
    markers = markers_of("category", dataset.missing, ())
    names = target_columns(validation, selection)
    return with_gaps(validation, ((name, markers) for name in names))
