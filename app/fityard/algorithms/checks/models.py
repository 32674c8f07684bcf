"""The arrays that each algorithm's model needs, to fit its encoder, its classes and its parameters.

Each check returns how many targets a regression predicts, and 1 for any other model.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fityard.algorithms.additive import ALONE, Axis, Terms
from fityard.algorithms.checks.parts import Parts, require
from fityard.data.arrays import Array
from fityard.data.pairs import pair_slots
from fityard.features.encoders import Encoder
from fityard.features.table_columns import Number, Text
from fityard.features.tables import TableEncoder

MOST_SLOTS = 2**31 - 1  # the kernels count a gam's heights in int32
LEAST_PROBABILITY = 1e-100  # far below what any prior gives, and a perplexity stays finite


class Frame(NamedTuple):
    """What a model's arrays must fit. A model without classes has 0 of them."""

    encoder: Encoder
    classes: int
    params: dict[str, Any]

    def param(self, name: str) -> Any:
        """Return a parameter that training has always decided."""
        value = self.params.get(name)
        require(value not in (None, "auto"), f"header.params.{name}", "It has no value.")
        return value

    @property
    def features(self) -> int:
        """The encoder's width, without the offset."""
        return self.encoder.width - (self.params.get("offset") is not None)

    def outputs_of(self, family: str) -> int:
        """Count the linear predictors of a model of this family."""
        require(family != "binomial" or self.classes == 2, "array 'classes'", "There are not two.")
        return self.classes if family == "multinomial" else 1


def _ipm_pa(parts: Parts, frame: Frame) -> int:
    outputs, width = 1 if frame.classes == 2 else frame.classes, frame.encoder.width
    frame.param("normalize")
    parts.weights("coef", outputs, width)
    parts.weights("intercept", outputs)
    if frame.param("degree") == 2:
        parts.weights("pair_coef", outputs, pair_slots(width, 2))
    return 1


def linear(parts: Parts, frame: Frame, *classes: int) -> int:
    """Check a `LinearRegressor`. A multinomial has a row of coefficients for each of `classes`."""
    parts.weights("coef", *classes, frame.features)
    parts.weights("intercept", *classes)
    parts.strings("feature_names", frame.features)
    parts.measures("feature_std", frame.features)
    return 1


def _path(parts: Parts, frame: Frame, *classes: int) -> None:
    parts.weights("alpha")
    if "alphas" not in parts:
        return
    alphas = len(parts.measures("alphas", None))
    parts.measures("coef_path", alphas, *classes, frame.features)
    for name, shape in {"cv_mse": (), "cv_deviance": (), "intercept_path": classes}.items():
        if name in parts:
            parts.measures(name, alphas, *shape)


def _lasso(parts: Parts, frame: Frame) -> int:
    family = frame.param("family") if "family" in frame.params else "gaussian"
    outputs = frame.outputs_of(family)
    classes = (outputs,) if family == "multinomial" else ()
    has_no_offset = frame.params.get("offset") is None
    require(has_no_offset or not classes, "header.params.offset", "A multinomial has none.")
    _path(parts, frame, *classes)
    return linear(parts, frame, *classes)


def _generalized_lasso(parts: Parts, frame: Frame) -> int:
    if "alphas" in parts:
        _path(parts, frame)
    return linear(parts, frame)


def _mlp(parts: Parts, frame: Frame) -> int:
    hidden = frame.param("hidden")
    outputs = len(parts.weights(f"bias_{len(hidden)}", frame.classes or None))
    parts.require(f"bias_{len(hidden)}", outputs, "The last layer has no unit.")
    for depth, (inputs, units) in enumerate(pairwise([frame.encoder.width, *hidden, outputs])):
        parts.weights(f"weights_{depth}", inputs, units)
        parts.weights(f"bias_{depth}", units)
    targets = 1 if frame.classes else outputs
    if "target_names" in parts:
        parts.strings("target_names", targets)
    for name, width in {"input_scaling": frame.encoder.width, "target_scaling": outputs}.items():
        if name in parts:
            parts.weights(name, 2, width)
    return targets


