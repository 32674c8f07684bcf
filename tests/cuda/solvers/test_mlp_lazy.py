"""The lazy update of the first layer, on each device."""

import numpy as np
import pytest

from fityard.data.matrix import SparseRows, as_sparse
from fityard_workers.backends.device import HOST
from fityard_workers.solvers.mlp import lazy
from fityard_workers.solvers.mlp.operations import operations_on
from fityard_workers.solvers.mlp.optimizers import LazyOptimizer, Optimizer
from tests.cuda.solvers.test_mlp_fitting import ONE, OPTIMIZERS, fitting_of, sample, trained

ROWS, UNITS, RATE = 12, 5, 0.01


def history(steps):
    """Yield each step's touched rows, from common to rare ones, with a gradient for all rows."""
    random = np.random.default_rng(3)
    for _ in range(steps):
        used = random.random(ROWS) < np.geomspace(0.9, 0.02, ROWS)
        gradient = random.normal(size=(ROWS, UNITS)) * used[:, None]
        yield random.permutation(np.flatnonzero(used)), gradient


def start():
    return np.random.default_rng(4).normal(size=(ROWS, UNITS))


def lazily(device, name, decay, steps, earlier_steps=0):
    """Return the weights and the two moments after `history`."""
    xp, w = device.xp, device.xp.asarray(start().ravel())
    optimizer = LazyOptimizer(operations_on(device, ONE), name, w, decay, w.size, (ROWS, UNITS))
    optimizer.restore(earlier_steps, [np.zeros(len(moment)) for moment in optimizer.moments])
    for rows, gradient in history(steps):
        optimizer.touch(xp.asarray(rows.astype(np.int32)), RATE)
        packed = np.full((ROWS, UNITS), np.nan)
        packed[: len(rows)] = gradient[rows]
        optimizer.step(xp.asarray(packed.ravel()), RATE)
    optimizer.settle(RATE)
    return [device.to_host(array) for array in (w, *optimizer.moments)]


def in_every_step(name, decay, steps, earlier_steps=0):
    w = start().ravel()
    optimizer = Optimizer(operations_on(HOST, ONE), name, w, decay, w.size)
    optimizer.steps = earlier_steps
    for _, gradient in history(steps):
        optimizer.step(gradient.ravel(), RATE)
    return [w, *optimizer.moments]


@pytest.mark.parametrize("earlier_steps", [0, lazy.SERIES_STEPS - 40])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_without_decay_skipped_steps_add_up_to_the_ordinary_update(device, name, earlier_steps):
    ours = lazily(device, name, 0, 80, earlier_steps)
    for array, expected in zip(ours, in_every_step(name, 0, 80, earlier_steps), strict=True):
        # Only Adam's epsilon of 1e-8 differs, beside gradients of about 1.
        np.testing.assert_allclose(array, expected, atol=1e-6 if name == "adam" else 1e-13, rtol=0)


