"""Rows to predict are read as the training rows were, whether JSON, a file or a stored dataset."""

import numpy as np
import pytest

from fityard.errors import BadInput
from fityard.features.examples import for_regression
from tests.support.encoding import (
    file_read_for,
    fitted,
    job,
    of_dataset,
    of_file,
    of_rows,
    stored,
)
from tests.support.tables import lines, read


def in_every_form(encoder, name, values):
    """Return the one answer that JSON rows, a file and a stored dataset give."""
    text = f"{name},other\n" + "".join(f'"{value}",1\n' for value in values)
    first = of_rows(encoder, *({name: value} for value in values))
    assert of_file(encoder, text, header=True)[0] == first[0]
    assert of_dataset(encoder, text, header=True)[0] == first[0]
    return first


def test_a_code_is_found_only_as_written():
    encoder = fitted("g,y\nAA,0\nAa,5\naa,9\nNA,1\n01,2\n", types="g:code")
    assert encoder.arrays()["feature_names"].tolist() == ["g=01", "g=AA", "g=Aa", "g=NA", "g=aa"]
    known = ["01", "AA", "Aa", "NA", "aa"]
    expected = [*np.eye(5).tolist(), [0] * 5, [0] * 5]
    text = "g,h\n" + "".join(f"{word},1\n" for word in [*known, "aA", "1"])
    rows = [[value] for value in [*known, "aA", 1]]
    for encoded, warnings in (of_rows(encoder, *rows), of_file(encoder, text)):
        assert encoded == expected
        assert "'g' in 2 of 7 rows" in warnings["unknown_levels"]


@pytest.mark.parametrize(
    ("levels", "given", "mention"),
    [(["NA", "EU", "AS"], "NA\nEU", "'NA'"), (["1.1", "1.10", "x"], "1.5\n2.5", "1.10")],
)
def test_a_stored_dataset_that_has_lost_a_code_draws_a_warning(levels, given, mention):
    encoder = fitted("g,y\n" + "".join(f"{level},1\n" for level in levels), types="g:code")
    text = "g,h\n" + "".join(f"{cell},1\n" for cell in given.split())
    assert mention in of_dataset(encoder, text)[1]["types_differ"]
    assert "types_differ" not in of_dataset(encoder, text, types="g:code")[1]


@pytest.mark.parametrize("trained", ["no yes", "N Y", "False True", "f t"])
@pytest.mark.parametrize("given", ["no YES", "N Y", "false true", "0 1", "F T"])
def test_any_yes_finds_any_other(trained, given):
    encoder = fitted("a,y\n{},0\n{},1\n".format(*trained.split()))
    assert in_every_form(encoder, "a", given.split()) == ([[0], [1]], {})
    assert of_rows(encoder, [False], [True]) == ([[0], [1]], {})


@pytest.mark.parametrize("levels", ["F M", "N T", "E N S W Y"])
def test_an_initial_among_other_levels_is_no_answer(levels):
    encoder = fitted("a,y\n" + "".join(f"{level},1\n" for level in levels.split()))
    X, warnings = of_rows(encoder, [True], [False], ["no"], ["yes"])
    assert not np.any(X)
    assert "4 of 4 rows" in warnings["unknown_levels"]


def test_numbers_may_be_dressed_as_in_a_file():
    encoder = fitted("x,y\n0.05,1\n2000,2\n")
    assert in_every_form(encoder, "x", ["$20", "$1,234.5", "($3)"])[0] == [[20], [1234.5], [-3]]
    assert in_every_form(encoder, "x", ["10%", "7.1 %"])[0] == [[0.1], [0.071]]
    assert of_rows(encoder, ["1,234"], ["-"], [7])[0] == [[1234], [1000.025], [7]]
    with pytest.raises(BadInput, match=r"rows\.2\.x is '20 kg'"):
        of_rows(encoder, [1], [None], ["20 kg"])


def test_a_decimal_comma_of_training_holds_for_strings():
    encoder = fitted("x;y\n1,5;1\n2.000,25;2\n")
    assert of_rows(encoder, ["1,234"], ["1.234,5"], [1.125]) == ([[1.234], [1234.5], [1.125]], {})
    assert "'x' in 1 of 2 rows" in of_rows(encoder, ["1.500"], ["1.5"])[1]["decimal_mark"]


def test_a_column_of_0_and_1_takes_true_and_false():
    encoder = fitted("x,y\n0,1\n1,2\n")
    assert in_every_form(encoder, "x", [True, "False", "TRUE"]) == ([[1], [0], [1]], {})
    assert of_file(encoder, lines([{"x": True}, {"x": None}]), format="jsonl")[0] == [[1], [0.5]]


def test_a_string_that_a_typed_format_kept_is_kept_in_every_form():
    rows = [{"r": region, "y": 1} for region in ("NA", "EU", None)]
    encoder = fitted(lines(rows), format="jsonl")
    assert of_rows(encoder, ["NA"], [None]) == ([[0, 1], [0, 0]], {})
    assert of_file(encoder, "r,z\nNA,1\n,1\n") == ([[0, 1], [0, 0]], {})
    assert of_file(encoder, "r,z\nEU,1\n,1\n") == ([[1, 0], [0, 0]], {})
    from_csv = fitted("r,y\nNA,1\nEU,2\n")
    assert of_dataset(from_csv, lines(rows), format="jsonl") == ([[0], [1], [0]], {})