def _lda(parts: Parts, frame: Frame) -> int:
    topics, words = frame.param("topics"), frame.encoder.width
    phi = parts.floats("topic_word", topics, words)
    in_range = phi.min() >= LEAST_PROBABILITY and phi.max() <= 1
    parts.require("topic_word", in_range and np.allclose(phi.sum(axis=1), 1), "It has no shares.")
    parts.measures("document_topic", None, topics)
    parts.strings("vocabulary", words)
    parts.measures("coherence", topics)
    shares = parts.floats("topic_share", topics)
    parts.require("topic_share", ((shares >= 0) & (shares <= 1)).all(), "It has no shares.")
    counts = parts.measures("word_counts", words)
    parts.require("word_counts", ((counts >= 0) & (counts < 2**53)).all(), "It has no counts.")
    frame.param("alpha")
    eta = frame.param("eta")
    if "alpha" in parts:  # the priors were learnt
        for name, prior in (("alpha", parts.floats("alpha", topics)), ("eta", parts.floats("eta"))):
            in_range = ((prior >= LEAST_PROBABILITY) & (prior <= 1 / LEAST_PROBABILITY)).all()
            parts.require(name, in_range, "A prior is not above 0, or is huge.")
        eta = float(parts.floats("eta"))
    # A warm start gives the sampler these counts, as `TopicModel.counts` finds them.
    tokens = np.rint(shares * counts.sum(dtype=np.float64)) + words * eta
    least, most = phi.min(axis=1) * tokens - eta, phi.max(axis=1) * tokens - eta
    fits = least.min() > -0.5 and most.max() < 2**31
    parts.require("topic_word", fits, "It does not fit `word_counts`, `topic_share` and eta.")
    return 1


def _trend_filter(parts: Parts, frame: Frame) -> int:
    frame.param("order")
    parts.places("knots", len(parts.weights("fitted", None)), None)
    parts.measures("lam")
    return 1


def _gam(parts: Parts, frame: Frame) -> int:
    encoder, outputs = frame.encoder, frame.outputs_of(frame.param("family"))
    parts.floats("intercept", outputs)
    levels: list[int | None]  # of each column that may have an axis; None for a number
    if isinstance(encoder, TableEncoder):
        words = sum(column.width for column in encoder.columns if isinstance(column, Text))
        parts.floats("coef", outputs, words)
        levels = [
            None if isinstance(c, Number) else 0 if isinstance(c, Text) else c.width
            for c in encoder.columns
        ]
    elif parts.floats("coef", outputs, None).size:  # the features of a wide matrix are as words
        parts.floats("coef", outputs, encoder.width)
        levels = []
    else:
        levels = [None] * encoder.width
    table, points = parts.integers("axes", None, 5), parts.floats("points", None)
    axes = [_axis(parts, row, points, levels) for row in table.tolist()]
    listed = parts.integers("terms", None, 5)
    members = [(first, second) for first, second in listed[:, :2].tolist()]
    known = all(0 <= first < len(axes) and ALONE <= second < len(axes) for first, second in members)
    parts.require("terms", known, "A term names an axis that is not there.")
    terms = Terms(axes, members)
    parts.require("axes", np.array_equal(table, terms.axis_table), "Their points overlap.")
    fits = np.array_equal(listed, terms.term_table) and terms.slots <= MOST_SLOTS
    parts.require("terms", fits, "Their sizes are not those of their axes.")
    parts.floats("heights", outputs, terms.slots)
    if "trend_axis" in parts:
        trend = axes[int(parts.places("trend_axis", len(axes)))]
        parts.require("trend_axis", trend.is_curve, "That axis is no curve.")
        parts.floats("trend_slope", outputs)
    return 1


def _axis(parts: Parts, row: list[int], points: Array, levels: list[int | None]) -> Axis:
    """Check a row of `Terms.axis_table`, so that every cell finds a slot below the axis's size."""
    column, is_curve, size, first, stop = row
    parts.require("axes", 0 <= column < len(levels), f"The encoding has no column {column}.")
    parts.require("axes", 0 <= first < stop <= len(points), "An axis lies outside `points`.")
    own, count = points[first:stop], levels[column]
    if count is None:
        fits = is_curve == 1 and size == len(own) + 1
        parts.require("points", np.all(own[1:] >= own[:-1]), "A curve's knots do not ascend.")
    else:
        fits = is_curve == 0 and len(own) == count and 2 <= size <= count + 1
        in_slots = np.all((own >= 0) & (own < size) & (own % 1 == 0))
        parts.require("points", in_slots, "A level has no slot on its axis.")
    parts.require("axes", fits, f"The axis of column {column} does not fit that column.")
    return Axis(column, bool(is_curve), own, size)


CHECKS: dict[str, Callable[[Parts, Frame], int]] = {
    "gam": _gam,
    "generalized_lasso": _generalized_lasso,
    "ipm_pa": _ipm_pa,
    "lasso": _lasso,
    "lda": _lda,
    "mlp": _mlp,
    "trend_filter": _trend_filter,
}
