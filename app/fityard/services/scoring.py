"""Scoring a stored model on labelled rows, by the code that scores a job's held-out rows."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np

from fityard.algorithms.archive import Trained
from fityard.algorithms.decision import Decision
from fityard.algorithms.registry import algorithm_named
from fityard.data.dataset import Dataset
from fityard.data.matrix import Matrix
from fityard.data.table import ColumnType
from fityard.errors import BadInput, TooLarge, size_text
from fityard.evaluation.drift import drift_of, drift_warnings
from fityard.evaluation.metrics import BASELINE, HELD_OUT
from fityard.evaluation.regression import with_rmse
from fityard.features.columns import names_in
from fityard.features.documents import require_counts
from fityard.features.encoders import encoded
from fityard.features.examples import NOTHING, Examples, TrainingSet
from fityard.features.ids import IdEncoder
from fityard.features.labelled import Labelling, TrainingTarget
from fityard.features.mismatches import mismatches
from fityard.features.selection import Selection
from fityard.features.tables import SPARSE_FROM_WIDTH_A_COLUMN, TableEncoder
from fityard.machine import usable_memory
from fityard.schemas.base import Metrics, Notice
from fityard.schemas.models import Evaluation, ModelInfo

# Unlike a prediction, a metric such as AUC needs the scores of all rows at once.
BYTES_A_ROW, BYTES_AN_OUTPUT, BYTES_AN_ENTRY = 64, 24, 24
SMALL_BYTES = 32 << 20  # larger evaluations take turns
MEMORY_SHARE = 1 / 4
_large = Lock()


def trained_on_warning(dataset: str) -> Notice:
    """Return the warning for scores on the file of a `dataset` that trained the model."""
    detail = (
        f"This is {dataset}, on which the model has trained, so the metrics flatter it. "
        "Score it on rows that it has not seen."
    )
    return Notice(code="evaluated_on_training_data", detail=detail)


class Scorer:
    """Scores one model with its own target, positive class, threshold and weight column."""

    def __init__(self, trained: Trained, info: ModelInfo) -> None:
        self._trained = trained
        task = algorithm_named(trained.algorithm).task_of(trained.params)
        self._labelling = self._positive = None
        if task == "documents":
            return
        if isinstance(trained.encoder, TableEncoder) and info.target is None:
            detail = f"{info.id} does not record its target, and its job is deleted. Train again."
            raise BadInput("cannot_evaluate", detail)
        arrays = trained.model.arrays() if task == "classification" else {}
        classes = arrays.get("classes", NOTHING)
        self._positive = Decision.restore(arrays).positive
        target = trained.target or TrainingTarget.guessed(names_in(info.target), classes)
        selection = Selection(task, info.target, weight=info.weight)
        self._labelling = Labelling(trained.encoder, selection, classes, target)

    @property
    def columns(self) -> dict[str, ColumnType]:
        """The columns that a table needs beside the features, with their types."""
        return self._labelling.columns if self._labelling else {}

    def score(self, rows: Dataset | list[Any]) -> Evaluation:
        """Score a dataset, or the rows of a JSON request."""
        if not len(rows):
            raise BadInput("no_rows", "There are no rows to score. Give at least one.")
        reader = self._labelling or self._trained.encoder
        dataset = reader.dataset_of(rows) if isinstance(rows, list) else rows
        with self._room_for(dataset):
            return self._score(dataset)

    def _score(self, dataset: Dataset) -> Evaluation:
        encoder, model, labelling = self._trained.encoder, self._trained.model, self._labelling
        X = encoded(encoder, dataset, model.reads_blocks)
        if labelling is None:
            require_counts(dataset, None)
            examples = Examples(X, NOTHING, np.arange(len(dataset)))
            warnings: list[Notice] = []
            train: Examples | None = examples  # a topic model has its baseline's word counts
        else:
            examples, warnings = labelling.read(dataset)
            examples = replace(examples, X=X, positive=self._positive)
            train = labelling.target.stand_in(labelling.classes)
        metrics = _named(HELD_OUT, model.evaluate(examples))
        if train is not None:
            classes = labelling.classes if labelling else NOTHING
            data = TrainingSet(encoder, train, examples, classes)
            metrics |= _named(BASELINE, model.baseline(data))
        warnings += mismatches(encoder, dataset)
        # Training left out the rows without a target too, and those are often unlike the others.
        drift = drift_of(self._trained.profile, encoder, dataset, examples.rows)
        warnings += drift_warnings(drift)
        return Evaluation(rows=len(examples.rows), metrics=metrics, drift=drift, warnings=warnings)

    def _room_for(self, dataset: Dataset) -> AbstractContextManager[object]:
        """Refuse more rows than memory allows, and return what to hold while scoring them."""
        needed, allowed = self._bytes_for(dataset), usable_memory() * MEMORY_SHARE
        if needed > allowed:
            raise TooLarge(
                "too_large_to_evaluate",
                f"Scoring {len(dataset):,} rows at once needs about {size_text(needed)} of memory, "
                f"and the service allows {size_text(allowed)}. Send a sample of up to "
                f"{int(len(dataset) * allowed / needed):,} rows.",
            )
        return _large if needed > SMALL_BYTES else nullcontext()

    def _bytes_for(self, dataset: Dataset) -> int:
        """Estimate the memory of scoring. Mapped files, as a table's blocks are, do not count."""
        encoder, model = self._trained.encoder, self._trained.model
        outputs = model.outputs() if self._labelling else 0
        size = len(dataset) * (BYTES_A_ROW + BYTES_AN_OUTPUT * outputs)
        if isinstance(dataset, Matrix):
            rows = dataset.rows
            ids = encoder.feature_ids if isinstance(encoder, IdEncoder) else NOTHING
            if not np.array_equal(dataset.feature_ids, ids):  # the rows are then copied
                size += (
                    rows.nbytes
                    if isinstance(rows, np.ndarray)
                    else BYTES_AN_ENTRY * len(rows.indices)
                )
        elif isinstance(encoder, TableEncoder) and not model.reads_blocks:
            widest = SPARSE_FROM_WIDTH_A_COLUMN * len(encoder.columns)
            size += 8 * len(dataset) * min(encoder.width, widest)
        return size


def _named(prefix: str, scores: Metrics) -> Metrics:
    """Give scores the names that a job reports them by, and refuse any that has overflowed."""
    for name, value in scores.items():
        if value is not None and not math.isfinite(value):
            detail = f"{prefix}{name} overflows. Correct or remove the rows with very large values."
            raise BadInput("invalid_row", detail)
    return {prefix + name: value for name, value in with_rmse(scores).items()}
