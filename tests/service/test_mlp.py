"""mlp through the API."""

import re
from graphlib import TopologicalSorter

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

from tests.service import test_lasso_family
from tests.support.samples import arrays_of, assert_problem, csv_text, libsvm_text, regression

QUICK = {"epochs": 2, "hidden": [8]}
gpu_api = test_lasso_family.gpu_api


@pytest.fixture(scope="module")
def table(api):
    X, y = regression(200, 3)
    k = np.arange(200)
    gaps = [np.where(k % 2 == side, k.astype(str), "") for side in (0, 1)]
    columns = np.c_[X, y, 1000 * X[:, 0], k % 3, np.where(y > 3, "high", "low"), *gaps]
    header = ["a", "b", "c", "y", "z", "grade", "level", "even", "odd"]
    return api.upload(csv_text(header, columns), name="several.csv")


def test_noise_is_not_learnt(api):
    values = np.random.default_rng(0).random((10_000, 110)).round(4)
    targets = [f"y{k}" for k in range(10)]
    data = api.upload(csv_text([*(f"x{j}" for j in range(100)), *targets], values), name="u.csv")
    params = {"optimizer": "adadelta", "batch_size": 500}
    job = api.train("mlp", data, target=targets, params=params)
    assert api.summary(job)["layers"] == [100, 100, 100, 10]
    # The mean of 20,000 squared errors has a standard error of 0.0005.
    assert 1 / 12 - 0.001 < job["metrics"]["val_mse"] < 0.095


def test_a_non_linear_function_is_learnt_far_past_a_linear_model(api):
    X, y = make_friedman1(4000, noise=0.5, random_state=0)
    data = api.upload(csv_text([*"abcdefghij", "y"], np.c_[X, y]), name="friedman.csv")
    ours, linear = (api.train(name, data, target="y")["metrics"] for name in ("mlp", "lasso"))
    assert ours["val_mse"] < linear["val_mse"] / 5 < ours["baseline_mse"] / 15


def test_satimage_with_defaults(api, real):
    files = ("satimage.scale.gz", "satimage.scale.t.gz")
    training, test = (api.upload(real / "libsvm" / file) for file in files)
    assert api.train("mlp", training, validation=test["id"])["metrics"]["val_accuracy"] >= 0.89


def test_several_targets_come_back_in_their_order_and_units(api, table):
    job = api.train("mlp", table, target=["Z", "y"], features=["a", "b", "c"])
    assert (job["target"], job["params"]["task"]) == (["z", "y"], "regression")
    assert job["metrics"]["val_loss"] == job["metrics"]["val_mse"]
    fits = api.summary(job)["targets"]
    assert [fit["name"] for fit in fits] == ["z", "y"]
    assert min(fit["metrics"]["r2"] for fit in fits) > 0.6
    predictions = np.array(api.predict(job, dataset=table["id"])["predictions"])
    np.testing.assert_allclose(predictions[:, 0], 1000 * regression(200, 3)[0][:, 0], atol=500)
    assert arrays_of(api.export(job))["target_names"].tolist() == ["z", "y"]


def test_targets_are_no_features_and_a_row_needs_them_all(api, table):
    job = api.train("mlp", table, target=["y", "even"], params=QUICK)
    assert not {"y", "even"} & set(arrays_of(api.export(job))["feature_names"])
    assert "100 of 200 rows have no 'y' or no 'even'" in job["warnings"][0]["detail"]
    job = api.submit("mlp", table, wait=60, target=["odd", "even"]).json()
    assert job["error"]["code"] == "no_labels"


@pytest.mark.parametrize(
    ("target", "task"),
    [("y", "regression"), (["level"], "classification"), ("grade", "classification")],
)
def test_the_task_follows_the_target(api, table, target, task):
    job = api.train("mlp", table, target=target, params=QUICK)
    assert job["params"]["task"] == api.summary(job)["task"] == task


def test_the_fractional_labels_of_a_matrix_are_numbers(api):
    data = api.upload(libsvm_text(regression()[0], np.arange(120) % 4 / 2), name="halves.svm")
    assert api.train("mlp", data, params=QUICK)["params"]["task"] == "regression"


@pytest.mark.parametrize(
    ("fields", "code", "mention"),
    [
        ({"target": ["y", "Y"]}, "invalid_field", "twice"),
        ({"target": ["y", "level"]}, "target_not_numeric", "'level'"),
        ({"target": ["y", "zz"]}, "unknown_target", "'zz'"),
        ({"target": ["y", "z"], "features": ["a", "z"]}, "invalid_field", "is the target"),
        ({"target": ["y", "z"], "params": {"task": "classification"}}, "invalid_field", "several"),
        ({"target": "level", "params": {"task": "regression"}}, "target_not_numeric", "'level'"),
        ({"target": "y", "params": {"hidden": [9000, 9000]}}, "too_large_to_train", "hidden"),
        ({"target": "y", "params": {"lr_decay": {"factor": 1}}}, "invalid_field", "factor"),
    ],
)
def test_refusals(api, table, fields, code, mention):
    assert_problem(api.submit("mlp", table, **fields), 422, code, mention)


def test_a_run_that_diverges_keeps_no_model(api, table):
    params = {"optimizer": "sgd", "learning_rate": 1000.0}
    job = api.submit("mlp", table, wait=60, target="y", params=params).json()
    assert (job["error"]["code"], job["model"]) == ("diverged", None)


def test_a_resumed_job_equals_a_longer_one(api, table):
    def train(epochs, **fields):
        params = {"epochs": epochs, "lr_decay": {"factor": 0.5, "every": 2}}
        return api.train("mlp", table, target="level", params=params, **fields)

    short = train(2)
    assert [warning["code"] for warning in short["warnings"]] == ["decay_unused", "leaking_column"]
    assert api.export(train(5, resume=short["id"])) == api.export(train(5, threads=1))


def test_the_graph_leads_from_every_exported_array_to_the_scores(api, table):
    job = api.train("mlp", table, target="level", params=QUICK)
    graph = api.get(f"/models/{job['model']}/export", params={"format": "dot"}).text
    order = TopologicalSorter()
    for source, sink in re.findall(r"(\w+) -> (\w+);", graph):
        order.add(sink, source)
    nodes = list(order.static_order())
    assert set(nodes[:5]) == {"x", "weights_0", "bias_0", "weights_1", "bias_1"}
    assert nodes[5:] == ["linear_0", "relu_0", "hidden_0", "linear_1", "softmax", "y"]


def test_a_worker_with_a_card_trains_and_resumes_like_one_without(gpu_api):
    data = gpu_api.upload(libsvm_text(*regression()), name="numbers.svm")
    short = gpu_api.train("mlp", data, backend="cuda", params=QUICK)
    params = QUICK | {"epochs": 4}
    card = gpu_api.train("mlp", data, backend="cuda", params=params, resume=short["id"])
    host = gpu_api.train("mlp", data, params=params)
    assert (card["backend"], host["backend"]) == ("cuda", "cpu")
    assert card["metrics"] == pytest.approx(host["metrics"], rel=1e-4)  # float32
