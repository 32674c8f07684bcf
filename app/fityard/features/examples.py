"""From a job's datasets to the arrays that a solver trains on and an evaluator scores."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Design, Matrix
from fityard.data.table import MISSING, Table
from fityard.errors import BadInput, quoted
from fityard.evaluation.splits import held_out_count, split
from fityard.features.classes import (
    UNKNOWN,
    as_written,
    codes_of,
    differ_only_in_case,
    exportable,
    label_words,
)
from fityard.features.columns import default_features, names_in, require_column
from fityard.features.encoders import Encoder
from fityard.features.ids import IdEncoder
from fityard.features.levels import LevelFinder, Matching, count_levels
from fityard.features.markers import markers_of, with_gaps
from fityard.features.mismatches import validation_mismatches
from fityard.features.names import all_shortened
from fityard.features.positions import Positions
from fityard.features.tables import TableEncoder
from fityard.schemas.base import Notice
from fityard.schemas.jobs import Job


@dataclass(frozen=True)
class Examples:
    """Some `rows` of X and y. Holding rows out then copies nothing from a mapped file."""

    X: Design
    y: Array
    rows: Array

    @property
    def targets(self) -> Array:
        return self.y[self.rows]


@dataclass(frozen=True)
class TrainingSet:
    encoder: Encoder
    train: Examples
    held_out: Examples | None
    classes: Array
    warnings: list[Notice] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)  # their names; with several, y has two axes

    @property
    def labels(self) -> list[str]:
        """The classes as a table's cells have them. `classes` may have shortened long ones."""
        whole = self.encoder.labels if isinstance(self.encoder, TableEncoder) else None
        return whole or label_words(self.classes)


class Targets(NamedTuple):
    y: Array  # for every row; without meaning where the row has no target
    rows: Array  # those that have one


def for_classification(
    job: Job, dataset: Dataset, validation: Dataset | None, scaled: bool = False
) -> TrainingSet:
    """With `scaled`, a table's numbers and dates get mean 0 and deviation 1."""
    classes = _classes(job, dataset)
    is_code = isinstance(dataset, Table) and dataset.types[_target(job, dataset)] == "code"
    matching: Matching = "exact" if is_code else "meaning"
    ours, theirs = _codes(job, dataset, classes, matching), None
    if validation is not None:
        theirs = _codes(job, _with_target_gaps(job, validation, dataset), classes, matching)
    data = _assemble(job, dataset, ours, validation, theirs, as_written(classes), scaled)
    if theirs and (unknown := int(np.sum(theirs.y[theirs.rows] == UNKNOWN))):
        detail = (
            f"{unknown} validation rows have a label that training lacks. All count as wrong, "
            "but val_loss leaves them out, and so passes no gate."
        )
        data.warnings.append(Notice(code="unknown_labels", detail=detail))
    return data


def for_regression(job: Job, dataset: Dataset, validation: Dataset | None) -> TrainingSet:
    def targets(source: Dataset) -> Targets:
        y = _numbers(job, source)
        rows = np.flatnonzero(~np.isnan(y).reshape(len(y), -1).any(axis=1))
        if not len(rows):
            role = "dataset" if source is dataset else "validation dataset"
            raise BadInput(
                "no_labels",
                f"target: No row of the {role} has all the targets. Fill them, or list fewer.",
            )
        return Targets(np.nan_to_num(y), rows)

    theirs = None if validation is None else targets(_with_target_gaps(job, validation, dataset))
    return _assemble(job, dataset, targets(dataset), validation, theirs, np.empty(0))


def for_signal(job: Job, dataset: Dataset) -> TrainingSet:
    """Keep every row in its place, with NaN for a gap."""
    y = np.array(_numbers(job, dataset))
    signal = Examples(np.empty((len(y), 0)), y, np.arange(len(y)))
    return TrainingSet(IdEncoder(np.empty(0, np.uint64)), signal, None, np.empty(0))


def held_out_for(
    job: Job, source: Dataset, data: TrainingSet, encoder: Encoder, classes: Array
) -> Examples:
    """Give the held-out rows of `data`, which are in `source`, as another model sees them."""
    if data.held_out is None:
        raise BadInput("no_validation", "No rows are held out.")
    X = encoder.transform(source)
    y = data.held_out.y
    if len(classes):
        matching: Matching = "exact" if differ_only_in_case(data.labels) else "spelling"
        y = _codes(job, source, classes, matching).y
    return Examples(X, y, data.held_out.rows)


