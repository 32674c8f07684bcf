"""lda under the Trainer. One step is one sweep, on either back end."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property

import numpy as np

from fityard.algorithms.coefficients import largest
from fityard.algorithms.lda import Params, TopicModel
from fityard.algorithms.linear import feature_names
from fityard.algorithms.topic_inference import complete_documents, fold_in
from fityard.data.matrix import SparseRows, as_sparse
from fityard.schemas.base import Notice
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lda.coherence import TOP_WORDS, coherence
from fityard_workers.solvers.lda.cpu import Sampler, ThreadSampler
from fityard_workers.solvers.lda.layout import Layout
from fityard_workers.solvers.lda.shelf import Shelf
from fityard_workers.solvers.lda.spark import SparkSampler
from fityard_workers.training.solver import Observation, Observations, ScriptedSolver, Task


class LdaSolver(ScriptedSolver):
    unit, evaluated_each_step = "sweep", False
    _model: TopicModel

    def __init__(self, params: Params, task: Task) -> None:
        super().__init__()
        self._params, self._task, self.total = params, task, params.sweeps
        self._X, self._rows = as_sparse(task.data.train.X), task.data.train.rows

    @cached_property
    def _layout(self) -> Layout:
        params = self._params
        priors, parts = (params.alpha, params.eta), params.partitions or 1
        return Layout.plan(self._X, self._rows, params.topics, priors, parts, self._task.seed)

    @contextmanager
    def _sampler(self) -> Iterator[Sampler]:
        task = self._task
        if task.cluster is None:
            yield ThreadSampler(self._layout, self._X, self._rows, task.threads)
            return
        with task.cluster.workspace() as folder:
            shelf = Shelf(folder, self._layout)
            shelf.put_corpus(self._X, self._rows)
            sampler = SparkSampler(task.cluster.spark, shelf, task.cluster.most_tasks, task.check)
            yield sampler
        if sampler.setbacks:
            detail = (
                f"{len(sampler.setbacks)} Spark segments were repeated, which changes no result. "
                f"The last cause: {sampler.setbacks[-1]}."
            )
            self.warnings.append(Notice(code="segment_repeated", detail=detail))

    def script(self) -> Observations:
        with self._sampler() as sampler, closing(sampler.sweeps(self.total)) as sweeps:
            for done, metrics in enumerate(sweeps, 1):
                if done < self.total:
                    yield Observation(dict(metrics))
            self._model = self._assemble(sampler)
        mean = float(self._model.coherence.mean())
        yield Observation({**metrics, "coherence": mean}, "completed")

    def _assemble(self, sampler: Sampler) -> TopicModel:
        params, counts = self._params, sampler.word_counts()
        sizes = counts.sum(axis=0)
        word_topic = counts + params.eta
        word_topic /= sizes + len(counts) * params.eta
        shares = np.empty((len(self._X), params.topics))
        own_rows = np.split(self._rows, self._layout.cuts[1:-1])
        for rows, documents in zip(own_rows, sampler.document_counts(), strict=True):
            weights = documents[:, : params.topics] + params.alpha
            shares[rows] = weights / weights.sum(axis=1, keepdims=True)
        held = np.setdiff1d(np.arange(len(self._X)), self._rows, assume_unique=True)
        shares[held] = fold_in(*self._X.arrays, held, word_topic, params.alpha)
        top = np.array([largest(topic, TOP_WORDS) for topic in word_topic.T])
        return TopicModel(
            word_topic=word_topic,
            document_topic=shares,
            vocabulary=feature_names(self._task.data.encoder),
            word_counts=counts.sum(axis=1),
            topic_share=sizes / sizes.sum(),
            coherence=coherence(top, self._X, self._rows),
            alpha=params.alpha,
        )

    def model(self) -> TopicModel:
        return self._model


def warm_up() -> None:
    X, rows = SparseRows(np.array([0, 2]), np.arange(2), np.ones(2, "f4"), 2), np.arange(1)
    for topics in (2, 100):
        sampler = ThreadSampler(Layout.plan(X, rows, topics, (0.1, 0.1), 1, 0), X, rows, Threads(1))
        next(sampler.sweeps(1))
    coherence(np.array([[0, 1]]), X, rows)
    fold_in(*X.arrays, rows, np.ones((2, 2)), 0.1)
    complete_documents(*X.arrays, rows, np.ones((2, 2)), 0.1)
