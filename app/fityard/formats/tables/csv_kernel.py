"""The CSV grammar, compiled: one pass cuts the cells and parses the plain numbers among them.

A cell that begins with a quote runs to the closing one, with "" for a quote within, and then on to
the next separator. A line ends with LF, CR or both. A block ends with a line feed.
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import inline, lean_kernel
from fityard.formats.tables.decimals import ONE, ZERO, U, plain_number

FEED, RETURN, TAB, SPACE, QUOTE = map(U, b'\n\r\t "')
IRREGULAR = -1  # in place of a number of rows
COLUMN, ROW, START, END = range(4)  # what `split_cells` notes of a cell that is no plain number


@inline
def _ends_cell(byte: U, separator: U) -> bool:
    return bool(byte == separator or byte == FEED or byte == RETURN)  # noqa: SIM109


@inline
def _cell_end(text: Array, at: U, separator: U, quoting: bool) -> U:
    """Return the position of the separator or line end after the cell that begins at `at`."""
    last = U(len(text)) - ONE
    # A doubled quote reads as the end of one quoted part and the start of the next.
    while quoting and text[at] == QUOTE:
        at += ONE
        while at < last and text[at] != QUOTE:
            at += ONE
        at = min(at + ONE, last)
    while not _ends_cell(text[at], separator):
        at += ONE
    return at


@inline
def _may_be_empty_row(text: Array, at: U, separator: U) -> bool:
    while text[at] == separator or text[at] == SPACE or text[at] == TAB or text[at] == QUOTE:
        at += ONE
    return bool(text[at] == FEED or text[at] == RETURN)


@lean_kernel
def count_lines(text: Array) -> int:
    """Count the lines of a block. The loop has no branch, so that it takes vector instructions."""
    count = np.int32(1)
    for at in range(U(len(text)) - ONE):
        byte, following = text[at], text[at + ONE]
        count = np.int32(count + ((byte == FEED) | ((byte == RETURN) & (following != FEED))))
    return int(count)


@lean_kernel
def split_cells(
    text: Array,
    separator: U,
    quoting: bool,
    mark: U,
    numeric: Array,
    empty_rows_count: bool,
    numbers: Array,
    others: Array,
) -> tuple[int, int]:
    """Parse whole rows into `numbers`, and note where the other cells lie.

    text: (bytes,) uint8. numeric: (columns,) flags, for the columns in which to parse numbers.
    numbers: (columns, most rows). In those columns, any other cell is NaN.
    others: (most cells, 4) gets COLUMN, ROW, START and END of each other cell, except for the
        empty ones of numeric columns.

    Return the numbers of rows and of other cells. The first is IRREGULAR if a row has another
    width, or if it may be empty and not `empty_rows_count`. Empty lines are rows only in a table
    of one column.
    """
    width = U(len(numeric))
    at = row = noted = ZERO
    while at < U(len(text)):
        if width > ONE and (text[at] == FEED or text[at] == RETURN):
            at += ONE
            continue
        if row == U(numbers.shape[1]):
            return IRREGULAR, 0
        if not empty_rows_count and _may_be_empty_row(text, at, separator):
            return IRREGULAR, 0
        for column in range(width):
            start, settled = at, False
            if numeric[column]:
                value, at = plain_number(text, start, mark)
                settled = _ends_cell(text[at], separator) and (at == start or not np.isnan(value))
                numbers[column, row] = value if settled else np.nan
            if not settled:
                at = _cell_end(text, start, separator, quoting)
                others[noted, COLUMN], others[noted, ROW] = column, row
                others[noted, START], others[noted, END] = start, at
                noted += ONE
            if (text[at] == separator) != (column + ONE < width):
                return IRREGULAR, 0
            at += ONE
        if text[at - ONE] == RETURN and text[at] == FEED:
            at += ONE
        row += ONE
    return int(np.int64(row)), int(np.int64(noted))


@lean_kernel
def sort_cells(others: Array, text_starts: Array, first_stray: int, order: Array) -> None:
    """Fill `order` with the positions of `others`: each column of text whole, and then the rest.

    text_starts: (columns,) where a column of text begins in `order`, or -1 for a numeric one.
    """
    stray = first_stray
    for position in range(len(others)):
        start = text_starts[U(others[position, COLUMN])]
        if start >= 0:
            order[U(start + others[position, ROW])] = position
        else:
            order[stray] = position
            stray += 1


@lean_kernel
def copy_cells(
    text: Array, quoting: bool, others: Array, order: Array, offsets: Array, data: Array
) -> None:
    """Copy the cells `others[order]` without their quotes, into the buffers of an Arrow array.

    offsets: (cells + 1,) int32. data: (bytes,) uint8.
    """
    size = ZERO
    offsets[0] = 0
    for position in range(len(order)):
        cell = U(order[position])
        at, end = U(others[cell, START]), U(others[cell, END])
        if quoting and text[at] == QUOTE:
            at += ONE
            while at < end:
                if text[at] == QUOTE:
                    at += ONE
                    if at == end or text[at] != QUOTE:
                        break
                data[size] = text[at]
                size += ONE
                at += ONE
        while at < end:
            data[size] = text[at]
            size += ONE
            at += ONE
        offsets[position + 1] = size
