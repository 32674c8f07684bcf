"""The one training loop. A solver steps; extensions do everything else."""

from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from fityard.algorithms.base import Model
from fityard.schemas.base import Metrics
from fityard.schemas.jobs import StopReason
from fityard_workers.training.run import Extension, Phase, Run
from fityard_workers.training.solver import Solver, State

__all__ = ["Extension", "Phase", "Result", "Run", "train"]


class Result(NamedTuple):
    run: Run
    stop_reason: StopReason
    model: Model
    metrics: Metrics


def train(
    solver: Solver,
    extensions: Iterable[Extension],
    start: State | None = None,
    same_job: bool = True,
) -> Result:
    """Step `solver` until it or an extension gives a reason to stop.

    `start` is a snapshot to go on from: of an earlier attempt at the `same_job`, or else of the end
    of another.
    """
    with closing(Run(solver, [*extensions, *solver.extensions()])) as run:
        if start is not None and solver.can_restore(start["solver"]):
            run.restore(start, same_job)
        while run.stop_reason is None:
            run.advance()
        return Result(run, run.stop_reason, *run.result())
