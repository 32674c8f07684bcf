"""Finding the CSV columns that hold a code such as 02134, before parsing makes it 2134."""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import inline, kernel

ZERO, NINE, QUOTE, FEED, RETURN = b'09"\n\r'


@inline
def _is_padding(byte: int) -> bool:
    """Say whether a byte may surround a cell's digits: a space, tab, line break or quote."""
    return byte <= QUOTE


@inline
def _is_digit(byte: int) -> bool:
    return (byte >= ZERO) & (byte <= NINE)


@inline
def _is_zero_padded(text: Array, start: int, end: int) -> bool:
    """Say whether the cell text[start:end] is a whole number with a leading zero."""
    while start < end and _is_padding(text[start]):
        start += 1
    if start == end or text[start] != ZERO:
        return False
    at = start
    while at < end and _is_digit(text[at]):
        at += 1
    return at - start > 1 and (at == end or _is_padding(text[at]))


@kernel
def may_be_zero_padded(text: Array, separator: int) -> bool:
    """Say whether a zero and another digit follow what may be the start of a cell.

    text: (bytes,) uint8. The loop has no branch, so that it compiles to vector instructions and
    clean files stay fast.
    """
    found = len(text) > 1 and text[0] == ZERO and _is_digit(text[1])
    for at in range(len(text) - 2):
        starts = (text[at] == np.uint8(separator)) | _is_padding(text[at])
        found |= starts & (text[at + 1] == ZERO) & _is_digit(text[at + 2])
    return found


@kernel
def zero_padded_columns(text: Array, separator: int, quoting: bool, width: int) -> Array:
    """Return (width,) flags: whether the column has a whole number with a leading zero.

    text: (bytes,) uint8, of whole rows.
    """
    found = np.zeros(width, np.bool_)
    column, start, quoted = 0, 0, False
    for at in range(len(text) + 1):
        byte = text[at] if at < len(text) else FEED
        if byte == QUOTE:
            if quoting and text[start] == QUOTE:
                quoted = not quoted
        elif not quoted and (byte == separator or byte == FEED or byte == RETURN):  # noqa: SIM109
            if column < width and _is_zero_padded(text, start, at):
                found[column] = True
            column = column + 1 if byte == separator else 0
            start = at + 1
    return found
