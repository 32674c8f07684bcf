"""Detecting whether a table's decimal mark is a point or a comma.

A cell such as 2,5 or 0.125 proves its mark. 1,234 and 1.234 may be whole numbers with a mark
between thousands, and prove nothing.
"""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import Array
from fityard.formats.tables.numbers import NUMBER_LIKE

NO_MARK = "\x01"  # as the mark, it lets only whole numbers parse


class PointMeaning(Enum):
    """What the point in 1.234 is taken for, as long as no cell proves the mark."""

    DECIMAL = auto()
    LIKELY_DECIMAL = auto()  # unless some column has decimal commas
    AMBIGUOUS = auto()  # it may stand between thousands, so the user must say


def proven_marks(columns: Sequence[pa.ChunkedArray]) -> set[str]:
    """Return the marks that cells prove, in columns of strings that have one length."""
    cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())
    return _marks(cells, len(columns))


def mark_of(rows: Sequence[list[str]]) -> str | None:
    """Return the mark that a table's first rows prove, if they prove one."""
    columns = list(zip_longest(*rows, fillvalue=""))
    cells = pa.array([cell or None for column in columns for cell in column], pa.string())
    marks = _marks(cells, len(columns))
    return marks.pop() if len(marks) == 1 else None


def _marks(cells: pa.Array | pa.ChunkedArray, width: int) -> set[str]:
    """Return the marks that `cells` prove, which are `width` columns laid end to end.

    Only a column of mostly numbers counts. Among words, 1,2 may be anything.
    """
    if not len(cells):
        return set()

    def matching(pattern: str) -> Array:
        found = pc.match_substring_regex(cells, pattern).fill_null(False)
        return np.asarray(found).reshape(width, -1)

    proving = {}
    for mark, group in ((".", ","), (",", ".")):
        written = matching(rf"^[-+]?(\d*|\d{{1,3}}([{group}]\d{{3}})+)[{mark}]\d+([eE][-+]?\d+)?$")
        if written.any():
            proving[mark] = written & ~matching(rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")
    if not proving:
        return set()
    numeric = matching(NUMBER_LIKE).sum(axis=1) * 2 >= matching(".").sum(axis=1)
    return {mark for mark, proofs in proving.items() if proofs[numeric].any()}
