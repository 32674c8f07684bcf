"""Probabilities, thresholds and weights of both classifiers, as function calls."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss

from fityard.algorithms import ipm_pa, mlp
from fityard.evaluation import side_splits
from fityard.evaluation.calibration import best_f1_threshold, fit_calibration
from fityard.features.class_roles import positive_number
from fityard.features.examples import INDEPENDENT, Dependence, Examples, TrainingSet
from fityard.features.selection import Selection
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.ipm_pa import cpu
from fityard_workers.solvers.mlp import solver as mlp_solver
from fityard_workers.solvers.visits import Visits, Weighting
from fityard_workers.training.solver import Task
from tests.support.samples import classes

SOLVERS = {
    "ipm_pa": (cpu, cpu.IpmPaSolver, ipm_pa.Params()),
    "mlp": (
        mlp_solver,
        mlp_solver.MlpSolver,
        mlp.Params(hidden=[16], batch_size=128, learning_rate=0.01),
    ),
}
both = pytest.mark.parametrize("name", SOLVERS)
# Few rows, many rows for few weights, and many rows for many weights: each calibrates in its way.
each_size = pytest.mark.parametrize(("rows", "features"), [(600, 20), (12_000, 8), (4000, 150)])


def rare(rows, features, seed=0):
    """Return rows of which about an eighth are of class 1, and their true probabilities."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    truth = expit(X[:, :4].sum(axis=1) - 3)
    return X, (random.random(rows) < truth).astype(np.int32), truth


def data_of(X, y, weight=None, **fields):
    train = Examples(X, y, np.arange(len(y)), weight, positive=1)
    return TrainingSet(None, train, None, np.unique(y), **fields)


def stepped(name, data, epochs=5, state=None, calibrated=True):
    module, kind, params = SOLVERS[name]
    kind = kind if calibrated else module.UncalibratedSolver
    solver = kind(params, Task(data, 0, "cpu", Threads(1)))
    if state:
        solver.restore(state)
    for _ in range(epochs):
        solver.step()
    return solver


def test_two_classes_are_fitted_as_by_logistic_regression():
    random = np.random.default_rng(0)
    score, weights = random.normal(size=(5000, 1)), random.exponential(size=5000)
    y = (random.random(5000) < expit(3 * score[:, 0] - 2)).astype(int)
    scores = np.c_[-score, score]
    theirs = LogisticRegression(C=1e9).fit(score, y, weights).predict_proba(score)
    ours = fit_calibration(scores, y, weights, offsets=True).probabilities(scores)
    np.testing.assert_allclose(ours, theirs, atol=0.005)  # the labels are smoothed a little


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_many_classes_recover_a_temperature_and_offsets_in_any_unit(unit):
    random = np.random.default_rng(0)
    scores, offsets = random.normal(size=(20_000, 4)), np.array([1.0, 0, 0, -1])
    y = (2 * scores + offsets + random.gumbel(size=scores.shape)).argmax(axis=1)
    scores[0] = [0, 1e9, 0, 0]  # one wild row must not matter
    found = fit_calibration(scores * unit, y, np.ones(len(y)), offsets=True)
    assert found.slope * unit == pytest.approx(2, abs=0.05)
    np.testing.assert_allclose(found.offsets, offsets, atol=0.05)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 40), st.integers(2, 5), st.sampled_from([-9, 0, 9]), st.booleans())
def test_tiny_separable_or_misleading_scores_give_sane_probabilities(rows, count, signal, offsets):
    random = np.random.default_rng(rows)
    y = random.integers(count, size=rows)
    scores = signal * (np.eye(count)[y] + 0.1 * random.normal(size=(rows, count)))
    calibration = fit_calibration(scores, y, np.ones(rows), offsets)
    shares = calibration.probabilities(scores)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert calibration.slope > 0
    assert shares.max() < 0.999
    if not offsets:
        np.testing.assert_array_equal(shares.argmax(axis=1), scores.argmax(axis=1))


def test_no_threshold_has_a_better_f1_than_the_best():
    _, y, shares = rare(300, 4)
    shares, weights = shares.round(2), np.random.default_rng(0).exponential(size=300)
    f1s = [f1_score(y, shares >= cut, sample_weight=weights) for cut in np.unique(shares)]
    best = best_f1_threshold(shares, y == 1, weights)
    assert f1_score(y, shares >= best, sample_weight=weights) == pytest.approx(max(f1s))


@both
@each_size
@pytest.mark.parametrize("class_weights", [None, np.array([0.5, 4])], ids=["plain", "by class"])
def test_new_rows_get_the_real_frequencies(name, rows, features, class_weights):
    X, y, _ = rare(rows, features)
    model = stepped(name, data_of(X, y, class_weights=class_weights)).model()
    X, y, _ = rare(5000, features, seed=1)
    answer = model.predict(X)
    shares, scores = np.array(answer.probabilities), np.array(answer.scores)
    assert shares[:, 1].mean() == pytest.approx(y.mean(), abs=0.04)
    margin = scores[:, 1:] if name == "ipm_pa" else np.diff(np.log(scores))
    best = LogisticRegression(C=1e9).fit(margin, y).predict_proba(margin)
    assert log_loss(y, shares) < log_loss(y, best) + 0.02
    assert (np.diff(shares[margin[:, 0].argsort(), 1]) >= -1e-12).all()
    assert answer.predictions == scores.argmax(axis=1).tolist()


@both
def test_class_weights_find_more_of_a_rare_class(name):
    X, y, _ = rare(3000, 8)
    plain, weighted = (data_of(X, y, class_weights=by) for by in (None, np.array([0.5, 4])))
    before, after = (stepped(name, d).model().evaluate(d.train) for d in (plain, weighted))
    assert after["recall"] > before["recall"] + 0.2


