"""Effects add up to the score that predict gives, and each equals what an oracle finds."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import random_array
from scipy.special import softmax

from fityard.algorithms.archive import Trained
from fityard.algorithms.linear import LinearRegressor
from fityard.algorithms.outputs import Outputs
from fityard.data.matrix import SparseRows, as_sparse
from fityard.errors import BadInput
from fityard.explanations.effects import Explainer
from fityard.features.ids import IdEncoder
from fityard.features.rows import dense_piece, slice_rows
from fityard.schemas.encodings import ColumnEncoding
from fityard.schemas.splits import SplitRule
from tests.support.trained import customers, matrix_of, rows_for, table_of, train

PARTS = {"joined": ColumnEncoding(parts=["days", "month"])}
CLASSES = {"task": "classification"}
CASES = [
    ("ipm_pa", 2, {}),
    ("ipm_pa", 3, {"normalize": True}),
    ("ipm_pa", 2, {"degree": 2, "standardize": False, "normalize": True}),
    ("ipm_pa", 3, {"degree": 2}),
    ("lasso", 0, {}),
    ("lasso", 0, {"family": "poisson", "offset": "noise"}),
    ("lasso", 2, {"family": "binomial"}),
    ("lasso", 2, {"family": "multinomial"}),
    ("lasso", 3, {"family": "multinomial"}),
    ("gam", 0, {}),
    ("gam", 0, {"family": "poisson", "offset": "noise"}),
    ("gam", 2, {"family": "binomial"}),
    ("gam", 3, {"family": "multinomial"}),
    ("mlp", 0, {}),
    ("mlp", 2, CLASSES),
    ("mlp", 3, CLASSES),
]


def targets(score, classes):
    if not classes:
        return np.exp(score / 3).round()
    return np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))


def customer_table(classes):
    columns, score = customers()
    return table_of(columns | {"y": targets(score, classes)}, types="note:text")


def by_column(effects):
    """Return a frame with a column for each input, and 0 where a row has no effect."""
    wide = np.zeros((len(effects.effects), len(effects.columns) + 1))
    np.put_along_axis(wide, effects.positions, effects.effects, axis=1)
    return pd.DataFrame(wide[:, :-1], columns=effects.columns)


def explained_score(trained, X):
    answer = trained.model.predict(X)
    if answer.classes is None:
        is_count = trained.params.get("family") == "poisson"
        return np.log(answer.predictions) if is_count else np.array(answer.predictions)
    wanted = [
        1 if len(answer.classes) == 2 else answer.classes.index(p) for p in answer.predictions
    ]
    return np.array(answer.scores)[np.arange(len(X)), wanted]


def check_sums_and_order(trained, X):
    everything, three = (Explainer(trained, most).explain(X) for most in (None, 3))
    total = everything.effects.sum(axis=1) + everything.base
    # An mlp predicts float32 rows in float32.
    np.testing.assert_allclose(total, explained_score(trained, X), rtol=1e-6, atol=1e-6)
    assert (np.diff(np.abs(everything.effects), axis=1) <= 0).all()
    np.testing.assert_array_equal(three.effects, everything.effects[:, :3])
    names = [np.array([*one.columns, ""])[one.positions[:, :3]] for one in (three, everything)]
    np.testing.assert_array_equal(*names)
    assert not len(Explainer(trained, 3).explain(slice_rows(X, slice(0, 0))).effects)
    return everything


@pytest.mark.parametrize(("name", "classes", "params"), CASES)
def test_a_tables_effects_add_up_to_its_scores(name, classes, params):
    table = customer_table(classes)
    trained, _ = train(name, table, params, encode=PARTS)
    X = rows_for(trained, table)
    effects = check_sums_and_order(trained, X)
    assert sorted(effects.columns) == sorted(set(table.types) - {"y"})
    assert isinstance(effects.base, float) == (classes < 3 and "normalize" not in params)
    check_sums_and_order(replace(trained, profile=None), X)  # as a model of 0.2.0


@pytest.mark.parametrize(("name", "classes", "params"), [c for c in CASES if "offset" not in c[2]])
@pytest.mark.parametrize("width", [8, 3000])
def test_a_matrix_is_explained_alike_in_both_forms(name, classes, params, width):
    if name == "mlp" and classes == 2:
        params = params | {"hidden": []}
    random = np.random.default_rng(0)
    dense = random.normal(size=(120, width)) * (random.random((120, width)) < 3 / width)
    dense[:, 1] = random.normal(5, 1, 120) * (random.random(120) < 0.9)
    dense[7] = 0
    y = targets(dense[:, :8].sum(axis=1), classes).astype(float)
    params = params | ({"standardize": None} if name == "ipm_pa" else {})
    trained, _ = train(name, matrix_of(as_sparse(dense), y), params)
    found = [by_column(check_sums_and_order(trained, X)) for X in (dense, as_sparse(dense))]
    pd.testing.assert_frame_equal(*found, atol=1e-9)


def test_a_linear_effect_is_measured_from_the_average_training_row():
    table = customer_table(0)
    trained, data = train("lasso", table, encode=PARTS)
    X = dense_piece(data.train.X, np.arange(len(table)))
    products = (X - X[data.train.rows].mean(axis=0)) * trained.model.coef
    owners = pd.Series(trained.model.names).str.extract(r"(\w+)")[0]
    expected = pd.DataFrame(products.T).groupby(owners).sum().T
    # A text is measured from an empty one.
    expected["note"] = (X * trained.model.coef)[:, owners == "note"].sum(axis=1)
    found = by_column(Explainer(trained, None).explain(data.train.X))
    np.testing.assert_allclose(found[expected.columns], expected, atol=1e-5)  # shares are rounded


def test_the_pairs_of_degree_2_are_shared_as_shapley_values():
    random = np.random.default_rng(0)
    X = random.normal(2, 1, (200, 3))
    y = (X[:, 0] * X[:, 1] > 4).astype(float)
    trained, data = train("ipm_pa", matrix_of(X, y), {"degree": 2, "standardize": None})
    mean = X[data.train.rows].mean(axis=0)

    def score(known):
        return explained_score(trained, np.where(np.isin(range(3), known), X, mean))

    found = by_column(Explainer(trained, None).explain(X))
    for own, a, b in [(0, 1, 2), (1, 0, 2), (2, 0, 1)]:
        coalitions = [([], 1 / 3), ([a], 1 / 6), ([b], 1 / 6), ([a, b], 1 / 3)]
        shapley = sum(w * (score([*others, own]) - score(others)) for others, w in coalitions)
        np.testing.assert_allclose(found[str(own)], shapley, atol=1e-9)


def test_a_gam_shares_a_pair_equally_and_gives_its_trend_to_the_time():
    random = np.random.default_rng(0)
    a, b, time = *random.choice([-1.0, 1.0], (2, 2000)), np.arange(2000.0)
    table = table_of({"a": a, "b": b, "t": time, "y": a + 4 * a * b + time / 100})
    trained, data = train("gam", table, validation=SplitRule(time="t"))
    X = rows_for(trained, table_of({"a": a, "b": b, "t": time + 3000}))
    found = by_column(check_sums_and_order(trained, X))
    expected = np.c_[a + 2 * a * b, 2 * a * b, (time + 3000 - data.train.rows.mean()) / 100]
    np.testing.assert_allclose(found[["a", "b", "t"]], expected, atol=0.4, rtol=0.02)


@pytest.mark.parametrize("classes", [0, 3])
def test_an_mlps_effects_are_its_integrated_gradients(classes):
    random = np.random.default_rng(0)
    X = random.normal(1, 1, (300, 4))
    y = targets(X[:, 0] * X[:, 1] + np.abs(X[:, 2]), classes).astype(float)
    trained, data = train("mlp", matrix_of(X, y), CLASSES if classes else {})
    X, mean = X[:20], X[data.train.rows].mean(axis=0)
    chosen = trained.model.predict_arrays(X).predicted if classes else 0

    def score(signal):
        for depth, (weights, bias) in enumerate(trained.model.layers):
            signal = (np.maximum(signal, 0) if depth else signal) @ weights + bias
        return (softmax(signal, axis=2) if classes else signal)[:, np.arange(20), chosen]

    path = mean + ((np.arange(2000) + 0.5) / 2000)[:, None, None] * (X - mean)
    slopes = [(score(path + step) - score(path - step)).mean(0) / 2e-6 for step in np.eye(4) * 1e-6]
    expected = np.transpose(slopes) * (X - mean)
    found = by_column(Explainer(trained, None).explain(X))
    np.testing.assert_allclose(found, expected, atol=0.005 * np.abs(expected).max())


class Plain(LinearRegressor):
    def summary(self, data):
        return self.linear_summary(data)


class Clipped(Plain):
    def predict_arrays(self, X):
        return Outputs(super().predict_arrays(X).values.clip(0))


def test_a_plug_in_is_explained_unless_it_predicts_otherwise():
    table = customer_table(0)
    lasso, _ = train("lasso", table)
    fit = lasso.model.coef, lasso.model.intercept, lasso.model.names, lasso.model.spread
    plain = replace(lasso, model=Plain(*fit))
    found, expected = (check_sums_and_order(one, rows_for(one, table)) for one in (plain, lasso))
    np.testing.assert_allclose(found.effects, expected.effects)
    with pytest.raises(BadInput, match="no effects by column"):
        Explainer(replace(lasso, model=Clipped(*fit)), 3)


def test_several_targets_are_refused():
    X = np.random.default_rng(0).normal(size=(60, 3))
    with pytest.raises(BadInput, match="has 2 targets"):
        Explainer(train("mlp", matrix_of(X, X[:, :2].copy()))[0], 3)


def test_all_effects_of_a_million_features_are_only_those_of_the_rows():
    width, random = 1_000_000, np.random.default_rng(0)
    rows = random_array((500, width), density=1e-5, format="csr", rng=random)
    X = SparseRows(rows.indptr, rows.indices, rows.data, width)
    model = Plain(random.normal(size=width), 2.0, np.empty(0), np.empty(0))
    trained = Trained("plain", {}, IdEncoder(np.arange(width, dtype=np.uint64) + 1), model)
    effects = check_sums_and_order(trained, X)
    assert effects.effects.shape == (500, X.longest)
    assert set(effects.columns) == {str(feature + 1) for feature in rows.indices}
    assert ((effects.positions >= 0).sum(axis=1) == np.diff(rows.indptr)).all()


def test_a_profile_of_another_model_is_refused():
    trained, _ = train("lasso", customer_table(0))
    with pytest.raises(BadInput, match="does not fit"):
        Explainer(replace(trained, encoder=IdEncoder(np.arange(2, dtype=np.uint64))), 3)
