"""What a model remembers of its training rows, for reports of drift and for explanations.

A profile is taken from a sample, and is stored as JSON in the model's header. It names levels and
features by their positions in the model's encoder, so it has a meaning only beside that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from fityard.data.arrays import Array, rows_within
from fityard.data.table import MISSING, Table
from fityard.errors import BadInput
from fityard.features.columns import text_columns
from fityard.features.encoders import Encoder
from fityard.features.table_columns import Category, Column, Number
from fityard.features.tables import TableEncoder
from fityard.features.texts import TextEncoder
from fityard.schemas.base import checked

# What is binned: a column's numbers, its levels, its texts' lengths, or only whether it is filled.
Measure = Literal["values", "levels", "lengths", "gaps"]
Share = Annotated[float, Field(ge=0, le=1)]


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class ColumnProfile(_Part):
    """How many of the sampled rows lie in each bin of one column. The last bin is for gaps.

    Numbers have a bin up to each of `edges`, and one beyond. A category has a bin for each of
    `levels`, and one for all others.
    """

    column: str | NonNegativeInt  # a table's name, or the position of a matrix's feature
    measure: Measure
    edges: list[float] = []
    levels: list[NonNegativeInt] = []  # positions in `Category.known`
    counts: list[Annotated[int, Field(ge=0, lt=2**53)]]
    weighted_shares: list[Share] | None = None
    mean: float | None = None

    @model_validator(mode="after")
    def _has_every_bin(self) -> Self:
        bins = len(self.levels if self.measure == "levels" else self.edges) + 2
        for shares in (self.counts, self.weighted_shares or self.counts):
            if len(shares) != bins or not any(shares):
                raise ValueError(f"It needs {bins} bins, not all of them empty")
        return self


class Average(_Part):
    """The training means of some encoded features: a table's levels, or a matrix's features."""

    features: list[NonNegativeInt] = []
    means: list[float] = []


class Profile(_Part):
    """`rows` is the size of the sample, and `weighted_rows` what it is worth under its weights."""

    rows: int = Field(gt=0, lt=2**53)
    weighted_rows: float | None = Field(None, gt=0, lt=2**53)
    columns: list[ColumnProfile]
    average: Average = Average()


def read_profile(profile: dict[str, Any], encoder: Encoder) -> Profile:
    """Open a stored profile. Raise BadInput unless it is sound, and belongs to `encoder`."""
    found = checked(Profile, profile, "profile")
    features, columns = found.average.features, input_columns(encoder)
    sound = len(features) == len(found.average.means) and max(features, default=-1) < encoder.width
    if not (sound and all(_belongs(own, columns, encoder) for own in found.columns)):
        detail = "profile: It does not fit the model's columns. Export the model again."
        raise BadInput("invalid_field", detail)
    return found


def _belongs(own: ColumnProfile, columns: dict[str, Column], encoder: Encoder) -> bool:
    if isinstance(encoder, TextEncoder):
        return own.column in encoder.columns and own.measure == "lengths"
    if not isinstance(encoder, TableEncoder):
        is_feature = isinstance(own.column, int) and own.column < encoder.width
        return is_feature and own.measure == "values"
    column = columns.get(own.column) if isinstance(own.column, str) else None
    if column is None or own.measure not in (measure_of(column), "gaps"):
        return False
    return not isinstance(column, Category) or max(own.levels, default=-1) < len(column.known)


def input_columns(encoder: Encoder) -> dict[str, Column]:
    """Return a table's columns by name. Of a date's parts, its days are preferred."""
    columns: dict[str, Column] = {}
    for column in encoder.columns if isinstance(encoder, TableEncoder) else ():
        if column.name not in columns or (isinstance(column, Number) and column.part is None):
            columns[column.name] = column
    return columns


def measure_of(column: Column) -> Measure:
    """Say what is binned of a column. Time moves on, so a date's values are not."""
    if isinstance(column, Category):
        return "levels"
    if column.type == "number":
        return "values"
    return "lengths" if column.type == "text" else "gaps"


