"""Fits for one lam, against Clarabel and against cases with a known answer."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fityard_workers.solvers.trend_filter import fused
from fityard_workers.solvers.trend_filter.certificate import certify
from fityard_workers.solvers.trend_filter.fitting import Signal, direct_method
from fityard_workers.solvers.trend_filter.smoother import Smoother

ORDERS = range(4)


def square_wave(points, noise=0.3, gaps=False):
    random = np.random.default_rng(points)
    y = np.sign(np.sin(np.linspace(0.1, 20, points))) + noise * random.normal(size=points)
    if gaps:
        y[random.random(points) < 0.2] = np.nan
        y[:3] = y[-5:] = y[points // 3 : points // 3 + points // 20] = np.nan
    return y


def fit(y, order, lam, max_iter=200):
    """Return the fitted signal, its knots' rows, and the last iterate in the units of y."""
    signal = Signal(np.asarray(y, float), order)
    *_, last = signal.fit(direct_method(order), lam, 1e-6, max_iter)
    units = signal.scale**2
    scaled = last._replace(objective=last.objective * units, gap=last.gap * units)
    return signal.fitted(last), signal.knot_rows(last), scaled


def objective(y, x, order, lam):
    return 0.5 * np.nansum((y - x) ** 2) + lam * np.abs(np.diff(x, order + 1)).sum()


def clarabel(y, order, lam):
    x, seen = cp.Variable(len(y)), ~np.isnan(y)
    cost = 0.5 * cp.sum_squares(y[seen] - x[seen]) + lam * cp.norm1(cp.diff(x, order + 1))
    cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL, tol_gap_rel=1e-11, tol_gap_abs=1e-11)
    return x.value


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("lam", [0.05, 30.0])
@pytest.mark.parametrize("order", ORDERS)
def test_a_noisy_square_wave_matches_clarabel(order, lam, gaps):
    y = square_wave(1080, gaps=gaps)
    x, knots, last = fit(y, order, lam)
    expected, seen = clarabel(y, order, lam), ~np.isnan(y)

    assert last.converged
    assert last.objective == pytest.approx(objective(y, x, order, lam), rel=1e-9)
    assert last.objective == pytest.approx(objective(y, expected, order, lam), rel=1e-7)
    np.testing.assert_allclose(x[seen], expected[seen], atol=1e-4)  # a gap has many bridges
    bends = np.flatnonzero(np.abs(np.diff(x, order + 1)) > 1e-11)
    np.testing.assert_array_equal(knots, bends + order // 2 + 1)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_every_step_has_a_true_bound(order, gaps):
    signal = Signal(square_wave(200, gaps=gaps), order)
    y, lam = np.where(signal.weights, signal.y, np.nan), 5.0 / signal.scale
    least = objective(y, clarabel(y, order, lam), order, lam)
    for step in signal.fit(direct_method(order), 5.0, 1e-6, 200):
        assert step.objective == pytest.approx(objective(y, step.x, order, lam), rel=1e-9)
        assert step.objective - step.gap <= least * (1 + 1e-12)


@pytest.mark.parametrize("order", ORDERS)
def test_the_certificate_is_primal_less_dual(order):
    random = np.random.default_rng(order)
    y, x, v = random.normal(size=30), random.normal(size=30), random.normal(size=29 - order)
    pull = np.diff(np.eye(30), order + 1, axis=0).T @ (v * 0.5 / np.abs(v).max())
    primal = objective(y, x, order, 0.5)
    expected = primal, primal - (y @ pull - 0.5 * pull @ pull)
    assert certify(y, np.ones(30, bool), order, 0.5, x, v) == pytest.approx(expected)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_smoother_matches_a_dense_solve(order):
    random, size = np.random.default_rng(order), 39 - order
    weights, (y, x) = random.random(40) < 0.7, random.normal(size=(2, 40))
    v, c = random.normal(size=(2, size))
    q = random.exponential(size=size) * (random.random(size) < 0.6)
    smoother = Smoother(y, weights, order)
    smoother.linearise(x, v, q)
    smoother.solve(c)

    D = np.diff(np.eye(40), order + 1, axis=0)
    system = np.block([[np.diag(weights), D.T], [D, -np.diag(q)]])
    expected = np.linalg.solve(system, np.r_[weights * (y - x) - D.T @ v, c])
    np.testing.assert_allclose(np.r_[smoother.dx, smoother.dv], expected, atol=1e-8)


@given(
    st.lists(st.integers(-3, 3) | st.just(np.nan), min_size=1, max_size=30),
    st.sampled_from(ORDERS),
    st.sampled_from([1e-3, 0.25, 0.5, 1.0, 7.0]),
)
def test_short_signals_full_of_ties_are_solved(values, order, lam):
    y = np.array([*values, 1, 0, 2, 2], float)
    x, _, last = fit(y, order, lam)
    assert last.converged
    assert objective(y, x, order, lam) <= objective(y, clarabel(y, order, lam), order, lam) + 1e-7


@pytest.mark.parametrize("lam", [0.01, 1.0, 40.0])
@pytest.mark.parametrize("noise", [0.0, 0.3])
def test_both_ways_to_order_0_agree(monkeypatch, noise, lam):
    y = square_wave(3000, noise) + np.arange(3000) // 400
    x, knots, _ = fit(y, 0, lam)
    monkeypatch.setattr(fused, "VISITS_A_POINT", 0)
    programmed, same_knots, last = fit(y, 0, lam)
    assert last.gap <= 1e-15 * last.objective
    np.testing.assert_allclose(programmed, x, atol=1e-12)
    np.testing.assert_array_equal(same_knots, knots)


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0.0), (1e100, 0.0), (1.0, 1e9)])
@pytest.mark.parametrize("order", ORDERS)
def test_units_and_offsets_change_nothing(order, scale, offset):
    y = square_wave(300, gaps=True).round(2)
    y = (y + offset) - offset  # so that the offset rounds nothing more
    x, knots, _ = fit(y, order, 3.0)
    moved, same_knots, last = fit(y * scale + offset, order, 3.0 * scale)
    assert last.converged
    np.testing.assert_allclose((moved - offset) / scale, x, atol=1e-6)
    np.testing.assert_array_equal(same_knots, knots)


