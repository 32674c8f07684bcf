"""The perceptron's gradients, updates and epochs, on each device."""

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.neural_network import MLPClassifier

from fityard.data.matrix import as_sparse
from fityard.features.standardize import ColumnScaling
from fityard_workers.backends.device import HOST
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.mlp import batches
from fityard_workers.solvers.mlp.fitting import Fitting, Plan, TrainingRows
from fityard_workers.solvers.mlp.network import Network, count_weights, layers_of
from fityard_workers.solvers.mlp.operations import operations_on
from fityard_workers.solvers.mlp.optimizers import Optimizer
from fityard_workers.solvers.mlp.scaling import EarlierNetwork
from fityard_workers.solvers.mlp.sparse_batches import SparseBatcher
from fityard_workers.solvers.visits import Weighting

ONE = Threads(1)
OPTIMIZERS = ["adam", "adadelta", "sgd"]


def outputs_of(layers, X):
    for depth, (weights, bias) in enumerate(layers):
        X = (np.maximum(X, 0) if depth else X) @ weights + bias
    return X


def loss_of(layers, X, y):
    outputs = outputs_of(layers, X)
    if y.dtype.kind == "f":
        return np.mean((outputs - y) ** 2)
    return -log_softmax(outputs, axis=1)[np.arange(len(y)), y].mean()


