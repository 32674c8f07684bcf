import numpy as np
import pytest
from scipy.optimize import lsq_linear
from scipy.sparse import csr_array

from fityard.algorithms.generalized_lasso import Params
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.generalized_lasso import admm
from fityard_workers.solvers.generalized_lasso.path import PathFits
from fityard_workers.solvers.linear.penalties import differences, incidence, stacked
from tests.support.lasso_cases import AWKWARD, last, penalised, regression


def fit(device, X, y, D, alpha, sparsity=0.0, max_iter=50_000, **options):
    data = regression(X, y, **{"standardize": False} | options)
    return last(admm.Rounds.of(device, data, *stacked(D, alpha, sparsity), 1e-6, max_iter))


def assert_stationary(result, X, y, D, alpha, sparsity=0.0, slack=1e-5):
    """SciPy finds a subgradient that cancels the slope, and only exact zeros give it freedom."""
    assert result.within(1e-6)
    (Z, _, y), w = penalised(X, y, standardize=False), result.w
    D = np.vstack([alpha * D.toarray(), sparsity * np.eye(len(w))])
    zero = np.abs(D @ w) <= 1e-12 * np.abs(D) @ np.abs(w)
    lengths = np.where(Z.any(axis=0), Z.std(axis=0), 1).clip(1e-3)
    rest = (Z.T @ (y - Z @ w) / len(y) - np.sign(D @ w)[~zero] @ D[~zero]) / lengths
    if zero.any():
        rest = lsq_linear((D[zero] / lengths).T, rest, (-1, 1), method="bvls").fun
    assert np.abs(rest).max() <= slack * y.std() + 1e-20
    objective = np.mean((y - Z @ w) ** 2) / 2 + np.abs(D @ w).sum()
    assert result.objective == pytest.approx(objective, rel=slack, abs=1e-20)


def steps(rows, features=24):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features))
    return X, X @ np.repeat([0, 2, 0, -1], features // 4) + random.normal(size=rows)


GRID = np.arange(24).reshape(4, 6)
PENALTIES = {
    **{f"order {order}": differences(24, order) for order in (0, 1, 2, 4)},
    "grid": incidence(
        24,
        np.r_[
            np.c_[GRID[:-1].ravel(), GRID[1:].ravel()],
            np.c_[GRID.T[:-1].ravel(), GRID.T[1:].ravel()],
        ],
    ),
    "two edges": incidence(24, np.array([[1, 0], [7, 9]])),
    "dense": csr_array(np.random.default_rng(1).normal(size=(30, 24))),
}


@pytest.mark.parametrize("rows", [80, 12])
@pytest.mark.parametrize("sparsity", [0.0, 0.1])
@pytest.mark.parametrize("penalty", PENALTIES)
def test_every_kind_of_penalty(device, penalty, sparsity, rows):
    problem = (*steps(rows), PENALTIES[penalty], 0.2, sparsity)
    assert_stationary(fit(device, *problem), *problem)


@pytest.mark.parametrize("alpha", [0.05, 1000.0])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_columns(device, case, alpha):
    X, y = AWKWARD[case]
    problem = (X, y, differences(X.shape[1], 0), alpha)
    assert_stationary(fit(device, *problem), *problem)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_zeros_and_groups_are_exact(device, dtype):
    problem = (*steps(400), differences(24, 0), 0.5, 0.2)
    result = fit(device, *problem, dtype=dtype)
    assert_stationary(result, *problem)
    assert len(set(result.w[6:12])) <= 2
    assert not result.w[:5].any()


@pytest.mark.parametrize("standardize", [False, True])
def test_a_weight_counts_as_that_many_rows(device, standardize):
    (X, y), D = steps(80), differences(24, 0)
    times = np.random.default_rng(0).integers(1, 4, 80)
    options = {"alpha": 0.2, "sparsity": 0.1, "standardize": standardize}
    ours = fit(device, X, y, D, weight=1.0 * times, **options)
    repeated = fit(device, X.repeat(times, axis=0), y.repeat(times), D, **options)
    fits = (np.append(*one.scaling.original(one.w)) for one in (ours, repeated))
    np.testing.assert_allclose(*fits, atol=1e-8, rtol=0)
    assert ours.objective == pytest.approx(repeated.objective, abs=1e-8)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("penalty", ["order 0", "grid"])
def test_a_path_starts_fused_and_is_stationary_throughout(device, penalty, dtype):
    (X, y), D = steps(80), PENALTIES[penalty]
    data = regression(X, y, folds=2, standardize=False, dtype=dtype)
    params = Params(alpha=None, n_alphas=3, alpha_min_ratio=0.05, dtype=dtype)
    fits = PathFits(device, data, D, params, Threads(2))
    while not fits.finished:
        fits.step(lambda: None)
    assert np.ptp(fits.path.fits[0].w) < 1e-6 < np.ptp(fits.path.fits[1].w)
    for alpha, result in zip(fits.path.alphas, fits.path.fits, strict=True):
        assert_stationary(result, X, y, D, alpha)


def test_both_penalties_are_stacked_not_added(device):
    result = fit(
        device, np.eye(2), np.array([3.0, 1]), differences(2, 0), 0.25, 0.25, intercept=False
    )
    np.testing.assert_allclose(result.w, [2, 1], rtol=1e-12)


def test_running_out_of_iterations_is_no_convergence(device):
    assert not fit(device, *steps(12), differences(24, 2), 0.2, max_iter=2).within(1e-6)
