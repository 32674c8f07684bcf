"""Labels and levels come back as they were written, however long, and gates compare them."""

import json

import pytest

from tests.support.samples import arrays_of
from tests.support.tables import lines

CLASSIFIERS = {"ipm_pa": {}, "mlp": {"hidden": [], "learning_rate": 0.1, "epochs": 30}}


def labelled(api, labels, **options):
    rows = [{"x": f"level {k}", "y": label} for k, label in enumerate(labels)] * 20
    return api.upload(lines(rows), format="jsonl", **options)


def assert_learnt(api, algorithm, dataset, labels):
    job = api.train(algorithm, dataset, target="y", params=CLASSIFIERS[algorithm])
    answer = api.predict(job, rows=[[f"level {k}"] for k in range(len(labels))])
    # By way of JSON, since True == 1.
    assert json.dumps(answer["predictions"]) == json.dumps(labels)
    assert json.dumps(answer["classes"]) == json.dumps(sorted(labels))
    return job


@pytest.mark.parametrize("algorithm", CLASSIFIERS)
@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ([True, False], {}),
        (["aa", "Aa", "AA", "NA"], {"types": "y:code"}),
        (["02", "01"], {}),
        (["1.1", "1.2", "1.10"], {"types": "y:category"}),
    ],
)
def test_labels_come_back_as_written(api, algorithm, labels, options):
    job = assert_learnt(api, algorithm, labelled(api, labels, **options), labels)
    assert json.dumps(api.summary(job)["confusion"]["labels"]) == json.dumps(sorted(labels))
    assert json.dumps(arrays_of(api.export(job))["classes"].tolist()) == json.dumps(sorted(labels))


def test_levels_that_differ_in_case_are_fitted_apart_as_codes(api):
    dataset = api.upload("g,y\n" + "AA,0\nAa,5\naa,10\n" * 2, format="csv", types="g:code")
    job = api.train("lasso", dataset, target="y", validation=0, params={"alpha": 1e-6})
    predictions = api.predict(job, rows=[["AA"], ["Aa"], ["aa"]])["predictions"]
    assert predictions == pytest.approx([0, 5, 10], abs=1e-3)


@pytest.mark.parametrize(
    ("old", "new"), [(["False", "True"], [False, True]), ([1, 2], ["01", "02"])]
)
def test_a_gate_compares_labels_that_were_read_otherwise(api, old, new):
    baseline = api.train("ipm_pa", labelled(api, old), target="y")
    gate = {name: {"no_worse_than": baseline["model"]} for name in ("val_f1", "val_auc")}
    job = api.train("ipm_pa", labelled(api, new, types="y:category"), target="y", gate=gate)
    assert job["gate"]["passed"], job["gate"]


@pytest.mark.parametrize("algorithm", CLASSIFIERS)
def test_long_labels_come_back_whole_from_a_small_model(api, algorithm):
    labels = ["a", "z" * 20_000 + "1", "z" * 20_000 + "2"]
    dataset = labelled(api, labels, types="y:category")
    job = assert_learnt(api, algorithm, dataset, labels)
    export = arrays_of(api.export(job))
    assert export["header"]["encoding"]["labels"] == labels
    assert len(set(export["classes"])) == 3
    assert export["classes"].nbytes + len(json.dumps(api.summary(job))) < 30_000
    gate = {"val_auc": {"no_worse_than": job["model"]}}
    stopping = {"early_stopping": {"patience": 2}}  # the best model goes into the snapshot
    assert api.train("ipm_pa", dataset, target="y", gate=gate, **stopping)["gate"]["passed"]


@pytest.mark.parametrize("algorithm", ["lasso", "ipm_pa"])
@pytest.mark.parametrize(
    ("column", "level"), [("g", "v" * 100_000), ("g" * 100_000, "v")], ids="ab"
)
def test_one_long_name_does_not_swell_a_model(api, algorithm, column, level):
    levels = [level, *(f"k{k}" for k in range(999))]
    text = f"{column},y\n" + "".join(f"{one},{int(one == level)}\n" for one in levels)
    options = {"types": "g:category"} if column == "g" else {}  # or the long level makes it text
    dataset = api.upload(text, format="csv", **options)
    params = {"alpha": 1e-6} if algorithm == "lasso" else {}
    job = api.train(algorithm, dataset, target="y", validation=0, params=params)
    assert len(export := api.export(job)) < 1_500_000
    assert len(json.dumps(api.summary(job))) < 100_000
    assert len(set(arrays_of(export)["feature_names"])) == 1000
    predictions = api.predict(job, rows=[[level], ["k1"]])["predictions"]
    assert predictions == pytest.approx([1, 0], abs=0.01)
