"""Shortcuts for the JSON values that most requests consist of.

Each returns what `json_rows` would find the long way, or None if a single value is not plain. So
none of them decides what a value means, or words an error.
"""

import math
import re
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from fityard.data.arrays import Array, row_spans
from fityard.data.dates import EPOCH

Words = list[str | None]
Picker = Callable[[Any], Sequence[Any]]
CELLS_A_CALL = 1 << 16  # so that no call holds the GIL for long
ISO_DATE = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[T ]([01]\d|2[0-3]):([0-5]\d):([0-5]\d(?:\.\d{1,9})?)Z?)?", re.ASCII
)
WHOLE_DAYS = re.compile(r"(?:[1-9]\d\d\d-\d\d-\d\d,)*+", re.ASCII)
EPOCH_ORDINAL = EPOCH.toordinal()


def picker(keys: Sequence[Any]) -> Picker:
    """Return a function that takes the values at `keys` from a row."""
    if len(keys) > 1:
        return itemgetter(*keys)  # with one key, it would give the bare value
    return lambda row: [row[key] for key in keys]


def plain_numbers(rows: list[Sequence[Any]], pick: Picker, width: int) -> Array | None:
    """Return the `width` values that `pick` takes from each row, as (rows, width) float64.

    Plain values are finite JSON numbers, booleans, and null, which becomes NaN.
    """
    numbers = np.empty((len(rows), width))
    for span in row_spans(len(rows), CELLS_A_CALL // (width + 1) + 1):
        values = list(chain.from_iterable(map(pick, rows[span])))
        gaps = 0
        if (piece := _packed(values)) is None:
            gaps = values.count(None)
            piece = _packed([math.nan if value is None else value for value in values])
        if piece is None or np.count_nonzero(np.isfinite(piece)) + gaps != len(values):
            return None
        numbers[span] = piece.reshape(span.stop - span.start, width)
    return numbers


def _packed(values: list[Any]) -> Array | None:
    """Return numbers as float64, or None if any is something else. NumPy would take strings too."""
    try:
        return np.frombuffer(struct.pack(f"{len(values)}d", *values))
    except (struct.error, OverflowError):
        return None


def plain_words(values: list[Any], markers: set[str]) -> Words | None:
    """Return the values without outer spaces. Plain ones are ASCII strings, and no `markers`."""
    if len(values) > CELLS_A_CALL:
        return None
    try:
        words: list[Any] = list(map(str.strip, values))
    except TypeError:
        return None
    return words if all(map(str.isascii, words)) and markers.isdisjoint(words) else None


def plain_dates(words: Words) -> Array | None:
    """Return days since 1970, with NaN for None. Plain dates are as in 2025-03-04T17:30:00Z."""
    # NumPy is quickest for days without a time, but would also take words such as `today`.
    if len(words) <= CELLS_A_CALL and WHOLE_DAYS.fullmatch(",".join(map(str, words)) + ","):
        with suppress(ValueError):
            return np.array(words, "datetime64[D]").astype(np.float64)
    days = []
    for word in words:
        if word is None:
            days.append(math.nan)
            continue
        if not (match := ISO_DATE.fullmatch(word)):
            return None
        day, hour, minute, second = match.groups()
        try:
            whole = date.fromisoformat(day).toordinal() - EPOCH_ORDINAL
        except ValueError:
            return None
        seconds = (int(hour) * 60 + int(minute)) * 60 + float(second) if hour else 0
        days.append(whole + seconds / 86_400)
    return np.array(days, np.float64)
