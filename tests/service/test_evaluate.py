"""Scoring a stored model on labelled rows."""

import csv
import io
import json

import numpy as np
import pytest
from sklearn import metrics as oracle

from fityard import Client
from fityard.algorithms.archive import Trained
from fityard.data.matrix import Matrix
from fityard.errors import TooLarge
from fityard.schemas.models import ModelInfo
from fityard.services import scoring
from tests.support.commands import fityard
from tests.support.samples import (
    assert_problem,
    classes,
    csv_text,
    libsvm_text,
    npz,
    regression,
    themed_text,
)

HEADER = ["a", "b", "plan", "w", "spend", "churn"]


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows)).round(3)
    plan, weight = rng.choice(["basic", "plus"], rows), rng.integers(1, 4, rows)
    spend = (a - 2 * b + (plan == "plus") + rng.normal(size=rows)).round(3)
    churn = np.where(spend < -2, "churned", "stayed")
    return csv_text(HEADER, np.c_[a, b, plan, weight, spend, churn])


TRAIN, HELD = customers(400, 0), customers(150, 1)
HELD_ROWS = list(csv.DictReader(io.StringIO(HELD)))
FEATURES = {"features": ["a", "b", "plan"]}


@pytest.fixture(scope="module")
def datasets(api):
    return api.upload(TRAIN, name="customers.csv"), api.upload(HELD, name="later.csv")


@pytest.fixture(scope="module")
def classifier(api, datasets):
    fields = {"target": "churn", "weight": "w", "threshold": 0.3, **FEATURES}
    return api.train("ipm_pa", datasets[0], validation=datasets[1]["id"], **fields)


@pytest.fixture(scope="module")
def regressor(api, datasets):
    return api.train("lasso", datasets[0], target="spend", **FEATURES)


def post(api, job, file=None, query=None, **body):
    content = {"files": {"file": file}} if file else {"json": body}
    return api.post(f"/models/{job['model']}/evaluate", params=query, **content)


