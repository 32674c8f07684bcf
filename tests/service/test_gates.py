"""Gates, `require=pass`, aliases and promotion."""

import json
from secrets import token_hex

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, mean_squared_error

from tests.support.samples import (
    THEMES,
    assert_problem,
    classes,
    csv_text,
    libsvm_text,
    regression,
    themed_text,
)

ENDLESS = {"epochs": 10**6}
X, Y = regression(rows=300)
NAMES = list("abcdefgh")


@pytest.fixture(scope="module")
def labelled(api):
    return api.upload(libsvm_text(*classes()))


USELESS = ["no_better_than_baseline"]


@pytest.fixture(scope="module")
def table(api):
    return api.upload(csv_text([*NAMES, "y"], np.c_[X, Y][:200]), name="train.csv")


@pytest.fixture(scope="module")
def held(api):
    return api.upload(csv_text([*NAMES, "y"], np.c_[X, Y][200:]), name="held.csv")


@pytest.fixture
def alias():
    return f"prod-{token_hex(4)}"


def required(api, algorithm, dataset, wait=None, **fields):
    query = {"require": "pass"} | ({} if wait is None else {"wait": wait})
    body = {"algorithm": algorithm, "dataset": dataset["id"], **fields}
    return api.post("/jobs", json=body, params=query)


def named(api, alias):
    return api.get(f"/aliases/{alias}").json().get("model")


def codes(job):
    return [warning["code"] for warning in job["warnings"]]


def test_bounds_are_inclusive_and_each_check_shows_its_value(api, labelled):
    value = api.train("ipm_pa", labelled)["metrics"]["val_accuracy"]
    exact = required(api, "ipm_pa", labelled, gate={"val_accuracy": {"min": value, "max": value}})
    assert (exact.status_code, exact.json()["gate"]["passed"]) == (200, True)

    above = float(np.nextafter(value, 1))
    gate = {"val_accuracy": {"min": above}, "loss": {"max": 100}}
    reply = required(api, "ipm_pa", labelled, gate=gate)
    assert_problem(reply, 409, "gate_failed", repr(value), repr(above))
    job = reply.json()["job"]
    assert (job["state"], reply.headers["location"]) == ("succeeded", f"/jobs/{job['id']}")
    first, second = job["gate"]["checks"]
    assert (first["value"], first["bound"], first["passed"]) == (value, above, False)
    assert second["passed"]
    assert api.get(f"/jobs/{job['id']}?require=pass").json() == reply.json()
    assert api.get(f"/jobs/{job['id']}?require=pass&fields=id").json()["job"] == {"id": job["id"]}


def test_every_way_of_not_passing_has_its_code_and_promotes_nothing(api, labelled, alias):
    tiny, lax = api.upload("1 1:1e-150\n0 2:1e-150\n" * 5), {"loss": {"min": 0}}
    wild = {"C": 1e300, "fit_intercept": False}
    failed = required(api, "ipm_pa", tiny, params=wild, gate=lax, promote=alias)
    assert_problem(failed, 409, "job_failed", "diverged")
    assert failed.json()["job"]["gate"]["passed"] is False

    short = required(api, "ipm_pa", labelled, params=ENDLESS, time_limit=0.01, promote=alias)
    assert_problem(short, 409, "stopped_short", "time_limit")

    slow = required(api, "ipm_pa", labelled, wait=0.05, params=ENDLESS, gate=lax, promote=alias)
    assert_problem(slow, 409, "not_finished")
    assert slow.json()["job"]["gate"]["passed"] is None
    api.post(f"{slow.headers['location']}/cancel")
    assert_problem(api.get(f"{slow.headers['location']}?require=pass"), 409, "job_failed", "cancel")
    assert named(api, alias) is None

    judged = required(api, "ipm_pa", labelled, params=ENDLESS, time_limit=0.01, gate=lax)
    assert judged.status_code == 200


def test_an_undefined_metric_fails(api, labelled):
    one_class = api.upload("1 1:1\n1 2:1")
    watched = {"validation": one_class["id"], "early_stopping": {"metric": "val_auc"}}
    job = api.train("ipm_pa", labelled, **watched)
    assert (job["metrics"]["baseline_auc"], codes(job)) == (None, ["no_best_step"])
    for rule in ({"min": 0}, {"no_worse_than": "nobody", "if_missing": "pass"}):
        fields = {"validation": one_class["id"], "gate": {"val_auc": rule}}
        assert_problem(required(api, "ipm_pa", labelled, **fields), 409, "gate_failed", "defined")


