"""From a dataset and its split to the arrays that a solver trains on and an evaluator scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np

from fityard.data.arrays import Array, positions_of, taken
from fityard.data.dataset import Dataset
from fityard.data.matrix import Encoded, Matrix, as_sparse
from fityard.data.table import Table
from fityard.errors import BadInput, quoted
from fityard.features.class_roles import class_totals, class_weights, positive_number
from fityard.features.classes import (
    UNKNOWN,
    as_written,
    differ_only_in_case,
    exportable,
    label_words,
)
from fityard.features.columns import default_features, names_in
from fityard.features.documents import WordFilter, require_counts, word_counts
from fityard.features.encoders import Encoder, encoded
from fityard.features.grown_encoders import grown_for_documents, grown_for_targets
from fityard.features.ids import IdEncoder
from fityard.features.levels import UNSEEN, LevelFinder, Matching
from fityard.features.mismatches import init_mismatches, validation_mismatches
from fityard.features.names import all_shortened
from fityard.features.origin import Growth
from fityard.features.positions import Positions
from fityard.features.selection import Selection
from fityard.features.tables import TableEncoder
from fityard.features.targets import (
    Targets,
    class_numbers,
    target_columns,
    target_values,
    targets_of,
    validation_targets,
)
from fityard.features.weights import row_weights
from fityard.schemas.base import Notice
from fityard.schemas.models import Label

NOTHING = np.empty(0)


@dataclass(frozen=True)
class Dependence:
    """How a dataset's rows belong together. Every split of them, an inner one too, obeys it."""

    groups: Array | None = None  # (all rows,) uint64. Rows with the same value stay on one side
    times: Array | None = None  # (all rows,). No training row may be later than a held-out one
    time_column: str | None = None  # the name of the column that has `times`


INDEPENDENT = Dependence()


@dataclass(frozen=True)
class Split:
    """Which rows train and which are held out, as `evaluation.splits.split_rows` decides."""

    train: Array  # ascending positions in the dataset
    held_out: Array  # likewise; empty if none is held out, or if `validation` is
    validation: Dataset | None = None  # another dataset, whose rows are the held-out ones
    warnings: Sequence[Notice] = ()
    dependence: Dependence = INDEPENDENT


@dataclass(frozen=True)
class Examples:
    """Some `rows` of X and y. Holding rows out then copies nothing from a mapped file."""

    X: Encoded  # (all rows, features)
    y: Array  # (all rows,) or (all rows, targets); for classes, their numbers
    rows: Array
    weight: Array | None = None  # (all rows,): how many rows each counts as. None is 1 for all
    # The class that F1 and its like are about. None is the second of two, or the means of more.
    positive: int | None = None

    @property
    def targets(self) -> Array:
        """The values of y in `rows`."""
        return taken(self.y, self.rows)

    @property
    def weights(self) -> Array | None:
        """The values of `weight` in `rows`."""
        return None if self.weight is None else taken(self.weight, self.rows)


@dataclass(frozen=True)
class TrainingSet:
    """All that a fit needs of the data."""

    encoder: Encoder
    train: Examples
    held_out: Examples | None
    classes: Array  # the sorted labels; empty unless the task is classification
    warnings: list[Notice] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)  # their names; with several, y has two axes
    dependence: Dependence = INDEPENDENT
    growth: Growth | None = None  # with `init`: where that model's features and classes now lie
    class_weights: Array | None = None  # (classes,). In training they multiply the rows' weights
    threshold: float | str | None = None  # as the job gives it

    @property
    def labels(self) -> list[str]:
        """The classes as a table's cells have them. `classes` may have shortened long ones."""
        whole = self.encoder.labels if isinstance(self.encoder, TableEncoder) else None
        return whole or label_words(self.classes)

    def label(self, number: int) -> Label:
        """Return one class as a prediction gives it."""
        label: Label = self.classes[number].item()
        return self.labels[number] if isinstance(label, str) else label


