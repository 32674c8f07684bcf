"""What a gate may compare with a classifier of release 0.2, a plug-in, or one of other classes."""

from dataclasses import replace

import numpy as np
import pytest

from fityard.algorithms.archive import Trained
from fityard.algorithms.base import Algorithm
from fityard.algorithms.decision import Decision
from fityard.algorithms.ipm_pa import LinearClassifier
from fityard.algorithms.registry import ALGORITHMS
from fityard.evaluation.calibration import Calibration
from fityard.evaluation.metrics import scores_of
from fityard.evaluation.regression import with_rmse
from fityard.features.examples import Examples, TrainingSet
from fityard_workers.engine.baseline_model import class_obstacles

X, EVERY = np.array([[-1.0], [1.0]]), set(scores_of("classification"))
ROWS = Examples(X, np.arange(2), np.arange(2))
OLD = LinearClassifier(np.array([[1.0], [0.0]]), np.array(["a", "b"]), 1, 1, False)


class PlugIn(Algorithm):
    task = "classification"


def comparable(algorithm, model, ours, positive):
    data = TrainingSet(None, ROWS, ROWS, np.array([*ours]))
    obstacles = class_obstacles(Trained(algorithm, {}, None, model), data, positive)
    return {name for name in EVERY if f"val_{name}" not in obstacles}


def test_a_model_without_a_calibration_leaves_out_what_needs_one():
    left = EVERY - {"log_loss", "brier"}
    assert OLD.predict(X).probabilities is None
    assert set(OLD.evaluate(ROWS)) - {"loss"} == left
    assert set(OLD.baseline(TrainingSet(None, ROWS, ROWS, OLD.classes))) == left
    assert comparable("ipm_pa", OLD, "ab", 0) == left


def test_a_plug_in_is_promised_and_compared_by_what_it_gives(monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "plug_in", PlugIn())
    assert set(PlugIn().scores({})) == {"accuracy", "f1", "auc"}
    assert comparable("plug_in", OLD, "ab", 1) == {"accuracy", "f1", "auc"}
    assert comparable("plug_in", OLD, "ab", 0) == {"accuracy", "auc"}
    assert with_rmse({"mse": 9.0}) == {"mse": 9.0, "rmse": 3.0}


@pytest.mark.parametrize(
    ("theirs", "ours", "positive", "expected"),
    [
        ("ab", "ab", 0, EVERY),
        ("ab", "abc", 0, {"accuracy", "f1", "precision", "recall", "average_precision"}),
        ("ab", "abc", 2, {"accuracy"}),
        ("ab", "abc", None, {"accuracy"}),
        ("abc", "abcd", None, {"accuracy", "f1", "precision", "recall"}),
        ("abcd", "abc", None, {"accuracy"}),
    ],
)
def test_other_classes_are_compared_only_where_that_is_fair(theirs, ours, positive, expected):
    decision = Decision(Calibration(1.0, np.zeros(len(theirs))))
    model = replace(OLD, classes=np.array([*theirs]), decision=decision)
    assert comparable("ipm_pa", model, ours, positive) == expected
