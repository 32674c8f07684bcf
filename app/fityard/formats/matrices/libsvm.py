"""LIBSVM and SVMlight files. Blocks are parsed on threads and appended to the disk in order."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array, ArrayFolder
from fityard.data.matrix import Matrix
from fityard.errors import quoted
from fityard.formats.matrices.compaction import compact_ids
from fityard.formats.matrices.libsvm_kernel import Fault, Values, parse_block, sort_rows
from fityard.formats.parallel import map_ahead
from fityard.formats.source import BLOCK_BYTES, Source

TOKEN = re.compile(rb"[^ \t\r\n]*")
ROW_START = re.compile(rb"\s*([-+.,\deE]+\s+)?(qid:\S+\s+)?\d+:[-+.\d]")
VALUE_TYPES = {Values.FLOAT32: np.float32, Values.FLOAT64: np.float64}


class Layout(NamedTuple):
    """The types in which ids and values are stored. `wide_ids` need 64 bits, and others 32."""

    wide_ids: bool
    values: Values


@dataclass
class Block:
    """The rows that were parsed from one block of text, and the narrowest layout for them."""

    labels: Array  # (rows,), NaN for a row without one
    lines: Array  # (rows,), counted from 0 at the block's start
    ends: Array  # (rows,), one past each row's last entry
    ids: Array  # (entries,), ascending within a row
    values: Array  # (entries,)
    line_count: int
    largest_id: int
    layout: Layout


class BadLine(NamedTuple):
    """A fault in a line, which counts from 0 at the start of its block."""

    line: int
    message: str


Check = Callable[[Block], BadLine | None]  # what a narrower format refuses


def sniff(lines: list[bytes]) -> bool:
    """Say whether any of these first lines starts like a row with a feature."""
    return any(map(ROW_START.match, lines))


def read(
    source: Source,
    folder: ArrayFolder,
    threads: int,
    block: int = BLOCK_BYTES,
    check: Check | None = None,
) -> Matrix:
    """Store a LIBSVM file as a sparse matrix, parsing `block` bytes at a time.

    A format that shares the grammar gives a `check`, which may refuse each parsed block.
    """
    # Start narrow. A block that needs wider arrays, nearly always the first, restarts the pass.
    layout = Layout(False, Values.ONES)
    while isinstance(result := _write(source, folder, layout, threads, block, check), Layout):
        layout = result
    compact_ids(folder, result, threads)
    return Matrix.load(folder)


def _write(
    source: Source,
    folder: ArrayFolder,
    layout: Layout,
    threads: int,
    block_bytes: int,
    check: Check | None,
) -> Layout | int:
    """Write the arrays and return the largest id, or return the wider layout that they need."""
    line = 1
    largest = 0
    labelled = None  # until the first row decides
    with ExitStack() as stack:
        ids = stack.enter_context(folder.writer("ids", "u8" if layout.wide_ids else "u4"))
        indptr = stack.enter_context(folder.writer("indptr", np.uint64))
        labels = stack.enter_context(folder.writer("labels", np.float64))
        values = None
        if layout.values != Values.ONES:
            values = stack.enter_context(folder.writer("values", VALUE_TYPES[layout.values]))
        indptr.append(np.zeros(1))
        for block in map_ahead(
            lambda text: _parse(text, layout, source), source.blocks(block_bytes), threads
        ):
            if isinstance(block, BadLine):
                raise source.malformed(line + block.line, block.message)
            if check and (fault := check(block)):
                raise source.malformed(line + fault.line, fault.message)
            if block.layout != layout:
                return block.layout
            if len(block.labels):
                labelled = not np.isnan(block.labels[0]) if labelled is None else labelled
                _check_labels(block, labelled, line, source)
            indptr.append(block.ends + ids.length)
            labels.append(block.labels)
            ids.append(block.ids)
            if values is not None:
                values.append(block.values)
            line += block.line_count
            largest = max(largest, block.largest_id)
    if labelled is None:
        raise source.no_rows()
    if not labelled:
        folder.remove("labels")
    return largest


def _parse(text: bytes, layout: Layout, source: Source) -> Block | BadLine:
    """Parse a block of whole lines, into `layout` or a wider one if it needs that."""
    most_rows, most_entries = len(text) // 2, len(text) // 4
    labels, lines, ends = (np.empty(most_rows, kind) for kind in ("f8", "i8", "i8"))
    ids, values = np.empty(most_entries, np.uint64), np.empty(most_entries)
    fault, position, rows, line_count, storage, ascending = parse_block(
        np.frombuffer(text, np.uint8), labels, lines, ends, ids, values
    )
    if fault:
        return BadLine(line_count, _explain(Fault(fault), text, position, source))
    entries = ends[rows - 1] if rows else 0
    ends, ids, values = ends[:rows], ids[:entries], values[:entries]
    if not ascending:
        row, entry = sort_rows(ends, ids, values)
        if row >= 0:
            message = f"the id {ids[entry]} appears twice. Keep one of its values, or their sum."
            return BadLine(int(lines[row]), message)
    largest = int(ids.max(initial=0))
    layout = Layout(layout.wide_ids or largest >= 2**32, max(layout.values, Values(storage)))
    ids = ids if layout.wide_ids else ids.astype(np.uint32)
    if layout.values == Values.FLOAT32:
        values = values.astype(np.float32)
    labels = labels[:rows] + 0.0  # -0 and 0 are one class
    return Block(labels, lines[:rows], ends, ids, values, line_count, largest, layout)


def _check_labels(block: Block, labelled: bool, line: int, source: Source) -> None:
    bad = np.flatnonzero(np.isnan(block.labels) == labelled)
    if len(bad):
        state = "has no label, but earlier rows do" if labelled else "is the first with a label"
        raise source.malformed(
            line + int(block.lines[bad[0]]),
            f"the row {state}. Start every row with a label, or none.",
        )


def _explain(fault: Fault, text: bytes, position: int, source: Source) -> str:
    """Word the kernel's `fault` for the token that starts at `position`."""
    match = TOKEN.match(text, position)
    assert match is not None
    try:
        token = match[0].decode()
    except UnicodeDecodeError:
        raise source.not_text() from None
    shown = quoted(token)
    if fault == Fault.LABEL and source.format == "ldac":
        return f"{shown} is not a number. Start each document with the number of its pairs."
    if fault == Fault.LABEL and re.fullmatch(r"[-+]?\d+(,[-+]?\d+)+", token):
        return (
            f"{shown} is several labels, or a number with a decimal comma. Multilabel files are "
            "not supported: give each row one label, with a point for decimals."
        )
    if fault == Fault.LABEL:
        return f"the label {shown} is not a finite number. Number the classes, as in -1 and 1."
    if fault == Fault.PAIR:
        return f"{shown} is not a feature. Write id:value with a whole id from 0, as in 7:0.5."
    if fault == Fault.HUGE_ID:
        return f"the id in {shown} is 2^64 or more. Hash the ids to 64 bits."
    return (
        f"the value in {shown} is not a finite number. "
        "Write it as in 7:0.5 or 7:5e-1, and leave out a missing feature."
    )
