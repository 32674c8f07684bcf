"""One table, saved in the ways that people and programs save it."""

import csv
import gzip
import io
import lzma
import tracemalloc
import zipfile
from datetime import UTC, date, datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from fityard.errors import BadInput, TooLarge
from fityard.features.levels import count_levels
from tests.support.tables import columns, lines, npz, read, warnings_of, workbook
from tests.unit.test_libsvm import zstandard

HEADER = ["price", "share", "kind", "sold", "note"]
ROWS = [
    [1234.5, 0.071, "oak", date(2025, 3, 4), "two\n\nlines"],
    [-20.25, 1.5e-12, "elm", date(2024, 12, 25), 'a "b", c'],
    [None, 0.5, None, None, "é"],
    [1000000.0, 0.25, "oak", date(1999, 1, 31), "é"],
]
CLEAN = {
    "price": [1234.5, -20.25, None, 1e6],
    "share": [0.071, 1.5e-12, 0.5, 0.25],
    "kind": ["oak", "elm", None, "oak"],
    "sold": [20151.0, 20082.0, None, 10622.0],
    "note": [row[4] for row in ROWS],
}
FRAME = pd.DataFrame(ROWS, columns=HEADER)


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
FORMS = {
    "csv": written([HEADER, *ROWS]),
    "title and empty rows": written([["Sales"], [], HEADER, ROWS[0], [""] * 5, [], *ROWS[1:]]),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "parquet": FRAME.to_parquet(),
    "parquet, gzipped whole": gzip.compress(FRAME.to_parquet()),
    "parquet, other types": FRAME.astype(
        {"kind": "category", "share": "float32", "sold": "datetime64[ns, UTC]"}
    ).to_parquet(),
    "jsonl": lines(OBJECTS),
    "jsonl, xz": lzma.compress(lines(OBJECTS).encode()),
    "jsonl, absent keys": lines({k: v for k, v in row.items() if v is not None} for row in OBJECTS),
    "jsonl, mixed types": lines([OBJECTS[0] | {"price": "1234.5"}, *OBJECTS[1:]])
    .replace('"price": null', '"price": "NA"')
    .replace('"sold": null', '"sold": "NA"')
    .replace('"kind": null', '"kind": NaN'),
    "jsonl, crlf and blanks": "\ufeff" + lines(OBJECTS).replace("\n", "\r\n\r\n"),
    "xlsx": workbook([HEADER, *ROWS]),
    "xlsx, title and margin": workbook(
        [["Sales"], [], HEADER, ROWS[0], [], *ROWS[1:]], corner=(3, 2)
    ),
    "xlsx, zst": zstandard(workbook([HEADER, *ROWS])),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table_without_a_name(form):
    table = read(FORMS[form])
    assert columns(table) == CLEAN
    assert list(table.types.values()) == ["number", "number", "category", "date", "category"]


@pytest.mark.parametrize("form", ["parquet", "xlsx", "jsonl, xz", "xlsx, zst"])
@pytest.mark.parametrize("keep", [0.3, 0.97])
def test_a_truncated_file_is_refused(form, keep):
    with pytest.raises(BadInput, match="cut short"):
        read(FORMS[form][: int(keep * len(FORMS[form]))])


def column_of(cells, delimiter=",", **options):
    text = written(
        [["x", "n"], *([cell, n % 2] for n, cell in enumerate(cells))], delimiter=delimiter
    )
    return columns(read(text, format="csv", **options))["x"]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234.5", "7", "1,000"], {}, [1234.5, 7, 1000]),
        (["1,234,567", "1,234"], {}, [1234567, 1234]),
        (["1.234,5", "2.000"], {"delimiter": ";"}, [1234.5, 2000]),
        (["1 234,5", "1\u00a0000", "1'000"], {}, [1234.5, 1000, 1000]),
        (["1,234", "5"], {"decimal": "."}, [1234, 5]),
        (["1,234", "5"], {"decimal": ","}, [1.234, 5]),
        (["$5", "-$7.50", "($1,000.00)", "3"], {}, [5, -7.5, -1000, 3]),
        (["5,5 €", "−2 €"], {}, [5.5, -2]),
        (["7.1%", "100 %"], {}, [0.071, 1]),
        (["1", "None", "-", "n.a.", "NAN", ".", "2"], {}, [1, *[None] * 5, 2]),
    ],
)
def test_numbers_in_other_dress(cells, options, expected):
    assert column_of(cells, **options) == expected


@pytest.mark.parametrize(
    ("cells", "options", "mention"),
    [
        (["5", "1,234"], {}, "Line 3 .*'1,234'.*`decimal`"),
        (["5", "1.234"], {"delimiter": ";"}, "Line 3 .*'1.234'.*`decimal`"),
        (["$5", "$6", "7€"], {}, "Line 4 .*'7€'"),
        (["5%", "6%", "7"], {}, "Line 4 .*'7'"),
        (["1,23,4", "1.5"], {}, "Line 2 .*'1,23,4'"),
        (["kg", *"121212"], {}, "Line 2 .*'kg'.*units"),
        (["01/01/2025", "03/04/2025"], {}, "Line 3 .*'03/04/2025'.*dates=dmy"),
        (["13/01/2025", "14/01/2025", "01/13/2025"], {}, "Line 4 .*'01/13/2025'"),
        (["2025-01-01", "2025-02-30"], {}, "Line 3 .*'2025-02-30'"),
        (["2025-01-01", "2025-01-02", "soon"], {}, "Line 4 .*'soon'.*types=x:category"),
    ],
)
def test_what_is_ambiguous_or_odd_names_its_place_and_remedy(cells, options, mention):
    with pytest.raises(BadInput, match=mention):
        column_of(cells, **options)


