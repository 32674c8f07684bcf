"""LDA-C: `N id:count …` for each document. It is LIBSVM whose label is the number of pairs."""

import re

import numpy as np

from fityard.data.arrays import ArrayFolder
from fityard.data.matrix import Matrix
from fityard.formats.matrices import libsvm
from fityard.formats.matrices.libsvm import BadLine, Block
from fityard.formats.source import Source

LENGTH = re.compile(rb"\d{1,9}")
PAIR = re.compile(rb"(\d{1,20}):\S+")
MANY_PAIRS, MANY_LENGTHS = 10, 4


def _documents(lines: list[bytes]) -> list[list[int]]:
    """Return the ids of each line that starts with the number of its pairs."""
    documents = []
    for length, *tokens in map(bytes.split, lines):
        if LENGTH.fullmatch(length) and int(length) == len(tokens):
            documents.append([int(pair[1]) for pair in map(PAIR.fullmatch, tokens) if pair])
    return documents


def _is_conclusive(documents: list[list[int]]) -> bool:
    """Say whether the first numbers must be lengths, and not class labels that match by chance."""
    lengths = set(map(len, documents))
    unordered = any(ids != sorted(ids) for ids in documents)
    return (
        unordered
        or len(lengths) >= MANY_LENGTHS
        or (len(lengths) > 1 and max(lengths) >= MANY_PAIRS)
    )


def sniff(lines: list[bytes]) -> bool:
    """Say whether these first lines may be LDA-C."""
    documents = _documents(lines)
    if len(documents) == len(lines):
        return max(map(len, documents)) > 1  # documents of one word make no corpus
    # A few wrong lengths are mistakes to report, and must not turn the file into LIBSVM.
    return 3 * len(documents) >= 2 * len(lines) and _is_conclusive(documents)


def may_be_libsvm(lines: list[bytes]) -> bool:
    """Say whether these first lines leave room for LIBSVM, whose grammar LDA-C shares."""
    return not (sniff(lines) and _is_conclusive(_documents(lines)))


def read(source: Source, folder: ArrayFolder, threads: int) -> Matrix:
    """Store a corpus as a (documents, words) matrix of counts, without labels."""
    libsvm.read(source, folder, threads, check=_first_fault)
    folder.remove("labels")
    return Matrix.load(folder)


def _first_fault(block: Block) -> BadLine | None:
    """Find a line that LIBSVM allows and LDA-C does not: a wrong length, or a bad count."""
    sizes = np.diff(block.ends, prepend=0)
    if len(bad := np.flatnonzero(block.labels != sizes)):
        stated = block.labels[bad[0]]
        start = "no number" if np.isnan(stated) else f"'{stated:.15g}'"
        return BadLine(
            int(block.lines[bad[0]]),
            f"it starts with {start}, but has {sizes[bad[0]]} pairs. "
            "Start each document with the number of its id:count pairs.",
        )
    if len(bad := np.flatnonzero((block.values < 0) | (block.values != np.floor(block.values)))):
        token = f"{block.ids[bad[0]]}:{str(block.values[bad[0]]).removesuffix('.0')}"
        return BadLine(
            int(block.lines[np.searchsorted(block.ends, bad[0], "right")]),
            f"the count in '{token}' is negative or fractional. Give a whole number from 0.",
        )
    return None
