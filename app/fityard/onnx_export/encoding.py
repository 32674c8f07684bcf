"""A graph's inputs, and their encoding as `features.block_encoder` does it.

As in `Blocks`, a category stays one whole number a row, and never becomes a column for each level.
"""

from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.table import MISSING
from fityard.errors import quoted
from fityard.features.encoders import Encoder
from fityard.features.ids import IdEncoder
from fityard.features.levels import UNSEEN, number_in
from fityard.features.markers import markers_of
from fityard.features.table_columns import Category, DateLevels, Number
from fityard.features.tables import TableEncoder
from fityard.onnx_export import spellings
from fityard.onnx_export.dates import Calendar
from fityard.onnx_export.graph import ML, Graph, Tensor, refusal

MATRIX = "X"
CELLS = {
    "number": "A number, or NaN.",
    "date": "Days since 1970 in UTC, with the time as their fraction, or NaN.",
    "category": "A category, or the empty string.",
    "code": "A code exactly as written, or the empty string.",
}


class Levels(NamedTuple):
    """A column that sets at most one of the `width` indicators from the feature `first` on."""

    indicator: Tensor  # (rows, 1) int64: counted from 0, or `width` for none
    first: int
    width: int


class Features(NamedTuple):
    """The encoded rows. A column is known by its position among the encoder's, or in a matrix."""

    numbers: Tensor | None  # (rows, numbers)
    number_columns: Array  # (numbers,), ascending: the column of each
    number_features: Array  # (numbers,), ascending: the feature of each
    levels: dict[int, Levels]  # by column


def input_names(encoder: Encoder) -> list[str]:
    """Name the graph's inputs, and refuse text."""
    if isinstance(encoder, IdEncoder):
        return [MATRIX]
    if not isinstance(encoder, TableEncoder):
        texts = list(encoder.columns)
    elif not (texts := [name for name, kind in encoder.types.items() if kind == "text"]):
        return list(encoder.types)
    raise refusal(
        f"It reads text ({', '.join(map(quoted, texts[:10]))}), which standard operators cannot "
        "cut into the same words. Export it as npz, or train it again with such columns in "
        "`exclude`, or read as categories by the option `types`."
    )


def encode(graph: Graph, encoder: Encoder) -> tuple[Features, str]:
    """Declare the inputs. Return their features, and some sentences on how to feed them."""
    if isinstance(encoder, IdEncoder):
        return _matrix(graph, encoder)
    assert isinstance(encoder, TableEncoder)  # `input_names` has refused any other
    description = (
        "Each column is an input of the shape [rows, 1]. Numbers are doubles, and so are dates, as "
        "days since 1970 in UTC. NaN is a missing one. Categories are strings."
    )
    return _Table(graph, encoder).features(), f"{description} {spellings.DESCRIPTION}"


def _matrix(graph: Graph, encoder: IdEncoder) -> tuple[Features, str]:
    description = "X has a column for each of the metadata's feature_ids, in that order."
    if encoder.dense_width:
        description = "X has all the columns of the training matrix, in their order."
    X = graph.input(MATRIX, np.float64, encoder.dense_width or encoder.width, description)
    if encoder.dense_width:
        X = graph.op("Gather", X, encoder.feature_ids, axis=1)
    positions = np.arange(encoder.width)
    return Features(X, positions, positions, {}), description


class _Table:
    """Encodes the columns of a table."""

    def __init__(self, graph: Graph, encoder: TableEncoder) -> None:
        self._graph, self._encoder = graph, encoder
        self._inputs = {
            name: graph.input(name, float if kind in ("number", "date") else object, 1, CELLS[kind])
            for name, kind in encoder.types.items()
        }
        self._calendars: dict[str, Calendar] = {}

    def features(self) -> Features:
        columns = self._encoder.columns
        firsts = np.cumsum([0, *(column.width for column in columns)])
        numbers: dict[int, Number] = {}
        levels: dict[int, Levels] = {}
        for position, column in enumerate(columns):
            if isinstance(column, Number):
                numbers[position] = column
                continue
            assert isinstance(column, Category | DateLevels)
            index = self._level(column) if isinstance(column, Category) else self._part(column)
            levels[position] = Levels(index, int(firsts[position]), column.width)
        block = self._number_block(list(numbers.values())) if numbers else None
        positions = np.array(list(numbers), np.int64)
        return Features(block, positions, firsts[positions], levels)

    def _calendar(self, name: str) -> Calendar:
        if name not in self._calendars:
            self._calendars[name] = Calendar(self._graph, self._inputs[name])
        return self._calendars[name]

    def _number_block(self, columns: list[Number]) -> Tensor:
        """Return (rows, len(columns)), filled and scaled."""
        op, encoder = self._graph.op, self._encoder
        values = self._graph.side_by_side([self._number(column) for column in columns])
        missing = op("IsNaN", values)
        for marker in map(number_in, markers_of("number", encoder.missing, ())):
            if marker is not None:
                marked = [marker if column.type == "number" else np.nan for column in columns]
                missing = op("Or", missing, op("Equal", values, np.array(marked)))
        if any(unused := [column.unused for column in columns]):
            missing = op("Or", missing, np.array(unused))
        fill, shift, scale = np.array([(c.fill, c.shift, c.scale) for c in columns], float).T
        if encoder.keeps_gaps:
            fill[[column.name != encoder.offset for column in columns]] = np.nan
        if shift.any() or (scale != 1).any():
            values = op("Div", op("Sub", values, shift), scale)
        # Gaps are filled last. onnxruntime would merge a Div into the next MatMul, as a float32.
        return op("Where", missing, (fill - shift) / scale, values)

    def _number(self, column: Number) -> Tensor:
        if column.part is None:
            return self._inputs[column.name]
        calendar = self._calendar(column.name)
        values = self._graph.cast(calendar.part(column.part), np.float64)
        return self._graph.op("Where", calendar.missing, np.nan, values)

    def _part(self, column: DateLevels) -> Tensor:
        calendar = self._calendar(column.name)
        return self._graph.op("Where", calendar.missing, column.width, calendar.part(column.part))

    def _level(self, column: Category) -> Tensor:
        graph = self._graph
        known = spellings.indicators_by_spelling(column, self._encoder)
        unseen = int(column.indicators(0)[UNSEEN])
        known = {word: index for word, index in known.items() if index != unseen or not word}

        def or_none(index: int) -> int:
            return column.width if index == MISSING else index

        # A split into at most one part trims a string. Its result has no room for that part if
        # all strings are empty, so one that is not empty goes along, and is dropped afterwards.
        cells = graph.op("Concat", self._inputs[column.name], np.array([["x"]], object), axis=0)
        trimmed, _ = graph.results(2, "StringSplit", cells, maxsplit=0)
        index = graph.op(
            "LabelEncoder",
            trimmed,
            domain=ML,
            keys_strings=list(known),
            values_int64s=list(map(or_none, known.values())),
            default_int64=or_none(unseen),
        )
        return graph.op("Slice", graph.op("Reshape", index, [-1, 1]), [0], [-1], [0])
