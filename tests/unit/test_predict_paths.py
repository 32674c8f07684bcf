"""The shortcuts of a prediction give what the long way gives: values, warnings and errors."""

import csv
import io
import random

import numpy as np
import pytest

from fityard.algorithms import regression
from fityard.algorithms.mlp_model import Perceptron
from fityard.algorithms.outputs import Outputs, predicted
from fityard.algorithms.scores import linear_scores
from fityard.data import table as tables
from fityard.errors import BadInput
from fityard.features import json_rows
from fityard.features.columns import require_columns
from fityard.features.mismatches import mismatches
from fityard.features.passes import TablePass, pass_over_rows
from fityard.features.rows import dense_piece
from fityard.services.rendering.csv_lines import row_lines
from tests.support.encoding import file_read_for, fitted
from tests.support.tables import read

# For each column: the values of training, others that every form reads alike, and odd ones.
COLUMNS = {
    "x": ([-2.5, 0, 1.25, 3], [None, 1e9, -0.0, 7, 2**70], [True, " 2 ", "7%", "NA", "a", 10**400]),
    "price": ([100, 120.5, 150], [None, 0.5, 0, -3, "130"], ["1.500", "$20", -99, [1], 1e999]),
    "day": (
        ["2020-01-31", "2021-06-01", "2020-02-29"],
        [None, "1901-01-01", "2020-05-06T23:59:59Z", "2020-05-06 01:02:03.25"],
        [
            "2021-02-29",
            "0000-01-01",
            "4 Mar 2020",
            "2020-05-06T24:00:00",
            "2020-01-01,2020-01-02",
            "today",
            20200304,
            "-",
            "٢٠٢٠-01-01",
        ],
    ),
    "size": (["S", "M", "größer"], [None, "s", " M ", "XL"], ["NA", "", 1, True, {}, "-99"]),
    "zip": (["020", "1.1", "1.10", "a"], [None, "b"], [20, 1.1, "20", -99]),
    "paid": (["yes", "no"], [None, "YES", "perhaps"], [True, False, 0]),
    "note": (["red fox", "blue fox jumps"], [None, "fox"], ["NA", 5, ""]),
    "empty": ([None], [None], [3, "word"]),
}


def as_csv(names, rows):
    text = io.StringIO()
    csv.writer(text).writerows([names, *rows])
    return text.getvalue()


def trained_on(names, **options):
    rng = random.Random(0)
    rows = [[*(rng.choice(COLUMNS[name][0]) for name in names), k] for k in range(40)]
    types = {"types": "note:text"} if "note" in names else {}
    return fitted(as_csv([*names, "y"], rows), features=names, **types, **options)


@pytest.fixture(scope="module", params=["plain", "text", "markers", "unused", "one"])
def encoder(request):
    names = ["x", "size", "day", "zip", "price", "paid"]
    if request.param == "markers":
        return trained_on(names, missing="-99,?")
    others = {"text": [*names, "note"], "unused": ["empty", *names], "one": ["price"]}
    return trained_on(others.get(request.param, names))


def drawn(encoder, rng, kinds):
    """Return a few rows as lists. Most values are those of training."""
    share = rng.choice([0, 0.05, 0.3])

    def value(name):
        return rng.choice(COLUMNS[name][rng.choice(kinds) if rng.random() < share else 0])

    return [[value(name) for name in encoder.types] for _ in range(rng.choice([1, 1, 3, 9]))]


def outcome(work, *arguments):
    try:
        return work(*arguments)
    except BadInput as error:
        return error.code, error.detail


def in_one_pass(rows):
    encoded = [row for X in rows.blocks() for row in listed(X)]
    return encoded, rows.warnings()


def listed(X):
    return dense_piece(X, np.arange(len(X))).tolist()


def of_json(encoder, rows):
    return in_one_pass(pass_over_rows(encoder, rows))


def of_table(encoder, table):
    return in_one_pass(TablePass(encoder, table))


def the_long_way(encoder, table):
    warnings = mismatches(encoder, table)
    return listed(encoder.blocks(table)), warnings


def json_the_long_way(encoder, rows):
    with pytest.MonkeyPatch.context() as patch:
        for shortcut in ("plain_numbers", "plain_words", "plain_dates"):
            patch.setattr(json_rows, shortcut, lambda *_: None)
        return the_long_way(encoder, encoder.dataset_of(rows))