def examples(
    dataset: Dataset,
    selection: Selection,
    split: Split,
    encoder: Encoder | None = None,
    *,
    scaled: bool = False,
    words: WordFilter | None = None,
    in_blocks: bool = False,
    keep_gaps: bool = False,
) -> TrainingSet:
    """Encode a dataset, with `encoder` or else with one that is fitted on the training rows.

    A new encoder gives a table's numbers and dates mean 0 and deviation 1 if it is `scaled`. For
    documents it keeps the `words` that pass, or all. With `in_blocks` a table becomes `Blocks`, and
    otherwise a matrix with a column for each level. If the selection has an origin, the new encoder
    is that one's, grown by what is new in the training rows. With `keep_gaps`, a missing number
    is NaN.
    """
    if selection.task == "signal":  # every row stays in its place, with NaN for a gap
        y = np.array(target_values(dataset, selection))
        signal = Examples(np.empty((len(y), 0)), y, split.train)
        held_out = None
        if len(scored := split.held_out[~np.isnan(y[split.held_out])]):  # they train as gaps
            held_out = Examples(signal.X, y.copy(), scored)
            y[scored] = np.nan
        return TrainingSet(IdEncoder(np.empty(0, np.uint64)), signal, held_out, NOTHING)
    if selection.task == "documents":
        return _documents(dataset, selection, split, encoder, words or WordFilter())
    return _with_targets(dataset, selection, split, encoder, scaled, in_blocks, keep_gaps)


def held_out_for(
    source: Dataset,
    selection: Selection,
    data: TrainingSet,
    encoder: Encoder,
    classes: Array,
    in_blocks: bool,
) -> Examples:
    """Give the held-out rows of `data`, which are in `source`, as another model sees them."""
    if data.held_out is None:
        raise BadInput("no_validation", "No rows are held out.")
    X = encoded(encoder, source, in_blocks)
    y, positive = data.held_out.y, data.held_out.positive
    if len(classes):
        matching: Matching = "exact" if differ_only_in_case(data.labels) else "spelling"
        y = class_numbers(source, selection, classes, matching).y
        if positive is not None:
            found = LevelFinder(label_words(classes), matching).find(data.labels[positive])
            positive = None if found == UNSEEN else found
    return replace(data.held_out, X=X, y=y, positive=positive)


def _documents(
    dataset: Dataset, selection: Selection, split: Split, encoder: Encoder | None, words: WordFilter
) -> TrainingSet:
    require_counts(dataset, split.validation)
    growth, warnings = None, list(split.warnings)
    if encoder is None and selection.origin is not None:
        grown = grown_for_documents(selection.origin, dataset, split.train, words)
        encoder, growth = grown.encoder, Growth(grown.encoder, grown.places, NOTHING, NOTHING)
        warnings += grown.warnings()
    if encoder is None:
        features = selection.features
        if features is None and isinstance(dataset, Table):
            texts = (name for name, kind in dataset.types.items() if kind == "text")
            features = [name for name in texts if name not in selection.left_out]
        encoder, X = word_counts(dataset, features, split.train, words)
    else:
        X = as_sparse(encoder.transform(dataset))
    held_out = Examples(X, NOTHING, split.held_out) if len(split.held_out) else None
    if split.validation is not None:
        theirs = as_sparse(encoder.transform(split.validation))
        held_out = Examples(theirs, NOTHING, np.arange(len(theirs)))
    train = Examples(X, NOTHING, split.train)
    return TrainingSet(encoder, train, held_out, NOTHING, warnings, [], split.dependence, growth)