@pytest.mark.parametrize("order", ORDERS)
def test_the_largest_useful_lam_gives_the_polynomial(order):
    y, rows = square_wave(400, gaps=True), np.arange(400)
    largest, seen = Signal(y, order).largest_lam, ~np.isnan(y)
    for lam in (largest, 1e300):
        x, knots, _ = fit(y, order, lam)
        expected = np.polynomial.Polynomial.fit(rows[seen], y[seen], order)(rows)
        np.testing.assert_allclose(x, expected, atol=1e-10)
        assert not len(knots)
    assert len(fit(y, order, 0.999 * largest)[1])


@pytest.mark.parametrize("order", ORDERS)
def test_what_needs_no_smoothing_is_returned_as_it_is(order):
    polynomial = 0.1 + (np.arange(500) / 7) ** order
    for y in (polynomial, np.full(50, 0.1), np.zeros(9), square_wave(order + 1)):
        x, knots, last = fit(y, order, 1e-3)
        np.testing.assert_allclose(x, y, atol=1e-13 * np.abs(y).max())
        assert (len(knots), last.objective, last.converged) == (0, 0.0, True)
    y = square_wave(100, gaps=True)
    x, _, last = fit(y, order, 0.0)
    assert np.isfinite(x).all() and last.converged and np.nanmax(np.abs(x - y)) < 1e-14


def test_noise_free_pieces_keep_just_their_knots():
    assert fit(np.repeat([0.1, 0.7, 1.3, 0.2], 50), 0, 0.3)[1].tolist() == [50, 100, 150]
    assert fit(np.abs(np.arange(101) - 50.0), 1, 2.0)[1].tolist() == [50]


def test_gaps_are_bridged_by_the_pieces_beside_them():
    nan = np.nan
    x, knots, _ = fit([nan, 1, 1, nan, nan, 5, 5, nan], 0, 0.5)
    assert (x.tolist(), knots.tolist()) == ([1.25] * 5 + [4.75] * 3, [5])
    x, knots, _ = fit([nan, 3, 2, 1, nan, nan, 1, 2, 3, nan], 1, 1e-6)
    np.testing.assert_allclose(x, [4, 3, 2, 1, 1, 1, 1, 2, 3, 4], atol=1e-5)
    assert knots.tolist() == [3, 6]


@pytest.mark.parametrize("share", [1e-4, 0.5])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_long_segments_converge(order, share):
    y = square_wave(20_000)
    x, knots, last = fit(y, order, share * Signal(y, order).largest_lam)
    assert last.converged
    rows = np.arange(max(np.split(np.arange(len(y)), knots), key=len)[0] + 2, len(y))[:300]
    piece = np.polynomial.Polynomial.fit(rows, x[rows], order)
    np.testing.assert_allclose(x[rows], piece(rows), atol=1e-11)


def test_too_few_iterations_are_not_convergence():
    last = fit(square_wave(500), 2, 10.0, max_iter=2)[2]
    assert not last.converged and last.gap > 1e-6 * last.objective
