"""A gate's baseline: whether it can be compared with a job's model, and its scores."""

import io
from dataclasses import replace

import numpy as np

from fityard.algorithms.archive import Trained
from fityard.algorithms.base import Model
from fityard.algorithms.decision import Decision
from fityard.algorithms.lda import TopicModel
from fityard.algorithms.linear import feature_names
from fityard.algorithms.registry import algorithm_named
from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import as_sparse
from fityard.errors import BadInput
from fityard.evaluation.classification import OF_ANY_CLASSIFIER, OF_POSITIVE_CLASS, OF_PROBABILITIES
from fityard.evaluation.metrics import HELD_OUT, scores_of
from fityard.evaluation.regression import with_rmse
from fityard.features.classes import differ_only_in_case, exportable, label_words
from fityard.features.columns import names_in
from fityard.features.examples import Examples, TrainingSet, held_out_for
from fityard.features.levels import UNSEEN, LevelFinder
from fityard.features.rows import take_rows
from fityard.features.selection import Selection
from fityard.schemas.base import Metrics
from fityard.schemas.jobs import Job
from fityard.store.files.model_files import ModelFiles
from fityard_workers.engine.messages import Baseline


def read_model(stored: Baseline, files: ModelFiles) -> Trained:
    """Open a model that the worker has fetched, without what only its export shows."""
    with io.BytesIO(stored.content) if stored.content else files.open(stored.info.id) as file:
        return Trained.read(file, whole=False)


class BaselineModel:
    """A stored model, to be scored on rows of `source`. It raises BadInput if it cannot be."""

    def __init__(
        self, stored: Baseline, files: ModelFiles, job: Job, selection: Selection, source: Dataset
    ) -> None:
        info = stored.info
        ours, theirs = (algorithm_named(one.algorithm).task_of(one.params) for one in (job, info))
        if ours != theirs:
            raise BadInput("not_comparable", f"It is a model of {info.algorithm} for another task.")
        if info.target is not None and names_in(info.target) != names_in(job.target):
            detail = f"It predicts {info.target!r}, and this job {job.target or 'labels'!r}."
            raise BadInput("not_comparable", detail)
        self.trained = read_model(stored, files)
        self._job, self._selection, self._source = job, selection, source
        self._encoded: Examples | None = None  # all rows of `source`, which every fold shares

    def metrics(self, data: TrainingSet, rows: Array) -> Metrics:
        """Score some of the rows that `data` holds out."""
        model = self.trained.model
        if isinstance(model, TopicModel):
            scores = _of_topics(model, data, rows)
        else:
            if self._encoded is None:
                encoding = self.trained.encoder, _classes(model), model.reads_blocks
                self._encoded = held_out_for(self._source, self._selection, data, *encoding)
                if not algorithm_named(self._job.algorithm).gives_probabilities:
                    self._encoded = replace(self._encoded, positive=None)  # as the job's own model
            scores = with_rmse(model.evaluate(replace(self._encoded, rows=rows)))
        return {HELD_OUT + name: value for name, value in scores.items()}

    def obstacles(self, data: TrainingSet) -> dict[str, str]:
        """Return the metrics that mean something else for this model, each with the reason."""
        obstacles = {}
        if len(data.classes):
            follows = algorithm_named(self._job.algorithm).gives_probabilities
            positive = data.train.positive if follows else None
            obstacles = class_obstacles(self.trained, data, positive)
        if (algorithm := self.trained.algorithm) != self._job.algorithm:
            obstacles["val_loss"] = f"It is a model of {algorithm}, whose loss is another."
        return obstacles


def class_obstacles(trained: Trained, data: TrainingSet, positive: int | None) -> dict[str, str]:
    """Return the metrics that a classifier lacks, or that mean something else for its classes."""
    theirs = label_words(classes := _classes(trained.model))
    ours = _spelt_as(data.labels, theirs)
    reasons: dict[str, str] = {}
    if not algorithm_named(trained.algorithm).gives_probabilities:
        detail = f"The plug-in {trained.algorithm} gives only accuracy, AUC and its own F1."
        lacking = set(scores_of("classification")) - set(OF_ANY_CLASSIFIER)
        if positive is not None and (len(theirs) > 2 or ours[positive] != theirs[-1]):
            lacking.add("f1")
        reasons |= dict.fromkeys(lacking, f"{detail} Compare val_accuracy or val_auc instead.")
    elif Decision.restore(trained.model.arrays()).calibration is None:
        detail = "An earlier release trained it, so it has no probabilities."
        reasons |= dict.fromkeys(OF_PROBABILITIES, f"{detail} Compare val_auc, or train it again.")
    if theirs != ours:
        shown = exportable(classes)[:10].tolist(), data.classes[:10].tolist()
        detail = f"It has the labels {shown[0]}, and this job {shown[1]}."
        if not (set(theirs) <= set(ours) or set(ours) <= set(theirs)):
            raise BadInput("not_comparable", detail)  # wrong throughout, it would be easy to beat
        unfair = ["loss", "auc", *OF_PROBABILITIES]
        adds_classes = set(theirs) < set(ours)
        if positive is None and len(theirs) > 2 and set(theirs) <= set(ours):
            unfair.append("average_precision")  # in the other means, a lacking class rightly counts
        elif positive is None or not adds_classes or ours[positive] not in theirs:
            unfair += OF_POSITIVE_CLASS
        reasons |= dict.fromkeys(unfair, f"{detail} Compare val_accuracy instead.")
    return {HELD_OUT + name: reason for name, reason in reasons.items()}


def _of_topics(model: TopicModel, data: TrainingSet, rows: Array) -> Metrics:
    """Fewer words give a lower perplexity, so both models are scored on the candidate's."""
    assert data.held_out is not None
    aligned, known = model.over(feature_names(data.encoder).tolist())
    tokens = take_rows(as_sparse(data.held_out.X), rows).sum(axis=0)
    if 2 * tokens[known].sum() < tokens.sum():
        raise BadInput("not_comparable", "It knows under half of the held-out words.")
    return aligned.evaluate(replace(data.held_out, rows=rows))


def _spelt_as(ours: list[str], theirs: list[str]) -> list[str]:
    """Write our labels as another model does: it may have "True" for true, or 1 for 01."""
    finder = LevelFinder(theirs, "exact" if differ_only_in_case(ours) else "spelling")
    found = map(finder.find, ours)
    return [label if k == UNSEEN else theirs[k] for label, k in zip(ours, found, strict=True)]


def _classes(model: Model) -> Array:
    return model.arrays().get("classes", np.empty(0))