def _with_targets(
    dataset: Dataset,
    selection: Selection,
    split: Split,
    encoder: Encoder | None,
    scaled: bool,
    in_blocks: bool,
    keep_gaps: bool,
) -> TrainingSet:
    ours = targets_of(dataset, selection)
    labels = as_written(ours.classes) if len(ours.classes) else ours.classes
    classes = exportable(labels)
    weight = row_weights(dataset, selection.weight, ours.rows)
    warnings: list[Notice] = []
    growth = None
    if encoder is None and (origin := selection.origin) is not None:
        grown = grown_for_targets(origin, dataset, split.train, scaled, weight)
        encoder = grown.encoder
        growth = Growth(encoder, grown.places, classes, origin.class_places(labels))
        warnings = grown.warnings() + init_mismatches(origin.encoder, dataset)
    if encoder is None:
        encoder, warnings = _fit_encoder(dataset, selection, split.train, scaled, weight)
    if isinstance(encoder, TableEncoder) and keep_gaps:
        encoder = replace(encoder, keeps_gaps=True)
    if isinstance(encoder, TableEncoder) and classes.tolist() != labels.tolist():
        encoder = replace(encoder, labels=labels.tolist())
    warnings += [*_without_target(selection, ours, "rows"), *split.warnings]
    X = encoded(encoder, dataset, in_blocks)
    everything = Examples(X, ours.y, ours.rows, weight)
    positive = positive_number(selection, labels, everything)
    train = replace(everything, rows=split.train, positive=positive)
    held_out = replace(train, rows=split.held_out) if len(split.held_out) else None
    if (validation := split.validation) is not None:
        theirs = validation_targets(validation, dataset, selection, ours.classes)
        their_weight = row_weights(validation, selection.weight, theirs.rows, "validation dataset")
        their_rows = encoded(encoder, validation, in_blocks)
        counted = theirs.rows if their_weight is None else positions_of(their_weight > 0)
        held_out = Examples(their_rows, theirs.y, counted, their_weight, positive)
        warnings += _without_target(selection, theirs, "validation rows")
        warnings += validation_mismatches(encoder, validation)
        warnings += _unknown_labels(theirs)
    if growth is not None and len(classes):
        warnings += growth.class_warnings(class_totals(train, len(classes)))
    names = all_shortened(names_in(selection.target))
    data = TrainingSet(encoder, train, held_out, classes, warnings, names, split.dependence, growth)
    by_class = class_weights(selection, labels, train)
    return replace(data, class_weights=by_class, threshold=selection.threshold)


def _fit_encoder(
    dataset: Dataset, selection: Selection, rows: Array, scaled: bool, weight: Array | None
) -> tuple[Encoder, list[Notice]]:
    if isinstance(dataset, Matrix):
        return IdEncoder(dataset.feature_ids, dataset.words), []
    features = selection.features
    warnings: list[Notice] = []
    if features is None:
        others = [*names_in(selection.target), *selection.left_out]
        features, warnings = default_features(dataset.types, dataset.identifiers, others)
    encoder = TableEncoder.fit(dataset, features, rows, scaled, weight, selection.encode)
    positions = Positions.of(dataset, target_columns(dataset, selection))
    return replace(encoder, positions=positions), warnings


def _without_target(selection: Selection, targets: Targets, what: str) -> list[Notice]:
    count = len(targets.y) - len(targets.rows)
    if not count:
        return []
    names = " or no ".join(map(quoted, names_in(selection.target)[:10]))
    detail = f"{count} of {len(targets.y)} {what} have no {names} and are left out."
    return [Notice(code="missing_targets", detail=detail)]


def _unknown_labels(targets: Targets) -> list[Notice]:
    count = np.count_nonzero(targets.y[targets.rows] == UNKNOWN) if len(targets.classes) else 0
    if not count:
        return []
    detail = (
        f"{count} validation rows have a label that training lacks. All count as wrong, "
        "but val_loss leaves them out, and so passes no gate."
    )
    return [Notice(code="unknown_labels", detail=detail)]


def __getattr__(name: str) -> Any:
    """Plug-ins for 0.2 import these from here. They also split, so they live a layer above."""
    if name in ("for_classification", "for_regression", "for_signal"):
        return getattr(import_module("fityard.algorithms.prepare"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
