"""The perceptron's scaling, its threads, and its model."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from fityard.algorithms import mlp_model
from fityard.algorithms.mlp_model import Perceptron
from fityard.data import arrays
from fityard.data.blocks import CODE, NUMBER, Blocks
from fityard.data.matrix import SparseRows, as_sparse
from fityard.features.examples import Examples
from fityard.features.standardize import scaling_of
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.device import HOST
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.mlp import operations
from fityard_workers.solvers.mlp.fitting import Fitting, Plan, TrainingRows
from tests.support.mixed_tables import blocks_of, matrix_of, mixed_frame, target_of
from tests.support.samples import classes, regression

NONE = np.empty(0)


def fit(X, y, count=0, threads=1, epochs=3, plan=Plan((16,), 16)):  # noqa: B008 (it is frozen)
    with Threads(threads) as pool, blas_threads(1):
        fitting = Fitting(HOST, pool, TrainingRows(X, y, np.arange(len(y)), count), plan)
        for _ in range(epochs):
            fitting.epoch(0.01)
    return Perceptron(fitting.layers(), np.arange(count), NONE)


@settings(max_examples=30)
@given(st.integers(0, 999), st.integers(-200, 200), st.sampled_from([np.asarray, as_sparse]))
def test_scaling_follows_its_definition_at_any_magnitude(seed, power, form):
    random, unit = np.random.default_rng(seed), 10.0**power
    X = random.normal(size=(60, 5)) + np.array([0, 1e9, 0, 0, 0])
    X[:, 2], X[:, 3], X[::5, 4] = 0.1, 0, 0
    X[np.arange(60) % 4 > 0, 0] = 0
    rows = np.arange(10, 60)
    shift, spread = scaling_of(form(X * unit), rows)
    rare, offset, _, _, common = X[rows].T
    expected = [np.sqrt(np.mean(rare[rare != 0] ** 2)), offset.std(), 0, 0, common.std()]
    np.testing.assert_allclose(spread / unit, expected, rtol=1e-6)  # 1e9 leaves 7 digits
    np.testing.assert_allclose(shift / unit, [0, offset.mean(), 0.1, 0, common.mean()], rtol=1e-9)


def test_units_and_offsets_change_no_prediction():
    X, y = regression()
    plain = fit(X, y).predict(X).predictions
    moved = X * np.logspace(-3, 3, 8) + 1e6
    answers = np.array(fit(moved, y * 1e3 + 1e10).predict(moved).predictions)
    np.testing.assert_allclose((answers - 1e10) / 1e3, plain, atol=1e-3)


def test_a_constant_column_is_ignored_and_a_constant_target_exact():
    X, y = regression()
    X[:, 3] = 0.1
    model = fit(X, np.c_[y, np.full(len(y), 0.3)])
    assert not model.layers[0][0][3].any()
    assert {row[1] for row in model.predict(X).predictions} == {0.3}


def test_threads_change_nothing_where_products_are_shared_out():
    X, y = classes(rows=1100, features=700, count=3, density=1)
    one, three = (fit(X, y, 3, threads, 1, Plan((701, 300), 517)).arrays() for threads in (1, 3))
    np.testing.assert_equal(one, three)


def test_threads_change_nothing_where_touched_rows_are_shared_out(monkeypatch):
    monkeypatch.setattr(operations, "UPDATES_A_TASK", 64)
    X, y = classes(rows=300, features=200, count=3, density=0.03)
    plan = Plan((16,), 16, weight_decay=0.01)
    one, three = (fit(as_sparse(X), y, 3, threads, 2, plan).arrays() for threads in (1, 3))
    np.testing.assert_equal(one, three)


@pytest.mark.parametrize("kinds", [["n", "n"], ["n", 3], [40, "n", 25, "n"], [60], ["t", "n", 90]])
def test_blocks_train_and_predict_like_their_matrix(kinds):
    columns = mixed_frame(kinds)
    blocks, X = blocks_of(columns, kinds), matrix_of(columns, kinds)
    y, plan = target_of(X), Plan((16,), 16, "sgd", dtype="float64")
    np.testing.assert_allclose(*(scaling_of(form, np.arange(50, 300)) for form in (blocks, X)))
    model, expected = fit(blocks, y, plan=plan), fit(X, y, plan=plan).predict(X).predictions
    for form in (blocks, X):
        np.testing.assert_allclose(model.predict(form).predictions, expected, rtol=1e-9)


def test_the_heap_does_not_grow_with_a_tables_rows(monkeypatch):
    monkeypatch.setattr(arrays, "SCRATCH_BYTES", 0)
    monkeypatch.setattr(arrays, "SPOOL_BYTES", 1 << 12)

    def peak(rows):
        random = np.random.default_rng(0)
        layout = np.array([[NUMBER, 0, 1], [CODE, 1, 5001]])
        codes = random.integers(1, 5001, (rows, 1), dtype=np.int32)
        X = Blocks(*map(arrays.frozen, (layout, random.normal(size=(rows, 1)), codes)))
        training = TrainingRows(X, codes[:, 0] % 2, np.arange(rows), 2)
        tracemalloc.start()
        try:
            Fitting(HOST, Threads(1), training, Plan((4,), 4096)).epoch(0.01)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(100)  # this loads the kernels
    assert peak(900_000) - peak(300_000) < 600_000  # under a byte a row


def test_wide_sparse_rows_stay_sparse():
    """As float32 these rows would take 80 GB."""
    rows, width = 100_000, 200_000
    y = np.arange(rows, dtype=np.int32) % 2
    X = SparseRows(np.arange(rows + 1) * 2, np.c_[y, 2 + np.arange(rows)].ravel(), None, width)
    model = fit(X, y, 2, epochs=1, plan=Plan((8,), 2000))
    assert model.evaluate(Examples(X, y, np.arange(rows)))["accuracy"] == 1


def test_the_held_out_loss_is_scikit_learns_and_survives_the_export():
    X, y = classes(rows=5000, count=3)
    model, examples = fit(X, y, 3, epochs=1), Examples(X, y, np.arange(5000))
    metrics = model.evaluate(examples)
    assert metrics["loss"] == pytest.approx(log_loss(y, model.predict(X).scores))
    assert Perceptron.restore(model.arrays(), {"hidden": [16]}).evaluate(examples) == metrics


def test_the_loss_leaves_out_unknown_classes_in_every_slab(monkeypatch):
    monkeypatch.setattr(mlp_model, "PIECE_CELLS", 30)
    X, y = classes(count=3)
    model, known = fit(X, y, 3, epochs=1), np.arange(len(y)) % 25 > 11
    metrics = model.evaluate(Examples(X, np.where(known, y, -1), np.arange(len(y))))
    assert metrics["loss"] == pytest.approx(log_loss(y[known], model.predict(X[known]).scores))


def test_names_stay_text_in_the_graph():
    names = np.array(['a"]; b -> c', "\\N\\", "&lt;\nd"])
    graph = Perceptron([(np.zeros((2, 3)), np.zeros(3))], NONE, names).graph()
    assert r'"predictions\nrows × 3\na\"]; b -> c\n\\N\\\n&amp;lt; d", shape' in graph
