"""UCI bag of words: the numbers of documents, words and entries, then `document word count`."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array, ArrayFolder
from fityard.data.compiled import lean_kernel
from fityard.data.matrix import Matrix
from fityard.errors import BadInput, quoted
from fityard.formats.parallel import map_ahead
from fityard.formats.source import Source

WHOLE = re.compile(rb"\s*\d{1,18}\s*")
MAX_COUNT = 1 << 24  # exact in float32
MAX_UNUSED = 1 << 24  # documents or words beyond the number of entries
FEED, RETURN, TAB, SPACE, DIGIT_0 = b"\n\r\t 0"


class Header(NamedTuple):
    """The numbers on the first three lines."""

    documents: int
    words: int
    entries: int


def sniff(lines: list[bytes]) -> bool:
    """Say whether three lines of one number are followed mostly by lines of three."""
    heads = len(lines) > 3 and all(map(WHOLE.fullmatch, lines[:3]))
    return heads and 2 * sum(len(line.split()) == 3 for line in lines[3:]) >= len(lines) - 3


def read(source: Source, folder: ArrayFolder, threads: int) -> Matrix:
    """Store a corpus as a sparse (documents, words) matrix of counts, with ids from 1."""
    header = _header(source)
    ordered = True
    last = -1  # the key of the entry before
    sizes = np.zeros(header.documents + 1, np.int64)
    with folder.writer("indices", np.uint32) as indices, folder.writer("values", "f4") as values:
        for entries in _entries(source, header, threads):
            keys = _keys(entries)
            ordered = ordered and bool(np.all(np.diff(keys, prepend=last) > 0))
            last = keys[-1]
            np.add.at(sizes, entries[:, 0], 1)
            indices.append(entries[:, 1] - 1)
            values.append(entries[:, 2])
    if indices.length != header.entries:
        raise source.malformed(
            3,
            f"it announces '{header.entries}' entries, but the file has {indices.length}. "
            "Upload the whole file, or correct the number.",
        )
    if not ordered:
        _sort(source, header, folder, threads)
    folder.save("indptr", np.cumsum(sizes).view(np.uint64))
    folder.save("feature_ids", np.arange(1, header.words + 1, dtype=np.uint64))
    return Matrix.load(folder)


def _header(source: Source) -> Header:
    lines = list(islice(chain.from_iterable(map(bytes.splitlines, source.blocks())), 3))
    if not lines:
        raise source.no_rows()
    for position, name in enumerate(Header._fields):
        line = lines[position] if position < len(lines) else b""
        if not WHOLE.fullmatch(line):
            raise source.malformed(
                position + 1,
                f"{quoted(line.decode(errors='replace'))} is not the number of {name}. Start with "
                "the numbers of documents, words and entries, each on a line of its own.",
            )
    header = Header(*map(int, lines))
    if not header.documents:
        raise source.no_rows()
    for position, size in enumerate(header[:2]):
        if size > min(header.entries + MAX_UNUSED, 2**31 - 1):
            raise source.malformed(
                position + 1,
                f"'{size}' {Header._fields[position]} are too many for {header.entries} entries. "
                "Number them from 1 without large gaps, or upload the counts as LIBSVM.",
            )
    return header


def _body(source: Source) -> Iterator[bytes]:
    skip = 3
    for block in source.blocks():
        if skip:
            lines = block.splitlines(keepends=True)
            block, skip = b"".join(lines[skip:]), max(skip - len(lines), 0)
        if block:
            yield block


def _entries(source: Source, header: Header, threads: int) -> Iterator[Array]:
    """Yield (entries, 4) arrays, whose columns are document, word, count and line."""

    def parse(block: bytes) -> tuple[Array, int, bytes | None]:
        entries = np.empty((len(block) // 6 + 1, 4), np.int64)
        text = np.frombuffer(block, np.uint8)
        rows, lines, valid = _parse_block(text, header.documents, header.words, entries)
        return entries[:rows], lines, None if valid else block.splitlines()[lines]

    first = 4
    for entries, lines, faulty in map_ahead(parse, _body(source), threads):
        if faulty is not None:
            raise source.malformed(first + lines, _explain(faulty, header))
        entries[:, 3] += first
        first += lines
        if len(entries):
            yield entries


@lean_kernel
def _parse_block(text: Array, documents: int, words: int, entries: Array) -> tuple[int, int, bool]:
    """Parse whole lines into `entries`, and stop at the first that is invalid.

    text: (bytes,) uint8, ending with a line feed. entries: (bytes / 6 + 1, 4), for document, word,
    count and line from 0. Return the numbers of entries and of valid lines, and whether all were.
    """
    at = row = line = 0
    while at < len(text):
        field = 0
        while text[at] != FEED and text[at] != RETURN:
            if text[at] == SPACE or text[at] == TAB:
                at += 1
                continue
            start, value = at, 0
            while DIGIT_0 <= text[at] < DIGIT_0 + 10 and at - start < 18:
                value = 10 * value + (text[at] - DIGIT_0)
                at += 1
            if at == start or field == 3 or text[at] > SPACE:
                return row, line, False
            entries[row, field] = value
            field += 1
        if field:
            document, word, count = entries[row, 0], entries[row, 1], entries[row, 2]
            if (
                field < 3
                or count > MAX_COUNT
                or not (0 < document <= documents and 0 < word <= words)
            ):
                return row, line, False
            entries[row, 3] = line
            row += 1
        at += 2 if text[at] == RETURN and text[at + 1] == FEED else 1
        line += 1
    return row, line, True


def _explain(line: bytes, header: Header) -> str:
    tokens = line.split()
    ranges = {"document": (1, header.documents), "word": (1, header.words), "count": (0, MAX_COUNT)}
    for token, (name, (low, high)) in zip(tokens, ranges.items(), strict=False):
        if len(tokens) == 3 and not (WHOLE.fullmatch(token) and low <= int(token) <= high):
            remedy = "Give raw counts." if name == "count" else "Correct it or the header."
            shown = quoted(token.decode(errors="replace"))
            return f"the {name} {shown} is not a whole number from {low} to {high}. {remedy}"
    shown = quoted(line.decode(errors="replace"))
    return f"{shown} is not an entry. Write three whole numbers: document, word and count."


def _keys(entries: Array) -> Array:
    """Return an integer for each entry that sorts by document and then by word."""
    keys: Array = entries[:, 0] << 32 | entries[:, 1]
    return keys


def _sort(source: Source, header: Header, folder: ArrayFolder, threads: int) -> None:
    """Put the entries in the order of document and word. Only this needs them all in memory."""
    keys = np.concatenate([_keys(entries) for entries in _entries(source, header, threads)])
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    if len(repeats := np.flatnonzero(keys[1:] == keys[:-1])):
        raise _repeated(source, header, keys[repeats[0]], threads)
    for name in ("indices", "values"):
        folder.save(name, folder.load(name)[order])


def _repeated(source: Source, header: Header, key: int, threads: int) -> BadInput:
    found = (entries[_keys(entries) == key] for entries in _entries(source, header, threads))
    (document, word, _, first), (*_, second) = islice(chain.from_iterable(found), 2)
    return source.malformed(
        int(second),
        f"'{document} {word}' repeats the document and word of line {first}. "
        "Keep one line, with the sum of the counts.",
    )
