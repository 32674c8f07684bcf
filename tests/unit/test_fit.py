"""A fit is a function: no job, no Redis, and as often as one likes."""

import numpy as np
import pytest
from sklearn.linear_model import Lasso

from fityard.algorithms.registry import ALGORITHMS
from fityard.evaluation.splits import split_rows
from fityard.features.examples import examples
from fityard.features.selection import Selection
from fityard_workers.engine.fit import fit, resources_for
from tests.support.samples import csv_text, regression
from tests.support.tables import read

X, Y = regression()
SELECTION = Selection("regression", "y", None)


@pytest.fixture(scope="module")
def table():
    return read(csv_text([*"abcdefgh", "y"], np.c_[X, Y]), format="csv")


def test_one_dataset_is_trained_on_twice(table):
    split = split_rows(table, SELECTION, 0.25, seed=0)
    data = examples(table, SELECTION, split)
    with resources_for("cpu", threads=1) as resources:
        for alpha in (0.5, 0.01):
            params = {"alpha": alpha, "standardize": False, "tol": 1e-12}
            fitted = fit(ALGORITHMS["lasso"], params, data, resources)
            oracle = Lasso(alpha, tol=1e-12).fit(X[split.train], Y[split.train])
            np.testing.assert_allclose(fitted.model.coef, oracle.coef_, atol=1e-5)
            held_out_r2 = oracle.score(X[split.held_out], Y[split.held_out])
            assert fitted.metrics["val_r2"] == pytest.approx(held_out_r2, abs=1e-5)


def test_an_encoder_serves_another_split(table):
    first, second = (split_rows(table, SELECTION, 0.5, seed) for seed in (0, 1))
    encoder = examples(table, SELECTION, first, scaled=True).encoder
    reused = examples(table, SELECTION, second, encoder)
    assert reused.encoder.describe() == encoder.describe()
    assert examples(table, SELECTION, second, scaled=True).encoder.describe() != encoder.describe()
    np.testing.assert_array_equal(reused.train.rows, second.train)
