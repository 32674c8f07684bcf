"""ONNX graphs under onnxruntime against the predict route, on tables as people keep them."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.onnx_graphs import (
    assert_answers_alike,
    check_graph,
    export_reply,
    exported,
    feed_of,
    metadata_of,
    run,
    session_of,
)
from tests.support.samples import assert_problem, classes, libsvm_text, npz

# Both sides compute in doubles, so they are far closer than the 1e-5 that is promised.
CLOSE = 1e-9
TOWNS = ["Oslo", "OSLO", " oslo ", "oSLo", "New York", "new  york", "Málaga", "MÁLAGA", "Straße"]
TOWNS += ["STRASSE", "Oslo\t", "東京", "NA", "?"]
TYPES = "town:category,grade:category,tag:code,paid:category"
PARTS = {"when": {"parts": ["days", "month", "weekday", "hour", "day_of_year"]}}
FEATURES = ["size", "town", "when", "grade", "tag", "blank", "paid", "steps", "constant"]


def messy_rows(seed, count=500):
    """Rows with gaps, several spellings, dates on both sides of 1970, and targets of each kind."""
    random = np.random.default_rng(seed)

    def some(values):
        return [None if random.random() < 0.08 else value for value in values]

    size, town = random.normal(50, 20, count).round(2), random.integers(len(TOWNS), size=count)
    hours = random.integers(-40_000, 40_000, count)
    when = pd.to_datetime(hours, unit="h")
    steps = random.integers(0, 3, count)
    signal = np.abs(size - 50) / 10 * (1 + steps) + (town < 4) * size / 10 + (when.day_of_week > 4)
    signal = np.asarray(signal + hours / 20_000 + random.normal(0, 0.3, count))
    rank = signal.argsort().argsort() / count
    columns = {
        "size": some(size.tolist()),
        "town": some(np.array(TOWNS)[town].tolist()),
        "when": some(when.strftime("%Y-%m-%dT%H:%M:%S")),
        "grade": some(random.choice(["1", "02", "3.5", "-99"], count).tolist()),
        "tag": some(random.choice(["a", "A", "NA", "01", "1"], count).tolist()),
        "blank": [None] * count,
        "paid": random.choice(["yes", "no", "Yes"], count).tolist(),
        "steps": steps.tolist(),
        "constant": [7] * count,
        "exposure": random.uniform(-0.5, 0.5, count).round(2).tolist(),
        "amount": signal.tolist(),
        "claims": random.poisson(1 + 4 * rank).tolist(),
        "churn": np.where(rank > 0.7, "gone", "stayed").tolist(),
        "band": np.array(["low", "mid", "high"])[(3 * rank).astype(int)].tolist(),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def csv_of(rows):
    return pd.DataFrame(rows).to_csv(index=False)


def strange_rows(row):
    """Values that training did not have."""
    changes = [
        dict.fromkeys(row),
        {"town": "Bergen", "grade": "7", "tag": "na", "paid": "maybe", "blank": 3.0},
        {"town": "  NEW YORK   ", "grade": "1.0", "tag": " a ", "paid": "TRUE"},
        {"town": "Ma\u0301laga", "grade": "2", "tag": "1.0", "paid": "0"},
        {"town": "   ", "grade": "null", "paid": "N"},
        {"size": 400, "steps": -3, "when": "1990-02-28T23:59:59", "constant": 8},
        {"size": -99, "steps": 0.5, "when": "1900-03-01T00:00:00", "constant": 0},
    ]
    return [row | change for change in changes]


JOBS = [
    ("gam", "amount", {"params": {"pairs": 6}}),
    ("gam", "claims", {"params": {"family": "poisson", "offset": "exposure", "alpha": 1.0}}),
    ("gam", "churn", {"params": {"alpha": 1.0}, "threshold": "best_f1"}),
    ("gam", "band", {"params": {"alpha": 1.0, "knots": 5}, "positive": "mid", "threshold": 0.2}),
    ("lasso", "amount", {"params": {"alpha": 0.001, "offset": "exposure"}}),
    ("lasso", "claims", {"params": {"alpha": 0.001, "family": "poisson", "offset": "exposure"}}),
    ("lasso", "churn", {"params": {"alpha": 0.001, "offset": "exposure"}, "threshold": 0.8}),
    ("lasso", "band", {"params": {"alpha": 0.003}, "positive": "high", "threshold": 0.9}),
    ("generalized_lasso", "amount", {"params": {"alpha": 0.01, "standardize": True}}),
    ("ipm_pa", "churn", {"threshold": "best_f1"}),
    ("ipm_pa", "band", {"params": {"degree": 2}}),
    ("ipm_pa", "churn", {"params": {"degree": 2, "normalize": True}}),
    ("ipm_pa", "band", {"params": {"normalize": True, "standardize": False}}),
    ("mlp", "band", {"params": {"epochs": 5, "hidden": [16, 8]}, "class_weight": "balanced"}),
    ("mlp", "churn", {"params": {"epochs": 5, "hidden": []}, "threshold": 0.3}),
    ("mlp", ["amount", "claims"], {"params": {"epochs": 5, "hidden": [8]}}),
]


@pytest.mark.parametrize("seed", range(len(JOBS)), ids=lambda seed: f"{JOBS[seed][:2]}")
def test_a_messy_table_is_answered_as_the_route_does(api, seed):
    algorithm, target, fields = JOBS[seed]
    rows = messy_rows(seed)
    markers = {"missing": "-99,?"} if seed % 2 else {}
    dataset = api.upload(csv_of(rows), name="messy.csv", types=TYPES, **markers)
    job = api.train(algorithm, dataset, target=target, features=FEATURES, encode=PARTS, **fields)
    session = check_graph(api, job, rows + strange_rows(rows[0]), CLOSE)
    # The stored rows have come through the file's reader, and not that of JSON.
    stored = api.predict(job, dataset=dataset["id"])
    assert_answers_alike(session, feed_of(session, rows), stored, CLOSE)
    check_graph(api, job, strange_rows(rows[0])[:1], CLOSE)
    assert len(run(session, feed_of(session, []))["prediction"]) == 0
    assert exported(api, job) == exported(api, job)


@pytest.mark.parametrize("algorithm", ["gam", "ipm_pa", "lasso", "mlp"])
@pytest.mark.parametrize("features", [["town", "tag"], ["size"], ["constant", "blank"]], ids=str)
def test_a_table_of_one_kind_of_column(api, algorithm, features):
    rows = messy_rows(0, 200)
    dataset = api.upload(csv_of(rows), name="messy.csv", types=TYPES)
    params = {"ipm_pa": {"degree": 2, "normalize": True}, "lasso": {"alpha": 0.01}}
    fields = {"features": features, "params": params.get(algorithm, {}), "threshold": "best_f1"}
    job = api.train(algorithm, dataset, target="churn", **fields)
    check_graph(api, job, rows + strange_rows(rows[0]), CLOSE)


@pytest.mark.parametrize(
    "labels",
    [[-1, 1], [0.5, 1.5], [False, True], ["01", "1.10"], ["b", "ä" * 2000]],
    ids=lambda pair: str(pair[0]),
)
def test_labels_keep_their_type(api, labels):
    rows = [{"x": k % 7 + k / 100, "y": labels[k % 7 > 3]} for k in range(80)]
    types = {"types": "y:category"} if isinstance(labels[0], str) else {}
    dataset = api.upload("\n".join(map(json.dumps, rows)), name="labels.jsonl", **types)
    session = check_graph(api, api.train("ipm_pa", dataset, target="y"), rows)
    assert metadata_of(session)["classes"] == labels


def test_pooled_levels_and_hashed_pairs(api):
    random = np.random.default_rng(0)
    cells = random.integers(1300, size=(4000, 3))
    rows = [
        {"a": f"a{a}", "x": k % 5, "b": f"b{b}", "c": f"c{c}", "z": k % 3, "y": (a + b) % 2}
        for k, (a, b, c) in enumerate(cells.tolist())
    ]
    dataset = api.upload(csv_of(rows), name="many.csv", types="a:category,b:code,c:category")
    rows = [*rows[:300], rows[0] | {"a": "new", "b": None, "c": "NA"}]
    job = api.train("ipm_pa", dataset, target="y", params={"degree": 2, "epochs": 1})
    assert api.summary(job)["features"] == 3 * 1001 + 2
    check_graph(api, job, rows, CLOSE)
    check_graph(api, api.train("gam", dataset, target="y", params={"alpha": 1.0}), rows, CLOSE)


def test_words_that_a_typed_file_kept_are_levels(api):
    rows = [{"land": ["NA", "NO", None][k % 3], "y": k % 3 + k / 100} for k in range(90)]
    dataset = api.upload("\n".join(map(json.dumps, rows)), name="lands.jsonl")
    check_graph(api, api.train("lasso", dataset, target="y", params={"alpha": 1e-4}), rows, CLOSE)


def test_spellings_that_a_warm_start_met_are_known(api):
    def rows_of(*towns):
        return [{"town": towns[k % 3], "y": k % 3 + k / 1000} for k in range(90)]

    first, second = rows_of("Oslo", "Rome", "Bern"), rows_of("oSLo", "RoMe", "Riga")
    second += [{"town": "rIGA", "y": 2}]
    fields = {"target": "y", "params": {"epochs": 3}}
    job = api.train("mlp", api.upload(csv_of(first), name="first.csv"), **fields)
    job = api.train("mlp", api.upload(csv_of(second), name="next.csv"), init=job["model"], **fields)
    rows = [{"town": row["town"]} for row in first + second]
    check_graph(api, job, rows, CLOSE)


@pytest.mark.parametrize(
    ("name", "kind", "reason"),
    [
        ("note", "text", "It reads text ('note')"),
        ("prediction", "category", "'prediction' has the name of an output"),
        ("probabilities", "category", "'probabilities' has the name of an output"),
    ],
)
def test_a_column_that_no_graph_can_have_is_refused(api, name, kind, reason):
    rows = [{name: ["red oak", "old elm"][k % 2], "x": k, "y": k % 2} for k in range(60)]
    dataset = api.upload(csv_of(rows), name="trees.csv", types=f"{name}:{kind}")
    reply = export_reply(api, api.train("ipm_pa", dataset, target="y"))
    assert_problem(reply, 422, "cannot_export", reason)
    check_graph(api, api.train("ipm_pa", dataset, target="y", exclude=[name]), [{"x": 3}])


@pytest.mark.parametrize("algorithm", ["gam", "ipm_pa", "lasso", "mlp"])
def test_a_matrix_is_one_input(api, algorithm):
    X, y = classes(200, 6, count=3)
    params = {"ipm_pa": {"degree": 2}, "mlp": {"epochs": 2}}.get(algorithm, {"alpha": 0.01})
    for name, content in [("m.npz", npz(X=X, y=y)), ("m.svm", libsvm_text(X, y, first_id=5))]:
        job = api.train(algorithm, api.upload(content, name=name), params=params)
        session = check_graph(api, job, X.tolist(), CLOSE)
        assert [(i.name, i.shape) for i in session.get_inputs()] == [("X", ["rows", 6])]


def test_a_gam_of_a_wide_sparse_matrix(api):
    X, y = classes(300, 1500, density=0.01)
    job = api.train("gam", api.upload(libsvm_text(X, y), name="wide.svm"), params={"alpha": 1.0})
    rows = [{str(j + 1): row[j] for j in np.flatnonzero(row)} for row in X[:50]]
    check_graph(api, job, rows, CLOSE)


@pytest.mark.parametrize("algorithm", ["gam", "lasso", "mlp"])
def test_the_houses_of_ames(api, real, algorithm):
    path = real / "tables" / "ames.csv"
    dataset = api.upload(path)
    params = {"gam": {"alpha": 1.0}, "lasso": {"alpha": 100.0}, "mlp": {"epochs": 2}}[algorithm]
    job = api.train(algorithm, dataset, target=dataset["columns"][-1]["name"], params=params)
    session = session_of(exported(api, job))
    cells, feed = pd.read_csv(path, dtype=str, keep_default_na=False), {}
    for declared in session.get_inputs():
        column = cells[declared.name]
        if declared.type == "tensor(double)":
            column = pd.to_numeric(column, errors="coerce").astype(float)
        feed[declared.name] = column.to_numpy().reshape(-1, 1)
    assert_answers_alike(session, feed, api.predict(job, dataset=dataset["id"]), CLOSE)
