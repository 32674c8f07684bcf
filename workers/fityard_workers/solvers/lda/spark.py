"""The sampler on Spark, as the driver sees it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from fityard.data.arrays import Array
from fityard.data.matrix import SparseRows
from fityard_workers.backends.spark.jobs import SparkJobs
from fityard_workers.backends.spark.rows import StoredRows
from fityard_workers.backends.spark.segments import Segments
from fityard_workers.backends.spark.tasks import by_ring
from fityard_workers.solvers.lda.checkpoints import CheckpointStore
from fityard_workers.solvers.lda.kernels import Prior
from fityard_workers.solvers.lda.layout import Layout
from fityard_workers.solvers.lda.segments import by_shuffle, sweep_in_ring
from fityard_workers.solvers.lda.sweep import is_measured, word_counts


class SparkSampler:
    """A `cpu.Sampler` whose `last` sweeps are done by Spark's executors.

    They run ahead in segments, and `sweep` returns as each sweep's report arrives. With `watched`,
    a segment ends at every measured sweep, so that the model can be scored there.
    """

    def __init__(
        self, jobs: SparkJobs, layout: Layout, X: SparseRows, rows: Array, last: int, watched: bool
    ) -> None:
        def until(sweep: int) -> int:
            coming = range(sweep, last + 1)
            return next(one for one in coming if is_measured(one, last)) if watched else last

        corpus = StoredRows.put(jobs.workspace, X, None, rows, jobs.check)
        checkpoints = self._checkpoints = CheckpointStore(jobs.workspace, corpus, layout)
        in_ring = partial(by_ring, partial(sweep_in_ring, checkpoints, last), False)
        self._segments = Segments(
            jobs, layout.parts, until, in_ring, partial(by_shuffle, checkpoints)
        )
        self._latest: dict[str, float] = {}
        self.done = 0

    @property
    def settled(self) -> bool:
        return self._segments.settled

    def settle_soon(self) -> None:
        self._segments.settle_soon()

    def sweep(self, last: int) -> dict[str, float]:
        self._latest = self._segments.step()
        self.done += 1
        return self._latest if is_measured(self.done, last) else {}

    def measure(self) -> dict[str, float]:
        return self._latest

    def close(self) -> None:
        self._segments.close()

    def prior(self) -> Prior:
        return self._checkpoints.prior(self._segments.checkpoint)

    def word_counts(self) -> Array:
        column = partial(self._checkpoints.column, self._segments.checkpoint)
        return word_counts(self._checkpoints.layout, column)

    def document_counts(self) -> Iterator[Array]:
        assert self._segments.checkpoint is not None
        documents = partial(self._checkpoints.documents, self._segments.checkpoint)
        return map(documents, range(self._checkpoints.layout.parts))

    def state(self) -> dict[str, Any]:
        assert self._segments.checkpoint is not None
        return self._checkpoints.state(self._segments.checkpoint)

    def restore(self, state: dict[str, Any]) -> None:
        self.done = state["sweep"]
        self._checkpoints.put_state(state, self._segments.start_at(self.done))
