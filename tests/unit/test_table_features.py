import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from fityard.data.matrix import as_sparse
from fityard.data.table import Table
from fityard.features import tables
from fityard.features.examples import for_regression, for_signal
from fityard.features.tables import TableEncoder
from fityard.schemas.jobs import Job
from tests.support.tables import read


def job(target, features=None, validation=0):
    return Job.model_construct(target=target, features=features, validation=validation, seed=0)


def sample(rows=200):
    random = np.random.default_rng(0)
    cells = {
        "x": [None if v > 1 else v for v in random.normal(size=rows).tolist()],
        "kind": random.choice(list("abcdefghijklmnopqrstuvwxyz"), rows).tolist(),
        "flag": random.choice(["no", "yes"], rows).tolist(),
    }
    return cells, Table.of(cells, {"x": "number", "kind": "category", "flag": "category"})


def test_the_encoding_is_scikit_learns_fitted_on_the_training_rows():
    cells, table = sample()
    raw = np.array(list(cells.values()), object).T
    raw[:, 0] = np.array(cells["x"], float)
    oracle = make_column_transformer(
        (SimpleImputer(), [0]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), [1]),
        (OneHotEncoder(drop="if_binary", sparse_output=False), [2]),
    ).fit(raw[:30])
    encoder = TableEncoder.fit(table, list(cells), np.arange(30))
    np.testing.assert_allclose(encoder.transform(table), oracle.transform(raw), rtol=1e-12)
    assert encoder.name(encoder.width - 1) == "flag=yes"


def test_a_wide_encoding_is_sparse_with_the_same_entries(monkeypatch):
    cells, table = sample()
    encoder = TableEncoder.fit(table, list(cells), np.arange(200))
    dense = encoder.transform(table)
    monkeypatch.setattr(tables, "SPARSE_FROM_CELLS", 0)
    np.testing.assert_equal(encoder.transform(table).arrays, as_sparse(dense).arrays)


def test_rare_levels_are_pooled_and_case_does_not_count(monkeypatch):
    monkeypatch.setattr(tables, "MAX_LEVELS", 1)
    table = read("k,y\na,1\nA,2\na,3\nb,4\nc,5\n,6\n")
    encoder = TableEncoder.fit(table, ["k"], np.arange(6))
    assert encoder.arrays()["feature_names"].tolist() == ["k=a", "k=(other)"]
    assert encoder.transform(table).tolist() == [[1, 0]] * 3 + [[0, 1]] * 2 + [[0, 0]]


def test_a_regression_leaves_out_the_index_and_rows_without_a_target():
    data = for_regression(job("y"), read(",x,y\n1,2,5\n2,100,\n3,,7\n4,4,8\n"), None)
    assert data.train.X[data.train.rows].tolist() == [[2], [3], [4]]
    assert data.train.targets.tolist() == [5, 7, 8]
    assert [warning.code for warning in data.warnings] == ["index_column", "missing_targets"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_signal_keeps_its_gaps(end):
    data = for_signal(job("c1"), read(end.join(["1.5", "", "2", "NA", "3", ""])))
    np.testing.assert_array_equal(data.train.y, [1.5, np.nan, 2, np.nan, 3])


@pytest.mark.parametrize("levels", [("1.1", "1.10"), (str(10**18), str(10**18 + 1)), ("1", "true")])
def test_two_levels_that_are_one_number_stay_apart(levels):
    table = read("v\n" + "\n".join(levels), types="v:category", format="csv", header=True)
    first, second = TableEncoder.fit(table, ["v"], np.arange(2)).transform(table).tolist()
    assert first != second
