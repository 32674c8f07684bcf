"""Scoring a gate's baseline on the rows that the candidate held out."""

import io
from collections.abc import Mapping

import numpy as np

from fityard.algorithms.archive import Trained
from fityard.algorithms.base import Model
from fityard.algorithms.lda import TopicModel
from fityard.algorithms.linear import feature_names
from fityard.algorithms.registry import algorithm_named
from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import as_sparse
from fityard.errors import BadInput, FityardError
from fityard.evaluation.gates import BaselineScores, check_gate
from fityard.evaluation.splits import held_out_rows
from fityard.features.classes import UNKNOWN, differ_only_in_case, exportable, label_words
from fityard.features.columns import names_in
from fityard.features.examples import TrainingSet, held_out_for
from fityard.features.levels import UNSEEN, LevelFinder
from fityard.features.rows import take_rows
from fityard.features.selection import Selection
from fityard.features.unseen_features import unseen_features
from fityard.schemas.base import Metrics, Notice
from fityard.schemas.gates import Gate
from fityard.schemas.jobs import Job
from fityard.store.files.model_files import ModelFiles
from fityard_workers.engine.messages import Baseline


class Comparison:
    """Judges a job's gate. The models that it names are scored on the job's held-out rows."""

    def __init__(
        self, job: Job, selection: Selection, data: TrainingSet, source: Dataset, files: ModelFiles
    ) -> None:
        """`source` is the dataset that the held-out rows are in."""
        assert job.gate is not None
        self._job, self._data, self._source, self._files = job, data, source, files
        self._gate, self._selection = job.gate, selection
        self.warnings: list[Notice] = []

    def verdict(self, metrics: Metrics, baselines: Mapping[str, Baseline]) -> Gate:
        held = self._data.held_out
        if held and len(self._data.classes) and (held.targets == UNKNOWN).any():
            metrics = metrics | {"val_loss": None}  # it leaves out the rows that go worst
        gate = check_gate(self._gate, metrics, {n: self._score(n, b) for n, b in baselines.items()})
        if not gate.passed:
            return gate
        for name in sorted(gate.baselines - set(baselines)):
            detail = f"There is no model {name!r}, so the gate passed without that comparison."
            self.warnings.append(Notice(code="baseline_missing", detail=detail))
        return gate

    def _score(self, name: str, baseline: Baseline) -> BaselineScores:
        info = baseline.info
        try:
            trained = self._comparable(baseline)
            obstacles = self._class_obstacles(trained.model)
            metrics = self._metrics(trained)
        except FityardError as error:
            return BaselineScores(info.id, {}, dict.fromkeys(self._gate.rules, error.detail))
        if reason := self._leak(baseline):
            detail = (
                f"{name} may have trained on the rows that it is scored on, which would flatter "
                f"it: {reason}. Set `validation` to a dataset that no model trains on."
            )
            self.warnings.append(Notice(code="baseline_may_have_seen_rows", detail=detail))
        self.warnings += unseen_features(trained.encoder, self._source, name)
        if info.algorithm != self._job.algorithm:
            obstacles["val_loss"] = f"It is a model of {info.algorithm}, whose loss is another."
        return BaselineScores(
            info.id, {k: v for k, v in metrics.items() if k not in obstacles}, obstacles
        )

    def _comparable(self, baseline: Baseline) -> Trained:
        job, info = self._job, baseline.info
        ours, theirs = (
            set(algorithm_named(one.algorithm).scores(one.params)) - {"loss"} for one in (job, info)
        )
        if ours != theirs:
            raise BadInput("not_comparable", f"It is a model of {info.algorithm} for another task.")
        if info.target is not None and names_in(info.target) != names_in(job.target):
            detail = f"It predicts {info.target!r}, and this job {job.target or 'labels'!r}."
            raise BadInput("not_comparable", detail)
        content = baseline.content
        with io.BytesIO(content) if content else self._files.open(info.id) as file:
            return Trained.read(file, whole=False)

    def _metrics(self, trained: Trained) -> Metrics:
        if isinstance(trained.model, TopicModel):
            scores = self._of_topics(trained.model)
        else:
            classes = _classes(trained.model)
            examples = held_out_for(
                self._source,
                self._selection,
                self._data,
                trained.encoder,
                classes,
                trained.model.reads_blocks,
            )
            scores = trained.model.evaluate(examples)
        return {f"val_{name}": value for name, value in scores.items()}

    def _class_obstacles(self, model: Model) -> dict[str, str]:
        """Return the metrics that mean something else for its classes than for ours."""
        theirs = label_words(classes := _classes(model))
        ours = _spelt_as(self._data.labels, theirs)
        if theirs == ours:
            return {}
        shown = exportable(classes)[:10].tolist(), self._data.classes[:10].tolist()
        detail = f"It has the labels {shown[0]}, and this job {shown[1]}."
        if not (set(theirs) <= set(ours) or set(ours) <= set(theirs)):
            raise BadInput("not_comparable", detail)  # wrong throughout, it would be easy to beat
        # F1 is that of the second of two classes, and a mean of more, where a class that is
        # lacking counts against the model.
        fair_f1 = len(theirs) > 2 and set(theirs) <= set(ours)
        unfair = ["val_loss", "val_auc"]
        if not fair_f1:
            unfair.append("val_f1")
        return dict.fromkeys(unfair, f"{detail} Compare val_accuracy instead.")

    def _of_topics(self, model: TopicModel) -> Metrics:
        """Fewer words give a lower perplexity, so both models are scored on the candidate's."""
        if (held := self._data.held_out) is None:
            return {}
        aligned, known = model.over(feature_names(self._data.encoder).tolist())
        tokens = take_rows(as_sparse(held.X), held.rows).sum(axis=0)
        if 2 * tokens[known].sum() < tokens.sum():
            raise BadInput("not_comparable", "It knows under half of the held-out words.")
        return aligned.evaluate(held)

    def _leak(self, baseline: Baseline) -> str | None:
        """Say why the baseline may have trained on the held-out rows, if it may have."""
        job, info = self._job, baseline.info
        if isinstance(job.validation, str):
            same = job.validation == info.dataset or baseline.trained_on_validation
            return "its training data is this job's validation dataset" if same else None
        if info.dataset != job.dataset:
            return "they are a share of this job's dataset, and it trained on another"
        if info.seed != job.seed or self._held(info.validation) != self._held(job.validation):
            return "it was not trained with this job's `seed` and `validation`"
        return None

    def _held(self, validation: float | str | None) -> int:
        """Count the rows that a job like ours would hold out of its dataset."""
        return held_out_rows(self._selection.task, len(self._source), validation)


def _spelt_as(ours: list[str], theirs: list[str]) -> list[str]:
    """Write our labels as another model does: it may have "True" for true, or 1 for 01."""
    finder = LevelFinder(theirs, "exact" if differ_only_in_case(ours) else "spelling")
    found = map(finder.find, ours)
    return [label if k == UNSEEN else theirs[k] for label, k in zip(ours, found, strict=True)]


def _classes(model: Model) -> Array:
    return model.arrays().get("classes", np.empty(0))
