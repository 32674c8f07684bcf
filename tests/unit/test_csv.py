import csv
import gzip
import io
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fityard.errors import BadInput
from fityard.formats.tables import csv as reader
from fityard.formats.tables import csv_body
from fityard.formats.tables.csv_quotes import rest_after_rows
from tests.support.tables import columns, in_blocks, read

CLEAN = "y,x,kind\n1.5,2,a\n-3,NA,b\n4,0.25,a\n"
EXPECTED = {"y": [1.5, -3, 4], "x": [2, None, 0.25], "kind": ["a", "b", "a"]}
SPELLINGS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "lone cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN[:-1],
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   ").replace("\n", "\n "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": 'y, "x", kind\n1.5, "2", "a"\n-3, "", "b"\n4, "0.25" , a\n',
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "blank rows, lone cr": CLEAN.replace("\n", "\r,,\r"),
    "blank rows, quoted": CLEAN.replace("\n", '\r\n"","",""\r\n'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": CLEAN.replace("a\n", "a,\n").replace("b\n", "b,\n"),
    "title": "Sales,,\n\n" + CLEAN,
    "comment": "# made on Monday\n" + CLEAN,
    "packed": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_clean_table(text):
    assert columns(read(text)) == columns(in_blocks(text, 5)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('"pipe 2"", steel",y\n4,1\n5,0', {}, {'pipe 2", steel': [4, 5], "y": [1, 0]}),
        ("1,2\n3,4", {}, {"c1": [1, 3], "c2": [2, 4]}),
        ("1,2\n3,4", {"header": True}, {"1": [3], "2": [4]}),
        ("1,2\n3,4", {"names": "a,b"}, {"a": [1, 3], "b": [2, 4]}),
        ("x,x\n3,4", {"names": "a,b"}, {"a": [3], "b": [4]}),
        ("0,1,2\n5,3,4", {}, {"0": [5], "1": [3], "2": [4]}),
        ("a,b\nc,d\n3,4", {"skip_rows": 1}, {"c": [3], "d": [4]}),
        ("a:b\n3:4", {"delimiter": ":", "name": "a.csv"}, {"a": [3], "b": [4]}),
        ("v\n1,5\n2,25", {"decimal": ","}, {"v": [1.5, 2.25]}),
        ("zip,y\n007,+1", {"types": "zip:category"}, {"zip": ["007"], "y": [1]}),
        ("é,y\n1,2".encode("utf-16"), {"encoding": "utf-16"}, {"é": [1], "y": [2]}),
        ('t\ty\n"so\t1\n2" wide\t2', {}, {"t": ['"so', '2" wide'], "y": [1, 2]}),
        ('a\tb\tc\n2\t"x\ny"\t7\n', {}, {"a": [2], "b": ["x\ny"], "c": [7]}),
        ("v\n1\n\n\n4\nNA\n\n\n", {}, {"v": [1, None, None, 4, None]}),
    ],
)
def test_options_and_odd_forms(text, options, expected):
    assert columns(read(text, **options)) == columns(in_blocks(text, 3, **options)) == expected


@pytest.mark.parametrize(
    ("text", "mention"),
    [
        ("a,b\n1,2\n\n3,x\n5,6\n", "Line 4 .*'x' in the column 'b'"),
        ("a,b\nkg,m\n1,2\n3,4\n", "Line 2 .*'kg' in the column 'a'"),
        ("a,b\n1,2\n3,inf\n5,6\n", "Line 3 .*'inf'"),
        ("a,b\n1,2\n3,1e999\n5,6\n", "Line 3 .*'1e999'"),
        ("a,b\n1,2\n3,4,9\n5,6\n", "Line 3 .*'9' in column 3"),
        ("a,b\n1,2\n3\n5,6\n", "Line 3 .*'3' in column 1"),
        ('a,b\n1,u\n3,"v\n5,w\n', "Line 3 .*quote"),
        ('a,b\n1,"u"\n3,"cut sho', "Line 3 .*quote"),
        ('"a"\t"b"\n1\t"u"\n3\t"cut sho', "Line 3 .*quote"),
        ("a;b\n1,234;1\n2,345;2\n", "Line 2 .*'1,234'.*`decimal`"),
        ("v\n1,5\n2,25\n", "Line 2 .*`decimal`"),
        ("town,2019,2020\nRome,1,2\nOslo,3,4\n", "header=true"),
        ("a,a\n1,2\n", "Columns 1 and 2 .*`names`"),
        ("a,b\n", "no rows"),
        (b"a,b\r\n1,\xe9\n", "line 2.*`encoding`"),
    ],
)
def test_what_could_be_misread_is_refused(text, mention):
    for block in (4, 1 << 20):
        with pytest.raises(BadInput, match=mention):
            in_blocks(text, block)


def outcome(text, **options):
    """Return the rows, in any order, or the refusal without its place."""
    try:
        table = in_blocks(text, 64, **options)
    except BadInput as error:
        return re.sub(r"(?i)line \d+", "", error.detail)
    return Counter(zip(*columns(table).values(), strict=True))


