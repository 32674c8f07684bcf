"""`init` through the service: nightly jobs, their comparisons, and what is refused."""

import gzip

import numpy as np
import pytest

from fityard.evaluation.splits import split_rows
from fityard.features.selection import Selection
from tests.service.test_validation import NAMES, against, codes, lasso, upload, visits
from tests.support.samples import arrays_of, assert_problem, classes, csv_text, libsvm_text, npz
from tests.support.tables import read

SEEN = "init_may_have_seen_rows"


def shops(api, towns, labels, header="size,town,label"):
    rows = [f"{k % 7},{towns[k % len(towns)]},{labels[k % len(labels)]}\n" for k in range(120)]
    return api.upload(header + "\n" + "".join(rows), name=f"{towns}-{labels}.csv")


@pytest.fixture(scope="module")
def first(api):
    return api.train("mlp", shops(api, "abc", "jkm"), target="label", params={"hidden": [9]})


@pytest.mark.parametrize("name", ["ipm_pa", "mlp"])
@pytest.mark.parametrize(
    "fields", [{}, {"validation": {"folds": 2}}, {"validation": {"time": "size"}, "refit": True}]
)
def test_a_night_with_one_new_class_and_one_new_level_trains(api, name, fields):
    api.train(name, shops(api, "abc", "jkm"), target="label", promote="shops")
    tonight = shops(api, "d", "l", header="Size,Town,Label")
    job = api.train(name, tonight, init="shops", promote="shops", **fields)
    assert (job["target"], job["features"], job["init"]) == ("Label", ["Size", "Town"], "shops")
    assert {"new_features", "new_classes"} <= set(codes(job))
    assert api.predict(job, rows=[[1, "d"]])["classes"] == list("jklm")
    assert api.get("/models/shops").json()["init"] == job["init_model"] != job["model"]


@pytest.mark.parametrize("name", ["ipm_pa", "mlp"])
def test_a_night_without_a_class_keeps_the_positive_class_and_the_calibration(api, name):
    old = api.train(name, shops(api, "abcd", "jkkk"), target="label", threshold="best_f1")
    job = api.train(name, shops(api, "abcd", "j"), init=old["model"], threshold="best_f1")
    assert (old["positive"], job["positive"], "absent_classes" in codes(job)) == ("j", "j", True)
    before, after = (arrays_of(api.export(one)) for one in (old, job))
    for part in ("calibration_slope", "calibration_offsets", "threshold"):
        np.testing.assert_array_equal(after[part], before[part])


def test_a_matrix_with_one_label_keeps_the_shape_and_the_classes(api):
    X, y = classes(count=3)
    old = api.train("ipm_pa", api.upload(libsvm_text(X, y)), params={"degree": 2})
    job = api.train("ipm_pa", api.upload(libsvm_text(X[y == 1], y[y == 1])), init=old["model"])
    assert (job["params"]["degree"], api.summary(job)["classes"]) == (2, [0, 1, 2])
    dense = api.submit("ipm_pa", api.upload(npz(X=X, y=y)), init=old["model"])
    assert_problem(dense, 422, "cannot_warm_start", "reads 21 columns")


@pytest.mark.parametrize(
    ("fields", "code", "mention"),
    [
        ({"init": "nobody"}, "model_not_found", "without `init`"),
        ({"algorithm": "ipm_pa"}, "cannot_warm_start", "a model of mlp"),
        ({"params": {"hidden": [4]}}, "cannot_warm_start", "params.hidden"),
        ({"params": {"task": "regression"}}, "cannot_warm_start", "has 'classification'"),
        ({"target": "town"}, "cannot_warm_start", "predicts 'label'"),
        ({"features": ["size"]}, "cannot_warm_start", "also reads 'town'"),
        ({"validation": {"key": "town"}}, "cannot_warm_start", "validation.key"),
        ({"file": "size,city,label\n1,a,j\n"}, "missing_column", "'town'"),
        ({"file": "size,town,y\n1,a,j\n"}, "missing_column", "'label'"),
        ({"file": "size,town,label\nu,a,j\nv,a,j\nw,a,j\n"}, "cannot_warm_start", "a number in"),
        ({"file": "1 1:2\n0 2:1\n"}, "cannot_warm_start", "on a table"),
    ],
)
def test_refusals(api, first, fields, code, mention):
    body = {"algorithm": "mlp", "dataset": first["dataset"], "init": first["model"]} | fields
    if file := body.pop("file", None):
        body["dataset"] = api.upload(file)["id"]
    assert_problem(api.post("/jobs", json=body), 422, code, mention)


