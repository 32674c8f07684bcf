"""Numbers that reach a model as words: strings in JSON rows, or a column read as a category."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fityard.data.arrays import Array
from fityard.features.levels import value_of
from fityard.formats.tables.missing import GAPS
from fityard.formats.tables.numbers import read_numbers

GAP_WORDS = frozenset(GAPS)


class NotANumber(ValueError):
    """The word at `position` is no number."""

    def __init__(self, position: int) -> None:
        self.position = position


def without_gaps(words: Sequence[str | None]) -> list[str | None]:
    """Put None for the words, such as `***`, that stand for a gap among numbers or dates."""
    return [None if word is None or word.lower() in GAP_WORDS else word for word in words]


def numbers_of(words: Sequence[str | None], decimal_comma: bool = False) -> Array:
    """Parse words as a file's reader does, into (len(words),) float64 with NaN for None.

    True and False are 1 and 0. With `decimal_comma` 1,500 is one and a half, and otherwise the
    comma groups thousands. Any other word raises NotANumber.
    """
    plain = [np.nan if word is None else value_of(word) for word in words]
    values = np.array(plain, np.float64)
    # The others are such as $20, 10% and 1,234.5.
    if formatted := [position for position, number in enumerate(plain) if number is None]:
        column = pa.chunked_array([[words[position] for position in formatted]], pa.string())
        best = read_numbers(column, ",." if decimal_comma else ".,")[0]
        if len(best.invalid_rows):
            raise NotANumber(formatted[best.invalid_rows[0]])
        values[formatted] = best.values
    return values
