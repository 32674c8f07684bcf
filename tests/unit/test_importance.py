"""Importance against scikit-learn's, which shuffles the raw columns and encodes them again."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.inspection import permutation_importance
from sklearn.metrics import d2_tweedie_score, r2_score

from fityard.algorithms.base import Model
from fityard.data.matrix import SparseRows, as_sparse
from fityard.evaluation.splits import split_rows
from fityard.explanations import importance
from fityard.explanations.importance import MOST_COLUMNS, importance_of, ranked
from fityard.features.encoders import encoded
from fityard.features.selection import Selection
from fityard.schemas.encodings import ColumnEncoding
from tests.support.trained import customers, matrix_of, rows_for, table_of, train


class Opaque(Model):
    """A plug-in of which only `predict` is known."""

    def __init__(self, model, **changes):
        self.predict = lambda X: model.predict(X).model_copy(update=changes)

    arrays = restore = predict = evaluate = baseline = summary = None


def expected_of(trained, table, data):
    """Return the falls in R² that scikit-learn finds, by column."""
    frame = table.cells.take(data.held_out.rows).to_pandas()[list(trained.encoder.types)]
    y, weights = data.held_out.targets, data.held_out.weights

    def score(_, frame, y):
        cells = pa.Table.from_pandas(frame, preserve_index=False)
        answer = trained.model.predict(
            rows_for(trained, replace(table, cells=cells, types=trained.encoder.types))
        )
        if answer.classes:
            actual = np.eye(len(answer.classes))[y]
            return r2_score(actual, answer.probabilities, multioutput="variance_weighted")
        if trained.params.get("family") == "poisson":
            return d2_tweedie_score(y, answer.predictions, power=1)
        return r2_score(y, answer.predictions, sample_weight=weights)

    falls = permutation_importance(
        DummyRegressor(), frame, y, scoring=score, n_repeats=20, random_state=0
    )
    return dict(zip(frame, falls.importances_mean, strict=True))


@pytest.mark.parametrize(
    ("name", "classes", "params"),
    [
        ("lasso", 0, {}),
        ("lasso", 0, {"family": "poisson"}),
        ("lasso", 3, {"family": "multinomial"}),
        ("ipm_pa", 2, {}),
        ("ipm_pa", 2, {"degree": 2}),
        ("gam", 0, {}),
        ("mlp", 3, {"task": "classification"}),
    ],
)
def test_it_is_the_fall_in_r2_when_a_raw_column_is_shuffled(name, classes, params, monkeypatch):
    for limit in ("LEAST_ROWS", "MOST_ROWS", "LINEAR_ROWS", "MOST_SHUFFLES"):
        monkeypatch.setattr(importance, limit, 100_000)
    columns, score = customers(1200)
    y = np.digitize(score, [0.7, 2][: classes - 1]) if classes else (2 * score + 12).round()
    table = table_of(columns | {"y": y}, types="note:text")
    parts = {"joined": ColumnEncoding(parts=["days", "month"])}
    trained, data = train(name, table, params, encode=parts)
    expected = expected_of(trained, table, data)
    # Both are means over some dozens of shuffles of 300 rows.
    assert importance_of(trained.model, data) == pytest.approx(expected, rel=0.1, abs=0.02)


@pytest.mark.parametrize("normalize", [False, True])
def test_a_plug_in_gets_the_same_from_its_predictions_alone(normalize, monkeypatch):
    monkeypatch.setattr(importance, "LINEAR_ROWS", importance.LEAST_ROWS)
    columns, score = customers()
    for types in ("note:text", "note:category"):  # its matrix is sparse, and then dense
        table = table_of(columns | {"y": score > 1}, types=types)
        trained, data = train("ipm_pa", table, {"normalize": normalize})
        expected = importance_of(trained.model, data)
        X = encoded(data.encoder, table, in_blocks=False)
        data = replace(data, held_out=replace(data.held_out, X=X))
        assert importance_of(Opaque(trained.model), data) == pytest.approx(expected, abs=1e-6)
    of_labels = importance_of(Opaque(trained.model, probabilities=None), data)
    assert ranked([of_labels])[0].column == "age"


def test_the_column_that_matters_leads_where_rare_levels_have_the_largest_weights():
    random = np.random.default_rng(0)
    usage, town = random.normal(size=3000), random.integers(600, size=3000)
    churned = usage + random.logistic(size=3000) / 2 > 0
    table = table_of({"town": [f"t{k}" for k in town], "usage": usage, "y": churned})
    trained, data = train("ipm_pa", table)
    strongest = trained.model.summary(data).weights[0].strongest
    assert sum(one.feature.startswith("town=") for one in strongest) >= 18
    first, second = ranked([importance_of(trained.model, data)])
    assert first.column == "usage" and first.importance > 0.3 > 0.05 > abs(second.importance)


@pytest.mark.parametrize("name", ["lasso", "gam", "mlp", "opaque"])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_of_many_columns_the_best_are_found(name, is_sparse):
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 300 if is_sparse else 120))
    X *= random.random(X.shape) < 0.2 if is_sparse else 1
    dataset = matrix_of(as_sparse(X) if is_sparse else X, 3 * X[:, 110] + 2 * X[:, 7])
    params = {"gam": {"pairs": 0, "alpha": 0.1}, "mlp": {"epochs": 5}}.get(name)
    trained, data = train("lasso" if name == "opaque" else name, dataset, params)
    found = importance_of(Opaque(trained.model) if name == "opaque" else trained.model, data)
    assert len(found) <= MOST_COLUMNS
    assert [one.column for one in ranked([found])[:2]] == ["110", "7"]


def test_a_million_features_and_a_rare_class():
    random, rows = np.random.default_rng(0), 40_000
    y = random.random(rows) < 0.005
    indices = np.c_[
        np.where(y, 0, 1), np.sort(random.choice(999_990, (rows, 4)), axis=1) + np.arange(2, 6)
    ]
    X = SparseRows(np.arange(rows + 1) * 5, indices.ravel(), None, 1_000_000)
    trained, data = train("ipm_pa", matrix_of(X, y * 1.0), {"standardize": None, "epochs": 2})
    listed = ranked([importance_of(trained.model, data)])
    assert len(listed) <= MOST_COLUMNS
    assert {one.column for one in listed[:2]} == {"0", "1"}


def test_a_weight_counts_as_so_many_rows():
    random = np.random.default_rng(0)
    x, z, heavy = *random.normal(size=(2, 4000)), random.random(4000) < 0.5
    columns = {"x": x * heavy, "z": z * ~heavy, "w": 1 + 8 * heavy}
    table = table_of(columns | {"y": columns["x"] + columns["z"]})
    trained, data = train("lasso", table, weight="w", left_out=["w"])
    assert importance_of(trained.model, data) == pytest.approx({"x": 1.8, "z": 0.2}, abs=0.1)


def test_there_is_none_without_held_out_rows_that_differ():
    X = np.random.default_rng(0).normal(size=(40, 2))
    trained, data = train("lasso", matrix_of(X, X[:, 0].copy()))
    for held in (None, replace(data.held_out, y=np.full(40, 0.1))):
        assert importance_of(trained.model, replace(data, held_out=held)) is None
    assert ranked([None]) is None


def test_folds_are_averaged():
    listed = ranked([{"a": 0.1, "b": 0.4}, None, {"a": 0.5}])
    assert [(one.column, one.importance) for one in listed] == [("a", 0.3), ("b", 0.2)]


@pytest.mark.parametrize("name", ["lasso", "ipm_pa", "gam", "mlp"])
@pytest.mark.parametrize("width", [1, 3 * MOST_COLUMNS])
@pytest.mark.parametrize("sparse", [False, True])
def test_a_model_that_has_learnt_nothing_of_the_held_out_rows_has_no_importance(
    name, width, sparse
):
    """Those rows are empty, and a Lasso has no coefficient either."""
    X, y = np.random.default_rng(0).normal(size=(40, width)), np.arange(40.0) % 2
    selection = Selection("classification" if name == "ipm_pa" else "regression")
    X[split_rows(matrix_of(X, y), selection, 0.25, seed=0).held_out] = 0
    params = {"alpha": 1e6} if name == "lasso" else {}
    trained, data = train(name, matrix_of(as_sparse(X) if sparse else X, y), params)
    assert max(map(abs, importance_of(trained.model, data).values()), default=0) < 1e-9
