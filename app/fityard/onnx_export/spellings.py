"""The strings that a graph knows for a category.

The predict route folds any string before it seeks its level. No standard operator does that, so a
graph holds a list of spellings, each with the answer that the route's own code gives for it.
"""

import unicodedata

from fityard.data.table import folded
from fityard.features.json_rows import RowReader
from fityard.features.levels import ANSWERS, value_of
from fityard.features.markers import markers_of
from fityard.features.table_columns import Category
from fityard.features.tables import TableEncoder

OTHER_SPACES = "\t\u00a0"  # files' readers trim these too, but a graph trims only plain spaces
DESCRIPTION = (
    "For a category, the empty string and the training file's markers of a missing value are "
    "missing. Spaces around a value are ignored. A level is found as training met it, also with "
    "one tab or no-break space before or after it. Except in a code, it is also found in lower, "
    "upper, title and sentence case, in Unicode's forms NFC and NFD, as a plain number (1 and 1.0) "
    "and, in a column of yes and no, as yes, y, true, t or 1 and their opposites. Any other "
    "string is an unseen level, even where the service would recognise it."
)


def indicators_by_spelling(column: Category, encoder: TableEncoder) -> dict[str, int]:
    """Return the indicator, counted from 0 or else MISSING, for each string that a graph knows."""
    hints, missing = encoder.locale_hints, encoder.missing
    met = [*column.known, *(column.spellings or ()), *markers_of(column.type, missing, hints)]
    words = set(met)
    for space in OTHER_SPACES:
        words.update(padded for word in met for padded in (space + word, word + space))
    if column.type != "code":
        words.update(form for word in (*column.known, *ANSWERS) for form in _usual_forms(word))
    spellings = sorted({word.strip(" ") for word in words})
    reader = RowReader({column.name: column.type}, hints, missing)
    cells = reader.read([[word] for word in spellings]).words[column.name]
    indicators = column.indicators(0)[column.finder.find_all(cells)]
    return dict(zip(spellings, indicators.tolist(), strict=True))


def _usual_forms(level: str) -> set[str]:
    """Return the ways in which other programs commonly write a level."""
    changes = str, folded, str.lower, str.upper, str.title, str.capitalize
    cases = {change(word) for word in (level, " ".join(level.split())) for change in changes}
    forms = {unicodedata.normalize(form, word) for word in cases for form in ("NFC", "NFD")}
    if (number := value_of(level)) is not None:
        forms |= {repr(number), repr(number).removesuffix(".0")}
    return forms