@pytest.mark.parametrize(
    ("fields", "code", "mention"),
    [
        ({"gate": {"val_acuracy": {"min": 0}}}, "unknown_metric", "mean 'val_accuracy'"),
        ({"gate": {"val_mse": {"max": 1}}}, "unknown_metric", "val_mse"),
        ({"gate": {"val_f1": {"min": 0}}, "validation": 0}, "unknown_metric", "held out"),
        ({"gate": {"loss": {"no_worse_than": "prod"}}}, "invalid_field", "val_"),
        ({"gate": {"loss": {"mn": 0}}}, "unknown_field", "mean 'min'"),
        ({"gate": {"loss": {}}}, "invalid_field", "gate.loss"),
        ({"gate": {}}, "invalid_field", "gate"),
        ({"gate": {"loss": {"min": 2, "max": 1}}}, "invalid_field", "above"),
        ({"gate": {"loss": {"max": 1, "by": 1}}}, "invalid_field", "no_worse_than"),
        ({"gate": {"val_f1": {"no_worse_than": "$BASE"}}}, "invalid_field", "no_worse_than"),
        ({"promote": "mdl_1"}, "invalid_field", "promote"),
        ({"promote": "a/b"}, "invalid_field", "promote"),
    ],
)
def test_a_gate_that_cannot_work_is_refused(api, labelled, fields, code, mention):
    assert_problem(api.submit("ipm_pa", labelled, **fields), 422, code, mention)


def test_a_missing_baseline_fails_unless_allowed(api, labelled, alias):
    rule = {"no_worse_than": alias}
    refused = required(api, "ipm_pa", labelled, gate={"val_f1": rule}, promote=alias)
    assert_problem(refused, 409, "gate_failed", alias, "if_missing")
    assert named(api, alias) is None
    gate = {"val_f1": rule | {"if_missing": "pass"}}
    job = required(api, "ipm_pa", labelled, gate=gate, promote=alias).json()
    assert (job["promoted"], named(api, alias)) == (True, job["model"])
    assert codes(job) == ["baseline_missing"]


def test_the_baseline_is_scored_on_the_candidates_rows(api, table, held, alias):
    """It has another algorithm, other columns and other held-out rows of its own."""
    old = api.train("mlp", table, target="y", features=NAMES[:5], promote=alias)
    expected = mean_squared_error(Y[200:], api.predict(old, dataset=held["id"])["predictions"])

    def attempt(alpha, **rule):
        gate = {"val_mse": {"no_worse_than": alias, **rule}}
        fields = {"target": "y", "validation": held["id"], "params": {"alpha": alpha}}
        return required(api, "lasso", table, gate=gate, promote=alias, **fields)

    worse = attempt(100)
    assert_problem(worse, 409, "gate_failed", alias)
    (check,) = worse.json()["job"]["gate"]["checks"]
    assert (check["baseline"], check["bound"]) == (old["model"], pytest.approx(expected))
    assert (named(api, alias), codes(worse.json()["job"])) == (old["model"], USELESS)

    gap = check["value"] - expected
    assert attempt(100, by=gap * 0.99).status_code == 409
    forgiven = attempt(100, by=gap * 1.01).json()
    assert named(api, alias) == forgiven["model"]
    assert attempt(0.01).json()["model"] == named(api, alias)


def test_a_baseline_with_other_classes_is_scored_by_label(api):
    (X, y), (X_held, y_held) = (classes(count=3, seed=seed) for seed in (0, 1))
    old = api.train("ipm_pa", api.upload(libsvm_text(X[y > 0], y[y > 0])))
    held = api.upload(libsvm_text(X_held, y_held))
    gate = {"val_accuracy": {"no_worse_than": old["model"], "by": 0.1}}
    job = api.train("ipm_pa", api.upload(libsvm_text(X, y)), validation=held["id"], gate=gate)
    expected = accuracy_score(y_held, api.predict(old, dataset=held["id"])["predictions"])
    (check,) = job["gate"]["checks"]
    assert (check["baseline_value"], check["bound"]) == pytest.approx((expected, expected - 0.1))


