"""A vocabulary file, which names the features of a matrix: one word a line."""

import numpy as np

from fityard.data.arrays import ArrayFolder
from fityard.data.dataset import Dataset
from fityard.data.matrix import WORDS_FILE, Matrix
from fityard.data.sparse import PIECE_ENTRIES, SparseRows
from fityard.errors import BadInput, quoted
from fityard.formats.source import Source
from fityard.schemas.base import Notice
from fityard.schemas.datasets import Format

MAX_WORD_LENGTH = 200


def read_words(source: Source) -> list[str]:
    """Return a vocabulary's words in order. A repeat, or an empty line among them, is refused."""
    lines: dict[str, int] = {}
    blank = 0
    for number, line in enumerate((x for b in source.blocks() for x in b.splitlines()), 1):
        try:
            word = line.decode().strip()
        except UnicodeDecodeError:
            raise source.not_text() from None
        if not word:
            blank = blank or number
        elif "\0" in word:
            raise source.not_text()
        elif blank:
            raise source.malformed(blank, "it is empty. Give one word on each line, in id order.")
        elif len(word) > MAX_WORD_LENGTH:
            fault = f"{quoted(word)} is over {MAX_WORD_LENGTH} characters long"
            raise source.malformed(number, f"{fault}. Give one word on each line.")
        elif lines.setdefault(word, number) != number:
            fault = f"{quoted(word)} is also on line {lines[word]}"
            raise source.malformed(number, f"{fault}. Give each id a word of its own.")
    if not lines:
        raise source.no_rows()
    return list(lines)


def name_features(
    dataset: Dataset, format_: Format, words: list[str], source: Source, folder: ArrayFolder
) -> Matrix:
    """Store the words with a matrix. Each becomes a feature, whether a row has it or not."""
    if not isinstance(dataset, Matrix):
        raise BadInput(
            "invalid_part",
            f"vocabulary: It names the ids of a matrix, but {source.title} is a table in the "
            f"format {format_}. Leave the part out, or set the option `format`.",
        )
    old = dataset.feature_ids
    from_zero = format_ in ("ldac", "npz") or (format_ == "libsvm" and 0 in old[:1])
    first = 0 if from_zero else 1
    needed = int(old[-1]) + 1 - first if len(old) else 0
    # A copy of the KOS vocabulary in circulation ends with a stray line.
    if format_ == "uci" and 0 < len(words) - needed <= needed // 100:
        detail = (
            f"The vocabulary has {len(words)} words and the dataset {needed}, so the lines from "
            f"{needed + 1} on, starting with {quoted(words[needed])}, are left out."
        )
        source.warnings.append(Notice(code="vocabulary_longer", detail=detail))
        words = words[:needed]
    if len(words) < needed or (len(words) > needed and format_ in ("uci", "npz")):
        raise BadInput(
            "vocabulary_mismatch",
            f"vocabulary: It has {len(words)} words, but the ids of {source.title} run from "
            f"{first} to {needed - 1 + first}. Give {needed} words, one a line, in id order.",
        )
    if format_ == "libsvm" and not from_zero and len(words) > needed:
        detail = (
            f"No row has the id 0, so the vocabulary's first word, {quoted(words[0])}, is taken "
            "for the id 1. If the ids count from 0, add the pair 0:0 to any row."
        )
        source.warnings.append(Notice(code="vocabulary_from_one", detail=detail))
    if len(old) < len(words):
        assert isinstance(dataset.rows, SparseRows)
        columns, indices = old.astype(np.int64) - first, dataset.rows.indices
        for name in ("indices", "feature_ids"):
            folder.remove(name)  # their maps stay readable, as they would not if overwritten
        with folder.writer("indices", np.uint32) as writer:
            for start in range(0, len(indices), PIECE_ENTRIES):
                writer.append(columns[indices[start : start + PIECE_ENTRIES]])
        folder.save("feature_ids", np.arange(first, first + len(words), dtype=np.uint64))
    (folder.path / WORDS_FILE).write_bytes("\n".join(words).encode())
    return Matrix.load(folder)