def test_a_year_of_two_digits_is_in_the_century_of_training():
    encoder = fitted("born,y\n16/07/68,1\n23/10/55,2\n")
    assert in_every_form(encoder, "born", ["16/07/68"]) == ([[-534]], {})


def test_a_column_that_was_empty_may_hold_anything():
    X, warnings = in_every_form(fitted("note,y\n,1\n,2\n"), "note", ["call back", "late"])
    assert X == [[0], [0]]
    assert "'note' has a value in 2 of 2 rows" in warnings["unused_columns"]


def test_nested_objects_are_read_as_in_training():
    rows = [
        {"address": {"city": "Oslo", "at": {"floor": 2}}, "y": 1},
        {"address": {"city": "Rome", "at": {"floor": 4}}, "y": 2},
        {"address": {"city": "Rome", "at": None}, "y": 2},
        {"address": None, "y": 3},
    ]
    encoder = fitted(lines(rows), format="jsonl")
    expected = [[1, 0, 2], [0, 1, 4], [0, 1, 3], [0, 0, 3]]
    assert of_rows(encoder, *rows) == (expected, {})
    assert of_rows(encoder, {"address.city": "Oslo", "address.at.floor": 2})[0] == expected[:1]
    with pytest.raises(BadInput, match=r"has no column 'address\.at\.floor'"):
        of_rows(encoder, {"address": {"city": "Oslo"}})


def test_the_markers_of_training_hold_unless_a_file_has_its_own():
    encoder = fitted("x,y\n1,1\n3,2\nvoid,3\n", missing="void,-99")
    assert of_rows(encoder, [-99], ["void"], [1]) == ([[2], [2], [1]], {})
    assert of_file(encoder, "x,z\nvoid,0\n1,0\n")[0] == [[2], [1]]
    assert of_dataset(encoder, "x,z\n-99,0\n1,0\n")[0] == [[2], [1]]
    assert of_file(encoder, "x,z\n-99,0\n1,0\n", missing="")[0] == [[-99], [1]]
    regions = fitted("r,y\nNA,1\nEU,2\n,3\n", missing="")
    assert of_rows(regions, ["NA"])[0] == of_file(regions, "r,z\nNA,1\n")[0] == [[0, 1]]


def test_the_markers_of_training_hold_for_a_validation_target():
    training = read("x,y\n1,1\n3,2\n", missing="-99")
    data = for_regression(job(validation="ds"), training, read("x,y\n-99,1\n3,-99\n"))
    assert data.held_out.X[data.held_out.rows].tolist() == [[2]]


def test_plain_text_is_read_whatever_the_markers_of_training():
    encoder = fitted("note,y\noak elm,1\nash,2\n", types="note:text", missing="void")
    with file_read_for(encoder, "oak and ash\n") as dataset:
        assert encoder.transform(dataset).indices.tolist() == [0, 2]


HEADERLESS = "1,10,100,7\n2,20,200,8\n3,30,300,9\n"


@pytest.mark.parametrize("features", [["c2", "c3"], None])
@pytest.mark.parametrize("send", [of_file, of_dataset])
def test_columns_without_names_never_shift(send, features):
    encoder, short = fitted(HEADERLESS, "c1", features), "10,100,7\n20,200,8\n"
    with pytest.raises(BadInput, match="names=c2,c3,c4,"):
        send(encoder, short)
    whole = send(encoder, "1,10,100,7\n2,20,200,8\n")
    assert [row[:2] for row in whole[0]] == [[10, 100], [20, 200]]
    assert send(encoder, short, names="c2,c3,c4") == whole


def test_a_last_target_may_lack_and_a_header_may_read_c1():
    assert of_file(fitted(HEADERLESS, "c4"), "1,10,100\n") == ([[1, 10, 100]], {})
    encoder = fitted(HEADERLESS, "c1", ["c2", "c3"])
    assert of_file(encoder, "c1,c2,c3\n1,10,100\n") == ([[10, 100]], {})
    assert "5 columns" in of_file(encoder, "0,1,10,100,7\n")[1]["column_count"]


def test_a_model_of_0_2_0_keeps_its_encoding_and_warns_only_when_sure():
    columns = [
        {"name": "a", "levels": ["yes"], "pooled": False, "type": "category"},
        {"name": "x", "fill": 0.15, "type": "number", "shift": 0.0, "scale": 1.0},
    ]
    encoder = stored(description := {"kind": "table", "columns": columns})
    assert encoder.describe() == description
    assert of_rows(encoder, ["no", 20], ["NO", 0], ["yes", 0]) == ([[0, 20], [0, 0], [1, 0]], {})
    X, warnings = of_rows(encoder, [True, 0], ["no", 0], ["no", 0])
    assert not np.any(X)
    assert "at least 1 of 3 rows" in warnings["unknown_levels"]