DAYS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d/%m/%Y",
    "%m/%d/%y",
    "%d-%m-%Y",
    "%d %b %Y",
]
DAYS += ["%d-%b-%y", "%B %d, %Y", "%a, %d %B %Y", "%d%b%Y"]
TIMES = [
    "",
    " %H:%M",
    "T%H:%M:%S",
    " %I:%M:%S %p",
    "T%H:%M:%S.%fZ",
    " %H:%M:%S+0530",
    " %H:%M-08:00",
]


@given(
    st.lists(st.datetimes(datetime(1969, 1, 1), datetime(2026, 12, 31)), max_size=5),
    st.sampled_from(DAYS),
    st.sampled_from(TIMES),
)
def test_dates_round_trip(moments, day, time):
    pattern = day + time
    cells = [moment.strftime(pattern) for moment in [*moments, datetime(2001, 2, 25)]]
    exact = [
        datetime.strptime(c, pattern.replace("+0530", "%z").replace("-08:00", "%z")) for c in cells
    ]
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    days = [(m.replace(tzinfo=m.tzinfo or UTC) - epoch) / timedelta(days=1) for m in exact]
    np.testing.assert_allclose(column_of(cells, ";"), days, rtol=0, atol=1e-10)


def test_options_settle_dates():
    assert (
        column_of(["03/04/2025"], dates="dmy") == column_of(["20250403"], types="X:date") == [20181]
    )
    assert column_of(["03/04/2025"], dates="mdy") == column_of(["March 4th, 2025"]) == [20151]


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} €"]),
)
def test_grouped_numbers_round_trip(cents, marks, dress):
    cells = [dress.format(f"{n / 100:,.2f}".translate(str.maketrans(",.", marks))) for n in cents]
    assert column_of(cells, "\t") == [n / 100 for n in cents]


CELLS = st.text(' ab"\n,;é', max_size=8).map(lambda text: f"w{text}w")


@settings(max_examples=60)
@given(
    st.lists(st.tuples(CELLS, st.floats(-1e300, 1e300)), min_size=2, max_size=6),
    st.sampled_from("cjp"),
)
def test_tables_round_trip(rows, kind):
    frame = pd.DataFrame(rows, columns=["word", "number"])
    content, options = {
        "c": (frame.to_csv(index=False), {"format": "csv", "delimiter": ","}),
        "j": (lines(frame.to_dict("records")), {}),
        "p": (frame.to_parquet(), {}),
    }[kind]
    assert columns(read(content, **options)) == frame.to_dict("list")


@pytest.mark.parametrize(
    ("name", "cells", "left_out"),
    [
        ("id", [3, 1, 2], True),
        ("customerID", ["a1", "b2", "c3"], True),
        ("Order_id", [10**18, 10**18 + 1, 10**18 + 2], True),
        ("", ["x", "y", "z"], True),
        ("id", [1, 1, 2], False),
        ("id", [0.5, 1, 2], False),
        ("humid", [3, 1, 2], False),
    ],
)
def test_ids_are_told_from_features(name, cells, left_out):
    table = read(written([["y", name], *zip([0.5] * 3, cells, strict=True)]))
    assert list(table.identifiers) == [name or "c2"] * left_out


def test_pandas_index_in_parquet_is_left_out():
    table = read(pd.DataFrame({"y": [1.5, 2, 3]}, index=[7, 2, 9]).to_parquet())
    assert list(table.identifiers) == ["__index_level_0__"]


@pytest.mark.parametrize(("last", "rows"), [("Total,7.5", 3), ("Grand total:,2", 4)])
def test_a_total_draws_a_warning_and_goes_if_it_is_a_sum(last, rows):
    text = f"shop,sales\na,1.5\nb,2\nc,4\n{last}\n"
    assert (len(read(text)), warnings_of(text)) == (rows, ["total_row"])
    assert columns(read("year,sales\n2021,1.5\n2022,2\nTotal,3.5\n"))["year"] == [2021, 2022]


def test_a_name_that_starts_with_total_stays_though_a_column_adds_up():
    assert len(read("film,stars,seen\nUp,9,1\nHeat,8,0\nTotal Recall,7,1\n")) == 3
    assert len(read("film,stars,seen\nUp,9,1\nHeat,8,0\nTotal 2025,17,1\n")) == 2


