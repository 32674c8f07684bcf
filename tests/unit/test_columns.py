"""What type a column gets and what its cells mean, in every format of tables."""

import errno
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fityard.data.arrays import ArrayFolder
from fityard.data.dates import iso_text, parse_dates_as
from fityard.data.table import ColumnType, Table
from fityard.errors import BadInput
from fityard.formats import registry
from fityard.formats.tables.csv_blocks import BlockParser
from fityard.formats.tables.csv_dialect import Dialect
from fityard.schemas import datasets as public
from tests.support.samples import source
from tests.support.tables import columns, lines, read, workbook

WRITERS = {
    "csv": lambda frame: frame.to_csv(index=False),
    "xlsx": lambda frame: workbook([list(frame), *frame.astype(object).to_numpy().tolist()]),
    "parquet": lambda frame: frame.to_parquet(),
    "jsonl": lambda frame: lines(frame.to_dict("records")),
}
every_format = pytest.mark.parametrize("form", WRITERS)
typed_formats = pytest.mark.parametrize("form", ["parquet", "jsonl"])


def file_of(cells, form="csv", name="x"):
    frame = pd.DataFrame({name: pd.Series(cells, dtype=object), "y": range(len(cells))})
    return WRITERS[form](frame)


class Upload:
    """A file as it is read for training, or with `expected` for a model."""

    def __init__(self, content, expected=None, locale_hints=(), **options):
        upload = source(content, **options)
        upload.expected, upload.locale_hints = expected, locale_hints
        with tempfile.TemporaryDirectory() as path:
            folder = ArrayFolder(Path(path))
            registry.read(upload, folder, 2)
            self.table = Table.load(folder)
        self.type, *_ = self.table.types.values()
        self.cells, *_ = columns(self.table).values()
        self.warnings = {warning.code: warning.detail for warning in upload.warnings}
        self.detected = upload.detected

    @property
    def days(self):
        return list(map(iso_text, self.cells))


@every_format
def test_codes_are_kept_as_written(form):
    cells = ["AA", "aa", "NA", "007", "7", "1.10", "?", None]
    upload = Upload(file_of(cells, form), types="x:code")
    assert (upload.type, upload.cells, upload.warnings) == ("code", cells, {})
    assert Upload(file_of(cells, form), types="x:code", missing="?").cells[-2:] == [None, None]


@every_format
def test_given_markers_replace_the_usual_ones(form):
    upload = Upload(file_of(["NA", "EU", "n.r.", None], form), missing="n.r., -99")
    assert upload.cells == ["NA", "EU", None, None]
    assert (upload.table.missing, upload.warnings) == ("n.r., -99", {})
    assert Upload(file_of(["NA", "?", None], form), missing="").cells == ["NA", "?", None]
    for marker in ("NA", "-", "***"):
        with pytest.raises(BadInput, match="option `missing`"):
            read(file_of(["1", marker, "3"], form), missing="")


@every_format
@pytest.mark.parametrize(
    "cells", [[5, -99, 7], [5.0, -99.0, 7.0], ["5", "-99.00", "7"], ["$5", "-99.0", "$7"]]
)
def test_a_marker_that_is_a_number_matches_by_value(form, cells):
    assert Upload(file_of(cells, form), missing="-99").cells == [5, None, 7]


@every_format
def test_agencies_markers_are_missing_among_numbers_and_levels_among_words(form):
    markers = ["***", "..", ":", "…", "NA", "?"]
    assert Upload(file_of(["1.5", *markers, "2"], form)).cells == [1.5, *[None] * 6, 2]
    assert Upload(file_of(["*", "**", "***"], form)).cells == ["*", "**", "***"]


def test_published_temperatures_read_as_in_pandas(real):
    path = real / "tables/published/GLB.Ts+dSST.csv"
    found = pd.DataFrame(columns(read(path.read_bytes())))
    np.testing.assert_array_equal(found, pd.read_csv(path, na_values="***"))


