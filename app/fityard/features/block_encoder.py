"""Encoding a table's columns as `Blocks`, a piece of its rows at a time."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import hstack

from fityard.data.arrays import Array, Spool, frozen, row_spans
from fityard.data.blocks import CODE, NO_WORDS, NUMBER, WORDS, Blocks
from fityard.data.compiled import kernel
from fityard.data.sparse import SparseRows
from fityard.data.table import Table
from fityard.features.counting import stacked
from fityard.features.date_parts import part_of
from fityard.features.json_rows import JsonColumns
from fityard.features.levels import UNSEEN
from fityard.features.rows import scipy_rows
from fityard.features.table_columns import Category, Column, DateLevels, Number, Text
from fityard.features.tokens import Tokenizer

U = np.uint64
KINDS = {Number: NUMBER, Category: CODE, DateLevels: CODE, Text: WORDS}
JOINED_ROWS = 4096


class Names(NamedTuple):
    """What a table calls the model's columns of each block."""

    numbers: list[str]
    categories: list[str]  # with the months, weekdays and hours of dates
    texts: list[str]


class Survey(NamedTuple):
    """What the encoder has noticed in the rows so far. It writes into these arrays."""

    extremes: Array  # (2, numbers): the least and the greatest value, or inf and -inf for none
    irregular: Array  # (categories,): whether a cell was empty, a number, or an unknown level


