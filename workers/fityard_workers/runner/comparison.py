"""Scoring a gate's baseline on the rows that the candidate held out."""

import numpy as np

from fityard.algorithms.archive import Trained
from fityard.algorithms.linear import feature_names
from fityard.algorithms.registry import algorithm_named
from fityard.data.dataset import Dataset
from fityard.errors import BadInput, FityardError
from fityard.features.columns import names_in
from fityard.features.examples import TrainingSet, held_out_for
from fityard.features.selection import held_out_rows
from fityard.schemas.base import Metrics, Notice
from fityard.schemas.jobs import Job
from fityard.store.model_files import ModelFiles
from fityard_workers.runner.judging import Scores
from fityard_workers.runner.messages import Baseline


class Comparison:
    def __init__(self, job: Job, data: TrainingSet, source: Dataset, files: ModelFiles) -> None:
        """`source` is the dataset that the held-out rows are in."""
        assert job.gate is not None
        self._job, self._data, self._source, self._files = job, data, source, files
        self._wanted = list(job.gate.rules)
        self.warnings: list[Notice] = []

    def score(self, name: str, baseline: Baseline) -> Scores:
        info = baseline.info
        try:
            metrics = self._metrics(name, baseline)
        except FityardError as error:
            return Scores(info.id, {}, dict.fromkeys(self._wanted, error.detail))
        if reason := self._leak(baseline):
            detail = (
                f"{name} may have trained on the rows that it is scored on, which would flatter "
                f"it: {reason}. Set `validation` to a dataset that no model trains on."
            )
            self.warnings.append(Notice(code="baseline_may_have_seen_rows", detail=detail))
        if info.algorithm == self._job.algorithm:
            return Scores(info.id, metrics, {})
        metrics.pop("val_loss", None)
        obstacle = f"It is a model of {info.algorithm}, whose loss is another."
        return Scores(info.id, metrics, {"val_loss": obstacle})

    def _metrics(self, name: str, baseline: Baseline) -> Metrics:
        job, info = self._job, baseline.info
        ours, theirs = (
            set(algorithm_named(one.algorithm).scores(one.params)) - {"loss"} for one in (job, info)
        )
        if ours != theirs:
            raise BadInput("not_comparable", f"It is a model of {info.algorithm} for another task.")
        if info.target is not None and names_in(info.target) != names_in(job.target):
            detail = f"It predicts {info.target!r}, and this job {job.target or 'labels'!r}."
            raise BadInput("not_comparable", detail)
        trained = Trained.from_npz(baseline.content or self._files.read(info.id))
        classes = trained.model.arrays().get("classes", np.empty(0))
        examples = held_out_for(job, self._source, self._data, trained.encoder, classes)
        if "perplexity" in ours:
            words = (set(feature_names(e).tolist()) for e in (trained.encoder, self._data.encoder))
            if next(words) != next(words):
                detail = (
                    f"{name} knows other words than this model. Each is scored on those that it "
                    "knows, and fewer words give a lower perplexity."
                )
                self.warnings.append(Notice(code="vocabularies_differ", detail=detail))
        return {f"val_{k}": value for k, value in trained.model.evaluate(examples).items()}

    def _leak(self, baseline: Baseline) -> str | None:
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
        return held_out_rows(
            algorithm_named(self._job.algorithm).task, len(self._source), validation
        )
