"""Where a table's rows are: notes above and below it, lines to drop, and how that is recorded."""

import csv
import io
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from fityard.data.arrays import ArrayFolder
from fityard.errors import BadInput
from fityard.formats import registry
from fityard.formats.tables import csv as reader
from fityard.schemas.datasets import ReadOptions
from tests.support.samples import source
from tests.support.tables import columns, read, workbook

YEARS = {"year": [2020, 2021], "y": [1, 2]}
REGIONS = {"region": ["N", "S"], **YEARS}
BY_YEAR, BY_REGION = "year,y\n2020,1\n2021,2\n", "region,year,y\nN,2020,1\nS,2021,2\n"
COMMENTS = "".join(f'# Line {k}; of a, "long | licence\n#\n' for k in range(25))


def reading(content, expected=None, **options):
    """Return the columns, the warnings by code, and `read_as`."""
    upload = source(content, **options)
    upload.expected = expected
    with tempfile.TemporaryDirectory() as folder:
        table = registry.read(upload, ArrayFolder(Path(folder)), 2)[1]
    return columns(table), {w.code: w.detail for w in upload.warnings}, registry.read_as(upload)


def in_blocks(content, block, **options):
    with tempfile.TemporaryDirectory() as folder:
        return reader.read(source(content, **options), ArrayFolder(Path(folder)), 2, block)


def as_sheet(text):
    rows = csv.reader(io.StringIO(text))
    return workbook([[int(c) if c.isdigit() else c or None for c in row] for row in rows])


@pytest.mark.parametrize(
    ("text", "expected", "footer"),
    [
        (BY_YEAR + "\nSource: statistics office", YEARS, 1),
        (BY_YEAR + "Source: statistics office\n\n\n", YEARS, 1),
        (BY_YEAR + "\nSource: statistics office, 2024\n", YEARS, 1),
        (BY_YEAR + "\nFigures are provisional\n\nAsk us, or call us, any day\n", YEARS, 3),
        (BY_YEAR + "\nNotes:\n" + "(1) revised\n" * 6, YEARS, 7),
        (BY_YEAR + "__________\n© The office\n", YEARS, 2),
        (BY_YEAR + '\n"Note: two\nlines",\n', YEARS, None),
        (BY_REGION + ",,\nSource: statistics office,,", REGIONS, 1),
        (BY_REGION + ",,\nAll figures are provisional,,\n,,\n", REGIONS, None),
        (BY_REGION + "Source: statistics office,,\n* revised,,\n", REGIONS, 2),
        ("y\n1\n2\n\nSource: statistics office\n", {"y": [1, 2]}, 1),
    ],
)
@pytest.mark.parametrize("save", [str, lambda text: text.replace("\n", "\r\n"), as_sheet])
def test_notes_below_a_table_are_left_out_with_a_warning(text, expected, footer, save):
    found, warnings, read_as = reading(save(text), name="a.xlsx" if save is as_sheet else "a.csv")
    assert (found, list(warnings)) == (expected, ["footer_skipped"])
    assert footer in (None, read_as["skip_footer"])
    assert reading(save(text), **read_as) == (expected, {}, read_as)


@pytest.mark.parametrize("delimiter", ",;\t ")
@pytest.mark.parametrize("block", [7, 5000, 1 << 21])
def test_notes_are_found_below_a_long_table(delimiter, block):
    rows = "".join(f"{k}{delimiter}{k % 7}\n" for k in range(6000))
    text = f"x{delimiter}y\n{rows}\nSource: statistics office\n" + f"{delimiter}\n" * 20_000
    assert columns(in_blocks(text, block))["x"] == list(range(6000))


@pytest.mark.parametrize(
    ("text", "rows", "warned"),
    [
        (BY_REGION + "W,,\n", 3, False),
        (BY_REGION + "\nNew York,,\n", 3, True),
        (BY_REGION + "All figures are provisional,,\n", 3, True),
        ("text,y\nNote: buy oil,1\nNote: call Ann,0\n\nNote: pay,\n", 3, True),
        ("city\nRome\nOslo\nSalt Lake City\n", 3, False),
    ],
)
def test_what_may_be_a_row_stays(text, rows, warned):
    found, warnings, _ = reading(text, format="csv")
    assert len(next(iter(found.values()))) == rows
    assert ("skip_footer=1" in warnings.get("footer_kept", "")) == warned


@pytest.mark.parametrize("ending", ["provisional figures\n", "\n2022\n", "\n2022,3,4\n"])
def test_a_doubtful_last_line_is_refused_with_the_option(ending):
    with pytest.raises(BadInput, match="skip_footer"):
        read(BY_YEAR + ending, format="csv")
    assert columns(read(BY_YEAR + ending, skip_footer=1)) == YEARS