def sample(classes, rows=103, width=30):
    """Rare columns beside a full one with an offset. Three classes, or targets of unlike sizes."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, width)) * (random.random((rows, width)) < 0.15)
    X[:, 0] = random.normal(50, 2, rows)
    y = (X - X.mean(axis=0)) @ random.normal(size=(width, 3))
    return X, y.argmax(axis=1) if classes else y * [1, 30, 0.1] + 7


def fitting_of(device, X, y, **plan):
    problem = TrainingRows(X, y, np.arange(len(y)), 0 if y.dtype.kind == "f" else 3)
    return Fitting(device, ONE, problem, Plan(**{"hidden": (8, 6), "batch_size": 25} | plan))


def trained(fitting, epochs=2):
    for _ in range(epochs):
        fitting.epoch(0.01)
    return fitting.state()["parameters"]


@pytest.mark.parametrize("hidden", [(), (5, 4)])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("classes", [False, True])
def test_gradients_match_finite_differences(device, classes, sparse, hidden):
    random, xp, sizes = np.random.default_rng(1), device.xp, (6, *hidden, 3)
    X = random.normal(size=(9, 6)) * (random.random((9, 6)) < 0.5)
    X[4] = 0
    y = random.integers(3, size=9) if classes else random.normal(size=(9, 3))
    w = random.normal(size=count_weights(sizes) + sum(sizes[1:]))
    ops = operations_on(device, ONE)
    network = Network(ops, sizes, w, rows=12)
    shift = np.array([0, 0, 0.5, 0, -1, 0])  # which makes two columns of a sparse batch dense
    batch = xp.asarray(X - shift)
    if sparse:
        scaling = ColumnScaling(shift, np.ones(6))
        [batch] = SparseBatcher(device, as_sparse(X), scaling, 9, "float64").batches(np.arange(9))

    totals = ops.loss_totals(12, 1 if classes else 3)
    network.backward(batch, network.forward(batch, xp.asarray(y), 1 / 9, totals))
    total = device.to_host(totals).sum()

    def at(point):
        return loss_of(layers_of(point, sizes), X - shift, y)

    assert total / 9 == pytest.approx(at(w))
    slopes = np.array([at(w + nudge) - at(w - nudge) for nudge in 1e-6 * np.eye(len(w))]) / 2e-6
    if sparse:  # the first layer's gradient is in the order of the touched columns
        first = layers_of(slopes, sizes)[0][0]
        first[:] = first[device.to_host(batch.touched)]
    # A central difference of 1e-6 is good to about 1e-10 of the loss.
    np.testing.assert_allclose(device.to_host(network.gradient), slopes, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-5)])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_each_optimizer_follows_its_published_update(device, name, dtype, tolerance):
    random, rate = np.random.default_rng(2), 0.05
    w, decay = random.normal(size=300), np.where(np.arange(300) < 280, 0.1, 0)
    ours = device.xp.asarray(w.astype(dtype))
    optimizer = Optimizer(operations_on(device, ONE), name, ours, 0.1, 280)
    m = v = 0
    for t in range(1, 9):
        gradient = random.normal(size=300) * np.logspace(0, -9, 300)  # down to where epsilon rules
        optimizer.step(device.xp.asarray(gradient.astype(dtype)), rate)
        g = gradient + decay * w
        if name == "adam":  # Kingma and Ba, algorithm 1
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
            w = w - rate * (m / (1 - 0.9**t)) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        elif name == "adadelta":  # Zeiler, algorithm 1
            v = 0.95 * v + 0.05 * g**2
            move = -np.sqrt(m + 1e-6) / np.sqrt(v + 1e-6) * g
            m, w = 0.95 * m + 0.05 * move**2, w + rate * move
        else:  # Sutskever et al., equations 1 and 2
            m = 0.9 * m - rate * g
            w = w + m
    np.testing.assert_allclose(device.to_host(ours), w, atol=tolerance, rtol=0)


def test_full_batches_follow_scikit_learn(device):
    X, y = sample(classes=True)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    fitting = fitting_of(device, X, y, batch_size=103, optimizer="sgd", dtype="float64")
    options = {"solver": "sgd", "alpha": 0, "nesterovs_momentum": False, "learning_rate_init": 0.1}
    oracle = MLPClassifier((8, 6), **options).partial_fit(X, y, classes=[0, 1, 2])
    oracle.coefs_, oracle.intercepts_ = map(list, zip(*fitting.layers(), strict=True))
    del oracle._optimizer  # it has the momentum of the call that built the layers
    for _ in range(10):
        assert fitting.epoch(0.1) == pytest.approx(oracle.partial_fit(X, y).loss_, rel=1e-9)


@pytest.mark.parametrize("classes", [False, True])
def test_the_loss_is_a_mean_over_rows_in_the_users_units(device, classes):
    X, y = sample(classes)  # the last batch has 3 rows
    fitting = fitting_of(device, X, y)
    assert fitting.epoch(0.0) == pytest.approx(loss_of(fitting.layers(), X, y), rel=1e-5)


@pytest.mark.parametrize("classes", [False, True])
def test_sparse_and_dense_rows_give_the_hosts_model(device, classes):
    X, y = sample(classes)
    expected = trained(fitting_of(HOST, X, y, dtype="float64"))
    for design in (X, as_sparse(X)):
        ours = trained(fitting_of(device, design, y, dtype="float64"))
        np.testing.assert_allclose(ours, expected, atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, as_sparse])
def test_whole_weights_give_the_weighted_loss(device, form):
    X, y = sample(classes=True)
    by_row, by_class = 1.0 + np.arange(len(y)) % 2, np.array([1.0, 2.0, 1.0])
    training = TrainingRows(form(X), y, np.arange(len(y)), 3, Weighting(by_row, by_class))
    fitting = Fitting(device, Threads(1), training, Plan((8, 6), 20))
    repeats = (by_row * by_class[y]).astype(int)
    expected = loss_of(fitting.layers(), X.repeat(repeats, axis=0), y.repeat(repeats))
    assert fitting.epoch(0.0) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_restored_run_equals_a_longer_one(device, name):
    first, second, whole = (fitting_of(device, *sample(True), optimizer=name) for _ in range(3))
    trained(first)
    state = first.state()
    trained(first)  # which must not reach into the state
    second.restore(state)
    np.testing.assert_array_equal(trained(second), trained(whole, 4))


@pytest.mark.parametrize("sparse", [False, True])
def test_rows_that_stream_in_slabs_give_the_same_model(device, monkeypatch, sparse):
    X, y = sample(classes=False)
    design = as_sparse(X) if sparse else X
    expected = trained(fitting_of(device, design, y, dtype="float64"))
    monkeypatch.setattr(batches, "HOST_SLAB_CELLS", 1)
    monkeypatch.setattr(batches, "DEVICE_SLAB_CELLS", 1)
    settled = trained(fitting_of(device, design, y, dtype="float64"))
    monkeypatch.setattr(batches.Batches, "keep_resident", lambda self: None)
    streamed = trained(fitting_of(device, design, y, dtype="float64"))
    np.testing.assert_allclose([settled, streamed], [expected] * 2, atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, as_sparse])
@pytest.mark.parametrize("classes", [False, True])
def test_a_warm_start_has_the_earlier_networks_loss_on_other_rows(device, classes, form):
    X, y = sample(classes)
    earlier = fitting_of(HOST, X[:60], y[:60])
    trained(earlier)
    init = EarlierNetwork(earlier.layers(), **earlier.scalings())
    loss = fitting_of(device, form(X[60:]), y[60:], init=init).epoch(1e-12)
    assert loss == pytest.approx(loss_of(init.layers, X[60:], y[60:]), rel=1e-4)  # float32


def test_more_classes_than_a_warp_has_lanes(device):
    random, xp, ops = np.random.default_rng(3), device.xp, operations_on(device, ONE)
    z, bias, y = 3 * random.normal(size=(5, 70)), random.normal(size=70), np.arange(1, 70, 17)
    logs = log_softmax(z + bias, axis=1)
    delta, totals, summed = xp.asarray(z + 1000), ops.loss_totals(5, 1), xp.empty(70)
    ops.loss(delta, xp.asarray(bias), xp.asarray(y), 1.0, totals)
    ops.bias_gradient(delta, summed)
    slopes = np.exp(logs) - np.eye(70)[y]
    assert device.to_host(totals).sum() == pytest.approx(-logs[np.arange(5), y].sum())
    np.testing.assert_allclose(device.to_host(delta), slopes, atol=1e-11)
    np.testing.assert_allclose(device.to_host(summed), slopes.sum(axis=0), atol=1e-11)