@each_size
def test_the_side_fit_leaves_the_weights_of_ipm_pa_as_they_are(rows, features):
    data = data_of(*rare(rows, features)[:2])
    ours, plain = (stepped("ipm_pa", data, 2, calibrated=c).model() for c in (True, False))
    np.testing.assert_array_equal(ours.weights, plain.weights)


@both
@each_size
def test_a_snapshot_gives_the_same_calibration_and_threshold(name, rows, features):
    X, y, truth = rare(rows, features)
    data = data_of(X, y, weight=truth + 0.5, threshold="best_f1")
    resumed = stepped(name, data, 1, stepped(name, data, 2).state())
    np.testing.assert_equal(resumed.model().arrays(), stepped(name, data, 3).model().arrays())


@both
@each_size
def test_a_snapshot_without_a_side_fit_goes_on_as_before_and_gains_one(name, rows, features):
    X, y, _ = rare(rows, features)
    data = data_of(X, y)
    resumed = stepped(name, data, 1, stepped(name, data, 2, calibrated=False).state())
    answer = resumed.model().predict(X)
    assert answer.scores == stepped(name, data, 3, calibrated=False).model().predict(X).scores
    assert log_loss(y, answer.probabilities) < log_loss(y, np.full(rows, y.mean()))


def test_whole_weights_equal_repeated_rows_for_ipm_pa():
    X, y = classes(count=3)
    weight = np.random.default_rng(0).integers(1, 4, len(y))
    weighted = stepped("ipm_pa", data_of(X, y, weight.astype(float)))
    repeated = stepped("ipm_pa", data_of(X.repeat(weight, axis=0), y.repeat(weight)))
    np.testing.assert_array_equal(weighted.model().weights, repeated.model().weights)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_weighted_network_learns_the_weighted_mean(unit):
    y, weight = np.tile([0.0, 10.0], 500), np.tile([1.5, 0.5], 500) * unit
    data = replace(data_of(np.zeros((1000, 1)), y, weight), classes=np.empty(0))
    (mean,) = stepped("mlp", data, 20).model().predict(np.zeros((1, 1))).predictions
    assert mean == pytest.approx(np.average(y, weights=weight), abs=0.1)


@given(st.integers(0, 99), st.integers(-30, 30))
def test_an_epoch_visits_each_row_as_often_as_it_weighs(seed, power):
    random = np.random.default_rng(seed)
    y, weight = random.integers(2, size=90), random.exponential(size=90) * 2.0**power
    rows, by_class = np.arange(0, 90, 2), np.array([1, 3])
    visits = Visits(rows, y, Weighting(weight, by_class), seed)
    visits.fill(positions := np.empty(visits.count, np.int64), epoch=seed)
    due = (weight * by_class[y])[rows]
    assert np.abs(np.bincount(positions, minlength=45) - due / due.sum() * visits.count).max() < 2


@pytest.mark.parametrize("kind", ["independent", "groups", "times"])
def test_side_splits_stay_in_the_training_rows_and_obey_their_dependence(kind):
    X, y, _ = rare(60_000, 4)
    column = np.random.default_rng(0).integers(5000, size=len(y)).astype(np.uint64)
    dependence = INDEPENDENT if kind == "independent" else Dependence(**{kind: column})
    data = data_of(X, y, dependence=dependence)
    data = replace(data, train=replace(data.train, rows=np.arange(0, len(y), 2)))
    own_rows, (back,) = side_splits.held_back(data, 1000, 0)
    splits = [*side_splits.by_twin(data, 3000, 0), *side_splits.by_folds(data, 0)]
    for learnt, scored, weights in [*splits, back._replace(twin_rows=own_rows)]:
        assert not (learnt % 2).any()
        assert not (scored % 2).any()
        assert not np.intersect1d(learnt, scored).size
        assert np.average(y[scored], weights=weights) == pytest.approx(y.mean(), abs=0.025)
        if kind == "groups":
            assert not np.intersect1d(column[learnt], column[scored]).size
        if kind == "times":
            assert column[learnt].max() < column[scored].min()


def test_a_threshold_among_many_classes_is_about_the_positive_one():
    X, y = classes(count=3)
    for threshold in (0.05, 0.95):
        answer = stepped("ipm_pa", data_of(X, y, threshold=threshold)).model().predict(X)
        others = softmax(answer.scores, axis=1) * [1, -1, 1]
        reached = np.array(answer.probabilities)[:, 1] >= threshold
        assert answer.predictions == np.where(reached, 1, others.argmax(axis=1)).tolist()


@pytest.mark.parametrize(
    ("labels", "first_share", "given", "expected"),
    [
        ([0, 1], 0.1, None, 1),
        ([-1, 1], 0.1, None, 1),
        ([False, True], 0.1, None, 1),
        (["No", "Yes"], 0.1, None, 1),
        (["Yes", "no"], 0.9, None, 0),
        (["+1", "-1"], 0.9, None, 0),
        ([1, 2], 0.1, None, 0),
        (["churned", "stayed"], 0.33, None, 0),
        (["churned", "stayed"], 0.34, None, 1),
        (["a", "b", "c"], 0.1, None, None),
        (["a", "b", "c"], 0.1, " C", 2),
        ([0, 1], 0.1, "0", 0),
        ([0.5, 2], 0.5, 2.0, 1),
        ([False, True], 0.5, "false", 0),
        (["no", "yes"], 0.5, False, 0),
    ],
)
def test_the_positive_class(labels, first_share, given, expected):
    y = (np.arange(100) >= round(100 * first_share)).astype(int)
    selection, rows = Selection("classification", positive=given), np.arange(100)
    assert positive_number(selection, np.array(labels), Examples(None, y, rows)) == expected
