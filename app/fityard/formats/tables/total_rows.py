"""Finding a last row that holds the totals of the others, as spreadsheets often have."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.errors import quoted
from fityard.formats.source import Source

TOTAL = re.compile(
    r"(grand |sub ?)?totals?\b:?(?P<more>.*)|sum:?|summe:?|gesamt\w*:?", re.IGNORECASE
)


def without_total(
    cells: pa.Table, strings: Iterable[str], dates: Collection[str], source: Source
) -> pa.Table:
    """Warn of a last row that is labelled as a total, and leave it out if it sums the others.

    The columns are numbers, but for the `strings` and `dates`. For a prediction every row stays,
    since each must get its answer.
    """
    if source.predicting or (label := _total_label(cells, strings)) is None:
        return cells
    if _last_row_is_sum(cells.drop_columns(list(dates)), label):
        source.warn("total_row", f"The last row, {quoted(label)}, sums the others and is left out.")
        return cells[:-1]
    source.warn(
        "total_row", f"The last row is labelled {quoted(label)}. If it is no data, remove it."
    )
    return cells


def _total_label(cells: pa.Table, strings: Iterable[str]) -> str | None:
    """Return the word by which the last row, and no other, calls itself a total."""
    if len(cells) <= 2:
        return None
    for column in map(cells.column, strings):
        word = column[-1].as_py()
        labelled = isinstance(word, str) and len(word) < 40 and TOTAL.fullmatch(word)
        if labelled and pc.sum(pc.equal(column, word)).as_py() == 1:
            return str(word)
    return None


def _last_row_is_sum(cells: pa.Table, label: str) -> bool:
    """Say whether the last row holds the sum of some column of numbers.

    A label such as "Total Recall" may be a name, and one column may add up by chance. With such a
    label, most columns must add up.
    """
    numeric = [c for c in cells.columns if pa.types.is_floating(c.type) and c[-1].as_py()]
    sums = [pc.sum(column[:-1], min_count=0).as_py() for column in numeric]
    agree = np.isclose(sums, [c[-1].as_py() for c in numeric], rtol=1e-4, atol=0)
    may_be_name = (match := TOTAL.fullmatch(label)) and match["more"]
    return bool(agree.sum() > (len(agree) / 2 if may_be_name else 0))