def drawn(count: int, most: int) -> Array:
    """Return up to `most` ascending positions below `count`, at random but always the same."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False, shuffle=False))


def distinct(numbers: Array) -> tuple[Array, Array]:
    """Return the distinct ones of some positions, and the place of each position among those."""
    if numbers.max(initial=0) > 32 * len(numbers):
        return np.unique(numbers, return_inverse=True)
    present = np.zeros(int(numbers.max(initial=0)) + 1, np.bool_)  # far quicker than sorting
    present[numbers] = True
    found, places = np.flatnonzero(present), np.empty(len(present), np.int32)
    places[found] = np.arange(len(found))
    return found, places[numbers].astype(np.intp)


def table_rows(table: Table, names: Sequence[str], rows: Array) -> Table:
    """Copy the ascending `rows` of some columns. No more than a piece is resident at a time."""
    cells, parts, first = table.cells.select(names), [], 0
    for batch in cells.to_batches(table.piece_rows):
        own = rows_within(rows, slice(first, first + len(batch))) - first
        first += len(batch)
        if len(own):
            parts.append(batch.take(own))
            if len(batch) < len(table):
                table.release_pages()
    sample = pa.Table.from_batches(parts, cells.schema).combine_chunks()
    return replace(table, cells=sample, types={n: table.types[n] for n in names}, mapping=None)


class Watched(NamedTuple):
    """A column to measure: its name in the model, and its encoding if it has one of its own."""

    name: str
    measure: Measure
    column: Column | None


def sample_for(encoder: Encoder, table: Table, watched: Sequence[Watched], rows: Array) -> Table:
    """Copy the ascending `rows` of the watched columns, under the names that the model has."""
    ours = [one.name for one in watched]
    if isinstance(encoder, TableEncoder):
        no_rows = replace(table, cells=table.cells[:0])
        names = zip(encoder.columns, encoder.conformed(no_rows)[1], strict=True)
        found = {column.name: name for column, name in names}
        theirs = [found[name] for name in ours]
    else:
        theirs = text_columns(ours, table.types)
        theirs += theirs[:1] * (len(ours) - len(theirs))  # plain text stands for every column
    sample = table_rows(table, list(dict.fromkeys(theirs)), rows)
    if isinstance(encoder, TableEncoder):  # the training file's markers of a gap hold here too
        columns = [
            replace(one.column, name=name)
            for one, name in zip(watched, theirs, strict=True)
            if one.column
        ]
        sample, _ = replace(encoder, columns=columns, positions=None).conformed(sample)
    types = {name: sample.types[their] for name, their in zip(ours, theirs, strict=True)}
    return replace(sample, cells=sample.cells.select(theirs).rename_columns(ours), types=types)


def measured(sample: Table, watched: Sequence[Watched]) -> Iterator[Array]:
    """Yield (rows,) for each column: its numbers, or the positions of its levels. NaN is a gap."""
    for name, measure, column in watched:
        cells = sample.cells[name]
        if measure == "values" and isinstance(column, Number):
            yield column.values(sample, name)
        elif measure == "levels" and isinstance(column, Category):
            codes, found = column.finder.lookup(sample, name)
            yield np.where(found == MISSING, np.nan, found)[codes]
        elif measure == "lengths":
            yield pc.utf8_length(cells.cast(pa.string())).to_numpy().astype(np.float64)
        else:
            yield np.where(cells.is_null().to_numpy(), np.nan, 0.0)


def bin_counts(
    values: Array, edges: Sequence[float], levels: Sequence[int], weights: Array | None = None
) -> Array:
    """Count `values`, as `measured` gives them, into the bins of a `ColumnProfile`."""
    if levels:  # they ascend
        bins = np.searchsorted(levels, values)
        bins[np.take(levels, bins, mode="clip") != values] = len(levels)
    else:
        bins = np.searchsorted(edges, values)
    gaps = len(levels or edges) + 1
    bins[np.isnan(values)] = gaps
    return np.bincount(bins, weights, gaps + 1)
