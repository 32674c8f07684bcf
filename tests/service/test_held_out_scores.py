"""Held-out metrics through the API: rows that overflow, many classes' AUC, and resuming."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from tests.support.samples import classes, csv_text, npz


def table(api, *more_rows):
    X = np.random.default_rng(0).normal(scale=0.1, size=(80, 2)).round(4)
    rows = [*np.c_[X, X[:, 0] > X[:, 1]].tolist(), *more_rows]
    return api.upload(csv_text(["a", "b", "y"], rows), name="rows.csv")


@pytest.mark.parametrize("row", [[1.7e308, -1.7e308, 1], [1.7e308, 1.7e308, 0]])
@pytest.mark.parametrize(
    ("algorithm", "fields"),
    [
        ("ipm_pa", {}),
        ("ipm_pa", {"early_stopping": {}}),
        ("ipm_pa", {"early_stopping": {"metric": "val_accuracy"}}),
        ("mlp", {"early_stopping": {}}),
        ("mlp", {"params": {"task": "regression"}}),
        ("lasso", {"params": {"alpha": 1e-4}}),
    ],
)
def test_a_validation_row_that_overflows_fails_the_job_and_is_named(api, algorithm, fields, row):
    validation = table(api, row)["id"]
    request = {"target": "y", "validation": validation, "promote": "overflowed", **fields}
    job = api.submit(algorithm, table(api), wait=280, **request).json()
    assert (job["state"], job["model"]) == ("failed", None)
    assert job["error"]["code"] == "invalid_validation"
    assert "row 81, in the validation dataset" in job["error"]["detail"]
    assert api.get("/aliases/overflowed").status_code == 404


@pytest.mark.parametrize("algorithm", ["ipm_pa", "mlp"])
def test_the_auc_of_many_classes_is_that_of_probabilities(api, algorithm):
    (X, y), (X_held, y_held) = (classes(count=4, seed=seed) for seed in (0, 1))
    held = api.upload(npz(X=X_held, y=y_held))
    job = api.train(algorithm, api.upload(npz(X=X, y=y)), validation=held["id"])
    scores = np.array(api.predict(job, dataset=held["id"])["scores"])
    if algorithm == "ipm_pa":
        assert scores.min() < 0  # they are still raw
        scores = softmax(scores, axis=1)
    expected = roc_auc_score(y_held, scores, multi_class="ovr")
    assert job["metrics"]["val_auc"] == pytest.approx(expected, abs=1e-9)


def test_a_job_resumed_after_an_early_stop_gets_its_patience_again(api):
    rule = {"metric": "val_accuracy", "patience": 3, "min_delta": 1}  # no step can be better
    data, params = table(api), {"epochs": 50}
    first = api.train("ipm_pa", data, target="y", params=params, early_stopping=rule)
    second = api.train("ipm_pa", data, resume=first["id"])
    assert [job["progress"]["done"] for job in (first, second)] == [4, 7]
    assert second["metrics"]["best_step"] == 1