def test_a_footer_of_zero_keeps_every_line():
    assert len(read(BY_REGION + ",,\nSource: the office,,\n", skip_footer=0)) == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (COMMENTS + BY_YEAR, YEARS),
        (COMMENTS * 100 + BY_YEAR, YEARS),
        (COMMENTS + BY_YEAR.replace(",", "  "), YEARS),
        ("# By Ann, NOAA\n" * 25 + BY_YEAR, YEARS),
        ("Sales\n# By Ann, NOAA\n" + BY_YEAR, YEARS),
        (COMMENTS + "# " + BY_YEAR, YEARS),
        (COMMENTS + "# two words\n1 2 3\n4 5 6\n", {"c1": [1, 4], "c2": [2, 5], "c3": [3, 6]}),
        ("Monthly sales\ny\n1\n2\n", {"y": [1, 2]}),
        ("Sales, 2024\nin all shops\n\ny\n1\n2\n", {"y": [1, 2]}),
        ("sep=;\ny\n1,5\n2,25\n", {"y": [1.5, 2.25]}),
        ("sep=;\ncity\nRome, Italy\nOslo, Norway\n", {"city": ["Rome, Italy", "Oslo, Norway"]}),
        ("sep=|\na|b\n1|x,y;z\n", {"a": [1], "b": ["x,y;z"]}),
        ("Staff,\n,\nname,job\nAnn,cook\n", {"name": ["Ann"], "job": ["cook"]}),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_notes_above_a_table_are_left_out_with_a_warning(text, expected):
    found, warnings, read_as = reading(text, format="csv")
    assert (found, "lines_skipped" in warnings) == (expected, True)
    assert reading(text, **read_as)[0] == expected


@pytest.mark.parametrize("text", [COMMENTS + BY_YEAR, "sep=;\ny\n1\n2\n", "Sales\ny\n1\n2\n3\n"])
def test_notes_do_not_hide_the_format(text):
    assert reading(text)[0]["y"][:2] == [1, 2]


@pytest.mark.parametrize("cell", ["inf", "#DIV/0!", "about 1.5", "m2"])
def test_a_spoilt_first_cell_does_not_turn_the_header_into_a_title(cell):
    with pytest.raises(BadInput, match="Line 2 "):
        read(f"area\n{cell}\n2.5\n3\n4\n", format="csv")


def test_rows_may_begin_with_the_sign_of_a_comment():
    assert columns(read("#a,1\n#b,2\nc,3\n", format="csv"))["c2"] == [1, 2, 3]


def test_a_title_above_one_column_of_words_draws_a_warning():
    assert "skip_rows=2" in reading("Our shops\n\ncity\nRome\n", format="csv")[1]["header_guessed"]


def test_a_title_in_a_column_of_its_own_changes_no_name():
    book = workbook([["Sales"], [], [None, None, "y"], [None, "a", 1], [None, "b", 2]])
    found, _, read_as = reading(book, skip_rows=2)
    assert (found, read_as["sheet"]) == ({"c1": ["a", "b"], "y": [1, 2]}, "Q1")
    found, _, read_as = reading(workbook([["Sales"], [None, "x", "y"], [None, 1, 2], [None, 3, 4]]))
    assert (found, read_as["skip_rows"]) == ({"x": [1, 3], "y": [2, 4]}, 1)


def test_spaces_and_then_a_tab_are_all_delimiters(real):
    text = '18.0   8   307.0\t"alpha one"\n15.0   8   350.0\t"beta two"\n'
    assert list(columns(read(text)).values()) == [
        [18, 15], [8, 8], [307, 350], ["alpha one", "beta two"]
    ]  # fmt: skip
    path = real / "tables/published/auto-mpg.data"
    expected = pd.read_csv(path, sep=r"\s+", na_values="?")
    pd.testing.assert_frame_equal(
        pd.DataFrame(columns(read(path.read_bytes()))), expected, check_dtype=False
    )


def test_single_spaces_within_a_tab_separated_cell_are_no_delimiters():
    found, warnings, _ = reading("ids\ty\n18 8 307\ta\n15 8 350\tb\n", format="csv")
    assert (len(found), "delimiter=space" in warnings["delimiter_guessed"]) == (2, True)
    assert reading("n\ty\n1 234\t1\n5 678\t2\n")[:2] == ({"n": [1234, 5678], "y": [1, 2]}, {})


@pytest.mark.parametrize(
    "content",
    [
        "g,x\nNo,100\n,\nNo,2500\n",
        'g,x\n"No",100\n\n"",""\n\nNo,2500\n\n',
        "g\tx\r\nNo\t100\r\n\t\r\nNo\t2500\r\n\t\r\n",
        "g,x\nNo,100\n , \nNo,2500\n,\nSource: the office,\n",
        workbook([["g", "x"], ["No", 100], [], ["No", 2500]]),
    ],
)
def test_an_empty_row_gets_its_prediction(content):
    found = reading(content, {"g": "category", "x": "number"})[0]
    assert found == {"g": ["No", None, "No"], "x": [100, None, 2500]}
    assert len(read(content)) == 2


def test_at_predict_no_row_goes_without_a_word():
    types = {"g": "category", "x": "number"}
    assert len(reading("g,x\nNo,1\n,\nSalt Lake City,\n", types)[0]["g"]) == 3
    assert list(reading("g,x\nNo,1\nNo,2\n,\n", types)[1]) == ["empty_rows"]
    with pytest.raises(BadInput, match="Line 4 "):
        reading("g,x\nNo,1\n,\nNo,oops\nNo,2\n", types)