def test_with_other_classes_only_what_means_the_same_is_compared(api):
    def labelled_as(names, seed=0):
        X, y = classes(count=len(names), seed=seed)
        rows = [[*row, names[int(code)]] for row, code in zip(X.tolist(), y, strict=True)]
        return api.upload(csv_text([*(f"x{k}" for k in range(X.shape[1])), "y"], rows))

    def passing(old, new):
        fields = {"target": "y", "validation": labelled_as("ab", seed=1)["id"]}
        model = api.train("ipm_pa", labelled_as(old), **fields)["model"]
        rule = {"no_worse_than": model, "by": 1e9}
        gate = {f"val_{metric}": rule for metric in ("accuracy", "f1", "auc", "loss")}
        checks = api.train("ipm_pa", labelled_as(new), gate=gate, **fields)["gate"]["checks"]
        return " ".join(check["metric"][4:] for check in checks if check["passed"])

    assert passing("AB", "ab") == "accuracy f1 auc loss"
    assert passing("abc", "abcd") == "accuracy f1"
    assert passing("ab", "abc") == passing("abcd", "abc") == passing("aB", "ab") == "accuracy"


def test_a_loss_that_leaves_rows_out_passes_no_gate(api, labelled):
    held = api.upload(libsvm_text(*classes(count=3)))
    job = api.train("ipm_pa", labelled, validation=held["id"], gate={"val_loss": {"max": 1e9}})
    assert (job["gate"]["passed"], codes(job)) == (False, ["unknown_labels", "overfitted"])


def test_held_out_features_that_a_model_has_never_seen_give_a_warning(api, labelled):
    def flagged(no, yes, **options):
        return api.upload("flag,y\n" + f"{no},0\n{yes},4\n" * 20, name="a.csv", **options)

    def trained(dataset, held, **fields):
        return api.train("lasso", dataset, target="y", validation=held["id"], **fields)

    old = trained(flagged(False, True), flagged(0, 1))
    assert (old["metrics"]["val_r2"] > 0.99, codes(old)) == (True, [])
    assert codes(trained(flagged(False, True), flagged("false", "false"))) == USELESS
    percentages = flagged("5%", "9%", types="flag:category")
    assert "unseen_features" in codes(trained(percentages, flagged("5%", "9%")))
    gate = {"val_mse": {"no_worse_than": old["model"]}}
    (warning,) = trained(flagged("n", "j"), flagged("N", "J"), gate=gate)["warnings"]
    assert warning["detail"].startswith(f"{old['model']} has seen none")
    elsewhere = api.upload("0 900:1\n1 901:1")
    job = api.train("ipm_pa", labelled, validation=elsewhere["id"])
    assert codes(job) == ["unseen_features", *USELESS]


def test_a_baseline_that_may_have_seen_the_rows_gives_a_warning(api, table, held):
    old = api.train("lasso", table, target="y")
    fields = {"target": "y", "gate": {"val_r2": {"no_worse_than": old["model"]}}}
    same = api.train("lasso", table, validation=0.2, **fields)
    assert (same["gate"]["passed"], codes(same)) == (True, [])
    assert same["gate"]["checks"][0]["baseline_value"] == old["metrics"]["val_r2"]
    copy = api.upload(csv_text([*NAMES, "y"], np.c_[X, Y][:200]), name="copy.csv")
    for dataset, more in [
        (table, {"seed": 1}),
        (table, {"validation": 0.5}),
        (held, {}),
        (held, {"validation": copy["id"]}),
    ]:
        assert "baseline_may_have_seen_rows" in codes(api.train("lasso", dataset, **fields, **more))


def test_a_baseline_that_cannot_be_compared_fails(api, labelled, table):
    linear = api.train("ipm_pa", labelled)
    other_target = api.train("lasso", table, target="a")
    signed = api.upload(libsvm_text(classes()[0], 2 * classes()[1] - 1))
    other_kind = api.train("lasso", labelled)
    for old, algorithm, dataset, metric, fields, mention in [
        (linear, "lasso", table, "val_mse", {"target": "y"}, "another task"),
        (other_target, "lasso", table, "val_mse", {"target": "y"}, "predicts 'a'"),
        (other_kind, "lasso", table, "val_mse", {"target": "y"}, "trained on a matrix"),
        (linear, "ipm_pa", signed, "val_accuracy", {}, "has the labels"),
        (linear, "mlp", labelled, "val_loss", {}, "loss is another"),
    ]:
        gate = {metric: {"no_worse_than": old["model"], "by": 1e9, "if_missing": "pass"}}
        reply = required(api, algorithm, dataset, gate=gate, **fields)
        assert_problem(reply, 409, "gate_failed", mention)


