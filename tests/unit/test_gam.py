"""gam as a function: against outside solvers, and on made-up tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score

from fityard.algorithms.archive import Trained
from fityard.algorithms.registry import ALGORITHMS
from fityard.data.matrix import Matrix, as_sparse
from fityard.evaluation.splits import split_rows
from fityard.features.selection import Selection
from fityard.schemas.encodings import ColumnEncoding
from fityard.schemas.splits import SplitRule
from fityard_workers.backends.threads import Threads
from fityard_workers.engine.fit import fit, resources_for
from fityard_workers.solvers.gam import solver
from fityard_workers.training.solver import Task
from tests.support.tables import read

GAM = ALGORITHMS["gam"]


def table_of(columns, **options):
    return read(pd.DataFrame(columns).to_csv(index=False), format="csv", **options)


def prepared(dataset, validation=0.25, roles=None, **params):
    params = GAM.params(**{"family": "gaussian"} | params).model_dump()
    target = None if isinstance(dataset, Matrix) else "y"
    selection = Selection(GAM.task_of(params), target, **roles or {})
    split = split_rows(dataset, selection, validation, seed=0)
    return params, GAM.examples(params, dataset, selection, split)


def trained(dataset, validation=0.25, roles=None, threads=1, **params):
    params, data = prepared(dataset, validation, roles, **params)
    with resources_for("cpu", threads) as resources:
        return fit(GAM, params, data, resources), data


def mixed(rows, seed=0):
    """Return columns of every kind, and a score with two curves, two categories and two pairs."""
    random = np.random.default_rng(seed)
    a, b, c, noise = random.normal(size=(4, rows))
    few, many = random.integers(3, size=rows), random.integers(60, size=rows)
    score = np.sin(2 * a) + np.abs(b) + a * c + (few == 1) * b + np.cos(many)
    columns = {"a": a, "b": b, "c": c, "noise": noise}
    return columns | {"few": [f"f{k}" for k in few], "many": [f"m{k}" for k in many]}, score


def targets(family, score, random):
    if family == "gaussian":
        return 100 + 10 * (score + 0.3 * random.normal(size=len(score)))
    if family == "poisson":
        return random.poisson(np.exp(score / 3))
    latent = score + random.logistic(size=len(score))
    return np.array(["low", "mid", "top"])[
        np.digitize(latent, [1] if family == "binomial" else [0, 2])
    ]


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "poisson"])
def test_the_last_fit_reaches_an_outside_solvers_objective(family):
    random, (columns, score) = np.random.default_rng(1), mixed(500)
    columns |= {"y": targets(family, score, random), "w": random.integers(1, 4, 500)}
    columns["a"] = np.where(random.random(500) < 0.1, np.nan, columns["a"])
    columns["o"] = random.normal(size=500) / 5
    columns["note"] = [" ".join(random.choice(["ash", "elm", "oak"], 3)) for _ in range(500)]
    offset = None if family == "multinomial" else "o"
    table, roles = table_of(columns, types="note:text"), {"weight": "w", "left_out": ["w"]}
    options = {"knots": 6, "pairs": 2, "offset": offset, "tol": 1e-14, "max_iter": 2000}
    params, data = prepared(table, 0, roles, family=family, **options)
    ours = solver.GamSolver(GAM.params(**params), Task(data, 0, "cpu", Threads(1)))
    while not (last := ours.step()).stop_reason:
        pass
    assert (last.stop_reason, last.metrics["pairs"] > 0) == ("converged", True)

    # The design as a dense matrix, from the hats' definition and not from the kernels.
    fitting, X = ours._fit, data.train.X
    design, units = fitting.design, fitting.rows.source.targets
    hats = []
    for column, is_curve, points, size in design.terms.axes:
        name = data.encoder.columns[column]
        if is_curve:
            x = np.asarray(columns[name.name], float)
            position = np.where(np.isnan(x), size - 1, np.interp(x, points, np.arange(size - 1)))
        else:
            position = points[[name.levels.index(level) for level in columns[name.name]]]
        hats.append(np.maximum(1 - np.abs(position[:, None] - np.arange(size)), 0))
    blocks = [
        hats[a] if b < 0 else (hats[a][:, :, None] * hats[b][:, None]).reshape(500, -1)
        for a, b in design.terms.members
    ]
    counts = [
        [note.split().count(word) for word in ("ash", "elm", "oak")] for note in columns["note"]
    ]
    dense = np.hstack([*blocks, counts, np.ones((500, 1))]) @ design.heights(np.eye(design.size)).T
    added = columns["o"] / units.scale if offset else np.zeros(500)
    ridge, shares = design.spread(fitting.alpha * fitting.penalties), units.weights(np.arange(500))
    np.testing.assert_allclose(shares / shares[0], columns["w"] / columns["w"][0])
    y = data.train.y

    def objective(flat):
        weights = flat.reshape(-1, design.size)
        s = weights @ dense.T + added
        if family == "gaussian":
            slope = s - (y - units.shift) / units.scale
            losses = slope[0] ** 2 / 2
        elif family == "poisson":
            count = y / np.exp(units.shift)
            losses, slope = np.exp(s[0]) - count * s[0], np.exp(s) - count
        elif family == "binomial":
            losses, slope = np.logaddexp(0, s[0]) - y * s[0], 1 / (1 + np.exp(-s)) - y
        else:
            total = logsumexp(s, axis=0)
            losses, slope = total - s[y, np.arange(500)], np.exp(s - total) - np.eye(3)[:, y]
        gradient = (slope * shares) @ dense + ridge * weights
        return shares @ losses + (ridge * weights**2).sum() / 2, gradient.ravel()

    tight = {"ftol": 1e-15, "gtol": 1e-9, "maxiter": 5000}
    best = minimize(
        objective, 0 * fitting.weights.ravel(), jac=True, method="L-BFGS-B", options=tight
    )
    assert objective(fitting.weights.ravel())[0] == pytest.approx(best.fun, rel=1e-6)
    scores = (best.x.reshape(-1, design.size) @ dense.T + added).T * units.scale + units.shift
    predictor = ours.model().predictor(X, np.arange(500))
    if family == "multinomial":  # a constant for all classes changes nothing
        scores, predictor = (s - s.mean(axis=1, keepdims=True) for s in (scores, predictor))
    np.testing.assert_allclose(predictor, scores, atol=1e-3 * units.scale)


@pytest.fixture(scope="module")
def known():
    columns, score = mixed(6000)
    columns["y"] = targets("gaussian", score, np.random.default_rng(1))
    return columns, *trained(table_of(columns))


def test_it_finds_the_curves_and_pairs_and_beats_boosting(known):
    columns, fitted, data = known
    summary = fitted.model.summary(data)
    assert {(p.x.column, p.y.column) for p in summary.pairs[:2]} == {("a", "c"), ("b", "few")}
    terms = {term.column: term for term in summary.terms}
    assert terms["noise"].spread < 0.02 * terms["a"].spread
    x, effects = np.array(terms["a"].values), np.array(terms["a"].effects)
    # The noise is 3, and a knot or a level has about 75 rows. So 1.5 is four standard errors.
    np.testing.assert_allclose(effects[abs(x) < 2], 10 * np.sin(2 * x[abs(x) < 2]), atol=1.5)
    levels = np.cos([int(level[1:]) for level in terms["many"].values])
    np.testing.assert_allclose(terms["many"].effects, 10 * (levels - levels.mean()), atol=1.5)
    surface = next(pair for pair in summary.pairs if pair.y.column == "c")
    inner = np.ix_(np.abs(surface.x.values) < 2, np.abs(surface.y.values) < 2)
    product = 10 * np.outer(surface.x.values, surface.y.values)
    np.testing.assert_allclose(np.array(surface.effects)[inner], product[inner], rtol=0.1, atol=2)

    frame = pd.DataFrame(columns).astype({"few": "category", "many": "category"})
    y, train, held = frame.pop("y"), data.train.rows, data.held_out.rows
    boosted = HistGradientBoostingRegressor(max_iter=60).fit(frame.iloc[train], y[train])
    assert fitted.metrics["val_r2"] > r2_score(y[held], boosted.predict(frame.iloc[held]))


def test_threads_change_no_bit_and_the_archive_restores_all(known):
    columns, fitted, data = known
    np.testing.assert_equal(
        trained(table_of(columns), threads=3)[0].model.arrays(), fitted.model.arrays()
    )
    stored = Trained("gam", {"family": "gaussian"}, data.encoder, fitted.model)
    restored = Trained.from_npz(stored.to_npz())
    table = table_of(columns | {"a": np.where(columns["b"] > 0, np.nan, columns["a"])})
    ours, theirs = (one.model.predict(one.encoder.blocks(table)) for one in (stored, restored))
    assert ours == theirs


def test_a_sample_chooses_as_well_as_all_rows(known, monkeypatch):
    monkeypatch.setattr(solver, "SAMPLE_ROWS", 1024)
    fitted, _ = trained(table_of(known[0]))
    assert fitted.metrics["val_r2"] == pytest.approx(known[1].metrics["val_r2"], abs=0.01)


def test_a_gap_has_an_effect_of_its_own_even_if_the_mean_is_a_value():
    x = np.tile([1, 2, 3, np.nan], 100)
    y = np.where(np.isnan(x), 50, x) + np.random.default_rng(0).normal(size=400) / 10
    fitted, data = trained(table_of({"x": x, "y": y}), 0)
    np.testing.assert_allclose(
        fitted.model.values(data.train.X, np.arange(4)), [1, 2, 3, 50], atol=0.1
    )
    (term,) = fitted.model.summary(data).terms
    assert term.missing - term.effects[1] == pytest.approx(48, abs=0.1)


def test_only_a_time_split_keeps_the_trend():
    when = pd.date_range("2024-01-01", periods=24 * 120, freq="h")
    rush = (when.day_of_week < 5) & np.isin(when.hour, [8, 17])
    y = np.arange(len(when)) / 24 + 40 * rush + np.random.default_rng(0).normal(size=len(when))
    table = table_of({"when": when, "y": y})
    roles = {"encode": {"when": ColumnEncoding(parts=list(GAM.date_parts))}}
    fitted, data = trained(table, SplitRule(share=0.25, time="when"), roles)
    summary = fitted.model.summary(data)
    days = next(term for term in summary.terms if term.type == "date")
    assert (days.trend, days.values[0]) == (pytest.approx(1, abs=0.05), "2024-01-01T00:00:00")
    assert {summary.pairs[0].x.part, summary.pairs[0].y.part} == {"weekday", "hour"}
    assert fitted.metrics["val_r2"] > 0.95

    fitted, data = trained(table, 0.25, roles)
    later = data.encoder.blocks(table_of({"when": ["2030-04-01", "2041-04-01"]}))  # two Mondays
    first, second = fitted.model.predict(later).predictions
    assert first == second


def test_groups_make_it_smoother_where_a_column_names_them():
    random = np.random.default_rng(0)
    person = np.repeat(np.arange(300), 8)
    columns = {f"trait{k}": random.normal(size=300)[person] for k in range(5)}
    columns |= {
        "person": person,
        "y": random.normal(size=300)[person] + random.normal(size=2400) / 5,
    }
    table, roles = table_of(columns), {"left_out": ["person"]}
    at_random, by_group = (
        trained(table, v, roles)[0] for v in (0.25, SplitRule(share=0.25, group="person"))
    )
    assert by_group.metrics["alpha"] > 100 * at_random.metrics["alpha"]
    unchosen = trained(table, SplitRule(share=0.25, group="person"), roles, alpha=1)[0]
    assert by_group.metrics["val_mse"] < 0.8 * unchosen.metrics["val_mse"]


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_units_do_not_matter(unit):
    columns, score = mixed(400)
    columns |= {"y": score, "w": np.arange(400) % 3 + 1.0}
    scaled = columns | {name: columns[name] * unit for name in ("a", "y", "w")}
    roles = {"weight": "w", "left_out": ["w"]}
    plain, other = (trained(table_of(one), roles=roles)[0] for one in (columns, scaled))
    assert other.metrics["val_r2"] == pytest.approx(plain.metrics["val_r2"], abs=1e-3)


@pytest.mark.parametrize("features", [6, 400])
def test_a_matrix_predicts_alike_in_both_forms(features):
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, features)) * (random.random((1500, features)) < 0.3)
    fitted, data = trained(Matrix(as_sparse(X), np.arange(features), X[:, :5].sum(axis=1)))
    assert fitted.metrics["val_r2"] > 0.9
    assert bool(fitted.model.summary(data).words) == (features > 256)
    dense, sparse = (fitted.model.predict(form).predictions for form in (X, as_sparse(X)))
    np.testing.assert_allclose(dense, sparse, atol=1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_any_small_and_odd_table_gives_a_finite_model(seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([2, 3, 5, 12, 80]))
    x = random.normal(size=rows)
    kinds = [
        x,
        2 * x,
        np.ones(rows),
        np.where(x > 0, np.nan, 1),
        np.sign(x) * 1.7e308,
        np.arange(rows) * 5e-324,
        np.exp(40 * x),
        random.choice(["p", "q", "r"], rows),
    ]
    columns = {f"x{k}": kinds[k] for k in random.choice(8, random.integers(1, 5), replace=False)}
    family = ["gaussian", "binomial", "multinomial", "poisson"][seed % 4]
    y = {"gaussian": x * (seed % 3), "poisson": np.ceil(np.exp(8 * x))}
    columns["y"] = y.get(family, np.argsort(np.argsort(x)) >= rows // 2)
    fitted, data = trained(table_of(columns), 0, family=family)
    assert np.isfinite(fitted.model.predictor(data.train.X, data.train.rows)).all()
    assert "null" not in str([term.effects for term in fitted.model.summary(data).terms])
    assert np.isfinite(fitted.metrics["loss"])
