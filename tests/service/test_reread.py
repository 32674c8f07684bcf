"""`read_as`, the route `reread`, and the options for reading on their way from each client."""

import json
import tarfile
from hashlib import sha256
from secrets import token_hex

import pytest

from fityard import Client, ServiceError
from tests.support.commands import fityard
from tests.support.processes import Serve
from tests.support.relay import Relay
from tests.support.samples import assert_problem, classes, libsvm_text
from tests.support.stores import STORES


@pytest.fixture
def text():
    return f"Survey {token_hex(4)}\nregion;area\nname;m2\nNA;1,5\nEU;2,25\nAS;4\nend\n"


def cells(api, dataset, column):
    rows = api.get(f"/datasets/{dataset['id']}/preview").json()["rows"]
    return [row["values"][column] for row in rows]


def test_read_as_has_what_was_given_and_what_was_detected(api, text):
    given = {"name": "a.csv", "skip_rows": 1, "drop_lines": "3", "skip_footer": 1, "missing": ""}
    dataset = api.post("/datasets", params=given, files={"file": text}).json()
    assert (dataset["options"], cells(api, dataset, "region")) == (given, ["NA", "EU", "AS"])
    detected = {"format": "csv", "encoding": "utf-8", "delimiter": ";", "header": True}
    assert dataset["read_as"] | {"name": "a.csv"} == given | detected | {"decimal": ","}
    again = api.post("/datasets", params=dataset["read_as"], content=text).json()
    assert (again["columns"], again["read_as"]) == (dataset["columns"], dataset["read_as"])
    twice = api.post("/datasets?missing=a&missing=b", content=text)
    assert_problem(twice, 422, "invalid_field", "twice")


def test_reread_adds_to_the_options_and_leaves_the_first_dataset(api, text):
    given = {"name": "a.csv", "skip_rows": 1, "drop_lines": "3", "skip_footer": 1}
    first = api.post("/datasets", params=given, content=text).json()
    path = f"/datasets/{first['id']}/reread"
    reply = api.post(f"{path}?missing=")
    second = reply.json()
    assert (reply.status_code, reply.headers["location"]) == (201, f"/datasets/{second['id']}")
    assert (second["options"], second["sha256"]) == (given | {"missing": ""}, first["sha256"])
    assert [cells(api, d, "region")[0] for d in (first, second)] == [None, "NA"]

    for query, same in ("?missing=", second), ("", first):
        reply = api.post(path + query)
        assert (reply.status_code, reply.json()["id"]) == (200, same["id"])
    assert api.post(f"{path}?format=text").json()["rows"] == 7
    assert_problem(api.post(f"{path}?reset=true"), 422, "malformed_file", "'a.csv'")
    assert_problem(api.post(path, json={"missing": ""}), 422, "invalid_field", "query")

    api.delete(f"/datasets/{first['id']}").raise_for_status()
    assert_problem(api.post(path), 404, "dataset_not_found")
    assert api.post(f"/datasets/{second['id']}/reread?types=area:category").status_code == 201


def test_reread_keeps_the_vocabulary(service):
    with Client(service.url) as client:
        first = client.upload(
            b"2 0:1 1:2\n1 1:3\n", format="ldac", vocabulary=token_hex(4).encode() + b"\nelm\n"
        )
        second = client.reread(first, format="libsvm")
    assert (second.format, second.vocabulary) == ("libsvm", True)
    assert second.vocabulary_sha256 == first.vocabulary_sha256


def test_the_client_sends_a_file_only_for_options_that_are_new(service, text):
    content = text.replace("AS;4\n", "AS;4\n" * 5000).encode()
    options = {"format": "csv", "skip_rows": 1, "drop_lines": 3, "skip_footer": 1}
    with Relay(service.url) as relay, Client(relay.url) as client:
        usual, none = (
            client.upload(content, **options),
            client.upload(content, missing=[], **options),
        )
        assert [d.columns[0].missing for d in (usual, none)] == [1, 0]
        relay.sent = 0
        assert client.upload(content, missing="", **options | {"drop_lines": [3]}).id == none.id
        assert client.upload(content, **options).id == usual.id
        assert relay.sent < len(content) / 10


def test_the_client_gets_an_answer_for_an_empty_row_of_the_training_file(service, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x,y\n1,2\n,\n2,4\n3,6\n")
    with Client(service.url) as client:
        job = client.train("lasso", path, target="y", params={"alpha": 0.01}, validation=0)
        assert len(client.predict(job, path).predictions) == 4


def test_the_commands_pass_the_options(service, text):
    flags = "--format", "csv", "--skip-rows", 1, "--drop-lines", 3, "--drop-lines", 5
    first = fityard(
        "datasets", "upload", "-", *flags, "--skip-footer", 1, stdin=text, url=service.url
    )
    result = fityard(
        "datasets", "reread", first.stdout.strip(), "--missing", "", "--json", url=service.url
    )
    dataset = json.loads(result.stdout)
    assert (dataset["rows"], dataset["options"]["missing"]) == (2, "")


def test_a_file_of_over_256_mib_is_not_kept(api, service):
    comments = (b"#" * 1023 + b"\n" for _ in range(256 << 10))
    dataset = api.upload(b"".join([b"1 1:1\n", *comments]), format="libsvm")
    reply = api.post(f"/datasets/{dataset['id']}/reread")
    assert_problem(reply, 409, "source_not_kept", "over 256 MiB", "Upload it again")
    assert not (service.data_dir / "datasets" / dataset["id"] / "source.bin").exists()


def test_an_old_dataset_is_reread_once_it_is_uploaded_again_and_also_after_a_restore(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    content = libsvm_text(*classes(rows=40, features=5)).encode()  # one of that store's files
    with tarfile.open(STORES / "0.2.0.tar.xz") as archive:
        archive.extractall(old, filter="data")
    with Serve(old) as serve, Client(serve.url) as client:
        dataset = next(d for d in client.datasets() if d.sha256 == sha256(content).hexdigest())
        assert dataset.read_as is None
        with pytest.raises(ServiceError, match=r"earlier release.*Upload it again") as caught:
            client.reread(dataset)
        assert (caught.value.code, caught.value.status) == ("source_not_kept", 409)
        assert serve.api.upload(content)["id"] == dataset.id
        fityard("backup", tmp_path / "backup.zip", data_dir=serve.data_dir)
    fityard("restore", tmp_path / "backup.zip", "--data-dir", new / "data")
    with Serve(new) as serve, Client(serve.url) as client:
        fresh = client.reread(dataset)
        assert (fresh.id != dataset.id, fresh.rows) == (True, dataset.rows)
        assert fresh.read_as["format"] == "libsvm"