@pytest.mark.parametrize("decay", [0.1, 1000])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_decay_follows_the_documented_rule(device, name, decay):
    w, m, v = start(), np.zeros((ROWS, UNITS)), np.zeros((ROWS, UNITS))
    updated = np.zeros(ROWS, int)

    def adam_at(t):
        root = np.sqrt(1 - 0.999**t)
        return RATE * root / (1 - 0.9**t), 1e-8 * root

    def step(row, g, t, epsilon):
        if name == "adam":
            m[row], v[row] = 0.9 * m[row] + 0.1 * g, 0.999 * v[row] + 0.001 * g**2
            w[row] -= adam_at(t)[0] * m[row] / (np.sqrt(v[row]) + epsilon)
        elif name == "adadelta":
            v[row] = 0.95 * v[row] + 0.05 * g**2
            move = np.sqrt((m[row] + 1e-6) / (v[row] + 1e-6)) * g
            m[row], w[row] = 0.95 * m[row] + 0.05 * move**2, w[row] - RATE * move
        else:
            m[row] = 0.9 * m[row] - RATE * g
            w[row] += m[row]

    def catch_up(row, now):
        skipped, epsilon = now - updated[row], adam_at(updated[row] + 1)[1]
        if not skipped:
            return
        halfway = (0.999 if name == "adam" else 0.95) ** (skipped / 2)
        moves, square = halfway * m[row], halfway * v[row]
        for n in range(1, skipped + 1):  # epsilon keeps its proportion to the fading √v
            step(row, 0, updated[row] + n, epsilon * 0.999 ** (n / 2))
        if name == "adam":
            square += (1 - halfway) * (decay * w[row]) ** 2
            size = RATE * np.sqrt(1 - 0.999**now) / (np.sqrt(square) + epsilon)
        elif name == "adadelta":
            size = RATE * np.sqrt((moves + 1e-6) / (square + 1e-6))
        else:
            size = RATE / (1 - 0.9)
        w[row] /= 1 + skipped * size * decay

    for t, (rows, gradient) in enumerate(history(40), 1):
        for row in rows:
            catch_up(row, t - 1)
            step(row, gradient[row] + decay * w[row], t, adam_at(t)[1])
            updated[row] = t
    for row in range(ROWS):
        catch_up(row, 40)
    np.testing.assert_allclose(lazily(device, name, decay, 40)[0], w.ravel(), rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_slight_decay_shrinks_each_row_about_as_much_as_the_ordinary_one(name):
    plain = in_every_step(name, 0, 2000)[0]
    ours, ordinary = (
        np.linalg.norm((w - plain).reshape(ROWS, UNITS), axis=1)
        for w in (lazily(HOST, name, 1e-4, 2000)[0], in_every_step(name, 1e-4, 2000)[0])
    )
    # An adaptive step size varies severalfold within a rare row's gap, and we take it only once.
    # Leaving the skipped decay out would give the rarest row a fiftieth.
    np.testing.assert_allclose(ours / ordinary, 1, atol=0.02 if name == "sgd" else 0.5)


def rare_rows():
    X, y = sample(classes=True, width=60)
    X[:, 1:] *= np.random.default_rng(5).random((len(X), 59)) < 0.2
    return X, y


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_run_moves_between_devices_and_goes_on_as_if_uninterrupted(device, name):
    X, y = rare_rows()
    plan = {"optimizer": name, "weight_decay": 0.01, "batch_size": 12, "dtype": "float64"}
    whole, *parts = (fitting_of(d, as_sparse(X), y, **plan) for d in (HOST, HOST, device, HOST))
    state = parts[0].state()
    for part in parts:
        part.restore(state)
        trained(part, 1)
        state = part.state()
    tolerance = 0 if device.is_host else 1e-9
    np.testing.assert_allclose(state["parameters"], trained(whole, 3), atol=tolerance, rtol=0)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_state_of_release_0_2_keeps_updating_every_row(device, name):
    X, y = rare_rows()
    plan = {"optimizer": name, "weight_decay": 0.1, "batch_size": 12, "dtype": "float64"}
    dense = fitting_of(HOST, X, y, **plan)
    trained(dense, 1)
    new = dense.state()
    old = {key: new[key] for key in ("epochs", "steps", "parameters", "moments")}
    expected = trained(dense, 2)

    def resumed_twice(state):
        for _ in range(2):
            fitting = fitting_of(device, as_sparse(X), y, **plan)
            fitting.restore(state)
            trained(fitting, 1)
            state = fitting.state()
        return state["parameters"]

    np.testing.assert_allclose(resumed_twice(old), expected, atol=1e-9)
    assert np.abs(resumed_twice(new) - expected).max() > 1e-6


@pytest.mark.parametrize("hidden", [(), (4,)])
def test_a_batch_may_touch_no_row(device, hidden):
    X = SparseRows(np.r_[0, np.ones(9)], np.array([2]), None, 7)
    y, plan = np.arange(9) % 3, {"hidden": hidden, "batch_size": 2, "dtype": "float64"}
    dense = np.zeros((9, 7))
    dense[0, 2] = 1
    expected = trained(fitting_of(HOST, dense, y, **plan))
    np.testing.assert_allclose(trained(fitting_of(device, X, y, **plan)), expected, atol=1e-6)
