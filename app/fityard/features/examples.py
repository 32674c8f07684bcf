"""From a job's datasets to the arrays that a solver trains on and an evaluator scores."""

from dataclasses import dataclass, field

import numpy as np

from fityard.data.arrays import Array
from fityard.data.matrix import Matrix, SparseRows
from fityard.features.classes import UNKNOWN, as_written, codes_of
from fityard.features.ids import IdEncoder
from fityard.features.split import held_out_count, split
from fityard.schemas.base import Notice
from fityard.schemas.jobs import Job


@dataclass(frozen=True)
class Examples:
    """Some `rows` of X and y. Holding rows out then copies nothing from a mapped file."""

    X: SparseRows
    y: Array
    rows: Array

    @property
    def targets(self) -> Array:
        return self.y[self.rows]


@dataclass(frozen=True)
class TrainingSet:
    encoder: IdEncoder
    train: Examples
    held_out: Examples | None
    classes: Array
    warnings: list[Notice] = field(default_factory=list)


def for_classification(job: Job, dataset: Matrix, validation: Matrix | None) -> TrainingSet:
    assert dataset.labels is not None  # checked at submission
    classes = np.unique(dataset.labels)
    encoder = IdEncoder(dataset.feature_ids)
    X, y = encoder.transform(dataset), codes_of(dataset.labels, classes)
    warnings = []
    if validation is not None:
        assert validation.labels is not None
        training = np.arange(len(y))
        codes = codes_of(validation.labels, classes)
        held_out = Examples(encoder.transform(validation), codes, np.arange(len(codes)))
        if strangers := int(np.sum(codes == UNKNOWN)):
            detail = (
                f"{strangers} validation rows have a label that training lacks; all count as wrong."
            )
            warnings.append(Notice(code="unknown_labels", detail=detail))
    else:
        assert not isinstance(job.validation, str)
        training, held = split(y, held_out_count(len(y), job.validation), job.seed)
        held_out = Examples(X, y, held)
        if not len(held) and job.validation != 0:
            detail = "The dataset is too small to hold rows out. Name a dataset as `validation`."
            warnings.append(Notice(code="no_validation", detail=detail))
    scored = held_out if len(held_out.rows) else None
    return TrainingSet(encoder, Examples(X, y, training), scored, as_written(classes), warnings)
