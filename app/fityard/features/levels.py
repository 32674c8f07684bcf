"""The levels of a category, and how another file's words find them.

Values that differ only in letter case or spaces are one level, unless the column's type is `code`.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Literal

import numpy as np

from fityard.data.arrays import PIECE_ROWS, Array, rows_within, scratch_array
from fityard.data.table import MISSING, Table, folded

UNSEEN = -2  # the code of a value that is none of the levels
BOOLEANS = {"false": 0.0, "true": 1.0}
NO_AND_YES = (("no", "yes"), ("false", "true"), ("n", "y"), ("f", "t"), ("0", "1"))
ANSWERS = {word: answer for pair in NO_AND_YES for answer, word in enumerate(pair)}

# How far a word is sought. `exact`: only as written. `spelling`: also in another case or spacing,
# and as a number, so that 20 finds 020. `meaning`: also as a yes or a no, so that true finds yes.
Matching = Literal["exact", "spelling", "meaning"]


def number_in(word: str) -> float | None:
    """Return the finite number that a word plainly is, or None."""
    try:
        number = float(word)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in word else None


def value_of(level: str) -> float | None:
    """Return the number that another file may write for a level, with 1 for true, or None."""
    number = number_in(level)
    return BOOLEANS.get(level.casefold()) if number is None else number


def count_levels(
    table: Table, name: str, rows: Array | None = None, weight: Array | None = None
) -> Counter[str]:
    """Count each level in the ascending `rows`, or in all, under its commonest spelling.

    With `weight`, (all rows,), a row counts that many times.
    """
    return merged(count_spellings(table, name, rows, weight), exact=table.types[name] == "code")


def count_spellings(
    table: Table, name: str, rows: Array | None = None, weight: Array | None = None
) -> Counter[str]:
    """Count each value as it is written. One that only other rows have is listed with 0."""
    as_written: Counter[str] = Counter()
    for span, piece in table.pieces(PIECE_ROWS):
        codes, words = piece.levels(name)
        own = slice(None) if rows is None else rows_within(rows, span) - span.start
        times = None if weight is None else weight[span][own]
        sizes = np.bincount(codes[own] - MISSING, times, minlength=len(words) + 1)[1:].tolist()
        for word, size in zip(words, sizes, strict=True):
            as_written[word] += size
    return as_written


def merged(as_written: Counter[str], exact: bool) -> Counter[str]:
    """Add up the spellings of each level, or with `exact` only drop the counts of 0."""
    spelling: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for word, size in sorted(as_written.items(), key=lambda pair: (-pair[1], pair[0])):
        if size:
            counts[word if exact else spelling.setdefault(folded(word), word)] += size
    return counts


class LevelFinder:
    """Finds words among `levels`. A looser form counts only if it belongs to a single level."""

    def __init__(self, levels: Sequence[str], matching: Matching) -> None:
        loose = [] if matching == "exact" else levels
        self._as_written: dict[str | None, int] = {level: k for k, level in enumerate(levels)}
        self._as_written[None] = MISSING
        self._by_word = _positions_by(folded, loose)
        self._by_number = _positions_by(value_of, loose)
        self._by_answer = _no_and_yes(self._by_word) if matching == "meaning" else {}

    def find(self, word: str, from_number: bool = False) -> int:
        """Return the position of the word's level, or UNSEEN.

        `from_number` says that the word was written from a column of numbers.
        """
        if word in self._as_written:
            return self._as_written[word]
        if (form := folded(word)) in self._by_word:
            return self._by_word[form]
        # Long codes that differ may be one float. Only a column of numbers has lost their digits.
        value = value_of(word)
        if value is not None and value in self._by_number and (from_number or abs(value) < 2**53):
            return self._by_number[value]
        return self._by_answer.get(ANSWERS.get(form), UNSEEN)

    def find_all(self, words: Sequence[str | None], from_number: bool = False) -> Array:
        """Return what `find` does for each word, as int32, with MISSING for None."""
        try:
            return np.fromiter(map(self._as_written.__getitem__, words), np.int32, len(words))
        except KeyError:
            found = {w: MISSING if w is None else self.find(w, from_number) for w in set(words)}
            return np.array([found[word] for word in words], np.int32)

    def lookup(self, table: Table, name: str) -> tuple[Array, Array]:
        """Return a column's own codes, (rows,), and an int32 array that translates them.

        That array gives each code's position among the levels, or UNSEEN. It ends with MISSING,
        which the code of a missing value, -1, therefore finds.
        """
        codes, words = table.levels(name)
        return codes, self.find_all([*words, None], from_number=table.types[name] == "number")

    def codes(self, table: Table, name: str) -> Array:
        """Return (rows,) int32: each row's position among the levels, MISSING or UNSEEN."""
        positions = scratch_array(len(table), np.int32)
        for span, piece in table.pieces(PIECE_ROWS):
            codes, found = self.lookup(piece, name)
            positions[span] = found[codes]
        return positions


def _positions_by(form_of: Callable[[str], Hashable], levels: Sequence[str]) -> dict[Hashable, int]:
    """Return the position of each level by its form, for the forms that no two levels share."""
    forms = list(map(form_of, levels))
    counts = Counter(forms)
    return {form: k for k, form in enumerate(forms) if form is not None and counts[form] == 1}


def _no_and_yes(by_word: dict[Hashable, int]) -> dict[int | None, int]:
    """Return the positions of the levels that say no (0) and yes (1), if the column has such.

    A letter or a digit says so only where there are no other levels: beside M, F is not false.
    """
    for pair in NO_AND_YES:
        found: dict[int | None, int] = {
            answer: by_word[word] for answer, word in enumerate(pair) if word in by_word
        }
        alone, spelt_out = len(found) == len(by_word), len(pair[0]) > 1
        if found and (alone or (spelt_out and len(found) == 2)):
            return found
    return {}
