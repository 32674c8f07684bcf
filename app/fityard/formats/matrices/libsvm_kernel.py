"""The LIBSVM grammar, compiled: `[label] [qid:n] id:value … [# comment]`.

A block ends with a line feed, which stops every scan, so the loops need no bounds checks.
"""

from enum import IntEnum

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import inline, kernel, lean_kernel

# In numba, uint64 + int64 is a float, so every constant in the loops is unsigned.
U = np.uint64
ZERO, ONE, TEN = U(0), U(1), U(10)
FEED, RETURN, TAB, SPACE, HASH, COLON, PLUS, MINUS, DOT = map(U, b"\n\r\t #:+-.")
DIGIT_0, LOWER_E, LOWER_CASE, LOWER_Q, LOWER_I, LOWER_D = map(U, b"0e qid")
ID_TENTH, ID_LAST_DIGIT = map(U, divmod(2**64 - 1, 10))
ROOM_FOR_A_DIGIT = U(10**18)
SIX_DIGITS = U(10**6)  # float32 keeps any six decimal digits
POWERS_OF_TEN = np.array([float(10**k) for k in range(309)])
FLOAT32_MIN, FLOAT32_MAX = float(np.finfo("f4").tiny), float(np.finfo("f4").max)


class Fault(IntEnum):
    """Which part of a line does not parse. A kernel returns this, and the caller words it."""

    NONE = 0
    LABEL = 1
    PAIR = 2
    HUGE_ID = 3
    VALUE = 4


class Values(IntEnum):
    """The narrowest storage that loses no written digit."""

    ONES = 0
    FLOAT32 = 1
    FLOAT64 = 2


@inline
def _ends_token(byte: U) -> bool:
    """Say whether a byte is white space, or the # that starts a comment."""
    return bool(byte == SPACE or byte == FEED or byte == TAB or byte == RETURN or byte == HASH)  # noqa: SIM109


@inline
def _skip_blanks(text: Array, at: U) -> U:
    """Return the first position from `at` on that holds neither a space nor a tab."""
    while text[at] == SPACE or text[at] == TAB:
        at += ONE
    return at


@inline
def _digits(text: Array, at: U, value: U) -> tuple[U, U, int]:
    """Append digits to `value`. Return it, the next position, and how many did not fit."""
    dropped = 0
    digit = U(text[at]) - DIGIT_0  # wraps round for bytes below "0"
    while digit < TEN:
        if value < ROOM_FOR_A_DIGIT:
            value = value * TEN + digit
        else:
            dropped += 1
        at += ONE
        digit = U(text[at]) - DIGIT_0
    return value, at, dropped


@lean_kernel
def _number(text: Array, at: U) -> tuple[float, U, bool]:
    """Parse a decimal token: its value (NaN if it is none), its end, and if float32 holds it.

    Rounding is exact up to 15 digits and exponents of ±22, and within two ulps beyond.
    """
    negative = text[at] == MINUS
    start = at + U(negative or text[at] == PLUS)
    mantissa, at, exponent = _digits(text, start, ZERO)
    valid = at > start
    if text[at] == DOT:
        start = at + ONE
        mantissa, at, dropped = _digits(text, start, mantissa)
        exponent -= int(np.int64(at - start)) - dropped
        valid |= at > start
    if U(text[at]) | LOWER_CASE == LOWER_E:
        shrinks = text[at + ONE] == MINUS
        start = at + ONE + U(shrinks or text[at + ONE] == PLUS)
        written, at, _ = _digits(text, start, ZERO)
        size = int(np.int64(min(written, U(1 << 40))))
        exponent += -size if shrinks else size
        valid &= at > start
    while mantissa >= SIX_DIGITS and mantissa % TEN == ZERO:  # 0.5000000 is 0.5
        mantissa //= TEN
        exponent += 1
    value = float(mantissa)
    if exponent < 0:
        value /= POWERS_OF_TEN[min(-exponent, 308)]
        if exponent < -308:
            value /= POWERS_OF_TEN[min(-exponent - 308, 308)]
    elif exponent > 0 and mantissa > ZERO:
        value = value * POWERS_OF_TEN[exponent] if exponent <= 308 else np.inf
    if not (valid and value < np.inf and _ends_token(U(text[at]))):
        return np.nan, at, False
    short = mantissa < SIX_DIGITS and FLOAT32_MIN <= value <= FLOAT32_MAX
    return -value if negative else value, at, bool(short or np.float32(value) == value)


