"""A fit of the Lasso family that goes on from a stored snapshot ends as one that never stopped."""

import numpy as np
import pytest

from fityard.algorithms.registry import ALGORITHMS
from fityard.features.examples import INDEPENDENT, Dependence, Examples, TrainingSet
from fityard.features.ids import IdEncoder
from fityard.store.files.folder import DataFolder
from fityard.store.files.snapshots import Snapshots
from fityard_workers.engine.fit import Start, fit, resources_for
from fityard_workers.training.extensions import Log, Snapshot
from tests.support.lasso_cases import plain, uneven_weights
from tests.support.lasso_forms import FORMS, held_as
from tests.support.mixed_tables import matrix_of, mixed_frame, target_of

KINDS = [7, "n", 40, "n", 30]
COLUMNS = mixed_frame(KINDS, 120)
MATRIX = matrix_of(COLUMNS, KINDS)
PATH = {"n_alphas": 5, "alpha_min_ratio": 0.1, "cv": 2}


def training_set(X, y, width, weight=None, dependence=INDEPENDENT):
    train = Examples(X, y, np.arange(len(y)), weight)
    encoder = IdEncoder(np.arange(width, dtype=np.uint64))
    return TrainingSet(encoder, train, None, np.empty(0), dependence=dependence)


def run(name, params, data, start=None, save=lambda state: None, seconds=0):
    """Return all that a job would show of a fit, which takes a snapshot every `seconds`."""
    log = Log()
    extensions = [log, Snapshot(seconds, save, resumable=False)]
    with resources_for("cpu", threads=1) as resources:
        fitted = fit(ALGORITHMS[name], params, data, resources, extensions, start)
    return {
        "model": {key: array.tobytes() for key, array in fitted.model.arrays().items()},
        "history": [entry | {"elapsed": 0} for entry in log.take()],
        "ending": (fitted.metrics, fitted.stop_reason, fitted.warnings),
    }


@pytest.fixture
def recorded(tmp_path):
    """Runs a fit, and returns its result with a start from the stored snapshot of each step."""
    snapshots = Snapshots(DataFolder(tmp_path))

    def record(name, params, data):
        starts = []

        def save(state):
            snapshots.save("job_1", 1, state)
            starts.append(Start(snapshots.latest("job_1", 2)[1], same_run=True))

        return run(name, params, data, save=save), starts

    return record


def assert_goes_on_exactly(recorded, name, params, data):
    whole, starts = recorded(name, params, data)
    assert len(starts) > 2
    for step in {0, len(starts) // 2, len(starts) - 2, len(starts) - 1}:
        later = []
        assert run(name, params, data, starts[step], later.append) == whole
        assert len(later) == len(starts) - step - 1  # it repeats no step
    return whole


@pytest.mark.parametrize("form", FORMS)
def test_along_a_path(recorded, form, monkeypatch):
    X = held_as(form, monkeypatch)(COLUMNS, KINDS)
    data = training_set(X, target_of(MATRIX), MATRIX.shape[1])
    whole = assert_goes_on_exactly(recorded, "lasso", PATH, data)
    assert [warning.code for warning in whole["ending"][2]] == ["alpha_at_edge"]


@pytest.mark.parametrize("form", ["table counts", "dense columns"])
def test_with_weights_and_folds_in_time(recorded, form, monkeypatch):
    X, order = held_as(form, monkeypatch)(COLUMNS, KINDS), Dependence(times=np.arange(120.0))
    data = training_set(X, target_of(MATRIX), MATRIX.shape[1], uneven_weights(120), order)
    assert_goes_on_exactly(recorded, "lasso", PATH, data)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lasso", {"alpha": 0.001}),
        ("lasso", {"alpha": 0.001, "max_iter": 30}),
        ("lasso", PATH | {"solver": "admm"}),
        ("lasso", PATH | {"solver": "admm", "dtype": "float32", "tol": 1e-12, "max_iter": 600}),
        ("generalized_lasso", {"alpha": 0.01, "penalty": {"order": 1}}),
        ("generalized_lasso", PATH | {"alpha": None, "sparsity": 0.01}),
    ],
)
def test_between_rounds(recorded, name, params):
    assert_goes_on_exactly(recorded, name, params, training_set(*plain(30, 80), 80))


@pytest.mark.parametrize(("before", "now"), [("admm", "cd"), ("cd", "admm")])
def test_a_snapshot_of_the_other_method_is_passed_over(recorded, before, now):
    data, params = training_set(*plain(), 8), PATH | {"solver": now}
    _, starts = recorded("lasso", PATH | {"solver": before}, data)
    assert run("lasso", params, data, starts[1]) == run("lasso", params, data)


def test_a_short_fit_takes_no_snapshot():
    saved = []
    run("lasso", PATH, training_set(*plain(), 8), save=saved.append, seconds=3600)
    assert saved == []