def test_a_word_that_outnumbers_the_measurements_draws_a_warning():
    cells = [f"{k}.25" for k in range(20)] + ["suppressed"] * 30
    assert "`missing`" in Upload(file_of(cells)).warnings["mixed_column"]
    assert Upload(file_of(cells), missing="suppressed").type == "number"


@typed_formats
def test_a_typed_string_stays_a_string(form):
    upload = Upload(file_of(["NA", "EU", "null", None], form))
    assert (upload.cells, upload.warnings) == (["NA", "EU", "null", None], {})
    assert "typed_strings" in upload.table.locale_hints
    assert not Upload(file_of(["AS", "EU"], form)).table.locale_hints


@every_format
def test_to_predict_na_is_what_it_was_in_training(form):
    trained = Upload(file_of(["NA", "EU"], "parquet")).table
    content = file_of(["NA", "EU"], form)
    assert Upload(content, trained.types, trained.locale_hints).cells == ["NA", "EU"]
    assert Upload(content, trained.types, locale_hints=()).cells == [None, "EU"]


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_na_among_short_codes_draws_a_warning(form):
    upload = Upload(file_of(["EU", "NA", "APAC", None], form))
    assert upload.cells == ["EU", None, "APAC", None]
    assert all(word in upload.warnings["na_among_codes"] for word in ("x:code", "`missing`"))
    for cells in (["EU", None, "AS"], ["oak", "NA"], ["TRUE", "NA", "FALSE"], ["M", "NA", "F"]):
        assert not Upload(file_of(cells)).warnings


@every_format
def test_levels_that_differ_in_case_draw_a_warning(form):
    detail = Upload(file_of(["AA", "Aa", "aa", "b"], form)).warnings["levels_merged"]
    assert "'AA' and 'Aa' and 'aa'" in detail
    assert "types=x:code" in detail


def test_a_wide_table_draws_few_warnings():
    upload = source(pd.DataFrame({f"g{k}": ["AA", "Aa"] for k in range(50)}).to_csv(index=False))
    with tempfile.TemporaryDirectory() as path:
        registry.read(upload, ArrayFolder(Path(path)), 1)
    assert len(upload.warnings) == 11


@every_format
def test_whole_numbers_with_leading_zeros_are_a_category(form):
    content = file_of(["10001", "02134", None], form)
    upload = Upload(content)
    assert (upload.type, upload.cells) == ("category", ["10001", "02134", None])
    assert "types=x:number" in upload.warnings["codes_kept"]
    assert Upload(content, types="x:number").cells == [10001, 2134, None]
    assert Upload(content, {"x": "number"}).cells == [10001, 2134, None]


@pytest.mark.parametrize("cells", [["0", "10", "0.5"], ["05", "1.234"], ["007.5", "012.0"]])
def test_other_zeros_leave_a_column_numbers(cells):
    upload = Upload(file_of(cells))
    assert (upload.cells, upload.warnings) == (list(map(float, cells)), {})


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("usual", "last"),
    [(["10001"], ["02134"]), (["1.1", "1.2"], ["1.10"]), (["1"], ["1.1", "1.10"])],
)
def test_a_code_in_the_last_row_of_a_large_file_counts(form, usual, last):
    cells = usual * 300_000 + last
    upload = Upload(file_of(cells, form))
    assert (upload.type, upload.cells) == ("category", cells)


@given(
    st.lists(st.tuples(*[st.text('01 .,"\n', max_size=4)] * 3), min_size=1, max_size=4),
    st.sampled_from(["\n", "\r\n"]),
)
def test_no_leading_zero_escapes_the_scan_of_the_bytes(rows, ending):
    text = pd.DataFrame(rows).to_csv(index=False, header=False, lineterminator=ending)
    piece = BlockParser(Dialect(","), np.ones(3, bool), ".", [""]).parse(text.encode(), True)
    for k, cell in ((k, cell.strip()) for row in rows for k, cell in enumerate(row)):
        if cell.isdigit() and cell != str(int(cell)):
            assert cell in map(str.strip, piece.others[k].to_pylist())