@pytest.mark.parametrize(
    ("usual", "odd", "expected"),
    [
        ("1;2", "1.234;2,5\n12.500;3,75", (1234, 2.5)),
        ("1;2", "1.234;2.5", (1.234, 2.5)),
        ("1;2", "1.234;7", "`decimal`"),
        ("1\t2", "1.234\t2,5", (1234, 2.5)),
        ("1\t2", "1.234\t7", (1.234, 7)),
        ("1\t2", "1.5\t2,5", (1.5, 2.5)),
        ("1.234\tword", "2.345\t1,2", (2.345, "1,2")),
        ("1\tword", '1\t"Great film\n0\tbad\n0\tit is 27"', (1, '"Great film')),
        ("1\tword", '1\t"Hello" she said', (1, '"Hello" she said')),
        ("1\tword", '1\t"Hello she said', (1, '"Hello she said')),
        ("1\tword", '1\t"Dear sir,\nno 2"\n0\t"a\tb"', (1, "Dear sir,\nno 2")),
        ("1,word", "1,a\0b", "not UTF-8"),
    ],
)
def test_where_a_row_stands_does_not_change_how_it_is_read(monkeypatch, usual, odd, expected):
    monkeypatch.setattr(reader, "SAMPLE_BYTES", 16)
    header, body = "a" + re.search(r"[;,\t]", usual)[0] + "b\n", f"{usual}\n" * 100
    early, late = outcome(f"{header}{odd}\n{body}"), outcome(f"{header}{body}{odd}\n")
    assert early == late
    assert expected in late


@pytest.mark.parametrize("delimiter", ",\t")
def test_cells_of_many_lines_are_read_whole_wherever_a_block_ends(monkeypatch, delimiter):
    monkeypatch.setattr(reader, "SAMPLE_BYTES", 100)
    monkeypatch.setattr(csv_body, "MAX_LINE_BYTES", 2000)
    rows = [(n, "\n".join(f"line {k} of {n}" for k in range(n % 4 + 9))) for n in range(300)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    table = in_blocks(f'n{delimiter}text\n-1{delimiter}a 27" screen\n{text.getvalue()}', 500)
    assert list(zip(*columns(table).values(), strict=True)) == [(-1, 'a 27" screen'), *rows]


@given(st.text('a,"\n', max_size=20))
def test_an_open_quote_is_found_as_python_finds_it(text):
    """A line that follows an open quote becomes part of its cell."""
    rest = rest_after_rows(f"{text}\n".encode(), ",")
    for part, closed in [(f"{text}\n", not rest), (f"{text}\n".removesuffix(rest.decode()), True)]:
        assert (list(csv.reader(io.StringIO(f"{part}end")))[-1] == ["end"]) == closed


def test_a_file_that_fits_two_formats_names_both():
    with pytest.raises(BadInput, match="one of: libsvm, csv"):
        read("at,v\n12:30,5\n13:30,6\n")


WORDS = st.text('ab ,;"\né', max_size=6).map(
    lambda text: f"w{text.replace(chr(10), chr(10) + 'n')}w"
)
NUMBERS = st.none() | st.floats(allow_nan=False, allow_infinity=False)


@given(
    st.lists(st.tuples(NUMBERS, WORDS), min_size=1), st.sampled_from(",;\t|"), st.integers(8, 99)
)
def test_what_python_writes_comes_back_exactly(rows, delimiter, block):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("x", "word"), *rows])
    table = in_blocks(text.getvalue(), block, delimiter=delimiter, header=True)
    assert list(zip(*columns(table).values(), strict=True)) == rows


@given(st.text('12.,;\t "\r\n#a-', max_size=30), st.sampled_from([None, "csv"]))
def test_any_text_is_read_or_refused(text, format_):
    try:
        table = read(text, format=format_)
    except BadInput as error:
        assert error.detail.endswith(".")
    else:
        assert 0 < len(table) <= len(text.splitlines())


@pytest.mark.parametrize(
    ("name", "shape", "index", "column"),
    [
        ("tables/boston_house_prices.csv", (506, 14), None, "MEDV"),
        ("tables/housing.data", (506, 14), None, "c14"),
        ("tables/prostate.data", (97, 11), "c1", "pgg45"),
        ("tables/diabetes.tab.txt", (442, 11), None, "Y"),
        ("tables/winequality-red.csv", (1599, 12), None, "fixed acidity"),
        ("tables/ames.csv", (2930, 82), "Order", "Order"),
        ("tables/cars93.csv", (93, 28), "c1", "Luggage.room"),
        ("tables/gasoline.csv", (60, 403), "c1", "octane"),
        ("signals/nile.csv", (100, 2), None, "volume"),
        ("signals/snp500.txt", (2000, 1), None, "c1"),
    ],
)
def test_real_files_need_no_options(real, name, shape, index, column):
    table = read((real / name).read_bytes())
    assert ((len(table), len(table.types)), next(iter(table.identifiers), None)) == (shape, index)
    assert table.types[column] == "number"


def test_both_boston_files_are_read_as_numpy_reads_them(real):
    expected = np.loadtxt(real / "tables/housing.data")
    for name in ("housing.data", "boston_house_prices.csv"):
        table = read((real / "tables" / name).read_bytes(), name=name)
        np.testing.assert_array_equal(np.transpose(list(columns(table).values())), expected)
