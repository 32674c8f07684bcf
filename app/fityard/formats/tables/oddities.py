"""Parts of a table that are not data: columns that only name the rows, and a row of totals."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.table import Table
from fityard.formats.tables.typed import count_distinct

ID_WORDS = r"id|uid|uuid|guid|key|index|idx|order|row|rownames?|serial|no|nr|pid"
ID_NAME = re.compile(
    rf"(?i:#|({ID_WORDS})\.?|(row|record|serial)[ _.]?(id|no|number|names?)|.*[ _.-](id|uuid|key))"
    r"|.*[a-z](Id|ID)|__index_level_\d+__|Unnamed: \d+(\.\d+)?"
)
TOTAL = re.compile(
    r"(grand |sub ?)?totals?\b:?(?P<more>.*)|sum:?|summe:?|gesamt\w*:?", re.IGNORECASE
)


def identifiers(table: Table, unnamed: list[str]) -> list[str]:
    """Find columns of whole numbers or words that all differ, named like an id or not at all."""

    def identifies(name: str) -> bool:
        column = table.cells[name]
        if table.types[name] == "number":
            if not pc.all(pc.equal(pc.floor(column), column)).as_py():
                return False
            if pc.max(pc.abs(column)).as_py() >= 2**53:  # float64 has merged some of them
                return True
        return table.types[name] != "date" and count_distinct(column) == len(table) > 1

    return [n for n in table.types if (n in unnamed or ID_NAME.fullmatch(n)) and identifies(n)]


def total_label(cells: pa.Table) -> str | None:
    """Return the word by which the last row, and no other, calls itself a total."""
    for column in cells.columns if len(cells) > 2 else ():
        word = column[-1].as_py()
        labelled = isinstance(word, str) and len(word) < 40 and TOTAL.fullmatch(word)
        if labelled and pc.sum(pc.equal(column, word)).as_py() == 1:
            return str(word)
    return None


def last_row_is_sum(cells: pa.Table, label: str) -> bool:
    """A label such as Total Recall may be a name, and then one column may add up by chance."""
    numeric = [c for c in cells.columns if pa.types.is_floating(c.type) and c[-1].as_py()]
    sums = [pc.sum(column[:-1], min_count=0).as_py() for column in numeric]
    agree = np.isclose(sums, [c[-1].as_py() for c in numeric], rtol=1e-4, atol=0)
    may_be_name = (match := TOTAL.fullmatch(label)) and match["more"]
    return bool(agree.sum() > (len(agree) / 2 if may_be_name else 0))
