"""An npz whose y is rows × targets."""

import numpy as np
import pytest
from sklearn.metrics import mean_squared_error, r2_score

from tests.support.samples import assert_problem, npz

X, X_HELD = np.random.default_rng(0).normal(size=(2, 300, 4))
COEF = np.array([[1, 0, 0], [0, 100, 0], [2, 0, -1], [0, 0, 3]])


def upload(api, X, columns=slice(None), **more):
    return api.upload(npz(X=X, y=(X @ COEF)[:, columns], **more))


def test_mlp_learns_them_and_predicts_a_list_a_row(api):
    held = upload(api, X_HELD)
    job = api.train("mlp", upload(api, X, weight=np.ones(300)), validation=held["id"])
    predicted = api.predict(job, dataset=held["id"])["predictions"]
    actual, metrics = X_HELD @ COEF, job["metrics"]
    assert r2_score(actual, predicted, multioutput="raw_values").min() > 0.95
    assert metrics["val_mse"] == pytest.approx(mean_squared_error(actual, predicted))
    assert metrics["val_r2"] == pytest.approx(r2_score(actual, predicted))
    means = np.tile((X @ COEF).mean(axis=0), (300, 1))
    assert metrics["baseline_mse"] == pytest.approx(mean_squared_error(actual, means))
    assert len(api.summary(job)["targets"]) == 3


def test_the_record_and_the_preview_show_them(api):
    dataset = api.upload(npz(X=[[1], [2]], y=[[3, 4.5], [3, 6]]))
    assert dataset["labels"] == {"distinct": 3, "counts": []}
    first, _ = api.get(f"/datasets/{dataset['id']}/preview").json()["rows"]
    assert first == {"label": None, "values": {"y[0]": 3, "y[1]": 4.5, "0": 1}}


@pytest.mark.parametrize("algorithm", ["ipm_pa", "lasso", "generalized_lasso", "trend_filter"])
def test_an_algorithm_for_one_target_refuses_them(api, algorithm):
    params = {"alpha": 1.0} if algorithm == "generalized_lasso" else {}
    reply = api.submit(algorithm, upload(api, X), params=params)
    assert_problem(reply, 422, "several_targets", algorithm, "mlp")


def test_they_are_no_classes(api):
    reply = api.submit("mlp", upload(api, X), params={"task": "classification"})
    assert_problem(reply, 422, "several_targets", "one label a row")


def test_the_validation_dataset_must_have_as_many(api):
    three, two, one = (upload(api, X, slice(count)) for count in (3, 2, 1))
    assert_problem(api.submit("mlp", three, validation=one["id"]), 422, "targets_differ")
    assert_problem(api.submit("lasso", one, validation=three["id"]), 422, "targets_differ")
    job = api.submit("mlp", three, wait=60, validation=two["id"]).json()
    assert job["error"]["code"] == "targets_differ"


@pytest.mark.parametrize(("algorithm", "count"), [("lasso", 1), ("mlp", 2)])
def test_a_baseline_for_other_targets_fails_the_gate(api, algorithm, count):
    baseline = api.train(algorithm, upload(api, X, slice(count)))
    job = api.train("mlp", upload(api, X), gate={"val_mse": {"no_worse_than": baseline["model"]}})
    assert not job["gate"]["passed"]
    assert "number of targets" in job["gate"]["checks"][0]["detail"]
