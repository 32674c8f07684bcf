"""The fit beside a classifier's own, which gives it probabilities and a threshold.

`fityard.evaluation.side_splits` chooses the rows. The twins take their steps along with the model,
and are in its snapshots. So the model of every step has a calibration of its own, which is the same
however the run was cut off, stopped early or resumed.
"""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from fityard.algorithms.base import Model
from fityard.algorithms.decision import Decision
from fityard.data.arrays import Array
from fityard.data.matrix import Encoded
from fityard.evaluation.calibration import Calibration, best_f1_threshold, fit_calibration
from fityard.evaluation.side_splits import SideSplit
from fityard_workers.backends.blas import blas_threads
from fityard_workers.training.solver import Solver, State, Task

Twin = TypeVar("Twin", bound=Solver)
Scorer = Callable[[Any, Encoded, Array], Array]  # a model, X and some rows give (rows, classes)


class SideFit(Generic[Twin]):
    """Trains the twins of `splits`, which `make_twin` builds, and calibrates from their scores."""

    def __init__(
        self, task: Task, splits: Sequence[SideSplit], make_twin: Callable[[Task], Twin]
    ) -> None:
        data = self._data = task.data
        self._splits = splits
        self._earlier = Decision.restore(task.init.arrays()) if task.init else None
        self.twins = [make_twin(task.on_rows(rows)) for rows, _, _ in splits if rows is not None]
        self.actual = np.concatenate([data.train.y[split.scored] for split in splits])
        self.weights = np.concatenate([split.weights for split in splits])
        self._steps = 0
        self._decision: Decision | None = None  # of this step, once it has been asked for

    def advance(self, steps: int) -> None:
        """Bring the twins to the model's step. After a snapshot without them, that takes many."""
        while self._steps < steps:
            for twin in self.twins:
                twin.step()
            self._steps, self._decision = self._steps + 1, None

    def decision(self, model: Model, scorer: Scorer) -> Decision:
        """Calibrate `model`, which is of this step."""
        if self._decision is None:
            scores = self.scores(model, scorer)
            with blas_threads(1), np.errstate(all="ignore"):
                self._decision = self._decide(scores)
        return self._decision

    def scores(self, model: Model, scorer: Scorer) -> Array:
        """Score the rows of `actual` and `weights`, by the twins or else by `model`."""
        with blas_threads(1), np.errstate(all="ignore"):  # so any thread count gives these bits
            models = [twin.model() for twin in self.twins] or [model]
            pairs = zip(models, self._splits, strict=True)
            X = self._data.train.X
            return np.concatenate([scorer(one, X, split.scored) for one, split in pairs])

    def _decide(self, scores: Array) -> Decision:
        positive, threshold = self._data.train.positive, self._data.threshold
        # Offsets get a rare class's share right, but among many classes they would reorder them.
        offsets = scores.shape[1] == 2 or self._data.class_weights is not None
        calibration = Calibration(1.0, np.zeros(scores.shape[1]))
        # Only a warm start may lack whole classes. Its rows would say that those never occur.
        earlier = self._earlier if len(np.unique(self.actual)) < scores.shape[1] else None
        if earlier is not None:
            calibration = earlier.calibration or calibration
            if isinstance(threshold, str) and earlier.positive == positive:
                threshold = earlier.threshold or threshold
        elif np.isfinite(scores.sum()):  # or else training diverges, which the Trainer reports
            calibration = fit_calibration(scores, self.actual, self.weights, offsets)
        if isinstance(threshold, str):
            shares = calibration.probabilities(scores)[:, positive]
            threshold = best_f1_threshold(shares, self.actual == positive, self.weights)
        return Decision(calibration, positive, threshold)

    def state(self) -> State:
        """Return what a snapshot keeps, under the solver's key `side_fit`."""
        return {"steps": self._steps, "twins": [twin.state() for twin in self.twins]}

    def restore(self, state: State) -> None:
        """Take up what `state` returned."""
        self._steps, self._decision = state["steps"], None
        for twin, own in zip(self.twins, state["twins"], strict=True):
            twin.restore(own)
