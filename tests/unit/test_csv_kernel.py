"""The compiled CSV grammar and its number parser, against Python's `csv` and `float`."""

import csv
import io
import math
import random
import struct
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fityard.formats.tables.csv_blocks import BlockParser
from fityard.formats.tables.csv_dialect import Dialect
from fityard.formats.tables.decimals import plain_number
from tests.support.tables import columns, in_blocks

CASES = 20_000


def any_float(draw):
    number = struct.unpack("d", draw.randbytes(8))[0]
    return number if math.isfinite(number) else 1.0


def shortest(draw):
    return repr(any_float(draw))


def measured(draw):
    return f"{draw.gauss(0, 10 ** draw.randint(-3, 9)):.{draw.randint(0, 9)}f}"


def any_digits(draw):
    digits = str(draw.randrange(1, 10 ** draw.randint(1, 22)))
    point = draw.randint(1, len(digits))
    return f"{digits[:point]}.{digits[point:]}{draw.choice('eE')}{draw.randint(-330, 280):+}"


def nearly_halfway(draw):
    """Return 17 to 19 digits of the middle between two floats, where rounding is hardest."""
    low = draw.uniform(1, 10) * 10.0 ** draw.randint(-250, 250)
    with localcontext(prec=draw.randint(17, 19)):
        return str((Decimal(low) + Decimal(math.nextafter(low, math.inf))) / 2)


def exactly_halfway(draw):
    """Return a whole number between two floats, which must round to the even one, or one beside."""
    return str(((2 * draw.randrange(2**52, 2**53) + 1) << draw.randint(0, 9)) + draw.randint(-1, 1))


def bits(numbers):
    return np.array(numbers, np.float64).view(np.uint64)


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("write", [shortest, measured, any_digits, nearly_halfway, exactly_halfway])
def test_numbers_have_the_bits_that_python_gives_them(write, mark):
    draw = random.Random(0)
    cells = [write(draw) for _ in range(CASES)]
    text = "\n".join(cells).replace(".", mark).encode()
    piece = BlockParser(Dialect(";"), np.ones(1, bool), mark, [""]).parse(text, True)
    assert not piece.others
    np.testing.assert_array_equal(bits(piece.numbers[0]), bits(list(map(float, cells))))


def kernel_number(cell):
    """Return the number that the kernel takes the cell for, or None if it is left to Arrow."""
    text = np.frombuffer(cell.encode() + b"\n", np.uint8)
    value, end = plain_number(text, np.uint64(0), np.uint64(ord(".")))
    return value if end == len(cell) and not math.isnan(value) else None


def test_the_kernel_itself_settles_nearly_every_usual_number():
    draw = random.Random(0)
    cells = [repr(draw.gauss(0, 1000)) for _ in range(2000)]
    assert sum(kernel_number(cell) == float(cell) for cell in cells) > 0.99 * len(cells)


def test_the_kernel_takes_no_cell_for_a_number_that_python_refuses():
    draw = random.Random(0)
    for _ in range(CASES):
        cell = "".join(draw.choices("0019.-+eE x/:", k=draw.randint(1, 6)))
        if (value := kernel_number(cell)) is not None:
            assert bits(value) == bits(float(cell)), cell


@pytest.mark.parametrize("quoting", [True, False])
def test_any_text_is_cut_as_python_cuts_it(quoting):
    """The texts have stray quotes, every kind of line end, and often ragged rows."""
    draw, compared = random.Random(0), 0
    parser = BlockParser(Dialect(",", quoting), np.zeros(2, bool), ".", [""])
    signs = ["a", "é", " ", '"', '"', '""', ",", "\n", "\r", "\r\n"]
    for _ in range(5000):
        cells = ["".join(draw.choices(signs, k=draw.randint(0, 3))) for _ in range(4)]
        text = "{},{}\n{},{}\nlast,row\n".format(*cells)
        style = csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE
        rows = [row for row in csv.reader(io.StringIO(text, newline=""), quoting=style) if row]
        if rows[-1] != ["last", "row"]:  # a quote is open, which is refused before the kernel runs
            continue
        piece = parser.parse(text.encode(), empty_rows_count=True)
        if any(len(row) != 2 for row in rows):
            assert piece is None, text
        else:
            found = zip(*(column.to_pylist() for column in piece.columns()), strict=True)
            assert list(map(list, found)) == rows, text
            compared += 1
    assert compared > 500


NUMBERS = st.none() | st.floats(allow_nan=False, allow_infinity=False)
WORDS = st.lists(st.sampled_from(["a", "é", ",", '"', "\nn", "\r\nn"]), max_size=5).map(
    lambda signs: f"w{''.join(signs)}w"
)


@given(
    st.lists(st.tuples(NUMBERS, WORDS, NUMBERS), min_size=1),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 99),
)
def test_a_file_comes_back_bit_for_bit_wherever_its_blocks_end(rows, ending, quoting, block):
    text = io.StringIO()
    csv.writer(text, lineterminator=ending, quoting=quoting).writerows([("x", "word", "y"), *rows])
    table = in_blocks(text.getvalue(), block, delimiter=",", header=True)
    # `repr` tells every two floats apart, even 0.0 and -0.0.
    assert repr(list(zip(*columns(table).values(), strict=True))) == repr(rows)
