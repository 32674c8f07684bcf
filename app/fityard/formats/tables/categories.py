"""Columns of strings: telling free text from a category, and what a category would lose."""

import re
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.table import folded

TEXT_LENGTH, SENTENCE_WORDS, FEWEST_SENTENCES = 30, 2.5, 10
SAMPLED_CELLS = 2000
# Scripts without spaces. About two of their signs make a word, and one says as much as three
# Latin letters.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
WORD = rf"[{UNSPACED}]{{1,2}}|\p{{Thai}}{{1,5}}|[^\s\p{{Thai}}{UNSPACED}]+"
SHORT_CODE = re.compile(r"[A-Z]{2,5}")
ANSWERS = {"TRUE", "FALSE", "YES", "NO"}


def is_text(column: pa.ChunkedArray, different: int) -> bool:
    """Say whether a column of `different` values is free text: mostly distinct, long or wordy."""
    count = len(column) - column.null_count
    if 2 * different <= count:
        return False
    chosen = np.zeros(len(column), np.bool_)
    chosen[np.flatnonzero(column.is_valid())[:: max(count // SAMPLED_CELLS, 1)]] = True
    sample = column.filter(chosen)

    def mean(pattern: str) -> float:
        return float(pc.mean(pc.count_substring_regex(sample, pattern)).as_py())

    if pc.mean(pc.utf8_length(column)).as_py() + 2 * mean(f"[{UNSPACED}]") > TEXT_LENGTH:
        return True
    # Telephone numbers and the like have several parts too, but hardly any letters.
    worded = mean(WORD) >= SENTENCE_WORDS and mean(r"\pL") >= mean(r"\d")
    return worded and different > FEWEST_SENTENCES


def merged_spellings(values: list[str]) -> list[list[str]]:
    """Return the groups of values that a category takes for one level."""
    groups = defaultdict(list)
    for word in values:
        groups[folded(word)].append(word)
    return [group for group in groups.values() if len(group) > 1]


def are_short_codes(values: list[str]) -> bool:
    """Say whether NA would fit among the values, as it does among EU and APAC."""
    return all(map(SHORT_CODE.fullmatch, values)) and not ANSWERS.issuperset(values)
