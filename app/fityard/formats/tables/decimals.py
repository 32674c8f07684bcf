"""Parsing a plain decimal number within a kernel, to the same float64 as Python's `float`.

Short numbers take one exact multiplication or division (Clinger, "How to Read Floating Point
Numbers Accurately", 1990). Longer ones take a 64-bit product with a power of ten (Lemire, "Number
Parsing at a Gigabyte per Second", 2021). What neither settles is NaN, and left to Arrow.
"""

import math
from fractions import Fraction

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import inline, lean_kernel

# In numba, uint64 + int64 is a float, so every constant in the loops is unsigned.
U = np.uint64
ZERO, ONE, TEN = U(0), U(1), U(10)
PLUS, MINUS, DIGIT_0, LOWER_E, LOWER_CASE = map(U, b"+-0e ")
HALF_BITS, LOW_HALF = U(32), U(2**32 - 1)
MOST_DIGITS = U(19)  # they always fit in 64 bits
EXACT_MANTISSA, EXACT_POWER = U(2**53), 22  # float64 holds up to these without rounding
POWERS_OF_TEN = np.array([float(10**k) for k in range(EXACT_POWER + 1)])
SIGNS = np.array([1.0, -1.0])
LARGEST_POWER = 280  # well away from overflow and from subnormal numbers
# 10**k is about LEADING_BITS × 2**BINARY_EXPONENTS at position k + LARGEST_POWER, and never less.
_POWERS = range(-LARGEST_POWER, LARGEST_POWER + 1)
_EXPONENTS = [math.floor(k * math.log2(10)) - 63 for k in _POWERS]
BINARY_EXPONENTS = np.array(_EXPONENTS)
LEADING_BITS = np.array(
    [int(Fraction(10) ** k / Fraction(2) ** e) for k, e in zip(_POWERS, _EXPONENTS, strict=True)], U
)


@inline
def _digits(text: Array, at: U, value: U) -> tuple[U, U]:
    """Append the digits from `at` on to `value`. Return it, and the position after them."""
    digit = U(text[at]) - DIGIT_0  # wraps round for bytes below "0"
    while digit < TEN:
        value = value * TEN + digit
        at += ONE
        digit = U(text[at]) - DIGIT_0
    return value, at


@inline
def _leading_zeros(value: U) -> U:
    """Count the zero bits above the highest one, by bisection."""
    count = ZERO
    for bits in (32, 16, 8, 4, 2, 1):
        if (value << count) >> U(64 - bits) == ZERO:
            count += U(bits)
    return count


@lean_kernel
def _rounded(mantissa: U, power: int) -> float:
    """Return mantissa × 10**power, or NaN if it is too near the middle of two floats to tell."""
    if mantissa == ZERO or abs(power) > LARGEST_POWER:
        return np.nan
    shift = _leading_zeros(mantissa)
    a, b = mantissa << shift, LEADING_BITS[power + LARGEST_POWER]
    # The upper 64 bits of a × b. The true product exceeds them by less than 2.
    middle = (a >> HALF_BITS) * (b & LOW_HALF) + ((a & LOW_HALF) * (b & LOW_HALF) >> HALF_BITS)
    other = (a & LOW_HALF) * (b >> HALF_BITS) + (middle & LOW_HALF)
    product = (a >> HALF_BITS) * (b >> HALF_BITS) + (middle >> HALF_BITS) + (other >> HALF_BITS)
    spare = TEN + (product >> U(63))  # the bits below the 53 that a float keeps
    half, rest = ONE << (spare - ONE), product & ((ONE << spare) - ONE)
    if rest == half or rest + ONE == half:
        return np.nan
    exponent = BINARY_EXPONENTS[power + LARGEST_POWER] + 64 + np.int64(spare) - np.int64(shift)
    return math.ldexp(float((product >> spare) + U(rest > half)), exponent)


@lean_kernel
def plain_number(text: Array, at: U, mark: U) -> tuple[float, U]:
    """Parse a number such as -1.5e3 that has the decimal `mark`. Return it, and where it ends.

    text: (bytes,) uint8, ending with a line feed, which stops every scan. The value is NaN if no
    number begins at `at`, and for one like 007, which may be a code.
    """
    negative = U(text[at] == MINUS)
    first = at + negative
    mantissa, at = _digits(text, first, ZERO)
    count, power = at - first, 0
    starts_with_zero = U(text[first] == DIGIT_0)
    valid = (count > ZERO) & ((count == ONE) | (starts_with_zero == ZERO))
    if text[at] == mark:
        first = at + ONE
        mantissa, at = _digits(text, first, mantissa)
        count += at - first
        power = -int(np.int64(at - first))
    if U(text[at]) | LOWER_CASE == LOWER_E:
        shrinks = text[at + ONE] == MINUS
        first = at + ONE + U(shrinks or text[at + ONE] == PLUS)
        written, at = _digits(text, first, ZERO)
        power += -int(np.int64(written)) if shrinks else int(np.int64(written))
        valid &= ZERO < at - first < TEN
    if not valid or count - starts_with_zero > MOST_DIGITS:
        value = np.nan
    elif mantissa > EXACT_MANTISSA or abs(power) > EXACT_POWER:
        value = _rounded(mantissa, power)
    elif power > 0:
        value = float(np.int64(mantissa)) * POWERS_OF_TEN[U(power)]
    else:
        value = float(np.int64(mantissa)) / POWERS_OF_TEN[U(-power)]
    # A branch on the sign would be mispredicted for every second measurement.
    return value * SIGNS[negative], at