def test_topic_models_are_compared_on_the_same_words(api):
    notes, fields = api.upload(themed_text(), name="notes.text"), {"validation": 0.2}
    old = api.train("lda", notes, params={"topics": 3, "sweeps": 20}, **fields)
    fields["gate"] = {"val_perplexity": {"no_worse_than": old["model"]}}
    worse = api.train("lda", notes, params={"topics": 1, "sweeps": 2}, **fields)
    assert worse["gate"]["checks"][0]["bound"] == old["metrics"]["val_perplexity"]
    assert (worse["gate"]["passed"], codes(worse)) == (False, USELESS)

    few = {"topics": 1, "sweeps": 2, "stop_words": [w for theme in THEMES for w in theme[1:]]}
    cheat = api.train("lda", notes, params=few, **fields)
    assert cheat["metrics"]["val_perplexity"] < old["metrics"]["val_perplexity"]
    assert not cheat["gate"]["passed"]
    foreign = api.upload(themed_text().replace(" ", " x"), name="other.text")
    assert "under half" in api.train("lda", foreign, **fields)["gate"]["checks"][0]["detail"]


def test_validating_on_the_training_file_gives_a_warning(api, labelled):
    job = api.train("ipm_pa", labelled, validation=labelled["id"])
    assert codes(job) == ["validation_is_training"]


@pytest.mark.parametrize("existed", [True, False])
def test_an_alias_that_moved_meanwhile_is_left(api, service, labelled, alias, existed):
    first, second = (api.train("ipm_pa", labelled)["model"] for _ in range(2))
    if existed:
        api.put(f"/aliases/{alias}", json={"model": first})
    gate = {"val_accuracy": {"no_worse_than": alias, "by": 1, "if_missing": "pass"}}
    job = api.start("ipm_pa", labelled, params=ENDLESS, time_limit=1.5, gate=gate, promote=alias)
    api.put(f"/aliases/{alias}", json={"model": second})
    api.delete(f"/models/{first}").raise_for_status()
    job = api.job(job, wait=60)
    assert (job["gate"]["passed"], job["promoted"], named(api, alias)) == (True, False, second)
    assert "alias_moved" in codes(job)


def test_an_alias_serves_for_its_model_and_keeps_it(api, labelled, alias):
    job, other = api.train("ipm_pa", labelled), api.train("ipm_pa", labelled, seed=1)
    made = api.put(f"/aliases/{alias}", json={"model": job["model"]}).json()
    assert (made["name"], made["model"]) == (alias, job["model"])
    assert api.get("/aliases").json()["items"][0] == made
    by_alias = {"model": alias}
    assert api.get(f"/models/{alias}").json() == api.get(f"/models/{job['model']}").json()
    assert api.get(f"/models/{alias}").json()["aliases"] == [alias]
    assert api.export(by_alias) == api.export(job)
    assert api.predict(by_alias, rows=[{"1": 1}]) == api.predict(job, rows=[{"1": 1}])
    for name in (alias, job["model"]):
        assert_problem(api.delete(f"/models/{name}"), 409, "model_in_use", alias)

    api.put(f"/aliases/{alias}", json={"model": other["model"]})
    assert api.predict(by_alias, rows=[{"1": 1}]) == api.predict(other, rows=[{"1": 1}])
    assert api.delete(f"/models/{job['model']}").status_code == 204
    gone = api.put(f"/aliases/{alias}", content=json.dumps({"model": job["model"]}))
    assert_problem(gone, 422, "model_not_found")
    assert_problem(api.put("/aliases/mdl_x", json=by_alias), 422, "invalid_field", "mdl_")
    assert api.delete(f"/aliases/{alias}").status_code == 204
    assert_problem(api.delete(f"/aliases/{alias}"), 404, "alias_not_found", "/aliases ")
    assert api.delete(f"/models/{other['model']}").status_code == 204
