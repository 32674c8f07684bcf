"""The levels of a category. Values that differ only in letter case or spaces are one level."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fityard.data.arrays import Array
from fityard.data.table import MISSING, Table, folded

UNSEEN = -2
TRUTHS = {"false": 0.0, "true": 1.0}


def number_in(word: str) -> float | None:
    try:
        number = float(word)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in word else None


def count_levels(table: Table, name: str, rows: Array) -> Counter[str]:
    """Count each level in `rows`, under its commonest spelling."""
    codes, words = table.levels(name)
    sizes = np.bincount(codes[rows] - MISSING, minlength=len(words) + 1)[1:].tolist()
    spelling: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for word, size in sorted(zip(words, sizes, strict=True), key=lambda pair: (-pair[1], pair[0])):
        if size:
            counts[spelling.setdefault(folded(word), word)] += size
    return counts


def value_of(level: str) -> float | None:
    """Return the number that a level may be written as in another file."""
    return TRUTHS.get(level.casefold(), number_in(level))


def level_codes(table: Table, name: str, levels: Sequence[str]) -> Array:
    """Return each row's position in `levels`, or MISSING, or UNSEEN.

    A level that is not found as written is sought as a number: another file may have 20 for 020,
    or 1 for true.
    """
    codes, words = table.levels(name)
    by_word = {folded(level): position for position, level in enumerate(levels)}
    values = list(map(value_of, levels))
    sharers = Counter(values)
    # Long codes that differ may be one float. Only a column of numbers has lost their digits.
    limit = math.inf if table.types[name] == "number" else 2**53
    by_number: dict[float | None, int] = {
        value: position
        for position, value in enumerate(values)
        if value is not None and sharers[value] == 1 and abs(value) < limit
    }
    found = [by_word.get(folded(word), by_number.get(value_of(word), UNSEEN)) for word in words]
    positions: Array = np.array([*found, MISSING], np.int32)[codes]
    return positions