def _targets(job: Job, table: Table) -> list[str]:
    names = names_in(job.target)
    return [require_column(name, table.types, "unknown_target", "The dataset") for name in names]


def _target(job: Job, table: Table) -> str:
    (name,) = _targets(job, table)  # resolved at submission
    return name


def _with_target_gaps(job: Job, validation: Dataset, dataset: Dataset) -> Dataset:
    """The training file's option `missing` holds for targets that were read without one."""
    if not (isinstance(validation, Table) and isinstance(dataset, Table)):
        return validation
    if dataset.missing is None or validation.missing is not None:
        return validation
    markers = markers_of("category", dataset.missing, ())
    return with_gaps(validation, ((name, markers) for name in _targets(job, validation)))


def _numbers(job: Job, dataset: Dataset) -> Array:
    if isinstance(dataset, Table):
        columns = [dataset.numbers(name) for name in _targets(job, dataset)]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)
    assert dataset.labels is not None  # checked at submission
    return dataset.labels.astype(np.float64, copy=False)


def _classes(job: Job, dataset: Dataset) -> Array:
    if isinstance(dataset, Table) and dataset.types[name := _target(job, dataset)] != "number":
        words = sorted(count_levels(dataset, name, np.arange(len(dataset))))
        if name in dataset.booleans:
            return np.array([word == "true" for word in words])
        return np.array(words, object)
    labels = np.unique(_numbers(job, dataset))
    return np.extract(~np.isnan(labels), labels)


def _codes(job: Job, dataset: Dataset, classes: Array, matching: Matching) -> Targets:
    if isinstance(dataset, Matrix):
        return Targets(codes_of(_numbers(job, dataset), classes), np.arange(len(dataset)))
    codes = LevelFinder(label_words(classes), matching).codes(dataset, _target(job, dataset))
    return Targets(np.where(codes < 0, UNKNOWN, codes), np.flatnonzero(codes != MISSING))


def _assemble(
    job: Job,
    dataset: Dataset,
    ours: Targets,
    validation: Dataset | None,
    theirs: Targets | None,
    classes: Array,
    scaled: bool = False,
) -> TrainingSet:
    warnings = _dropped(job, ours, "rows") + _dropped(job, theirs, "validation rows")
    training, held = ours.rows, ours.rows[:0]
    if not isinstance(job.validation, str):
        strata = ours.y[ours.rows] if len(classes) else np.zeros(len(ours.rows), np.int32)
        parts = split(strata, held_out_count(len(strata), job.validation), job.seed)
        training, held = ours.rows[parts[0]], ours.rows[parts[1]]
        if not len(held) and job.validation != 0:
            warnings.append(no_validation_warning())
    encoder, left_out = _fit_encoder(job, dataset, training, scaled)
    exported = exportable(classes)
    if isinstance(encoder, TableEncoder) and exported.tolist() != classes.tolist():
        encoder = replace(encoder, labels=classes.tolist())
    X = encoder.transform(dataset)
    held_out = Examples(X, ours.y, held) if len(held) else None
    if validation is not None and theirs is not None:
        held_out = Examples(encoder.transform(validation), *theirs)
        warnings += validation_mismatches(encoder, validation)
    train = Examples(X, ours.y, training)
    targets = all_shortened(names_in(job.target))
    return TrainingSet(encoder, train, held_out, exported, left_out + warnings, targets)


def no_validation_warning() -> Notice:
    detail = "The dataset is too small to hold rows out. Name a dataset as `validation`."
    return Notice(code="no_validation", detail=detail)


def _fit_encoder(
    job: Job, dataset: Dataset, rows: Array, scaled: bool
) -> tuple[Encoder, list[Notice]]:
    if isinstance(dataset, Matrix):
        return IdEncoder(dataset.feature_ids, dataset.words), []
    features, warnings = job.features, list[Notice]()
    if features is None:
        features, warnings = default_features(dataset.types, dataset.identifiers, job.target)
    encoder = TableEncoder.fit(dataset, features, rows, scaled)
    return replace(encoder, positions=Positions.of(dataset, _targets(job, dataset))), warnings


def _dropped(job: Job, targets: Targets | None, what: str) -> list[Notice]:
    if targets is None or not (count := len(targets.y) - len(targets.rows)):
        return []
    names = " or no ".join(map(quoted, names_in(job.target)[:10]))
    detail = f"{count} of {len(targets.y)} {what} have no {names} and are left out."
    return [Notice(code="missing_targets", detail=detail)]
