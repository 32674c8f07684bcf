"""Finding the columns that only name the rows. They are features only if a job lists them."""

import re
from collections.abc import Collection

import pyarrow.compute as pc

from fityard.data.table import Table
from fityard.formats.tables.codes import EXACT_BELOW
from fityard.formats.tables.typed import count_distinct

ID_WORDS = r"id|uid|uuid|guid|key|index|idx|order|row|rownames?|serial|no|nr|pid"
ID_NAME = re.compile(
    rf"(?i:#|({ID_WORDS})\.?|(row|record|serial)[ _.]?(id|no|number|names?)|.*[ _.-](id|uuid|key))"
    r"|.*[a-z](Id|ID)|__index_level_\d+__|Unnamed: \d+(\.\d+)?"
)


def find_id_columns(table: Table, unnamed: Collection[str]) -> list[str]:
    """Return the columns whose values all differ, and that are named like an id or `unnamed`."""
    candidates = [name for name in table.types if name in unnamed or ID_NAME.fullmatch(name)]
    return [name for name in candidates if _identifies_rows(table, name)]


def _identifies_rows(table: Table, name: str) -> bool:
    """Say whether the column gives each row a whole number or a string of its own."""
    column = table.cells[name]
    if table.types[name] == "number":
        if not pc.all(pc.equal(pc.floor(column), column)).as_py():
            return False
        if pc.max(pc.abs(column)).as_py() >= EXACT_BELOW:  # float64 has merged some of them
            return True
    return table.types[name] != "date" and count_distinct(column) == len(table) > 1
