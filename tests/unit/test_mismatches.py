"""Rows that are unlike the training rows draw a warning, and ordinary ones do not."""

import numpy as np
import pytest

from fityard.data.table import Table
from fityard.features.examples import for_regression
from fityard.features.mismatches import mismatches
from fityard.features.tables import TableEncoder
from tests.support.encoding import fitted, job, of_file, of_rows
from tests.support.tables import read

REAL = ["ames.csv", "cars93.csv", "diabetes.tab.txt", "gasoline.csv", "housing.data"]


def of_numbers(values):
    return fitted("x,y\n" + "".join(f"{value},1\n" for value in values))


def test_an_unknown_level_is_told_from_the_one_without_an_indicator():
    encoder = fitted("a,y\nno,0\nyes,1\n")
    assert of_rows(encoder, ["no"]) == ([[0]], {})
    warnings = of_rows(encoder, ["no"], ["ja"], ["ja"], ["yes"], [None])[1]
    assert "'a' in 2 of 5 rows, such as 'ja'" in warnings["unknown_levels"]


def test_a_column_draws_a_warning_if_it_is_emptier_than_training_explains():
    encoder = fitted("x,a,rare,y\n1,p,,0\n2,q,,1\n3,q,,1\n4,q,r,1\n")
    detail = of_file(encoder, "x,a,rare,z\n,,,1\n,,,1\n")[1]["empty_columns"]
    assert "'x' is empty in 2 of 2 rows; 'a' is empty in 2 of 2 rows." in detail
    assert of_rows(encoder, [None, None, None], [1, "p", None])[1] == of_rows(encoder)[1] == {}


@pytest.mark.parametrize(
    ("trained", "near", "far"),
    [
        (["10%", "20%"], 0.5, 20),
        ([10, 20], 2, 0.15),
        ([1990, 2020], 2030, 24),
        ([-3, 3], -20, -3000),
        ([5, 5], 0, 5000),
        ([-1e308, -0.99e308], -1e308, 1e308),
    ],
)
def test_another_unit_draws_a_warning(trained, near, far):
    encoder = of_numbers(trained)
    assert of_rows(encoder, [near])[1] == {}
    assert "'x' in 2 of 4 rows" in of_rows(encoder, [near], [far], [None], [far])[1]["out_of_range"]


def test_a_percent_sign_that_training_seems_to_have_lacked_draws_a_warning():
    assert list(of_rows(of_numbers([0, 80]), ["20%"])[1]) == ["percentages"]
    assert of_rows(of_numbers(["0%", "80%"]), ["20%"]) == ([[0.2]], {})


def test_later_dates_are_ordinary_but_another_century_is_not():
    encoder = of_numbers(["2024-01-01", "2024-01-08"])
    assert of_rows(encoder, ["2027-06-01"])[1] == {}
    assert "1924-01-02 against 2024-01-01" in of_rows(encoder, ["1924-01-02"])[1]["out_of_range"]


def false_alarms(table, seed):
    order = np.random.default_rng(seed).permutation(len(table))
    training, held = np.split(order, [len(table) * 4 // 5])
    encoder = TableEncoder.fit(table, list(table.types), training)
    warnings = mismatches(encoder, Table(table.cells.take(held), table.types))
    return [w.detail for w in warnings if w.code in ("out_of_range", "empty_columns")]


@pytest.mark.parametrize("seed", range(5))
def test_heavy_tails_and_constants_draw_no_warning(seed):
    random, rows = np.random.default_rng(seed), 2000
    columns = {
        "lognormal": random.lognormal(0, 2, rows),
        "pareto": random.pareto(1.2, rows),
        "student": random.standard_t(3, rows),
        "uniform": random.random(rows),
        "rare": (random.random(rows) < 0.001) * 500.0,
        "constant": np.full(rows, 7.0),
    }
    assert false_alarms(Table.of(columns, dict.fromkeys(columns, "number")), seed) == []


@pytest.mark.parametrize("name", [*REAL, "prostate.data", "winequality-red.csv"])
def test_held_out_rows_of_real_tables_draw_no_warning(real, name):
    table = read((real / "tables" / name).read_bytes(), format="csv")
    assert [alarm for seed in range(10) for alarm in false_alarms(table, seed)] == []


def test_a_validation_dataset_draws_the_same_warnings():
    training, validation = read("x,a,y\n10%,p,1\n20%,q,2\n"), read("x,a,y\n20,p,1\n10,r,2\n")
    warnings = for_regression(job(validation="ds"), training, validation).warnings
    assert [warning.code for warning in warnings] == ["unknown_levels", "out_of_range"]