def evaluate(api, job, file=None, query=None, **body):
    reply = post(api, job, file, query, **body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def held_out(job):
    metrics = {k: v for k, v in job["metrics"].items() if k.startswith(("val_", "baseline_"))}
    return pytest.approx(metrics, rel=1e-6)  # an mlp computes in single precision


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


@pytest.mark.parametrize(
    ("algorithm", "fields"),
    [
        ("ipm_pa", {"target": "churn", "weight": "w", "positive": "stayed", "threshold": 0.8}),
        ("mlp", {"target": "churn", "class_weight": "balanced", "params": {"epochs": 2}}),
        ("mlp", {"target": ["spend", "w"], "params": {"epochs": 2}}),
        ("lasso", {"target": "spend", "weight": "w"}),
        ("generalized_lasso", {"target": "spend", "params": {"alpha": 0.01}}),
    ],
)
def test_every_form_of_a_validation_table_gives_the_jobs_metrics(api, datasets, algorithm, fields):
    job = api.train(algorithm, datasets[0], validation=datasets[1]["id"], **FEATURES, **fields)
    columns = [*FEATURES["features"], *np.ravel(fields["target"]), *fields.get("weight", "")]
    body = HELD.partition("\n")[2].replace(",", ";")
    for answer in (
        evaluate(api, job, dataset=datasets[1]["id"]),
        evaluate(api, job, rows=HELD_ROWS),
        evaluate(api, job, rows=[[row[name] for name in columns] for row in HELD_ROWS]),
        evaluate(api, job, ("later.csv", HELD)),
        evaluate(api, job, ("bare.csv", body), {"header": False, "names": ",".join(HEADER)}),
    ):
        assert answer == {"rows": 150, "metrics": held_out(job), "drift": [], "warnings": []}


def test_the_metrics_are_those_of_the_predictions_and_of_the_training_shares(api, classifier):
    answer = api.predict(classifier, rows=HELD_ROWS)
    actual = [row["churn"] for row in HELD_ROWS]
    weights = {"sample_weight": [int(row["w"]) for row in HELD_ROWS]}
    training = list(csv.DictReader(io.StringIO(TRAIN)))
    share = np.average(
        [row["churn"] == "stayed" for row in training], weights=[int(row["w"]) for row in training]
    )
    expected = {
        "val_f1": oracle.f1_score(actual, answer["predictions"], pos_label="churned", **weights),
        "val_log_loss": oracle.log_loss(actual, answer["probabilities"], **weights),
        "baseline_log_loss": oracle.log_loss(actual, [share] * len(actual), **weights),
    }
    metrics = evaluate(api, classifier, rows=HELD_ROWS)["metrics"]
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


def test_numbered_features_are_scored_in_every_form(api):
    (X, y), (later, labels) = classes(count=3), classes(60, count=3, seed=1)
    held = api.upload(libsvm_text(later, labels))
    job = api.train("ipm_pa", api.upload(libsvm_text(X, y)), validation=held["id"])
    lists = np.c_[later, labels].tolist()
    objects = [
        {str(j + 1): v for j, v in enumerate(row[:-1])} | {"label": row[-1]} for row in lists
    ]
    for answer in (
        evaluate(api, job, dataset=held["id"]),
        evaluate(api, job, ("later.svm", libsvm_text(later, labels))),
        evaluate(api, job, rows=lists),
        evaluate(api, job, rows=objects),
    ):
        assert answer == {"rows": 60, "metrics": held_out(job), "drift": [], "warnings": []}
    assert_problem(post(api, job, rows=[{"1": 1}]), 422, "invalid_row", "rows.0", "`label`")
    assert_problem(post(api, job, rows=[{"label": "x"}]), 422, "invalid_row", "rows.0.label")
    assert_problem(post(api, job, ("bare.svm", "1:1 2:1\n")), 422, "no_labels")


def test_arrays_with_several_targets_and_weights(api, service):
    X, y = regression(200)
    Y, weight = np.c_[y, -y], np.arange(200.0) % 3 + 1
    parts = [npz(X=X[s], y=Y[s], weight=weight[s]) for s in (slice(150), slice(150, None))]
    train, held = (api.upload(part, name="rows.npz") for part in parts)
    job = api.train("mlp", train, validation=held["id"], weight="weight", params={"epochs": 2})
    rows = [[*X[k], Y[k].tolist(), weight[k]] for k in range(150, 200)]
    assert evaluate(api, job, rows=rows)["metrics"] == held_out(job)
    assert evaluate(api, job, ("rows.npz", parts[1]))["metrics"] == held_out(job)
    with Client(service.url) as client:
        plain = client.train("lasso", (X[:150], y[:150]), validation=(X[150:], y[150:]))
        assert client.evaluate(plain, (X[150:], y[150:])).metrics == held_out(plain.model_dump())


def test_topics_give_their_perplexity_and_a_signal_is_refused(api):
    lines = themed_text().splitlines(keepends=True)
    train, held = (api.upload("".join(part), name="a.text") for part in (lines[:120], lines[120:]))
    job = api.train("lda", train, validation=held["id"], params={"topics": 3, "sweeps": 5})
    assert evaluate(api, job, dataset=held["id"])["metrics"] == held_out(job)
    assert evaluate(api, job, rows=lines[120:])["metrics"] == held_out(job)
    signal = api.upload(csv_text(["y"], np.arange(30.0)[:, None] % 7), name="signal.csv")
    job = api.train("trend_filter", signal, target="y", params={"lam": 1})
    assert_problem(post(api, job, dataset=signal["id"]), 422, "cannot_predict", "no rule")


def test_doubtful_rows_are_warned_of(api, datasets, classifier, regressor):
    first, second, third, *rest = HELD_ROWS
    lacking = {name: value for name, value in second.items() if name != "churn"}
    rows = [first | {"churn": None}, lacking, third | {"churn": "paused", "plan": "gold"}, *rest]
    answer = evaluate(api, classifier, rows=rows)
    assert answer["rows"] == 148
    assert codes(answer) == ["missing_targets", "unknown_labels", "unknown_levels"]
    own = ["evaluated_on_training_data"]
    assert codes(evaluate(api, regressor, dataset=datasets[0]["id"])) == own
    assert codes(evaluate(api, regressor, ("renamed.csv", TRAIN))) == own


def test_the_training_files_spelling_holds(api):
    def text(rows):
        return "x;y\n" + "".join(f"{x},5;{y}\n" for x, y in rows)

    rows = [(k, f"{2 * k},25") for k in range(40)]
    dataset = api.upload(text(rows), name="commas.csv", missing="-99")
    job = api.train("lasso", dataset, target="y", params={"alpha": 1e-6})
    answer = evaluate(api, job, ("new.csv", text([(3, "6,25"), (4, "9,25"), (5, "-99")])))
    assert (answer["rows"], codes(answer)) == (2, ["missing_targets"])
    assert answer["metrics"]["val_mae"] == pytest.approx(0.5, abs=1e-3)


def test_rows_that_cannot_be_scored_are_refused(api, classifier, regressor):
    row = {"a": 1, "b": 2, "plan": "plus"}
    worded = api.upload("a,b,plan,spend\n1,2,plus,much\n3,4,basic,little\n", name="worded.csv")
    unlabelled = "new.csv", "a,b,plan\n1,2,plus\n"
    for reply, code, mention in [
        (post(api, regressor, rows=[]), "no_rows", "at least one"),
        (post(api, regressor, rows=[row]), "missing_column", "'spend'"),
        (post(api, regressor, unlabelled), "missing_column", "'spend'"),
        (post(api, regressor, rows=[row | {"spend": None}]), "no_labels", "No row"),
        (post(api, regressor, rows=[row | {"spend": "much"}]), "invalid_row", "rows.0.spend"),
        (post(api, regressor, rows=[row | {"spend": 1e300}]), "invalid_row", "overflows"),
        (post(api, regressor, dataset=worded["id"]), "wrong_type", "'spend'"),
        (post(api, regressor, ("a.svm", "1 1:1\n")), "wrong_dataset_kind", "table"),
        (post(api, classifier, rows=[row | {"churn": "stayed"}]), "missing_column", "'w'"),
        (post(api, classifier, rows=[row | {"churn": None, "w": 1}]), "no_labels", "No row"),
        (post(api, classifier, rows=[row | {"churn": "stayed", "w": -1}]), "invalid_weight", "-1"),
    ]:
        assert_problem(reply, 422, code, mention)
    assert_problem(post(api, {"model": "mdl_0"}, rows=[row]), 404, "model_not_found")


def test_more_rows_than_memory_allows_are_refused_before_any_is_scored(api, monkeypatch):
    job = api.train("ipm_pa", api.upload(libsvm_text(*classes())))
    info = ModelInfo.model_validate(api.get(f"/models/{job['model']}").json())
    scorer = scoring.Scorer(Trained.from_npz(api.export(job)), info)
    monkeypatch.setattr(scoring, "usable_memory", lambda: 1 << 20)
    rows = Matrix(np.zeros((10_000, 20)), np.arange(1, 21, dtype=np.uint64), np.zeros(10_000))
    with pytest.raises(TooLarge, match=r"10,000 rows .* sample of up to 1,\d{3} rows"):
        scorer.score(rows)


def test_the_command_line_prints_the_metrics(api, service, datasets, classifier, tmp_path):
    (file := tmp_path / "later.csv").write_text(HELD)
    command = "evaluate", classifier["model"], "--url", service.url
    assert json.loads(fityard(*command, file, "--json").stdout)["metrics"] == held_out(classifier)
    result = fityard(*command, datasets[0]["id"])
    assert result.stdout.startswith("400 rows") and "(baseline 0.5)" in result.stdout
    assert "has trained" in result.stderr