def test_the_codes_of_ames_are_categories(real):
    types = read((real / "tables/ames.csv").read_bytes()).types
    found = [types[name] for name in ("PID", "MS SubClass", "Lot Area", "SalePrice")]
    assert found == ["category", "category", "number", "number"]


@every_format
@pytest.mark.parametrize("cells", [["1.1", "1.2", "1.10"], [str(2**53 + k) for k in range(3)]])
def test_labels_that_are_one_number_stay_apart(form, cells):
    upload = Upload(file_of(cells * 2, form))
    assert (upload.type, upload.cells) == ("category", cells * 2)
    assert "types=x:number" in upload.warnings["codes_kept"]


def test_labels_that_may_be_measurements_draw_a_warning():
    upload = Upload(file_of(["250.2", "250.20", "401.9"] * 2))
    assert upload.cells == [250.2, 250.2, 401.9] * 2
    assert "types=x:code" in upload.warnings["levels_merged"]


@pytest.mark.parametrize(
    "cells",
    [["1.5", "1.50", "2.0", "2"] * 3, ["1.10", "1.20"] * 3, ["1.1", "1.10", "2.75", "0.05"]],
)
def test_trailing_zeros_of_measurements_go_unremarked(cells):
    upload = Upload(file_of(cells))
    assert (upload.cells, upload.warnings) == (list(map(float, cells)), {})


@every_format
def test_versions_are_no_dates(form):
    versions = ["3.9.18", "3.10.13", "3.11.10", "3.12.11"]
    upload = Upload(file_of(versions, form, "version"))
    assert (upload.type, upload.cells) == ("category", versions)
    assert "types=version:date" in upload.warnings["codes_kept"]
    assert Upload(file_of([*versions, "3.13.0"], form)).type == "category"
    assert "types=x:category" in Upload(file_of(versions, form)).warnings["two_digit_years"]
    assert Upload(file_of(versions, form, "version"), types="version:date").type == "date"


@pytest.mark.parametrize("pattern", ["%d/%m/%y", "%d-%b-%y", "%d.%m.%y %H:%M"])
def test_years_of_two_digits_are_not_far_in_the_future(pattern):
    year = date.today().year
    days = [date(year - 90, 7, 16), date(year - 58, 10, 23), date(year + 1, 3, 25)]
    upload = Upload(file_of([day.strftime(pattern) for day in days]), format="csv")
    assert upload.days == [day.isoformat() for day in days]
    assert f"{year - 94} to {year + 5}" in upload.warnings["two_digit_years"]


@pytest.mark.parametrize(("locale_hints", "year"), [((), 2055), (["years_until:2031"], 1955)])
def test_a_model_keeps_its_century(locale_hints, year):
    assert Upload(file_of(["23/10/55"]), {"x": "date"}, locale_hints).days == [f"{year}-10-23"]
    assert (
        iso_text(*parse_dates_as(pa.chunked_array([["23/10/55"]]), locale_hints)) == f"{year}-10-23"
    )


def test_any_table_with_dates_hands_on_its_century():
    upload = Upload(file_of(["1955-10-23", "2001-01-01"]))
    assert upload.table.locale_hints == [f"years_until:{date.today().year + 5}"]
    assert not upload.warnings


