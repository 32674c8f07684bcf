"""Each metric and its baseline against scikit-learn, with weights and without."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as oracle
from sklearn.dummy import DummyClassifier, DummyRegressor

from fityard.evaluation import regression
from fityard.evaluation.classification import Answers, all_baselines, all_metrics
from fityard.evaluation.curves import curves_of
from fityard.features.examples import Examples, TrainingSet

ROWS = 600
weighted_or_not = pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
each_positive = pytest.mark.parametrize(
    ("count", "positive"), [(2, None), (2, 0), (2, 1), (4, None), (4, 2)]
)


def labelled(count, positive, weighted, seed=0):
    """Return examples with unequal classes, and answers for them with many ties."""
    random = np.random.default_rng(seed)
    y = random.choice(count, ROWS, p=softmax(np.arange(count) * 0.7))
    weight = random.exponential(size=ROWS) * (1 + y) if weighted else None
    shares = softmax((random.normal(size=(ROWS, count)) + np.eye(count)[y]).round(), axis=1)
    shares = shares.round(12)  # equal odds must tie exactly
    examples = Examples(np.empty((ROWS, 0)), y, np.arange(ROWS), weight, positive)
    return examples, Answers(shares.argmax(axis=1), shares, shares)


def expected(examples, predicted, shares):
    y, count, by = examples.y, shares.shape[1], {"sample_weight": examples.weight}
    judged = list(range(count)) if count > 2 else [1]
    judged = judged if examples.positive is None else [examples.positive]
    precision, recall, f1, _ = oracle.precision_recall_fscore_support(
        y, predicted, labels=judged, average="macro", zero_division=0, **by
    )
    return {
        "accuracy": oracle.accuracy_score(y, predicted, **by),
        "f1": f1,
        "precision": precision,
        "recall": recall,
        "auc": oracle.roc_auc_score(np.eye(count)[y], shares, **by),
        "average_precision": np.mean(
            [oracle.average_precision_score(y == k, shares[:, k], **by) for k in judged]
        ),
        "log_loss": oracle.log_loss(y, shares, **by),
        "brier": oracle.brier_score_loss(y, shares, **by),
    }


@weighted_or_not
@each_positive
def test_the_metrics_of_classes(count, positive, weighted):
    examples, answers = labelled(count, positive, weighted)
    theirs = expected(examples, answers.predicted, answers.probabilities)
    assert all_metrics(answers, examples) == pytest.approx(theirs, abs=1e-9)


@weighted_or_not
@each_positive
def test_the_baselines_of_classes(count, positive, weighted):
    train, held = (labelled(count, positive, weighted, seed)[0] for seed in (0, 1))
    dummy = DummyClassifier(strategy="prior").fit(train.X, train.y, train.weight)
    theirs = expected(held, dummy.predict(held.X), dummy.predict_proba(held.X))
    ours = all_baselines(TrainingSet(None, train, held, np.arange(count)))
    assert ours == pytest.approx(theirs, abs=1e-9)


def test_a_label_that_training_lacks_is_as_wrong_as_can_be():
    shares = np.array([[0.5, 0.5], [1.0, 0.0]])
    examples = Examples(np.empty((2, 0)), np.array([0, -1]), np.arange(2))
    ours = all_metrics(Answers(np.zeros(2, int), shares, shares), examples)
    assert ours["log_loss"] == pytest.approx(oracle.log_loss([0, 1], shares))
    assert (ours["brier"], ours["accuracy"]) == ((0.25 + 1) / 2, 0.5)
    assert [ours[name] for name in ("f1", "precision", "recall", "average_precision")] == [None] * 4


@weighted_or_not
@pytest.mark.parametrize("shape", [(ROWS,), (ROWS, 3)])
def test_the_metrics_and_baselines_of_numbers(shape, weighted):
    random = np.random.default_rng(0)
    y, predicted = random.normal(size=(2, *shape)) + 5
    weight = random.exponential(size=ROWS) if weighted else None
    train, held = (Examples(y, y, rows, weight) for rows in np.split(np.arange(ROWS), 2))
    functions = {
        "mse": oracle.mean_squared_error,
        "rmse": oracle.root_mean_squared_error,
        "mae": oracle.mean_absolute_error,
        "r2": oracle.r2_score,
    }
    theirs = {name: f(y, predicted, sample_weight=weight) for name, f in functions.items()}
    assert regression.metrics(predicted, y, weight) == pytest.approx(theirs)
    mean = DummyRegressor().fit(train.targets, train.targets, train.weights).predict(held.targets)
    theirs = {n: f(held.targets, mean, sample_weight=held.weights) for n, f in functions.items()}
    assert regression.baseline(TrainingSet(None, train, held, np.empty(0))) == pytest.approx(theirs)


@weighted_or_not
def test_the_curves_points_lie_on_scikit_learns(weighted):
    examples, answers = labelled(2, 0, weighted)
    (curves,) = curves_of(answers, examples, np.array(["a", "b"]))
    scored, by = (examples.y == 0, answers.probabilities[:, 0]), {"sample_weight": examples.weight}
    false, true, cuts = oracle.roc_curve(*scored, drop_intermediate=False, **by)
    precision, recall, _ = oracle.precision_recall_curve(*scored, **by)
    kept = np.isin(cuts, curves.precision_recall.threshold)
    assert (curves.label, kept[1], kept[-1]) == ("a", True, True)
    for ours, theirs in [
        (curves.roc.false_positive_rate[1:], false),
        (curves.roc.true_positive_rate[1:], true),
        (curves.precision_recall.precision, precision[::-1]),
        (curves.precision_recall.recall, recall[::-1]),
    ]:
        np.testing.assert_allclose(ours, theirs[kept], atol=1e-5)


def test_true_probabilities_have_a_diagonal_calibration_curve_of_few_points():
    random, rows = np.random.default_rng(0), 50_000
    shares = random.dirichlet([1, 1], rows)
    examples = Examples(shares, (random.random(rows) < shares[:, 1]).astype(int), np.arange(rows))
    (curves,) = curves_of(Answers(shares.argmax(axis=1), shares, shares), examples, np.arange(2))
    np.testing.assert_allclose(curves.calibration.predicted, np.arange(0.05, 1, 0.1), atol=0.01)
    np.testing.assert_allclose(curves.calibration.observed, curves.calibration.predicted, atol=0.02)
    assert len(curves.roc.true_positive_rate) <= 101
