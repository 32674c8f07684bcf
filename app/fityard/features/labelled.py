"""Rows with targets that a stored model is to be scored on, read as its training rows were."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Matrix
from fityard.data.table import ColumnType, Table, match_column
from fityard.errors import BadInput, quoted
from fityard.features.class_roles import class_totals
from fityard.features.classes import UNKNOWN, differ_only_in_case, label_words
from fityard.features.columns import require_column
from fityard.features.encoders import Encoder
from fityard.features.examples import NOTHING, Examples, TrainingSet
from fityard.features.json_rows import table_of
from fityard.features.markers import markers_of, with_gaps
from fityard.features.selection import Selection
from fityard.features.tables import TableEncoder
from fityard.features.targets import Targets, class_numbers, target_columns, targets_of
from fityard.features.weights import row_weights
from fityard.schemas.base import Notice

LABEL = "label"  # the member of a JSON row that holds it, for a model of numbered features


@dataclass(frozen=True)
class TrainingTarget:
    """What a model remembers of the target of its training rows, to be scored on others."""

    types: dict[str, ColumnType]  # of the target columns; empty for a matrix
    # All that the trivial predictor knows: each class's summed weight, or each target's mean.
    trivial: list[float] | None

    @classmethod
    def of(cls, dataset: Dataset, selection: Selection, data: TrainingSet) -> Self | None:
        """Describe the training rows of `data`, or return None for a task without a target."""
        if selection.task not in ("classification", "regression"):
            return None
        types = {}
        if isinstance(dataset, Table):
            types = {name: dataset.types[name] for name in target_columns(dataset, selection)}
        if len(data.classes):
            trivial = class_totals(data.train, len(data.classes))
        else:
            trivial = np.average(data.train.targets, axis=0, weights=data.train.weights)
        return cls(types, np.ravel(trivial).tolist())

    @classmethod
    def guessed(cls, names: list[str], classes: Array) -> Self:
        """Stand in for what a model of release 0.2 did not store."""
        kind: ColumnType = "category" if classes.dtype.kind in "UOb" else "number"
        if differ_only_in_case(label_words(classes)):
            kind = "code"
        return cls(dict.fromkeys(names, kind), None)

    def stand_in(self, classes: Array) -> Examples | None:
        """Return a few weighted rows that have the trivial predictor of the training rows."""
        if self.trivial is None:
            return None
        values = np.array(self.trivial)
        if not len(classes):
            return Examples(NOTHING, values if len(values) == 1 else values[None], np.arange(1))
        # A last row of weight 0 keeps the commonest class so for a plug-in that only counts rows.
        y = np.append(np.arange(len(classes)), values.argmax())
        return Examples(NOTHING, y, np.arange(len(y)), np.append(values, 0))


@dataclass(frozen=True)
class Labelling:
    """Finds one model's targets and weights in new rows."""

    encoder: Encoder
    selection: Selection  # with the model's task, target and weight
    classes: Array  # its labels; empty for a regression
    target: TrainingTarget

    @property
    def columns(self) -> dict[str, ColumnType]:
        """The columns that a table needs beside the features, with the types to read them as."""
        types = dict(self.target.types)
        if not isinstance(self.encoder, TableEncoder):
            return types
        if len(self.classes) and "decimal_comma" not in self.encoder.locale_hints:
            # As words, numbers still find their classes, and any other word is an unknown label.
            types |= {name: "category" for name, kind in types.items() if kind == "number"}
        if self.selection.weight is not None:
            types[self.selection.weight] = "number"
        return types

    def dataset_of(self, rows: list[Any]) -> Dataset:
        """Read JSON rows. In a list, the features come first, then the targets, then the weight."""
        encoder = self.encoder
        if isinstance(encoder, TableEncoder):
            types = encoder.input_types | self.columns
            for name in self.target.types:
                rows = _with_nulls(rows, name)
            return table_of(rows, types, encoder.locale_hints, encoder.missing)
        names = [LABEL, *filter(None, [self.selection.weight])]
        parts = [_split(row, names, encoder.width, f"rows.{k}") for k, row in enumerate(rows)]
        matrix = encoder.dataset_of([features for features, _ in parts])
        if not isinstance(matrix, Matrix):
            return matrix
        labels = _numbers([rest[0] for _, rest in parts], LABEL)
        weights = _numbers([rest[1] for _, rest in parts], names[1]) if names[1:] else None
        return replace(matrix, labels=labels, weights=weights)

    def read(self, dataset: Dataset) -> tuple[Examples, list[Notice]]:
        """Return the rows that have a target, as yet without X, and the warnings about them."""
        dataset = self._with_targets(dataset)
        if len(self.classes):
            exact = "code" in self.target.types.values()
            found = class_numbers(
                dataset, self.selection, self.classes, "exact" if exact else "meaning"
            )
        else:
            found = targets_of(dataset, self.selection)
        if not len(found.rows):
            raise BadInput("no_labels", "No row has a label. Fill some, or use predict.")
        weight = row_weights(dataset, self.selection.weight, found.rows, "data")
        return Examples(NOTHING, found.y, found.rows, weight), self._warnings(found)

    def _with_targets(self, dataset: Dataset) -> Dataset:
        """Refuse data without usable targets. A table gets the training file's missing markers."""
        if not isinstance(dataset, Table):
            self._require_labels(dataset)
            return dataset
        if not isinstance(self.encoder, TableEncoder):
            detail = "This model's labels were no column. Send labelled rows as LIBSVM or npz."
            raise BadInput("no_labels", detail)
        spelt = {}
        for name in self.columns:
            spelt[name] = require_column(name, dataset.types, "missing_column", "The data")
            is_label = len(self.classes) and name in self.target.types
            if not is_label and dataset.types[spelt[name]] not in ("number", "date"):
                raise BadInput(
                    "wrong_type",
                    f"The column {quoted(name)} must hold numbers, but was read as "
                    f"{dataset.types[spelt[name]]}. Correct it, or set the option `types`.",
                )
        if self.encoder.missing is None or dataset.missing is not None:
            return dataset
        markers = markers_of("category", self.encoder.missing, ())
        return with_gaps(dataset, ((spelt[name], markers) for name in self.target.types))

    def _require_labels(self, matrix: Matrix) -> None:
        if matrix.labels is None:
            detail = "The rows have no labels. Start each with one, or save `y` in the npz file."
            raise BadInput("no_labels", detail)
        if len(self.classes) and matrix.labels.ndim > 1:
            detail = "The rows have several labels each, and this model predicts one. Give one."
            raise BadInput("several_targets", detail)

    def _warnings(self, found: Targets) -> list[Notice]:
        warnings = []
        if count := len(found.y) - len(found.rows):
            detail = f"{count} of {len(found.y)} rows have no target, and are left out. Fill it in."
            warnings.append(Notice(code="missing_targets", detail=detail))
        if len(self.classes) and (unknown := np.count_nonzero(found.y[found.rows] == UNKNOWN)):
            known = ", ".join(map(quoted, label_words(self.classes)[:10]))
            detail = (
                f"{unknown} rows have a label that training lacks. All count as wrong, but "
                f"val_loss leaves them out. Write them as in training ({known}), or train again."
            )
            warnings.append(Notice(code="unknown_labels", detail=detail))
        return warnings


