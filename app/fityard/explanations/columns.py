"""Which input column each encoded feature belongs to, and the average training row."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array, frozen
from fityard.data.matrix import Encoded
from fityard.evaluation.profiles import Average
from fityard.features.encoders import Encoder
from fityard.features.table_columns import Number
from fityard.features.tables import TableEncoder

NOWHERE = -1


class Parts(NamedTuple):
    """The effects of some rows, in no order. Each row has a slot for each of its columns.

    The first slots are those of `Columns.fixed`. A sparse row's other features follow.
    """

    effects: Array  # (rows, slots)
    others: Array  # (rows, slots that follow) int32: each one's column, or NOWHERE
    base: Array  # (rows,)


class Method(ABC):
    """A way to find the effects of one kind of model."""

    outputs: int  # how many scores the model has. Two classes may share one
    is_dense = False  # whether a feature has an effect where it is 0
    cells_a_row = 0  # what it holds beside the effects

    @abstractmethod
    def __call__(self, X: Encoded, rows: Array, chosen: Array) -> Parts:
        """Explain `rows` of X. `chosen`, (len(rows),), says which output of each."""


class Columns:
    """A model's input columns: those of a table, or else each feature by itself.

    A table's average row has the mean of each number, the share of each level, and no words. In a
    matrix, a feature that was mostly 0 is measured from 0, so that sparse rows stay sparse.
    """

    def __init__(self, encoder: Encoder, average: Average | None = None) -> None:
        self.encoder, self.average = encoder, np.zeros(encoder.width)  # (features,), encoded
        average = average or Average()
        self.average[average.features] = average.means
        self.names: list[str] | None = None  # of a table's columns
        if not isinstance(encoder, TableEncoder):
            # The columns that every row has an effect of.
            self.fixed = np.unique(np.array(average.features, np.intp))
            self.numbers = self.fixed  # the features that are no indicators or words
            return
        self.names = list(encoder.types)
        self.fixed = np.arange(len(self.names))
        places = {name: place for place, name in enumerate(self.names)}
        self.owners = np.array([places[column.name] for column in encoder.columns])  # by part
        self._widths = np.array([column.width for column in encoder.columns])
        is_number = [isinstance(column, Number) for column in encoder.columns]
        self.numbers = (np.cumsum(self._widths) - 1)[is_number]
        self.average[self.numbers] = [
            (c.fill - c.shift) / c.scale for c in encoder.columns if isinstance(c, Number)
        ]

    @cached_property
    def slots(self) -> Array:
        """(features,) int32: the slot of each feature's column, or NOWHERE if that is not fixed."""
        if self.names is not None:
            return frozen(np.repeat(self.owners, self._widths).astype(np.int32))
        slots = np.full(len(self.average), NOWHERE, np.int32)
        slots[self.fixed] = np.arange(len(self.fixed))
        return frozen(slots)

    @property
    def count(self) -> int:
        return len(self.names or self.average)

    @property
    def averaged(self) -> Array:
        """The ascending features that may not be 0 in the average row."""
        return self.fixed if self.names is None else np.flatnonzero(self.average)

    def owners_of(self, features: Array) -> Array:
        """Return the column of each of some encoded features."""
        return features if self.names is None else self.slots[features]

    def name(self, column: int) -> str:
        return self.encoder.name(column) if self.names is None else self.names[column]

    def most_slots(self, X: Encoded, dense: bool) -> int:
        """Return how many effects a row of X has at most. If `dense`, its zeros have one too."""
        if dense or self.names is not None or isinstance(X, np.ndarray):
            return self.count
        return min(len(self.fixed) + X.longest, self.count)

    def parts_of(self, effects: Array, base: Array) -> Parts:
        """Put (rows, all columns) effects into their slots."""
        others = np.empty(0, np.int32)
        if len(self.fixed) < effects.shape[1]:
            others = np.flatnonzero(self.slots == NOWHERE).astype(np.int32)
            effects = effects.take(np.concatenate([self.fixed, others]), axis=1)
        return Parts(effects, np.broadcast_to(others, (len(effects), len(others))), base)
