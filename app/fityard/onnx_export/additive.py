"""The linear predictor of a `gam` in a graph. `algorithms.additive` explains axes and terms."""

from typing import NamedTuple

import numpy as np

from fityard.algorithms.additive import ALONE, Axis
from fityard.algorithms.gam_model import AdditiveModel
from fityard.data.arrays import Array
from fityard.onnx_export.encoding import Features
from fityard.onnx_export.graph import Graph, Tensor
from fityard.onnx_export.products import product


class Position(NamedTuple):
    """Where the rows lie on one axis. Both are (rows, 1)."""

    slot: Tensor
    share: Tensor | None  # how much the next slot counts; a level has no share of it


def predictor(graph: Graph, X: Features, model: AdditiveModel) -> Tensor:
    """Return what `AdditiveModel.predictor` does: (rows, outputs)."""
    terms, parts = model.terms, []
    positions = _positions(graph, X, terms.axes)
    for k, (first, second) in enumerate(terms.members):
        heights = model.heights[:, terms.starts[k] : terms.starts[k + 1]].T
        sides = [(positions[first], terms.shapes[k][1])]
        if second != ALONE:
            sides.append((positions[second], 1))
        parts.append(_term(graph, heights, sides))
    if model.coef.size:  # a wide sparse matrix, whose features have no curves
        parts.append(product(graph, X, model.coef.T))
    if model.trend_axis is not None:
        parts.append(_trend(graph, X, terms.axes[model.trend_axis], model.trend_slope))
    if not parts:  # the intercept is all, and only the inputs can say for how many rows
        rows = graph.op("Shape", X.numbers or next(iter(X.levels.values())).indicator, end=1)
        return graph.op("Expand", model.intercept, graph.op("Concat", rows, [1], axis=0))
    return graph.op("Add", graph.total(parts), model.intercept)


def _numbers(graph: Graph, X: Features, columns: list[int]) -> Tensor:
    assert X.numbers is not None
    return graph.op("Gather", X.numbers, np.searchsorted(X.number_columns, columns), axis=1)


def _positions(graph: Graph, X: Features, axes: list[Axis]) -> dict[int, Position]:
    positions, curves = {}, []
    for k, axis in enumerate(axes):
        if axis.column in X.levels:
            slots = np.append(axis.points, axis.size - 1).astype(np.int64)
            positions[k] = Position(
                graph.op("Gather", slots, X.levels[axis.column].indicator), None
            )
        else:
            curves.append(k)
    if curves:
        values = _numbers(graph, X, [axes[k].column for k in curves])
        slots_and_shares = _locate(graph, values, [axes[k].points for k in curves])
        split = (
            graph.results(len(curves), "Split", block, axis=1, num_outputs=len(curves))
            for block in slots_and_shares
        )
        positions |= dict(zip(curves, map(Position, *split), strict=True))
    return positions


def _locate(graph: Graph, values: Tensor, knots: list[Array]) -> tuple[Tensor, Tensor]:
    """Return the slots and shares of (rows, curves) `values`, by a binary search on all at once."""
    op = graph.op
    halvings = max(max(map(len, knots)) - 2, 0).bit_length()
    # Each curve has a line, with an entry for each stretch between two knots. No value is >= NaN,
    # so a search stays within its own stretches. Halves cannot overflow.
    starts, half_widths = np.full((2, len(knots), 1 << halvings), np.nan)
    for k, own in enumerate(knots):
        stretches = max(len(own) - 1, 1)
        starts[k, :stretches] = own[:stretches]
        half_widths[k, :stretches] = np.diff(own / 2) if len(own) > 1 else 0.0
    half_widths[half_widths == 0] = np.inf  # which gives a share of 0
    lines = np.arange(len(knots)) << halvings
    table = graph.constant(starts.ravel())
    found = op("Expand", lines, op("Shape", values))
    for bit in reversed(range(halvings)):
        further = op("Add", found, 1 << bit)
        found = op(
            "Where", op("GreaterOrEqual", values, op("Gather", table, further)), further, found
        )
    past = op("Sub", op("Mul", values, 0.5), op("Mul", op("Gather", table, found), 0.5))
    shares = op("Clip", op("Div", past, op("Gather", half_widths.ravel(), found)), 0.0, 1.0)
    # The slot of a missing value follows the last knot.
    missing, last_knots = op("IsNaN", values), np.array([len(own) - 1 for own in knots])
    slots = op("Where", missing, last_knots, op("Sub", found, lines))
    return slots, op("Where", missing, 1.0, shares)


def _term(graph: Graph, heights: Array, sides: list[tuple[Position, int]]) -> Tensor:
    """Interpolate (slots, outputs) `heights`. A side is a position, and its step among them."""
    op, table = graph.op, graph.constant(heights)
    cells = [side.slot if step == 1 else op("Mul", side.slot, step) for side, step in sides]
    between = [(side.share, step) for side, step in sides if side.share is not None]

    def height(cell: Tensor, depth: int) -> Tensor:
        if depth == len(between):
            return op("Gather", table, cell)
        share, step = between[depth]
        near, far = height(cell, depth + 1), height(op("Add", cell, step), depth + 1)
        return op("Add", near, op("Mul", share, op("Sub", far, near)))

    return height(op("Squeeze", graph.total(cells), [1]), 0)


def _trend(graph: Graph, X: Features, axis: Axis, slope: Array) -> Tensor:
    """Return what `AdditiveModel.beyond_range` does, as (rows, outputs)."""
    op, times = graph.op, _numbers(graph, X, [axis.column])
    beyond = op("Sub", times, op("Clip", times, axis.points[0], axis.points[-1]))
    return op("Mul", op("Where", op("IsNaN", times), 0.0, beyond), slope)