def test_several_sheets_need_the_option():
    book = workbook([["a", "b"], [1, 2]], [["a", "b"], [3, 4]])
    with pytest.raises(BadInput, match=r"`sheet`.*'Q1', 'Q2'"):
        read(book)
    assert columns(read(book, sheet="q2")) == columns(read(book, sheet="3")) == {"a": [3], "b": [4]}
    with pytest.raises(BadInput, match="Did you mean 'Q2'"):
        read(book, sheet="Q22")


def test_a_workbook_places_an_odd_cell_by_its_row_and_keeps_gaps():
    with pytest.raises(BadInput, match=r"Row 7 .*'1O' in the column 'b'"):
        read(workbook([["a", "b"], [1, 2], [], [2, 3], [3, "1O"]], corner=(3, 2)))
    assert columns(read(workbook([["y"], [1], [], [3]]))) == {"y": [1, None, 3]}
    assert warnings_of(workbook([["a", "b"], [1, 2], [2, "#DIV/0!"]])) == ["error_cells"]
    assert warnings_of(workbook([["a", "b"], [1, 2], [2, "=A3"]])) == ["formulas_without_values"]


def test_nested_objects_are_flattened_and_lists_left_out():
    rows = [{"a": {"b": 1}, "tags": [1], "y": True}, {"a": None, "tags": [], "y": False}]
    for content in (lines(rows), lines([*rows, {}]), pd.DataFrame(rows).to_parquet()):
        found = {name: cells[:2] for name, cells in columns(read(content)).items()}
        assert found == {"a.b": [1, None], "y": ["true", "false"]}
        assert warnings_of(content) == ["lists_left_out"]


@pytest.mark.parametrize(
    ("line", "mention"),
    [
        ('{"a": 1', "Expecting"),
        ("[1, 2]", "not an object"),
        ('{"a": 1, "a": 2}', "'a' comes twice"),
        ('{"a": 1}{"a": 2}', "Extra data"),
        ('{"a": "one"}', "'one' in the column 'a'"),
        ('{"a":' * 101 + "1" + "}" * 101, "nested over 100"),
        ('{"a":' + "[" * 200_000, "nested over 100"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_json_line_is_named(line, mention):
    with pytest.raises(BadInput, match=f"Line 4 .*{mention}"):
        read(f'{{"a": 1}}\n\n{{"a": 2}}\n{line}\n{{"a": 3}}\n')


def _swollen_zip(member):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open(member, "w") as file:
            if member == "X.npy":
                header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 1000)}
                np.lib.format.write_array_header_1_0(file, header)
        archive.filelist[0].file_size = 2**40
    return buffer.getvalue()


def _swollen_parquet():
    buffer, zeros = io.BytesIO(), pa.table({"a": pa.nulls(10**7, pa.int8())})
    with parquet.ParquetWriter(buffer, zeros.schema) as writer:
        for _ in range(8):
            writer.write_table(zeros, 10**7)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda: zstandard((b"#" + b" " * 1022 + b"\n") * 2**16) * 20_000,
        lambda: zstandard(b"1 1:1\n") + zstandard((b"#" * 1023 + b"\n") * 2**16) * 20_000,
        lambda: _swollen_zip("X.npy"),
        lambda: _swollen_zip("xl/workbook.xml"),
        _swollen_parquet,
    ],
    ids=["comments", "libsvm", "npz", "xlsx", "parquet"],
)
def test_a_small_archive_that_unpacks_to_terabytes_is_refused_in_little_memory(make):
    content = make()
    tracemalloc.start()
    with pytest.raises((TooLarge, BadInput), match=r"Unpacked|no rows"):
        read(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_a_stray_cell_in_the_far_corner_of_a_sheet_is_refused():
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(buffer)
    with pytest.raises(TooLarge, match="stray cells"):
        read(buffer.getvalue())


def test_too_many_columns_and_too_long_a_line_are_refused():
    with pytest.raises(BadInput, match="100000 columns"):
        read(("1," * 100_001 + "1\n") * 2)
    with pytest.raises(BadInput, match="64 MiB"):
        read(b"a,b\n" + b"1" * (65 << 20))
    assert len(read(npz(X=np.zeros((1, 100_001))))) == 1


def test_a_workbooks_numbers_are_never_taken_for_grouped_text():
    assert columns(read(workbook([["a", "b"], [1.234, 1], [5.678, 2]])))["a"] == [1.234, 5.678]
    german = workbook([["a", "b", "c"], ["1.234", "2,5", 0.5], ["7", "3,25", 1.125]])
    with pytest.raises(BadInput, match=r"Row 2 .*'1\.234'.*`decimal`"):
        read(german)
    assert columns(read(german, decimal=",")) == {
        "a": [1234, 7],
        "b": [2.5, 3.25],
        "c": [0.5, 1.125],
    }
    assert columns(read(workbook([["a", "b"], ["1.234", "2,5"], ["7", "3,25"]])))["a"] == [1234, 7]


def test_levels_that_differ_in_case_or_spacing_are_one():
    table = read("city,y\nSão Paulo,1\nsão\u00a0paulo ,2\nSa\u0303o  Paulo,3\nOslo,4\n")
    assert count_levels(table, "city", np.arange(4)).most_common(1)[0][1] == 3
