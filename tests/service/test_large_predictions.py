"""Answers that take several slabs and wait in a file."""

import csv
import io
import json
import zipfile

import numpy as np
import pytest

from tests.support.samples import (
    arrays_of,
    assert_problem,
    classes,
    csv_text,
    libsvm_text,
    npz,
    themed_text,
)

ROWS = 150_000


@pytest.fixture(scope="module")
def X():
    return np.random.default_rng(0).normal(size=(ROWS, 16)).round(2)


@pytest.mark.parametrize("form", ["table", "dense", "sparse"])
def test_every_row_gets_the_answer_of_the_export(api, X, form):
    y, names = (X[:, 0] > X[:, 1]).astype(int), [f"x{k}" for k in range(16)]
    files = {
        "table": lambda n: (csv_text([*names, "y"], np.c_[X[:n], y[:n]]), "rows.csv"),
        "dense": lambda n: (npz(X=X[:n], y=y[:n]), "rows.npz"),
        "sparse": lambda n: (libsvm_text(X[:n], y[:n]), "rows.svm"),
    }
    few, every = (api.upload(text, name=name) for text, name in map(files[form], (200, ROWS)))
    fields = {"target": "y", "params": {"standardize": False}} if form == "table" else {}
    job = api.train("ipm_pa", few, **fields)
    export = arrays_of(api.export(job))
    expected = X @ export["coef"][0] + export["intercept"]

    answer = api.predict(job, dataset=every["id"])
    np.testing.assert_allclose(np.array(answer["scores"])[:, 1], expected, atol=1e-4)
    assert (len(answer["predictions"]), answer["classes"], answer["warnings"]) == (ROWS, [0, 1], [])
    path, headers = f"/models/{job['model']}/predict", {"Accept": "text/csv"}
    reply = api.post(path, json={"dataset": every["id"]}, headers=headers)
    header, *rows = csv.reader(io.StringIO(reply.text))
    assert header == ["prediction", "score_0", "score_1", "probability_0", "probability_1"]
    assert [int(row[0]) for row in rows] == answer["predictions"]


def test_a_fault_in_a_late_slab_is_refused_with_its_row(api):
    X, y = classes(features=2, density=1)
    job = api.train("lasso", api.upload(npz(X=X, y=X @ [50.0, 50.0] + y), name="a.npz"))
    rows = np.zeros((100_000, 2))
    rows[99_998] = 1.7e308
    reply = api.post(f"/models/{job['model']}/predict", files={"file": ("b.npz", npz(X=rows))})
    assert_problem(reply, 422, "invalid_row", "row 99999 ")


def test_warnings_reach_a_caller_who_asks_for_csv(api):
    job = api.train("lasso", api.upload("größe,y\n" + "s,1\nm,2\nl,3\n" * 9), target="y")
    path, body = f"/models/{job['model']}/predict", {"rows": [["x\r\nl"]]}
    reply = api.post(path, json=body, headers={"Accept": "text/csv"})
    (warning,) = json.loads(reply.headers["x-fityard-warnings"])
    assert [warning] == api.post(path, json=body).json()["warnings"]


def test_topics_are_predicted_without_reading_those_of_the_training_documents(service, api):
    job = api.train("lda", api.upload(themed_text(), name="a.text"), params={"sweeps": 3})
    assert (
        len(api.get(f"/models/{job['model']}/export?format=json").json()["document_topic"]) == 150
    )
    with (
        zipfile.ZipFile(io.BytesIO(api.export(job))) as whole,
        zipfile.ZipFile(service.data_dir / "models" / f"{job['model']}.npz", "w") as spoilt,
    ):
        for name in whole.namelist():
            content = whole.read(name)
            spoilt.writestr(name, content[:200] if name == "document_topic.npy" else content)
    assert sum(api.predict(job, rows=["rain"])["predictions"][0]) == pytest.approx(1)
    api.delete(f"/models/{job['model']}").raise_for_status()


def test_a_long_json_body_is_read_as_a_short_one(api):
    job = api.train("ipm_pa", api.upload("1 1:1 4:2\n-1 2:1"))
    path, padding = f"/models/{job['model']}/predict", " " * (5 << 20)
    for rows in ('{"1": 0.1, "2": -3}', '{"1": NaN}', '{"1": 1e999}', '"\\ud800"', "[" * 5000, "{"):
        short, long = (
            api.post(path, content=f'{{"rows": [{rows}]}}{end}') for end in ("", padding)
        )
        assert (long.status_code, long.json()) == (short.status_code, short.json())
