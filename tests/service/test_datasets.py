import gzip
import hashlib

import pytest

from tests.support.samples import assert_problem, classes, libsvm_text


def test_upload_describe_preview_and_delete(api, service):
    content = gzip.compress(b"1 0:0.1 70:2\n-1 5:1\n1\n")
    created = api.post("/datasets", files={"file": ("tiny.t.GZ", content)})
    assert created.status_code == 201
    dataset = created.json()
    assert dataset | {"id": 0, "created_at": 0} == dataset | {
        "id": 0,
        "created_at": 0,
        "name": "tiny.t.GZ",
        "kind": "matrix",
        "format": "libsvm",
        "sha256": hashlib.sha256(content).hexdigest(),
        "rows": 3,
        "features": 3,
        "max_feature_id": 70,
        "labels": {"distinct": 2, "counts": [{"label": -1, "rows": 1}, {"label": 1, "rows": 2}]},
    }
    path = created.headers["location"]
    assert api.get(path).json() == dataset
    assert api.get(f"{path}/preview?limit=1").json()["rows"] == [
        {"label": 1, "values": {"0": 0.1, "70": 2}}
    ]
    by_hash = f"/datasets?sha256={dataset['sha256']}"
    assert api.get(by_hash).json() == {"items": [dataset], "next": None}

    again = api.post("/datasets?name=tiny.t.GZ", content=content)
    assert (again.status_code, again.json()) == (200, dataset)

    assert api.delete(path).status_code == 204
    assert_problem(api.get(path), 404, "dataset_not_found")
    assert api.get(by_hash).json()["items"] == []
    assert not (service.data_dir / "datasets" / dataset["id"]).exists()


def test_a_list_has_only_the_fields_that_are_asked_for(api):
    older, newer = (api.upload(f"listed,y\n{k},2\n3,4\n") for k in (1, 2))
    first = api.get("/datasets?limit=1&fields=id, rows").json()
    assert first["items"] == [{"id": newer["id"], "rows": 2}]
    second = api.get(f"/datasets?limit=1&fields=columns&after={first['next']}").json()
    assert second["items"] == [{"columns": older["columns"]}]
    assert api.get("/datasets?limit=2").json()["items"] == [newer, older]
    assert_problem(api.get("/datasets?fields=id,colums"), 422, "unknown_field", "'columns'")


@pytest.mark.parametrize(
    ("content", "code", "mention"),
    [
        (b"1 1:1\n0 2:x\n", "malformed_file", "Line 2 of the file: the value in '2:x'"),
        (b"", "empty_file", "no rows"),
        (gzip.compress(b"1 1:1\n" * 99, mtime=0)[:-9], "damaged_archive", "cut short"),
        (bytes(range(128, 256)), "bad_encoding", "`encoding`"),
    ],
)
def test_a_bad_file_stores_nothing(api, service, content, code, mention):
    def stored():
        files = [*service.data_dir.glob("datasets/*"), *service.data_dir.glob("scratch/*")]
        return api.get("/datasets").json(), sorted(files)

    before = stored()
    assert_problem(api.post("/datasets", content=content), 422, code, mention)
    assert stored() == before


@pytest.mark.parametrize(
    ("arguments", "code", "mention"),
    [
        ({"params": {"fromat": "libsvm"}}, "unknown_field", "Did you mean 'format'"),
        ({"params": {"format": "sav"}}, "invalid_field", "libsvm"),
        ({"params": {"encoding": "hex"}}, "invalid_field", "not a text encoding"),
        ({"files": {"data": ("a", "1 1:1")}}, "invalid_part", "'data'"),
        ({"files": {"file": (None, "a9a")}}, "invalid_part", "file=@"),
        ({"files": [("file", ("a", "1 1:1")), ("file", ("b", "1 1:1"))]}, "invalid_part", "twice"),
        ({"headers": {"content-type": "multipart/form-data"}}, "invalid_part", "boundary"),
        (
            {"headers": {"content-type": "multipart/form-data; boundary=x"}, "content": "junk"},
            "invalid_part",
            "",
        ),
    ],
)
def test_a_bad_request_says_what_to_do(api, arguments, code, mention):
    assert_problem(api.post("/datasets", **arguments), 422, code, mention)


def test_a_dataset_stays_while_a_job_needs_it(api):
    training, validation = (api.upload(libsvm_text(*classes(seed=seed))) for seed in (11, 12))
    job = api.start("ipm_pa", training, validation=validation["id"], params={"epochs": 10**6})
    for dataset in (training, validation):
        assert_problem(api.delete(f"/datasets/{dataset['id']}"), 409, "dataset_in_use", job["id"])
    api.post(f"/jobs/{job['id']}/cancel")
    assert api.delete(f"/datasets/{validation['id']}").status_code == 204


def test_an_empty_encoding_is_refused(api):
    assert_problem(
        api.post("/datasets?encoding=", content="1 1:1"), 422, "invalid_field", "encoding"
    )
