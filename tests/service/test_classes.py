"""Rare classes through the API: `positive`, weights, probabilities, thresholds, and their gates."""

import json

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as oracle

from tests.support.commands import fityard
from tests.support.samples import assert_problem, classes, csv_text, npz, themed_text

SMALL = {"ipm_pa": {}, "mlp": {"hidden": [8], "epochs": 5, "learning_rate": 0.01}}


def customers(seed, rows=1500):
    """About 4.5% have churned, and the columns tell only a little of who."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3)).round(3)
    churned = random.random(rows) < expit(X[:, 0] + X[:, 1] / 2 - 3.6)
    return X, np.where(churned, "churned", "stayed"), random.integers(0, 4, rows)


def upload(api, seed):
    return api.upload(csv_text([*"abc", "status", "w"], np.c_[customers(seed)]), name="churn.csv")


@pytest.fixture(scope="module")
def churn(api):
    return upload(api, 0)


@pytest.fixture(scope="module")
def later(api):
    return upload(api, 1)


def train(api, dataset, algorithm="ipm_pa", **fields):
    fields = {"target": "status", "features": [*"abc"], "params": SMALL[algorithm]} | fields
    return api.train(algorithm, dataset, **fields)


def test_a_model_that_misses_the_rare_class_fails_a_gate_on_f1(api, churn):
    gate = {"val_f1": {"min": 0.95}}
    job = train(api, churn, gate=gate, promote="churn")
    assert (job["positive"], job["gate"]["passed"], job["promoted"]) == ("churned", False, False)
    assert job["metrics"]["val_f1"] < 0.3
    assert train(api, churn, gate=gate, positive="Stayed")["gate"]["passed"]


@pytest.mark.parametrize("algorithm", SMALL)
def test_the_metrics_are_those_of_the_predictions(api, churn, later, algorithm):
    fields = {"weight": "w", "class_weight": "balanced", "threshold": "best_f1"}
    job = train(api, churn, algorithm, validation=later["id"], **fields)
    model, answer = api.get(f"/models/{job['model']}").json(), api.predict(job, dataset=later["id"])
    _, labels, weight = customers(1)
    actual, shares = labels == "churned", np.array(answer["probabilities"])[:, 0]
    predicted = np.array(answer["predictions"]) == "churned"
    assert model["positive"] == "churned"
    np.testing.assert_array_equal(predicted, shares >= model["threshold"])
    for name, function, ours in [
        ("accuracy", oracle.accuracy_score, predicted),
        ("f1", oracle.f1_score, predicted),
        ("precision", oracle.precision_score, predicted),
        ("recall", oracle.recall_score, predicted),
        ("auc", oracle.roc_auc_score, shares),
        ("average_precision", oracle.average_precision_score, shares),
        ("log_loss", oracle.log_loss, shares),
        ("brier", oracle.brier_score_loss, shares),
    ]:
        theirs = function(actual, ours, sample_weight=weight)
        assert job["metrics"][f"val_{name}"] == pytest.approx(theirs), name
    assert job["metrics"]["val_log_loss"] < job["metrics"]["baseline_log_loss"]
    assert job["metrics"]["val_f1"] > 0.15
    assert model["summary"]["confusion"]["counts"][0][0] == sum(actual & predicted & (weight > 0))
    assert [curves["label"] for curves in model["summary"]["curves"]] == ["churned"]


@pytest.mark.parametrize("algorithm", SMALL)
def test_held_out_rows_and_threads_change_nothing_in_the_model(api, churn, later, algorithm):
    one = train(api, churn, algorithm, threshold="best_f1", validation=later["id"], threads=1)
    other = train(api, churn, algorithm, threshold="best_f1", validation=0)
    assert api.export(one) == api.export(other)


def test_folds_keep_the_positive_class_and_the_curves(api, churn):
    job = train(api, churn, validation={"folds": 3}, threshold=0.1, class_weight={"CHURNED": 5})
    assert job["positive"] == api.summary(job)["curves"][0]["label"] == "churned"
    assert job["metrics"]["val_recall"] > 0.2
    assert job["metrics"]["val_log_loss_std"] > 0


def test_a_baseline_is_scored_for_the_jobs_class_with_its_own_threshold(api, churn, later):
    old = train(api, churn, positive="stayed", threshold=0.9, validation=later["id"])
    gate = {"val_f1": {"no_worse_than": old["model"]}}
    (check,) = train(api, churn, "mlp", gate=gate, validation=later["id"])["gate"]["checks"]
    predicted = api.predict(old, dataset=later["id"])["predictions"]
    theirs = oracle.f1_score(customers(1)[1], predicted, pos_label="churned")
    assert check["baseline_value"] == pytest.approx(theirs)
    assert (theirs > 0.15, check["passed"]) == (True, False)


@pytest.mark.parametrize(
    ("algorithm", "fields", "code", "mention"),
    [
        ("ipm_pa", {"positive": "churn"}, "unknown_label", "Did you mean 'churned'"),
        ("ipm_pa", {"class_weight": {"left": 2}}, "unknown_label", "class_weight: "),
        ("mlp", {"class_weight": {"stayed": 2, "Stayed": 3}}, "invalid_field", "one class"),
        ("mlp", {"target": "w", "threshold": 0.5}, "invalid_field", "`positive`"),
        ("mlp", {"target": "a", "positive": 1}, "invalid_field", "positive: "),
        ("lasso", {"target": "a", "class_weight": "balanced"}, "invalid_field", "class_weight: "),
        ("lasso", {"target": "a", "threshold": "best_f1"}, "invalid_field", "threshold: "),
    ],
)
def test_what_cannot_apply_is_refused(api, churn, algorithm, fields, code, mention):
    reply = api.submit(algorithm, churn, **{"target": "status"} | fields)
    assert_problem(reply, 422, code, mention)


def test_topics_have_no_positive_class(api):
    reply = api.submit("lda", api.upload(themed_text(), name="notes.text"), positive="oak")
    assert_problem(reply, 422, "invalid_field", "positive: ")


def test_the_command_line_finds_a_number_by_its_text(service, tmp_path):
    X, y = classes(count=3)
    (path := tmp_path / "rows.npz").write_bytes(npz(X=X, y=y))
    flags = ["--positive", "2", "--threshold", "0.3", "--class-weight", "2=3", "--json"]
    job = json.loads(fityard("train", "ipm_pa", path, *flags, url=service.url).stdout)
    assert (job["positive"], job["threshold"]) == (2, 0.3)
    header = fityard("predict", job["model"], path, url=service.url).stdout.splitlines()[0]
    assert header.endswith("score_2,probability_0,probability_1,probability_2")
