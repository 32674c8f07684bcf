import numpy as np
import pytest

from tests.support.samples import assert_problem, libsvm_text
from tests.support.tables import npz

RANDOM = np.random.default_rng(0)
SIZES, KINDS = RANDOM.normal(size=200).round(3), RANDOM.choice(["4", "6", "rotary"], 200)
LABELS = np.where(SIZES + 2 * (KINDS == "rotary") > 0.5, "yes", "no")
TEXT = ",size,kind,Sold\n" + "".join(
    f"{row},{size},{kind},{label}\n"
    for row, (size, kind, label) in enumerate(zip(SIZES, KINDS, LABELS, strict=True))
)


@pytest.fixture(scope="module")
def table(api):
    return api.upload(TEXT)


@pytest.fixture(scope="module")
def job(api, table):
    return api.train("ipm_pa", table, target="sold")


def test_a_table_is_described_and_previewed(api, table):
    assert (table["kind"], table["format"], table["rows"]) == ("table", "csv", 200)
    assert [(c["name"], c["type"], c["missing"]) for c in table["columns"]] == [
        ("c1", "number", 0),
        ("size", "number", 0),
        ("kind", "category", 0),
        ("Sold", "category", 0),
    ]
    assert [warning["code"] for warning in table["warnings"]] == ["mixed_column", "index_column"]
    first = api.get(f"/datasets/{table['id']}/preview").json()["rows"][0]
    assert first["values"] == {"c1": 0, "size": SIZES[0], "kind": KINDS[0], "Sold": LABELS[0]}


def test_predict_matches_columns_by_name_and_agrees_with_the_export(api, job):
    assert job["metrics"]["val_accuracy"] > 0.9
    path = f"/models/{job['model']}"
    export = api.get(f"{path}/export?format=json").json()
    assert export["feature_names"] == ["size", "kind=4", "kind=6", "kind=rotary"]
    size = export["encoding"]["columns"][0]
    X = np.array([[2, 1, 0, 0], [size["fill"], 0, 0, 1], [-1, 0, 0, 0]])
    X[:, 0] = (X[:, 0] - size["shift"]) / size["scale"]
    expected = X @ export["coef"][0] + export["intercept"][0]
    rows = [{"kind": 4.0, "size": 2, "more": []}, {"kind": "Rotary", "size": None}, [-1, "12"]]
    file = "kind,more,size\n4,a,2\nRotary,b,\n12,c,-1\n"
    for request in ({"json": {"rows": rows}}, {"files": {"file": ("new.csv", file)}}):
        reply = api.post(f"{path}/predict", **request).json()
        assert reply["predictions"] == ["yes", "yes", "no"]
        np.testing.assert_allclose(np.array(reply["scores"])[:, 1], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("request_", "code", "mention"),
    [
        ({"json": {"rows": [{"size": 1}]}}, "missing_column", "'kind'"),
        ({"json": {"rows": [{"size": "big", "kind": 4}]}}, "invalid_row", "rows.0.size"),
        ({"files": {"file": ("a.csv", "size\n1\n")}}, "missing_column", "'kind'"),
        (
            {"files": {"file": ("a.csv", "size,kind\nbig,4\n")}},
            "malformed_file",
            "Line 2 of 'a.csv': 'big'",
        ),
        ({"files": {"file": ("a", "1 1:2\n")}}, "wrong_dataset_kind", "table"),
    ],
)
def test_predict_refuses_other_columns(api, job, request_, code, mention):
    assert_problem(api.post(f"/models/{job['model']}/predict", **request_), 422, code, mention)


@pytest.mark.parametrize(
    ("fields", "code", "mention"),
    [
        ({}, "missing_target", "size, kind, Sold"),
        ({"target": "Solt"}, "unknown_target", "Did you mean 'Sold'"),
        ({"target": "Sold", "features": ["sise"]}, "unknown_feature", "Did you mean 'size'"),
        ({"target": "Sold", "features": ["Sold"]}, "invalid_field", "is the target"),
    ],
)
def test_a_job_is_checked_against_the_columns(api, table, fields, code, mention):
    assert_problem(api.submit("ipm_pa", table, **fields), 422, code, mention)


def test_a_validation_table_is_matched_by_name(api, table):
    other = api.upload("Sold,kind,size\nYES,4,3\nno,6,-3\n,4,0\n")
    job = api.train("ipm_pa", table, target="Sold", validation=other["id"])
    assert job["metrics"]["val_accuracy"] == 1
    assert "missing_targets" in [warning["code"] for warning in job["warnings"]]
    lacking = api.upload("Sold,size\nyes,3\nno,-3\n")
    reply = api.submit("ipm_pa", table, target="Sold", validation=lacking["id"])
    assert_problem(reply, 422, "missing_column", "'kind'")


def test_a_dense_matrix_gives_the_model_of_its_libsvm_file(api, table):
    X = np.random.default_rng(1).integers(-3, 4, (100, 4)).astype(np.float32)
    y = np.where(X[:, 0] > X[:, 1], 1, -1)
    dense = api.upload(npz(X=X, y=y))
    assert (dense["features"], dense["nonzeros"]) == (4, None)
    jobs = [api.train("ipm_pa", data) for data in (dense, api.upload(libsvm_text(X, y, 0)))]
    ours, theirs = (api.predict(job, dataset=dense["id"]) for job in jobs)
    assert ours == theirs
    path = f"/models/{jobs[0]['model']}/predict"
    assert_problem(api.post(path, json={"dataset": table["id"]}), 422, "wrong_dataset_kind")
    assert_problem(api.post(path, files={"file": npz(X=X[:, :3])}), 422, "wrong_width")


@pytest.mark.parametrize(("name", "target"), [("ames.csv", "Central Air"), ("cars93.csv", "Type")])
def test_real_tables_train_and_predict_their_own_file(api, real, name, target):
    content = (real / "tables" / name).read_bytes()
    table = api.upload(content)
    job = api.train("ipm_pa", table, target=target)
    from_file = api.post(f"/models/{job['model']}/predict", files={"file": content}).json()
    assert len(from_file["predictions"]) == table["rows"]
    assert from_file == api.predict(job, dataset=table["id"])


@pytest.mark.parametrize(
    ("cells", "doubtful", "remedy", "clear"),
    [
        (
            [f"1.{n:03},5" for n in range(0, 900, 20)],
            "1.500",
            {"decimal": ","},
            1500,
        ),
        (
            [f"{month:02}.{day}.2025" for month in range(1, 10) for day in range(11, 16)],
            "02.10.2025",
            {"dates": "mdy"},
            "2025-02-10",
        ),
    ],
)
def test_a_short_file_to_predict_is_not_read_against_the_training_files_habit(
    api, cells, doubtful, remedy, clear
):
    text = "x;y\n" + "".join(f"{cell};{n}\n" for n, cell in enumerate(cells))
    job = api.train("lasso", api.upload(text, name="a.csv"), target="y")
    path, files = f"/models/{job['model']}/predict", {"file": ("b.csv", f"x\n{doubtful}\n")}
    assert_problem(api.post(path, files=files), 422, "malformed_file", doubtful, *remedy)
    assert api.post(path, files=files, params=remedy).json() == api.predict(job, rows=[[clear]])
    if "dates" in remedy:
        assert_problem(api.post(path, json={"rows": [[doubtful]]}), 422, "invalid_row")
