"""A table's encoder counts a row as often as its weight says."""

import numpy as np
import pandas as pd
import pytest

from fityard.algorithms.registry import ALGORITHMS
from fityard.data.table import Table
from fityard.evaluation.splits import split_rows
from fityard.features import tables
from fityard.features.selection import Selection
from fityard.features.tables import TableEncoder
from fityard_workers.engine.fit import fit, resources_for
from tests.support.mixed_tables import matrix_of, mixed_frame, target_of, types_of

TIMES = np.random.default_rng(0).integers(0, 5, 300)


def repeated(columns):
    return {name: np.array(cells, object).repeat(TIMES).tolist() for name, cells in columns.items()}


@pytest.mark.parametrize("unit", [1, 2.0**-900, 2.0**300])
def test_means_scales_levels_and_words_are_those_of_repeated_rows(unit, monkeypatch):
    monkeypatch.setattr(tables, "MAX_LEVELS", 5)
    monkeypatch.setattr(tables, "MAX_WORDS", 3)
    kinds, rows = ["n", 20, "t"], np.flatnonzero(TIMES)
    columns = mixed_frame(kinds, gaps=0.2)
    table, longer = (Table.of(cells, types_of(kinds)) for cells in (columns, repeated(columns)))
    ours = TableEncoder.fit(table, list(columns), rows, True, TIMES * float(unit))
    theirs = TableEncoder.fit(longer, list(columns), np.arange(len(longer)), True)
    names = ours.arrays()["feature_names"].tolist()
    assert names == theirs.arrays()["feature_names"].tolist()
    assert names != TableEncoder.fit(table, list(columns), rows).arrays()["feature_names"].tolist()
    number, values = ours.columns[0], pd.Series(repeated(columns)["c0"], dtype=float)
    expected = [values.mean(), values.mean(), values.std(ddof=0)]
    np.testing.assert_allclose([number.fill, number.shift, number.scale], expected, rtol=1e-12)


def test_weights_do_not_pass_for_gaps_in_a_column_of_two_levels():
    table = Table.of({"kind": ["a", "b", "b"]}, {"kind": "category"})
    (column,) = TableEncoder.fit(table, ["kind"], np.arange(3), weight=np.full(3, 0.1)).columns
    assert (column.omitted, column.levels, column.missing_share) == (["a"], ["b"], 0)


@pytest.mark.parametrize("kinds", [["n", 5, "n"], ["n", "t", 5]], ids=["blocks", "text"])
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lasso", {"alpha": 0.05}),
        ("lasso", {"cv": 0, "n_alphas": 10}),
        ("lasso", {"alpha": 0.05, "solver": "admm"}),
        ("generalized_lasso", {"alpha": 0.05, "standardize": True}),
    ],
)
def test_a_weighted_fit_of_a_table_with_gaps_is_that_of_repeated_rows(kinds, name, params):
    columns = mixed_frame(kinds, gaps=0.2)
    columns |= {"y": target_of(matrix_of(columns, kinds)).tolist(), "times": (1.0 * TIMES).tolist()}
    types, algorithm = types_of(kinds) | {"y": "number", "times": "number"}, ALGORITHMS[name]

    def model_of(cells, weight):
        table = Table.of(cells, types)
        selection = Selection("regression", "y", list(types_of(kinds)), weight=weight)
        data = algorithm.examples(params, table, selection, split_rows(table, selection, 0, seed=0))
        with resources_for("cpu", threads=1) as resources:
            return fit(algorithm, params, data, resources).model

    ours, theirs = model_of(columns, "times"), model_of(repeated(columns), None)
    assert np.count_nonzero(ours.coef) > 2
    np.testing.assert_allclose(ours.coef, theirs.coef, atol=1e-8, rtol=0)
    assert ours.intercept == pytest.approx(theirs.intercept, abs=1e-8)
