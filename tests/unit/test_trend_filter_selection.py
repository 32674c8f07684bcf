"""With no lam, the fit is about as close to the truth as the best lam would bring it."""

import numpy as np
import pytest

from fityard.algorithms.trend_filter import Params
from fityard.features.examples import Examples, TrainingSet
from fityard.features.ids import IdEncoder
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.trend_filter.solver import TrendFilterSolver
from fityard_workers.training.solver import Task
from fityard_workers.training.trainer import train

TIME = np.linspace(0, 1, 800)
SQUARE = np.sign(np.sin(0.1 + 20 * TIME))


def fit(y, **params):
    examples = Examples(np.empty((len(y), 0)), y, np.arange(len(y)))
    data = TrainingSet(IdEncoder(np.empty(0, np.uint64)), examples, None, np.empty(0))
    solver = TrendFilterSolver(Params(**params), Task(data, 0, "cpu", Threads(1)))
    assert train(solver, []).stop_reason == "converged"
    return solver.model()


@pytest.mark.parametrize(
    ("order", "truth", "missing"),
    [
        (0, SQUARE, 0.0),
        (0, SQUARE, 0.3),
        (0, np.sin(9 * TIME), 0.0),
        (1, 2 * np.abs(5 * TIME % 2 - 1), 0.0),
        (1, np.sin(150 * TIME), 0.2),
        (2, np.sin(4 / (TIME + 0.15)), 0.0),
        (3, np.sin(40 * TIME), 0.0),
    ],
)
def test_the_chosen_lam_is_near_the_best(order, truth, missing):
    random, ours, best = np.random.default_rng(order), 0.0, 0.0
    for _ in range(3):
        y = truth + 0.3 * random.normal(size=len(truth))
        y[random.random(len(y)) < missing] = np.nan
        chosen = fit(y, order=order)
        others = [fit(y, order=order, lam=chosen.lam * 2.0**power) for power in range(-5, 6)]
        ours += np.mean((chosen.fitted - truth) ** 2)
        best += min(np.mean((other.fitted - truth) ** 2) for other in others)
    assert ours <= 1.5 * best


@pytest.mark.parametrize("order", range(4))
def test_noise_alone_gets_hardly_a_knot(order):
    assert len(fit(np.random.default_rng(order).normal(size=1000), order=order).knots) <= 2


@pytest.mark.parametrize("order", range(4))
def test_noise_free_data_is_kept(order):
    for y in (SQUARE, np.full(20, 0.1), np.array([1.0, 5, 2, 4])[: order + 1]):
        np.testing.assert_allclose(fit(y, order=order).fitted, y, atol=1e-4)


def test_the_chosen_lam_can_be_given_back():
    y = SQUARE + np.random.default_rng(0).normal(size=len(SQUARE))
    chosen = fit(y, order=1)
    np.testing.assert_array_equal(fit(y, order=1, lam=chosen.lam).fitted, chosen.fitted)