def test_what_the_model_has_may_be_stated(api, first):
    fields = {"params": {"hidden": [9], "task": "auto"}, "features": ["town", "size"]}
    job = api.train("mlp", {"id": first["dataset"]}, init=first["model"], target="label", **fields)
    assert (job["params"], job["features"]) == (first["params"], ["size", "town"])


def test_topics_of_counts_with_a_vocabulary_go_on_with_text(api):
    files = {"file": ("counts.ldac", "2 0:3 1:1\n2 1:2 2:2\n"), "vocabulary": "oak\nelm\nrain\n"}
    counts = api.post("/datasets", files=files).raise_for_status().json()
    old = api.train("lda", counts, params={"topics": 2, "sweeps": 5, "eta": 0.5})
    notes = api.upload("The oak and the fog\nFog and rain\n", name="notes.text")
    job = api.train("lda", notes, init=old["model"], params={"sweeps": 5})
    assert (job["params"]["topics"], job["params"]["eta"]) == (2, 0.5)
    assert arrays_of(api.export(job))["vocabulary"].tolist() == ["oak", "elm", "rain", "fog"]
    numbers = api.submit("lda", upload(api, 600), init=old["model"])
    assert_problem(numbers, 422, "cannot_warm_start", "reads text")


def test_sizes_count_the_features_that_only_the_model_has(api):
    wide = api.upload("".join(f"{k} {k + 1}:1 {k + 4200}:1\n" for k in range(4100)))
    old = api.train("lasso", wide, params={"alpha": 1.0})
    params = {"alpha": 1.0, "solver": "admm"}
    # With fewer rows, ADMM would take the wide form, which has no such limit.
    narrow = api.upload("1 1:1\n2 2:1\n" * 5200)
    reply = api.submit("lasso", narrow, params=params, init=old["model"])
    assert_problem(reply, 422, "too_many_features", "8200")
    few = api.train("lasso", api.upload("1 1:1\n2 2:1\n"), params=params, init=old["model"])
    assert few["init_model"] == old["model"]


def test_a_model_stays_until_the_job_that_starts_from_it_has_ended(api):
    dataset = shops(api, "abc", "jkm")
    model = api.train("ipm_pa", dataset, target="label")["model"]
    job = api.start("ipm_pa", dataset, init=model, params={"epochs": 10**6})
    assert_problem(api.delete(f"/models/{model}"), 409, "model_in_use", job["id"])
    api.post(f"/jobs/{job['id']}/cancel")
    api.delete(f"/models/{model}").raise_for_status()


@pytest.mark.parametrize("name", ["ipm_pa", "mlp"])
def test_a_resumed_job_keeps_the_model_that_its_alias_named(api, name):
    old = api.train(name, shops(api, "abc", "jkm"), target="label", promote="resumed")
    tonight = shops(api, "bcd", "kml")
    whole = api.train(name, tonight, init="resumed", params={"epochs": 5})
    part = api.train(name, tonight, init="resumed", params={"epochs": 2}, promote="resumed")
    longer = {"resume": part["id"], "params": {"epochs": 5}}
    job = api.train(name, tonight, **longer)
    assert (job["init_model"], api.export(job)) == (old["model"], api.export(whole))
    other = api.submit(name, tonight, init=whole["model"], **longer)
    assert_problem(other, 422, "cannot_resume", "init was")


def test_a_job_cannot_be_resumed_without_its_init(api):
    dataset = shops(api, "abc", "jkm")
    model = api.train("ipm_pa", dataset, target="label")["model"]
    job = api.train("ipm_pa", dataset, init=model)
    api.delete(f"/models/{model}").raise_for_status()
    reply = api.submit("ipm_pa", dataset, resume=job["id"], params={"epochs": 20})
    assert_problem(reply, 422, "cannot_resume", "is deleted")