def test_json_rows_give_the_values_warnings_and_errors_of_the_long_way(encoder):
    rng = random.Random(1)
    for _ in range(120):
        rows = drawn(encoder, rng, [1, 2])
        if rng.random() < 0.5:
            rows = [dict(zip(encoder.types, row, strict=True)) for row in rows]
        assert outcome(of_json, encoder, rows) == outcome(json_the_long_way, encoder, rows), rows


def test_a_table_in_pieces_gives_the_warnings_and_errors_of_the_whole(encoder, monkeypatch):
    monkeypatch.setattr(tables.Table, "piece_rows", 2)
    rng = random.Random(2)
    for _ in range(12):
        rows = [[*row, 1] for row in drawn(encoder, rng, [1, 1, 2])]
        try:  # a stored dataset was read without the model, so its types may be others
            table = read(as_csv([*encoder.types, "y"], rows), format="csv", header=True)
        except BadInput:
            continue
        assert outcome(of_table, encoder, table) == outcome(the_long_way, encoder, table), rows


def test_one_row_many_rows_and_a_file_agree(encoder):
    rng = random.Random(3)
    for _ in range(10):
        rows = drawn(encoder, rng, [1])
        together, warnings = of_json(encoder, rows)
        assert [of_json(encoder, [row])[0][0] for row in rows] == together
        text = as_csv([*encoder.types, "y"], [[*row, 1] for row in rows])
        with file_read_for(encoder, text, format="csv", header=True) as table:
            assert of_table(encoder, table) == (together, warnings), rows


def test_a_name_is_found_as_written_or_by_its_only_other_spelling():
    types = dict.fromkeys(["a", "A", "Unit  price"], "number")
    assert require_columns(["unit price", "A"], types) == ["Unit  price", "A"]
    with pytest.raises(BadInput, match="no column ' a'"):
        require_columns([" a"], types)


def test_no_rows_give_one_empty_piece(encoder):
    for rows in (pass_over_rows(encoder, []), TablePass(encoder, encoder.dataset_of([]))):
        assert ([len(X) for X in rows.blocks()], rows.warnings()) == ([0], [])


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_blocks_are_scored_to_the_bits_of_sparse_rows(precision):
    encoder, rng = trained_on(["x", "size", "day", "zip", "price"]), random.Random(4)
    X = encoder.blocks(encoder.dataset_of([r for _ in range(30) for r in drawn(encoder, rng, [1])]))
    weights = np.random.default_rng(0).normal(size=(X.width + 1, 3)).astype(precision)
    rows = np.random.default_rng(0).permutation(len(X))
    scores = linear_scores(X, rows, weights)
    np.testing.assert_array_equal(scores, linear_scores(X.all_sparse(), rows, weights))
    np.testing.assert_allclose(scores, dense_piece(X, rows) @ weights[:-1] + weights[-1])


def written(rows):
    return as_csv(rows[0], rows[1:]).encode()


def test_numbers_are_written_as_the_csv_module_does():
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=3000) * 10.0 ** rng.integers(-25, 25, 3000)).tolist()
    numbers += [0.0, -0.0, 1e-5, -1e-4, 999999999.5, 1e15, 1e16, 1e-10, 5e-324, 1.7e308, 3, 1e-7]
    for values in (np.array(numbers), np.array(numbers).reshape(-1, 3), np.float32([0.1, 2])):
        expected = written(values.reshape(len(values), -1).tolist())
        assert row_lines(Outputs(values)) == row_lines(Outputs(values).listed()) == expected


@pytest.mark.parametrize(
    ("classes", "cells"),
    [
        (['a,"b"\r\n', "", "=1", "0.00001"], ['a,"b"\r\n', "", "'=1", "0.00001"]),
        ([False, True], ["false", "true"]),
        ([-1.0, 1e-7], [-1.0, 1e-7]),
        ([-1, 1], [-1, 1]),
    ],
)
def test_classes_are_written_as_the_csv_module_does(classes, cells):
    scores = np.random.default_rng(0).random((40, len(classes))) ** 20
    slab = Outputs(scores, np.array(classes))
    expected = written([[cells[row.argmax()], *row.tolist()] for row in scores])
    assert row_lines(slab) == row_lines(slab.listed()) == expected


def test_a_subclass_keeps_its_own_predict():
    class Rounded(Perceptron):
        def predict(self, X):
            return regression.predictions(np.round(super().predict(X).predictions))

    arguments = [(np.ones((1, 1)), np.zeros(1))], np.empty(0), np.empty(0)
    X = np.array([[1.25]])
    assert predicted(Perceptron(*arguments), X).listed().predictions == [1.25]
    assert predicted(Rounded(*arguments), X).predictions == [1.0]