def test_times_may_have_points():
    text = "Date;Time;y\n13/03/2004;18:00:00;1\n13/03/2004;19:05:10;2\n14/03/2004;00:00:00;3\n"
    assert read(text.replace(":", ".")).types == read(text).types
    assert Upload(file_of(["13/03/2004 18.30.05"])).days == ["2004-03-13T18:30:05"]
    with pytest.raises(BadInput, match="not a date"):
        read(file_of([f"1{k}.03.20" for k in range(9)] + ["13.13.20"]))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"Re: invoice {k} due" for k in range(200)], "text"),
        (
            [
                "今天天气很好，我们去公园散步。",
                "这部电影的情节太拖沓了。",
                "服务员的态度非常热情。",
            ],
            "text",
        ),
        ([f"我喜欢{a}和{b}" for a in "茶水酒奶" for b in "米面肉菜"], "text"),
        (["北京", "上海", "广州", "呼和浩特"], "category"),
        (["Some high school", "No formal education at all"] * 20, "category"),
        ([f"+44 20 7946 {k:04}" for k in range(200)], "category"),
        ([f"Store {k}" for k in range(200)], "category"),
    ],
)
def test_short_sentences_are_text(cells, kind):
    assert Upload(file_of(cells)).type == kind


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("area,price\nm2,EUR\n50,100\n", 2),
        ("# a note\n\narea,price\n\nm2,EUR\n50,100\n", 5),
        ("day,kind\nyyyy-mm-dd,word\n2025-01-01,a\n", 2),
        (workbook([["area", "price"], ["m2", "EUR"], [50, 100]], corner=(3, 1)), 4),
    ],
    ids=["plain", "notes", "dates", "workbook"],
)
def test_a_row_of_units_names_its_line(content, line):
    with pytest.raises(BadInput, match=rf"drop_lines={line}\."):
        read(content, format="xlsx" if isinstance(content, bytes) else "csv")


def test_a_second_row_of_units_is_named_with_the_first():
    text = "area,price\nm2,EUR\nnet,gross\n50,100\n60,200\n"
    with pytest.raises(BadInput, match=r"drop_lines=2,3\."):
        read(text, drop_lines="2")
    assert columns(read(text, drop_lines="2,3")) == {"area": [50, 60], "price": [100, 200]}


def test_declared_types_hold_unless_the_user_or_a_model_gives_others():
    head = "@relation t\n@attribute x {01,NA}\n@attribute y numeric\n@data\n"
    upload = Upload(head + "01,1\nNA,02\n?,3\n")
    assert (upload.cells, upload.warnings) == (["01", "NA", None], {})
    assert upload.table.types["y"] == "number"
    assert Upload(head + "01,1\n", types="x:number").cells == [1]
    assert Upload(head + "01,1\n", {"x": "number"}).cells == [1]


@every_format
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [([True, False], [1, 0]), (["TRUE", "0"], [1, 0]), (["$20", "5"], [20, 5])],
)
def test_to_predict_a_number_may_come_in_another_dress(form, cells, numbers):
    assert Upload(file_of(cells, form), {"x": "number"}).cells == numbers


@typed_formats
def test_boolean_columns_are_noted(form):
    upload = Upload(file_of([True, None, False], form))
    assert (upload.cells, upload.table.booleans) == (["true", None, "false"], ["x"])
    assert not Upload(file_of(["true", "false"], form)).table.booleans


def test_booleans_are_noted_in_irregular_rows_too():
    table = read(lines([{"a": True, "b": True}, {"a": False, "b": "maybe", "c": 1}]))
    assert (table.booleans, columns(table)["b"]) == (["a"], ["true", "maybe"])


@pytest.mark.parametrize(
    ("text", "decimal", "order"),
    [
        ("x;day\n1,5;13/04/2025\n", ",", "dmy"),
        ("x;day\n1.5;04/13/2025\n", ".", "mdy"),
        ("x;day\na;2025-04-13\n", None, None),
    ],
)
def test_the_mark_and_the_order_that_were_detected_are_noted(text, decimal, order):
    detected = Upload(text).detected
    assert (detected.get("decimal"), detected.get("dates")) == (decimal, order)


def test_a_table_that_swells_stops_where_the_disk_has_no_room(tmp_path):
    def require_room(size):
        if size + sum(path.stat().st_size for path in tmp_path.iterdir()) > 4e6:
            raise OSError(errno.ENOSPC, "no room")

    content = pd.DataFrame({"x": np.zeros(2_000_000)}).to_parquet()
    with pytest.raises(OSError, match="no room"):
        registry.read(source(content), ArrayFolder(tmp_path, require_room), 1)
    assert (tmp_path / "table.arrow").stat().st_size < 6e6


def test_a_table_and_the_public_documents_know_the_same_types():
    assert public.ColumnType == ColumnType