@pytest.mark.parametrize("save", [str, as_sheet])
def test_a_row_of_units_is_dropped_and_the_header_kept(save):
    content = save("area,price\nm2,EUR\n50,100\n")
    assert columns(read(content, drop_lines="2")) == {"area": [50], "price": [100]}


@pytest.mark.parametrize("save", [str, as_sheet])
def test_a_fault_has_the_files_own_line_number(save):
    content = save("title\nx,y\nm,s\n1,2\njunk\n2,3\n3,1O\n4,5\nend\n")
    with pytest.raises(BadInput, match=r"(Line|Row) 7 .*'1O'"):
        read(content, skip_rows=1, drop_lines="3,5", skip_footer=1)


def test_detected_notes_are_counted_with_the_lines_dropped_among_them():
    text = "# a\n# b\nyear,y\nu,v\n2020,1\n2021,2\n\nSource: office\n1,2\n* revised\n\n3,4\n"
    found, warnings, read_as = reading(text, format="csv", drop_lines="1,4,9,12")
    assert (found, read_as["skip_rows"], read_as["skip_footer"]) == (YEARS, 2, 5)
    assert "Line 8," in warnings["footer_skipped"]
    assert reading(text, **read_as)[0] == YEARS


@given(
    st.integers(0, 4),
    st.sets(st.integers(1, 30), max_size=10),
    st.integers(0, 6),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(3, 200),
)
def test_lines_are_left_out_as_pandas_leaves_them_out(skip_rows, dropped, footer, end, block):
    text = "".join(f"{k},{k * k}{end}" for k in range(1, 41))
    skipped = [*range(skip_rows), *(line - 1 for line in dropped)]
    expected = pd.read_csv(
        io.StringIO(text, None), header=None, skiprows=skipped, skipfooter=footer, engine="python"
    )
    options = {"skip_rows": skip_rows, "skip_footer": footer, "header": False}
    table = in_blocks(text, block, drop_lines=",".join(map(str, dropped)) or None, **options)
    assert columns(table)["c2"] == expected[1].tolist()


@pytest.mark.parametrize("value", ["", "0", "-1", "2,", "x", "5-3", "1.5", "1-99999999999"])
def test_bad_line_numbers_are_refused(value):
    with pytest.raises(ValidationError, match=r"Count from 1|skip_rows"):
        ReadOptions(drop_lines=value)


@pytest.mark.parametrize("option", [{"drop_lines": "2-4"}, {"skip_footer": 3}])
@pytest.mark.parametrize("save", [str, as_sheet])
def test_lines_that_the_file_lacks_are_refused(save, option):
    with pytest.raises(BadInput, match=f"{min(option)}: The last (line|row) .* is number 3"):
        read(save(BY_YEAR), **option)


@pytest.mark.parametrize(
    ("saved_as", "suggested"), [("cp1252", "cp1252"), ("utf-16", "utf-16"), ("utf-32", "utf-32")]
)
def test_the_encoding_that_is_suggested_reads_the_file(saved_as, suggested):
    content = "town,y\nMálaga,1\n".encode(saved_as)
    with pytest.raises(BadInput, match=f"encoding={suggested}") as caught:
        read(content)
    assert caught.value.detail.count("encoding=") == 1
    assert columns(read(content, encoding=suggested))["town"] == ["Málaga"]


@pytest.mark.parametrize(
    ("text", "first", "decimal"),
    [
        ("a\tb\n1.5\t2,5\n2.5\t3,25\n", [1.5, 2.5], None),
        ("a;b\n$1.5;2,5\n$2.5;3,25\n1.5;1\n", [1.5, 2.5, 1.5], None),
        ('{"a": "1.5", "b": "2,5"}\n{"a": "2.5", "b": "3,25"}\n', [1.5, 2.5], None),
        ("a\tb\n1\t2,5\n2\t3,25\n", [1, 2], ","),
        ("a;b\n$1;2,5 €\n$2;3,25 €\n", [1, 2], ","),
        ("a\tb\n1\t2.5\n2\t3.25\n", [1, 2], "."),
    ],
)
def test_read_as_has_a_decimal_mark_only_if_the_columns_agree(text, first, decimal):
    found, _, read_as = reading(text)
    assert (found["a"], found["b"][:2], read_as.get("decimal")) == (first, [2.5, 3.25], decimal)
    assert reading(text, **read_as)[0] == found


def test_a_marker_of_missing_values_makes_no_header():
    assert columns(read("gap,1\n2,3\n4,5\n", missing="gap"))["c1"] == [None, 2, 4]


@given(st.lists(st.sampled_from([*'1,;\t "#a', "2.5", "\n", "\n", "\n", "Note: b c"]), max_size=25))
def test_read_as_gives_the_same_table_of_any_text(parts):
    try:
        found, _, read_as = reading("".join(parts), format="csv")
    except BadInput:
        return
    assert reading("".join(parts), **read_as)[0] == found
