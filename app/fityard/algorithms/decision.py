"""What a classifier does with its scores: it makes them probabilities, and picks a class."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field

from fityard.algorithms import classification
from fityard.algorithms.outputs import Outputs
from fityard.data.arrays import Array
from fityard.evaluation.calibration import Calibration
from fityard.evaluation.classification import OF_PROBABILITIES, Answers, all_baselines, all_metrics
from fityard.evaluation.curves import ClassCurves, curves_of
from fityard.evaluation.metrics import scores_of
from fityard.features.examples import Examples, TrainingSet
from fityard.features.origin import Growth
from fityard.schemas.base import Metrics
from fityard.schemas.importance import SupervisedSummary


class ClassifierSummary(SupervisedSummary):
    """What the summary of every classifier says of the held-out rows."""

    confusion: classification.Confusion | None = None
    curves: list[ClassCurves] | None = Field(
        None, description="For the positive class, or else for the first ten."
    )


@dataclass(frozen=True)
class Decision:
    """The part of a classifier that follows its scores. A model of release 0.2 has none of it.

    The highest score wins, unless there is a `threshold`. Then the `positive` class is predicted
    from that probability upwards, and below it the best of the others.
    """

    calibration: Calibration | None = None
    positive: int | None = None  # a position in the model's classes
    threshold: float | None = None

    def arrays(self) -> dict[str, Array]:
        """Return what the export holds of this."""
        slope, offsets = self.calibration or (None, None)
        parts = {
            "calibration_slope": slope,
            "calibration_offsets": offsets,
            "positive_index": self.positive,
            "threshold": self.threshold,
        }
        return {name: np.asarray(part) for name, part in parts.items() if part is not None}

    @classmethod
    def restore(cls, arrays: Mapping[str, Array]) -> Self:
        """Take this from a model's arrays. Without a calibration, they have no part of it."""
        if "calibration_slope" not in arrays:  # and a plug-in may have its own array `threshold`
            return cls()
        calibration = Calibration(float(arrays["calibration_slope"]), arrays["calibration_offsets"])
        positive, threshold = (
            arrays[name].item() if name in arrays else None
            for name in ("positive_index", "threshold")
        )
        return cls(calibration, positive, threshold)

    def grown(self, growth: Growth) -> Self:
        """Return the same decision among more classes. A new one has the others' mean offset."""
        calibration = self.calibration
        if calibration is not None:
            offsets = growth.by_class(calibration.offsets, calibration.offsets.mean())
            calibration = calibration._replace(offsets=offsets)
        positive = None if self.positive is None else int(growth.class_places[self.positive])
        return type(self)(calibration, positive, self.threshold)

    def answers(self, scores: Array) -> Answers:
        """Decide on finite (rows, classes) scores."""
        predicted = scores.argmax(axis=1)
        if self.calibration is None:
            return Answers(predicted, scores)
        probabilities = self.calibration.probabilities(scores)
        if self.threshold is not None and self.positive is not None:
            reached = probabilities[:, self.positive] >= self.threshold
            demoted = np.flatnonzero(~reached & (predicted == self.positive))
            others = scores[demoted]
            others[:, self.positive] = -np.inf
            predicted[demoted] = others.argmax(axis=1)
            predicted[reached] = self.positive
        return Answers(predicted, scores, probabilities)

    def outputs(self, scores: Array, classes: Array) -> Outputs:
        """Return what predict answers for these scores. `classes` is (classes,), the labels."""
        answers = self.answers(scores)
        return Outputs(scores, classes, answers.predicted, answers.probabilities)

    def metrics(self, scores: Array, examples: Examples) -> Metrics:
        """Score the (rows, classes) `scores` of some examples, or give NaN if any overflows."""
        if not np.isfinite(scores).all():  # the caller finds the row at fault
            return dict.fromkeys(scores_of("classification"), np.nan)
        return all_metrics(self.answers(scores), examples)

    def baseline(self, data: TrainingSet) -> Metrics:
        """Score the trivial predictor by the metrics that this classifier has."""
        lacking = () if self.calibration else OF_PROBABILITIES
        return {name: value for name, value in all_baselines(data).items() if name not in lacking}

    def summary(self, data: TrainingSet, scorer: Callable[[Examples], Array]) -> dict[str, Any]:
        """Return the fields of a `ClassifierSummary`. `scorer` gives (rows, classes) scores."""
        if (held := data.held_out) is None:
            return {}
        answers, classes = self.answers(scorer(held)), data.classes
        counts = classification.confusion(answers.scores, held.targets, classes, answers.predicted)
        return {"confusion": counts, "curves": curves_of(answers, held, classes)}