@inline
def _feature_id(text: Array, at: U) -> tuple[U, U, bool]:
    """Parse digits. Return their value, the next position, and if they fit in 64 bits."""
    value, fits = ZERO, True
    digit = U(text[at]) - DIGIT_0
    while digit < TEN:
        if value >= ID_TENTH and (value > ID_TENTH or digit > ID_LAST_DIGIT):
            fits = False
        value = value * TEN + digit
        at += ONE
        digit = U(text[at]) - DIGIT_0
    return value, at, fits


@inline
def _skip_query_id(text: Array, at: U) -> U:
    """Return the position after a token `qid:…`, if one stands at `at`, and after any blanks."""
    if (
        text[at] == LOWER_Q
        and text[at + ONE] == LOWER_I
        and text[at + U(2)] == LOWER_D
        and text[at + U(3)] == COLON
    ):
        at += U(4)
        while not _ends_token(U(text[at])):
            at += ONE
    return _skip_blanks(text, at)


@lean_kernel
def parse_block(
    text: Array, labels: Array, lines: Array, ends: Array, ids: Array, values: Array
) -> tuple[int, int, int, int, int, bool]:
    """Parse whole lines into the given arrays, and stop at the first fault.

    text: (bytes,) uint8, ending with a line feed.
    labels, lines, ends: (bytes / 2,) for each row its label or NaN, its line from 0, and one past
        its last entry.
    ids, values: (bytes / 4,) for each entry.

    The result has the `Fault` and its position in `text`, the numbers of rows and of lines read,
    the `Values` that are needed, and whether the ids ascend in every row.
    """
    at = row = entry = ZERO
    line, storage, ascending = 0, Values.ONES.value, True
    while at < U(len(text)):
        at = _skip_blanks(text, at)
        if not _ends_token(U(text[at])):
            label, after, _ = _number(text, at)
            if not np.isnan(label):
                at = _skip_blanks(text, after)
            elif text[after] != COLON:
                return Fault.LABEL.value, int(np.int64(at)), 0, line, 0, False
            at = _skip_query_id(text, at)
            first = entry
            while not _ends_token(U(text[at])):
                token = int(np.int64(at))
                feature, colon, fits = _feature_id(text, at)
                if colon == at or text[colon] != COLON:
                    return Fault.PAIR.value, token, 0, line, 0, False
                if not fits:
                    return Fault.HUGE_ID.value, token, 0, line, 0, False
                if text[colon + ONE] == DIGIT_0 + ONE and text[colon + U(2)] == SPACE:
                    value, at = 1.0, colon + U(3)  # by far the commonest value
                else:
                    value, at, narrow = _number(text, colon + ONE)
                    if np.isnan(value):
                        return Fault.VALUE.value, token, 0, line, 0, False
                    if value != 1.0:
                        needs = Values.FLOAT32.value if narrow else Values.FLOAT64.value
                        storage = max(storage, needs)
                if entry > first and feature <= ids[entry - ONE]:
                    ascending = False
                ids[entry], values[entry] = feature, value
                entry += ONE
                at = _skip_blanks(text, at)
            labels[row], lines[row], ends[row] = label, line, entry
            row += ONE
        while text[at] != FEED and text[at] != RETURN:
            at += ONE
        at += U(2) if text[at] == RETURN and text[at + ONE] == FEED else ONE
        line += 1
    return Fault.NONE.value, 0, int(np.int64(row)), line, storage, ascending


@kernel
def sort_rows(ends: Array, ids: Array, values: Array) -> tuple[int, int]:
    """Order each row's entries by id, in place. The arrays are those of `parse_block`.

    Return the first row that repeats an id and the position of that entry, or (-1, -1).
    """
    begin = 0
    for row, end in enumerate(ends):
        order = np.argsort(ids[begin:end])
        sorted_ids, sorted_values = ids[begin:end][order], values[begin:end][order]
        for k in range(end - begin):
            ids[begin + k], values[begin + k] = sorted_ids[k], sorted_values[k]
            if k and sorted_ids[k] == sorted_ids[k - 1]:
                return row, begin + k
        begin = end
    return -1, -1