def _with_nulls(rows: list[Any], name: str) -> list[Any]:
    """Let some JSON objects leave out a column that others have."""
    objects = {k: row for k, row in enumerate(rows) if isinstance(row, dict)}
    lacking = {k for k, row in objects.items() if match_column(name, row) is None}
    if len(lacking) == len(objects):
        return rows
    return [row | {name: None} if k in lacking else row for k, row in enumerate(rows)]


def _split(row: Any, names: list[str], width: int, place: str) -> tuple[Any, list[Any]]:
    """Part a JSON row of numbered features into those, and the values of `names`."""
    if isinstance(row, list) and len(row) == width + len(names):
        return row[:width], row[width:]
    if isinstance(row, dict) and all(name in row for name in names):
        features = {key: value for key, value in row.items() if key not in names}
        return features, [row[name] for name in names]
    wanted = " and ".join(f"`{name}`" for name in names)
    raise BadInput(
        "invalid_row",
        f"{place} needs {wanted}. Give an object by feature id with that too, or a list of the "
        f"{width} features followed by it.",
    )


def _numbers(values: list[Any], name: str) -> Array:
    """Return one member of all JSON rows as (rows,), or as (rows, targets) if each is a list."""
    several = name == LABEL and isinstance(values[0], list) and len(values[0]) > 1
    names = [f"{name}.{k}" for k in range(len(values[0]))] if several else [name]
    table = table_of([v if several else [v] for v in values], dict.fromkeys(names, "number"))
    numbers = np.column_stack([table.numbers(column) for column in names])
    if len(gaps := np.nonzero(np.isnan(numbers))[0]):
        raise BadInput("invalid_row", f"rows.{gaps[0]}.{name} is missing. Give a number.")
    return numbers if several else numbers[:, 0]