def test_with_other_seeds_only_rows_that_no_ancestor_saw_are_compared(api):
    log, table = upload(api, 900), read(csv_text(NAMES, visits(900)), format="csv")
    held = [split_rows(table, Selection("regression", "y"), 0.5, s).held_out for s in range(3)]
    oldest = lasso(api, log, validation=0.5, seed=0)
    rival = lasso(api, log, validation=0.5, seed=2)
    parent = lasso(api, log, validation=0.5, seed=1, init=oldest["model"])
    api.delete(f"/models/{oldest['model']}").raise_for_status()
    job = lasso(api, log, validation=0.5, seed=2, init=parent["model"], gate=against(rival))
    new = visits(900)[sorted(set.intersection(*map(set, held)))]
    errors = api.predict(job, rows=new[:, 2:4].tolist())["predictions"] - new[:, 4]
    [check] = job["gate"]["checks"]
    assert check["value"] == pytest.approx(np.mean(errors**2))
    [warning] = [one for one in job["warnings"] if one["code"] == SEEN]
    assert f"has trained on {450 - len(new)} of the 450" in warning["detail"]


@pytest.mark.parametrize("role", ["key", "time"])
def test_three_nights_are_compared_on_all_their_held_out_rows(api, role):
    fields = {"validation": {role: "customer"}, "promote": f"by-{role}"}
    gate = {"val_mse": {"no_worse_than": f"by-{role}", "by": "20%"}}
    lasso(api, upload(api, 600), **fields)
    for rows in (900, 1200, 1500):
        job = lasso(api, upload(api, rows), init=f"by-{role}", gate=gate, **fields)
        [check] = job["gate"]["checks"]
        assert (job["promoted"], check["value"], codes(job)) == (
            True,
            job["metrics"]["val_mse"],
            [],
        )
    remembered = api.get(f"/models/{job['model']}").json()["earlier_training"]
    assert len(remembered) == 1


def test_an_ancestors_refit_still_counts_two_nights_later(api):
    rule = {"key": "customer"}
    job = lasso(api, upload(api, 900), validation=rule, refit=True)
    job = lasso(api, upload(api, 930), validation=rule, init=job["model"])
    job = lasso(api, upload(api, 960), validation=rule, init=job["model"], gate=against(job))
    [check] = job["gate"]["checks"]
    assert (check["passed"], SEEN in codes(job)) == (False, True)
    assert "a comparison needs 30 others" in check["detail"]


def test_a_random_split_of_another_file_warns_and_a_validation_file_does_not(api):
    old = lasso(api, upload(api, 600))
    assert SEEN in codes(lasso(api, upload(api, 900), init=old["model"]))
    apart = api.upload(csv_text(NAMES, visits(1500)[1200:]))["id"]
    assert codes(lasso(api, upload(api, 900), init=old["model"], validation=apart)) == []


def test_numbers_in_another_unit_give_a_warning(api):
    old, cents = lasso(api, upload(api, 600)), visits(600) * [1, 1, 100, 1, 1]
    job = lasso(api, api.upload(csv_text(NAMES, cents)), init=old["model"], validation=0)
    assert codes(job) == ["out_of_range"]


def halves(api, path, rows):
    lines = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
    parts = lines[:rows], lines[rows : 2 * rows], lines[2 * rows :]
    return [api.upload(b"".join(part), name=path.stem) for part in parts]


@pytest.mark.parametrize("name", ["ipm_pa", "mlp"])
def test_on_a9a_going_on_beats_the_second_part_alone(api, real, name):
    before, now, rest = halves(api, real / "libsvm/a9a.gz", 3000)
    fields = {"params": {"epochs": 2}, "validation": rest["id"]}
    warm = api.train(name, now, init=api.train(name, before, **fields)["model"], **fields)
    cold = api.train(name, now, **fields)
    assert warm["metrics"]["val_auc"] > cold["metrics"]["val_auc"]
    assert warm["metrics"]["val_loss"] < cold["metrics"]["val_loss"]


def test_on_the_ap_corpus_topics_stay_and_beat_those_of_the_second_part_alone(api, real):
    before, now, rest = halves(api, real / "text/ap.dat.gz", 1000)
    fields = {"params": {"sweeps": 30}, "validation": rest["id"]}
    old, cold = (api.train("lda", part, **fields) for part in (before, now))
    gate = {"val_perplexity": {"no_worse_than": cold["model"]}}
    warm = api.train("lda", now, init=old["model"], gate=gate, **fields)
    assert warm["gate"]["passed"]
    theirs, ours = (arrays_of(api.export(job)) for job in (old, warm))
    shared = ours["topic_word"][:, np.isin(ours["feature_ids"], theirs["feature_ids"])]
    nearest = (np.sqrt(shared) @ np.sqrt(theirs["topic_word"]).T).argmax(axis=1)
    assert nearest.tolist() == list(range(20))
