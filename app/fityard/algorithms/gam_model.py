"""A trained additive model. `additive` explains its axes and terms."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fityard.algorithms import families, gam_summary, regression
from fityard.algorithms.additive import Axis, Terms, add_words, block_places, in_blocks
from fityard.algorithms.classification import class_scores
from fityard.algorithms.decision import Decision
from fityard.algorithms.outputs import ArrayModel, Outputs
from fityard.data.arrays import Array, frozen, row_spans, scratch_array
from fityard.data.blocks import Blocks
from fityard.data.matrix import Encoded
from fityard.features.examples import NOTHING, Examples, TrainingSet
from fityard.features.origin import Growth
from fityard.features.tables import TableEncoder
from fityard.schemas.base import Metrics

PIECE_CELLS = 1 << 17


@dataclass(frozen=True)
class AdditiveModel(ArrayModel):
    """Scores a row as intercept + its terms + its words + the trend + the offset.

    A multinomial model has an output for each class, and the others have one.
    """

    reads_blocks = True
    maps_scores = True

    family: str
    terms: Terms
    heights: Array  # (outputs, slots)
    intercept: Array  # (outputs,)
    coef: Array  # (outputs, words of all texts), or (outputs, features) of a wide sparse matrix
    # Beyond its end knots, the curve of this axis goes on by (outputs,) `trend_slope` a unit.
    trend_axis: int | None = None
    trend_slope: Array = field(default_factory=lambda: NOTHING)
    offset: str | None = None  # the last of the encoded numbers
    classes: Array = field(default_factory=lambda: NOTHING)
    decision: Decision = field(default_factory=Decision)

    def arrays(self) -> dict[str, Array]:
        arrays = {
            "axes": self.terms.axis_table,
            "points": self.terms.points,
            "terms": self.terms.term_table,
            "heights": self.heights,
            "intercept": self.intercept,
            "coef": self.coef,
        }
        if self.trend_axis is not None:
            arrays |= {"trend_axis": np.array(self.trend_axis), "trend_slope": self.trend_slope}
        if len(self.classes):
            arrays |= {"classes": self.classes} | self.decision.arrays()
        return arrays

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], params: dict[str, Any]) -> Self:
        axes = [
            Axis(column, bool(is_curve), arrays["points"][first:stop], size)
            for column, is_curve, size, first, stop in arrays["axes"].tolist()
        ]
        return cls(
            params["family"],
            Terms(axes, [(a, b) for a, b in arrays["terms"][:, :2].tolist()]),
            arrays["heights"],
            arrays["intercept"],
            arrays["coef"],
            int(arrays["trend_axis"]) if "trend_axis" in arrays else None,
            arrays.get("trend_slope", NOTHING),
            params.get("offset"),
            arrays.get("classes", NOTHING),
            Decision.restore(arrays),
        )

    def grown(self, growth: Growth) -> Self:
        """Keep only what a new fit takes over: the terms, under their columns' new numbers."""
        axes = self.terms.axes
        if not isinstance(growth.encoder, TableEncoder):  # a matrix may have gained features
            axes = [axis._replace(column=int(growth.feature_places[axis.column])) for axis in axes]
        return replace(self, terms=Terms(axes, self.terms.members))

    def blocks_of(self, X: Encoded, rows: Array) -> tuple[Blocks, Array]:
        """Do what `in_blocks` did in training."""
        return in_blocks(X, rows, as_curves=not self.coef.size)

    def beyond_range(self, X: Blocks, rows: Array) -> Array:
        """Return (outputs, len(rows)): what the trend adds outside the training range."""
        assert self.trend_axis is not None
        column, _, knots, _ = self.terms.axes[self.trend_axis]
        times = X.numbers[rows, block_places(frozen(X.layout))[column]]
        beyond = np.where(np.isnan(times), 0.0, times - times.clip(knots[0], knots[-1]))
        return np.outer(self.trend_slope, beyond)

    @np.errstate(over="ignore", invalid="ignore")
    def predictor(self, X: Encoded, rows: Array) -> Array:
        """Return the linear predictor, as (len(rows), outputs)."""
        result = scratch_array((len(rows), len(self.heights)), np.float64)
        size = max(PIECE_CELLS // max(len(self.terms.axes), len(self.heights)), 64)
        for span in row_spans(len(rows), size):
            blocks, own = self.blocks_of(X, rows[span])
            scores = np.repeat(self.intercept[:, None], len(own), axis=1)
            positions = self.terms.locate(blocks, own, np.empty((len(self.terms.axes), len(own))))
            self.terms.add(positions, self.heights, scores)
            if blocks.has_words:
                add_words(*blocks.words.arrays, frozen(own), frozen(self.coef), scores)
            if self.trend_axis is not None:
                scores += self.beyond_range(blocks, own)
            if self.offset is not None:
                scores += blocks.numbers[own, -1]
            result[span] = scores.T
        return result

    def scores(self, X: Encoded, rows: Array) -> Array:
        """Return a classifier's (len(rows), classes). For two classes, those are ∓ the log odds."""
        return class_scores(self.predictor(X, rows))

    def values(self, X: Encoded, rows: Array) -> Array:
        """Return a regression's (len(rows),) predictions."""
        return families.mean_of(self.family, self.predictor(X, rows)[:, 0])

    def outputs(self) -> int:
        return 2 * len(self.classes) or 1

    def predict_arrays(self, X: Encoded) -> Outputs:
        if not len(self.classes):
            return regression.outputs(self.values(X, np.arange(len(X))))
        scores = self.scores(X, np.arange(len(X)))
        regression.require_finite(scores, "score")
        return self.decision.outputs(scores, self.classes)

    def evaluate(self, examples: Examples) -> Metrics:
        if len(self.classes):
            return self.decision.metrics(self.scores(examples.X, examples.rows), examples)
        predictor = self.predictor(examples.X, examples.rows)[:, 0]
        return families.regression_metrics(self.family, predictor, examples)

    def baseline(self, data: TrainingSet) -> Metrics:
        if len(self.classes):
            return self.decision.baseline(data)
        return families.regression_baseline(self.family, data)

    def summary(self, data: TrainingSet) -> gam_summary.GamSummary:
        return gam_summary.summary_of(self, data)