class BlockEncoder:
    """Holds a model's columns sorted by their block, and their constants as arrays."""

    def __init__(
        self, columns: list[Column], tokenizer: Tokenizer, keeps_gaps: bool, offset: str | None
    ) -> None:
        self._tokenizer = tokenizer
        self._numbers = [column for column in columns if isinstance(column, Number)]
        self._categories = [c for c in columns if isinstance(c, Category | DateLevels)]
        self._texts = [column for column in columns if isinstance(column, Text)]
        kinds = np.array([KINDS[type(column)] for column in columns])
        bounds = np.cumsum([0, *(column.width for column in columns)])
        self._layout = frozen(np.column_stack([kinds, bounds[:-1], bounds[1:]]))
        self._positions = [np.flatnonzero(kinds == kind) for kind in (NUMBER, CODE, WORDS)]
        self._firsts = bounds[:-1][kinds == CODE].tolist()
        self._indicators = {
            k: column.indicators(self._firsts[k])
            for k, column in enumerate(self._categories)
            if isinstance(column, Category)
        }
        self._number_parts = {k: c.part for k, c in enumerate(self._numbers) if c.part}
        self._has_parts = bool(self._number_parts) or len(self._indicators) < len(self._categories)
        constants = [(column.fill, column.shift, column.scale) for column in self._numbers]
        self._constants = np.array(constants, np.float64).reshape(-1, 3).T.copy()
        if keeps_gaps:  # but an offset is added as it is, so it needs a value
            self._constants[0, [column.name != offset for column in self._numbers]] = np.nan
        # No type is right for a column that was empty in training, since its cells are ignored.
        self._number_types = [None if column.unused else column.type for column in self._numbers]

    def by_block(self, names: list[str]) -> Names:
        """Sort a table's names, one for each of the model's columns, by their block."""
        return Names(*([names[k] for k in positions.tolist()] for positions in self._positions))

    def survey(self) -> Survey:
        """Return a survey of no rows."""
        extremes = np.empty((2, len(self._numbers)))
        extremes[0], extremes[1] = np.inf, -np.inf
        return Survey(extremes, np.zeros(len(self._categories), np.bool_))

    @cached_property
    def _usual(self) -> tuple[Array, Array]:
        """For each number column, two bounds between which no value is far from training's."""
        limits: Array = np.array([column.limits() for column in self._numbers]).reshape(-1, 3)
        below, above, tiny = limits[:, 0], limits[:, 1], limits[:, 2]
        return np.where(tiny > 0, np.maximum(below, tiny), below), above

    def doubtful(self, survey: Survey) -> list[int]:
        """Return the positions of the model's columns for which `mismatches` may have a warning."""
        (least, greatest), (below, above) = survey.extremes, self._usual
        usual = (below <= least) & (least <= greatest) & (greatest <= above)
        numbers, categories, texts = self._positions
        return [*numbers[~usual].tolist(), *categories[survey.irregular].tolist(), *texts.tolist()]

    def encode(self, table: Table, names: Names, survey: Survey) -> Blocks:
        """Encode all rows of a table, and note in `survey` what they hold."""
        if len(table) <= table.piece_rows:
            numbers = self._number_block(table, names.numbers, 0, survey)
            codes = self._code_block(table, names.categories, 0, survey)
        else:
            with Spool(np.float64) as all_numbers, Spool(np.int32) as all_codes:
                for span, piece in table.pieces(table.piece_rows):
                    numbers = self._number_block(piece, names.numbers, span.start, survey)
                    all_numbers.append(numbers.ravel())
                    codes = self._code_block(piece, names.categories, span.start, survey)
                    all_codes.append(codes.ravel())
                numbers = all_numbers.array().reshape(len(table), len(self._numbers))
                codes = all_codes.array().reshape(len(table), len(self._categories))
        words = self._word_block(table, names.texts)
        return Blocks(self._layout, frozen(numbers), frozen(codes), words)

    def encode_json(self, rows: JsonColumns, survey: Survey) -> Blocks:
        """Do what `encode` does for rows that were read with exactly the model's types."""
        values = rows.numbers
        if self._has_parts:  # then a date may be in the block of numbers twice, or not at all
            values = self._with_parts(values[:, [rows.slots[c.name] for c in self._numbers]])
        numbers = np.empty(values.shape)
        _fill_and_scale(frozen(values), self._constants, numbers, survey.extremes)
        found = np.empty((len(self._categories), len(rows)), np.int32)
        codes = np.empty((len(rows), len(self._categories)), np.int32)
        for k, column in enumerate(self._categories):
            if isinstance(column, DateLevels):
                days = rows.numbers[:, rows.slots[column.name]]
                found[k] = codes[:, k] = column.codes(days, self._firsts[k])
            else:
                found[k] = column.finder.find_all(rows.words[column.name])
                codes[:, k] = self._indicators[k].take(found[k])
        survey.irregular[:] |= (found < 0).any(axis=1)
        words = NO_WORDS
        if texts := [column.name for column in self._texts]:
            words = self._word_block(rows.table(texts), texts)
        return Blocks(self._layout, frozen(numbers), frozen(codes), words)

    def require_readable(self, table: Table, names: Names) -> None:
        """Refuse a word among the numbers or the dates of a table."""
        for number, name in self._mistyped(table, names.numbers):
            number.values(table, name)
        for column, name in zip(self._categories, names.categories, strict=True):
            if isinstance(column, DateLevels) and table.types[name] != "date":
                column.days(table, name)

    def _with_parts(self, values: Array) -> Array:
        """Return a copy of (rows, numbers) in which a date's part takes the place of its days."""
        values = np.array(values, order="C")
        for k, part in self._number_parts.items():
            values[:, k] = part_of(values[:, k], part)
        return values

    def _mistyped(self, table: Table, names: list[str]) -> list[tuple[Number, str]]:
        """Return those number columns, with their `names`, whose cells need converting."""
        found = list(map(table.types.get, names))
        if found == self._number_types:
            return []
        columns = zip(self._numbers, names, found, self._number_types, strict=True)
        return [(column, name) for column, name, kind, wanted in columns if kind != wanted]

    def _number_block(
        self, piece: Table, names: list[str], first_row: int, survey: Survey
    ) -> Array:
        """Return (rows, numbers). `first_row` numbers the piece's rows in an error."""
        block = np.empty((len(piece), len(names)))
        if not names:
            return block
        cells = piece.cells
        for column, name in self._mistyped(piece, names):
            converted = pa.array(column.values(piece, name, first_row))
            cells = cells.set_column(cells.schema.get_field_index(name), name, converted)
        for span, values in replace(piece, cells=cells).number_rows(names):
            if self._number_parts:
                values = frozen(self._with_parts(values))
            _fill_and_scale(values, self._constants, block[span], survey.extremes)
        return block

    def _code_block(self, piece: Table, names: list[str], first_row: int, survey: Survey) -> Array:
        """Return (rows, categories): the feature that each cell sets, or -1."""
        block = np.empty((len(piece), len(names)), np.int32)
        for k, (column, name) in enumerate(zip(self._categories, names, strict=True)):
            if isinstance(column, DateLevels):
                block[:, k] = column.codes(column.days(piece, name, first_row), self._firsts[k])
                survey.irregular[k] |= piece.cells[name].null_count > 0
                continue
            codes, found = column.finder.lookup(piece, name)
            if piece.types[name] == "number" or piece.cells[name].null_count or UNSEEN in found:
                survey.irregular[k] = True
            block[:, k] = self._indicators[k][found].take(codes)
        return block

    def _word_block(self, table: Table, names: list[str]) -> SparseRows:
        """Count the words of each text column, and put the counts side by side."""
        named = zip(self._texts, names, strict=True)
        counts = [column.counts(table, name, self._tokenizer) for column, name in named]
        if len(counts) <= 1:
            return counts[0] if counts else NO_WORDS
        spans = row_spans(len(table), JOINED_ROWS)
        pieces = (hstack([scipy_rows(one, span) for one in counts], "csr") for span in spans)
        return stacked(pieces, sum(one.width for one in counts), np.float32)


@kernel
def _fill_and_scale(values: Array, constants: Array, out: Array, extremes: Array) -> None:
    """Write (value - shift) / scale to `out`, with `fill` in place of NaN.

    `values` and `out` are (rows, columns). `constants` is (3, columns): fill, shift and scale.
    `extremes` is (2, columns), and is widened to take in the values.
    """
    fill, shift, scale = constants[0], constants[1], constants[2]
    least, greatest = extremes[0], extremes[1]
    for row in range(U(len(values))):
        for j in range(U(len(fill))):
            value = values[row, j]
            out[row, j] = ((value if value == value else fill[j]) - shift[j]) / scale[j]
            least[j] = value if value < least[j] else least[j]
            greatest[j] = value if value > greatest[j] else greatest[j]
