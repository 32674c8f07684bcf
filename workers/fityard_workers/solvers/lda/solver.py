"""The solver of `lda`. One step is one sweep, on either back end."""

from contextlib import ExitStack, closing

import numpy as np

from fityard.algorithms.lda import Params, TopicModel
from fityard.algorithms.linear import feature_names
from fityard.algorithms.topic_inference import complete_documents, fold_in, refine
from fityard.data.arrays import Array
from fityard.data.matrix import SparseRows, as_sparse
from fityard.schemas.base import Metrics, Notice
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lda.coherence import TOP_WORDS, coherence
from fityard_workers.solvers.lda.cpu import Sampler, ThreadSampler
from fityard_workers.solvers.lda.kernels import Prior
from fityard_workers.solvers.lda.layout import Layout
from fityard_workers.solvers.lda.spark import SparkSampler
from fityard_workers.solvers.lda.word_topics import (
    WordTopics,
    fill_probabilities,
    refine_sparsely,
    top_words,
    word_topics,
)
from fityard_workers.training.solver import Observation, Solver, State, Task

REFINING_ROUNDS = 3
WORDS_A_THREAD = 1000  # for fewer, waking a thread costs more than it saves


class LdaSolver(Solver):
    unit = "sweep"

    def __init__(self, params: Params, task: Task) -> None:
        self._params, self._task = params, task
        self.total = params.sweeps
        self._X, self._rows = as_sparse(task.data.train.X), task.data.train.rows
        priors: tuple[float | Array, float] = params.alpha, params.eta
        init, parts, learns = None, params.partitions or 1, params.optimize_priors
        if isinstance(task.init, TopicModel):
            init = task.init.counts()
            if learns and task.init.has_learnt_priors:
                priors = task.init.alpha, task.init.eta
        self._layout = Layout.plan(
            self._X, self._rows, params.topics, priors, parts, task.seed, init, learns
        )
        self.warnings: list[Notice] = []
        self._model: TopicModel | None = None
        with ExitStack() as resources:
            self._sampler = self._start(resources)
            self._resources = resources.pop_all()

    def _start(self, resources: ExitStack) -> Sampler:
        task = self._task
        if task.cluster is None:
            return ThreadSampler(self._layout, self._X, self._rows, task.threads)
        jobs = resources.enter_context(task.cluster.jobs(task.check, self.warnings))
        sampler = SparkSampler(jobs, self._layout, self._X, self._rows, self.total, task.watched)
        return resources.enter_context(closing(sampler))

    def step(self) -> Observation:
        metrics: Metrics = dict(self._sampler.sweep(self.total))
        self._model = None
        self.settled = self._sampler.settled
        self.scorable = self._task.watched and bool(metrics)
        last = self._sampler.done >= self.total
        if last or self.scorable:
            metrics |= self._coherence()
        return Observation(metrics, "completed" if last else None)

    def _coherence(self) -> Metrics:
        return {"coherence": float(self.model().coherence.mean())}

    def closing_metrics(self) -> Metrics:
        return {**self._sampler.measure(), **self._coherence()}

    def settle_soon(self) -> None:
        self._sampler.settle_soon()

    def state(self) -> State:
        return self._sampler.state()

    def restore(self, state: State) -> None:
        self._sampler.restore(state)

    def close(self) -> None:
        self._resources.close()
        del self._sampler  # frees the tokens before the model is serialised

    def _shares(self, sampler: Sampler, counts: WordTopics, masses: Array, phi: Array) -> Array:
        """Return every document's shares, (documents, topics). Held-out ones are predicted.

        The sampler's counts are one noisy draw. A few of the rounds that `predict` does take them
        most of the way to its answer, at a small part of its cost.
        """
        X, topics, threads = self._X, self._params.topics, self._task.threads
        prior = sampler.prior()
        alpha = prior.alpha[:topics]
        shares = np.empty((len(X), topics))

        own_rows = np.split(self._rows, self._layout.cuts[1:-1])
        for rows, documents in zip(own_rows, sampler.document_counts(), strict=True):
            weights = documents[:, :topics] + alpha
            weights /= weights.sum(axis=1, keepdims=True)
            shares[rows] = weights

        def improve(rows: Array) -> None:
            if prior.lists:
                refine_sparsely(
                    *X.arrays, rows, counts, prior.eta, masses, alpha, shares, REFINING_ROUNDS
                )
            else:
                refine(*X.arrays, rows, phi, self._alpha(prior), shares, REFINING_ROUNDS)

        threads.map(improve, np.array_split(self._rows, threads.count))
        held = np.setdiff1d(np.arange(len(X)), self._rows, assume_unique=True)
        shares[held] = fold_in(*X.arrays, held, phi, self._alpha(prior))
        return shares

    def _alpha(self, prior: Prior) -> float | Array:
        """Return alpha as a model keeps it: one number, or (topics,) if it is learnt."""
        params = self._params
        return prior.alpha[: params.topics] if params.optimize_priors else params.alpha

    def _assemble(self, sampler: Sampler) -> TopicModel:
        """Build the model from the counts."""
        prior, threads = sampler.prior(), self._task.threads
        counts = word_topics(sampler.word_counts())
        sizes = np.bincount(counts.topic, counts.tokens, prior.topics)
        masses = sizes + prior.words * prior.eta
        phi = np.empty((prior.words, prior.topics))
        threads.map(
            lambda span: fill_probabilities(counts, prior.eta, masses, phi, *span),
            threads.spans(prior.words, WORDS_A_THREAD),
        )
        tokens_before = np.append(0, np.cumsum(counts.tokens, dtype=np.int64))[counts.starts]
        return TopicModel(
            word_topic=phi,
            document_topic=self._shares(sampler, counts, masses, phi),
            vocabulary=feature_names(self._task.data.encoder),
            word_counts=np.diff(tokens_before),
            topic_share=sizes / sizes.sum(),
            coherence=coherence(top_words(counts, prior.topics, TOP_WORDS), self._X, self._rows),
            alpha=self._alpha(prior),
            eta=prior.eta,
        )

    def model(self) -> TopicModel:
        if self._model is None:
            self._model = self._assemble(self._sampler)
        return self._model


def warm_up() -> None:
    """Load the kernels for both forms of word counts before the first job."""
    X, rows = SparseRows(np.array([0, 2]), np.arange(2), np.ones(2, "f4"), 2), np.arange(1)
    for topics in (2, 100):
        sampler = ThreadSampler(Layout.plan(X, rows, topics, (0.1, 0.1), 1, 0), X, rows, Threads(1))
        sampler.sweep(1)
    counts, ones = word_topics(np.ones((2, 2), np.int32)), np.ones(2)
    fill_probabilities(counts, 0.1, ones, np.empty((2, 2)), 0, 2)
    refine_sparsely(*X.arrays, rows, counts, 0.1, ones, ones, np.ones((1, 2)), 1)
    coherence(top_words(counts, 2, TOP_WORDS), X, rows)
    fold_in(*X.arrays, rows, np.ones((2, 2)), 0.1)
    refine(*X.arrays, rows, np.ones((2, 2)), 0.1, np.ones((1, 2)), 1)
    complete_documents(*X.arrays, rows, np.ones((2, 2)), 0.1)
