"""A service whose API and workers share only Redis and a bucket."""

import io
import json
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fityard import Client
from fityard.algorithms.registry import ALGORITHMS
from fityard.local.redis_server import running_url
from fityard.maintenance import janitor
from fityard.settings import Settings
from fityard.store.store import Store
from tests.support.apart import APART
from tests.support.commands import fityard
from tests.support.processes import Serve, until
from tests.support.s3_server import BUCKET
from tests.support.samples import assert_problem, classes, libsvm_text
from tests.support.stores import fill, views

LAKE = f"s3://{BUCKET}/lake"


class Files(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.asked.append(self.path)


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    (folder / "open" / "folder").mkdir(parents=True)
    for path in ("open/a b.csv", "closed.csv"):
        (folder / path).write_text("x,y\n1,2\n3,4\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder)) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def url(s3):
    return s3.new_url()


@pytest.fixture(scope="module")
def serve(tmp_path_factory, url, web):
    settings = {"store_url": url, "store_timeout_seconds": 4, "tidy_seconds": 0.5}
    settings |= {"import_prefixes": f"{LAKE}/, {web.url}/open", "max_upload_bytes": "20MB"}
    folder = tmp_path_factory.mktemp("apart")
    with Serve(folder, "--workers", "2", program=APART, lease_seconds=2, **settings) as serve:
        yield serve
    assert "Traceback" not in serve.log, serve.log


def cached(serve, name):
    return list(serve.folder.glob(f"machine*/cache/entries/*{name}*"))


def test_every_algorithm_trains_and_an_install_moves_between_bucket_and_folder(
    serve, s3, url, tmp_path
):
    api, jobs = serve.api, fill(serve.api)
    before = views(api, jobs)
    assert not list(serve.folder.glob("*/datasets"))
    assert f"datasets/{jobs[0]['dataset']}/manifest.json" in s3.keys(url)
    fityard("backup", tmp_path / "a.zip", data_dir=serve.data_dir, store_url=url)
    fityard("restore", tmp_path / "a.zip", data_dir=tmp_path / "folder")
    refusal = fityard(
        "backup", tmp_path / "b.zip", data_dir=tmp_path / "folder", store_url=url, status=2
    )
    assert "would hide" in refusal.stderr
    fityard("backup", tmp_path / "b.zip", data_dir=tmp_path / "folder")
    second = s3.new_url()
    moved = fityard("restore", tmp_path / "b.zip", data_dir=tmp_path / "data", store_url=second)
    assert f"model {len(ALGORITHMS)}" in moved.stdout
    with Serve(tmp_path, program=APART, store_url=second) as restored:
        assert views(restored.api, jobs) == before
        body = {"algorithm": "ipm_pa", "resume": jobs[0]["id"], "params": {"epochs": 11}}
        assert restored.api.post("/jobs?require=pass", json=body).status_code == 200


def test_large_models_and_outputs_lie_in_the_bucket_and_go_with_their_records(serve, s3, url):
    with Client(serve.url) as client:
        dataset = client.upload(libsvm_text(*classes(seed=3)).encode())
        large = client.train("mlp", dataset, params={"hidden": [1100, 1100], "epochs": 1})
        small = client.train("ipm_pa", dataset)
        batch = client.predict_job(large, dataset)
        client.download_output(batch, output := io.BytesIO(), format="parquet")
        predictions = pq.read_table(output)["prediction"].to_pylist()
        assert predictions == client.predict(large, dataset).predictions
        assert client.reread(dataset, name="again.svm").rows == dataset.rows
        assert client.import_model(client.export(large)).imported_from == large.model
        names = dataset.id, large.model, large.id, batch.id
        stored = " ".join(s3.keys(url))
        assert all(name in stored for name in names) and small.model not in stored
        assert len(cached(serve, dataset.id)) > 1
        for job in (large, batch):
            client.delete_job(job)
        client.delete_model(large.model)
        client.delete_dataset(dataset)
    assert not any(name in " ".join(s3.keys(url)) for name in names)
    until(lambda: not any(cached(serve, name) for name in names), what="the caches to be tidied")


def test_the_janitor_removes_only_old_orphans(serve, s3, url, tmp_path, monkeypatch):
    dataset, nobody = serve.api.upload("1 1:1\n0 2:7"), "0" * 16
    orphans = [
        f"datasets/ds_{nobody}/X.npy",
        f"models/mdl_{nobody}.npz",
        f"work/job_{nobody}-1/a.npy",
    ]
    for key in [*orphans, "models/notes.txt"]:
        s3.client(url).put(key, b"left")
    settings = Settings(
        redis_url=running_url(serve.data_dir / "redis"), data_dir=tmp_path, store_url=url
    )
    tidy = janitor.Janitor(Store(settings), settings).tidy
    tidy()
    before = set(s3.keys(url))
    monkeypatch.setattr(janitor, "ORPHANED_AFTER", -5)
    tidy()
    assert before - set(s3.keys(url)) == set(orphans)
    assert serve.api.train("ipm_pa", dataset)


def test_during_an_outage_the_api_gives_503_and_jobs_wait(serve, s3):
    api, text = serve.api, libsvm_text(*classes(seed=4))
    dataset, other = api.upload(text), api.upload(libsvm_text(*classes(seed=5)))
    listed = api.get("/datasets?fields=id").json()
    with s3.frozen():
        waiting, cancelled = (api.submit("ipm_pa", one).json() for one in (dataset, other))
        reply = api.post("/datasets?name=new.svm", content=text)
        assert_problem(reply, 503, "store_unavailable", "object store")
        assert reply.headers["retry-after"] and api.get("/datasets?fields=id").json() == listed
        assert api.post(f"/jobs/{cancelled['id']}/cancel").json()["state"] == "cancelled"
        assert api.job(waiting)["state"] == "running"
    job = api.job(waiting, wait=60)
    assert (job["state"], job["attempt"], job["warnings"]) == ("succeeded", 1, [])
    until(lambda: api.post("/datasets?name=new.svm", content=text).is_success)


def test_a_bucket_that_refuses_the_keys_stops_the_start(serve, url, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    settings = {"redis_url": running_url(serve.data_dir / "redis"), "data_dir": tmp_path}
    result = fityard("api", "--port", "0", status=2, store_url=url, **settings)
    assert "refuses" in result.stderr and "AWS_" in result.stderr
    result = fityard("api", status=2, store_url="https://bucket", **settings)
    assert "FITYARD_STORE_URL" in result.stderr


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def imported(serve, s3, objects, **options):
    """Put the objects into a new folder of the lake, and import that."""
    folder = f"{LAKE}/{time.monotonic_ns()}"
    for key, content in objects.items():
        s3.client(folder).put(key, content)
    return serve.api.post("/datasets", params={"url": folder} | options)


def rows_of(serve, reply):
    assert reply.status_code == 201, reply.text
    preview = serve.api.get(f"/datasets/{reply.json()['id']}/preview").json()
    return [row["values"] for row in preview["rows"]]


def test_an_object_is_read_as_its_upload_would_be(serve, s3):
    content = libsvm_text(*classes(seed=6)).encode()
    s3.client(LAKE).put("day=1/my rows.svm", content)
    address = f"{LAKE}/day=1/my rows.svm"
    name = fityard("datasets", "upload", "--from-url", address, url=serve.url).stdout.strip()
    assert serve.api.upload(content, name="my rows.svm")["id"] == name
    result = fityard("train", "ipm_pa", "--from-url", address, "--json", url=serve.url)
    assert json.loads(result.stdout)["dataset"] == name


def test_parquet_parts_are_joined_with_the_columns_of_their_folders(serve, s3):
    objects = {
        "year=2024/zip=02134/part-0.snappy.parquet": parquet(x=[1, 2], y=["a", "b"]),
        "year=2025/zip=10001/part-0.snappy.parquet": parquet(y=["c"], x=[3.5]),
        "_SUCCESS": b"done",
        "year=2024/.part-0.crc": b"sum",
    }
    assert rows_of(serve, imported(serve, s3, objects)) == [
        {"x": 1, "y": "a", "year": 2024, "zip": "02134"},
        {"x": 2, "y": "b", "year": 2024, "zip": "02134"},
        {"x": 3.5, "y": "c", "year": 2025, "zip": "10001"},
    ]


def test_csv_parts_are_joined_under_one_header(serve, s3):
    objects = {
        "0.csv": b"\xef\xbb\xbfx,y\r\n1,a",
        "1.csv": b"",
        "2.csv": b"x,y\n",
        "3.csv": b"x,y\n2,b\n",
    }
    expected = [{"x": 1, "y": "a"}, {"x": 2, "y": "b"}]
    assert rows_of(serve, imported(serve, s3, objects)) == expected
    objects = {"0.csv": b"1,a\n", "1.csv": b"2,b\n"}
    assert rows_of(serve, imported(serve, s3, objects, header="false", names="x,y")) == expected


@pytest.mark.parametrize(
    ("objects", "status", "code", "mention"),
    [
        ({"0.csv": b"x,y\n1,2", "1.csv": b"y,x\n1,2"}, 422, "parts_differ", "'1.csv'"),
        ({"a=1/0.csv": b"x,y\n1,2"}, 422, "parts_differ", "hold a column"),
        ({"0.csv": b"x,y\n1,2", "1.parquet": parquet(x=[1])}, 422, "parts_differ", "only CSV"),
        ({"0.parquet": parquet(x=[1]), "1.parquet": parquet(y=[1])}, 422, "parts_differ", "'x'"),
        (
            {"0.parquet": parquet(x=[1]), "1.parquet": parquet(x=["a"])},
            422,
            "parts_differ",
            "types",
        ),
        ({"0.parquet": parquet(x=[1])[:-9]}, 422, "damaged_archive", "'0.parquet'"),
        (
            {"0.parquet": parquet(x=[1]), "_delta_log/0.json": b"{}"},
            422,
            "url_unreadable",
            "outdated",
        ),
        ({"_SUCCESS": b"done"}, 422, "url_unreadable", "no data"),
        ({"0.csv": b"1\n" * 10**7 + b"1"}, 413, "too_large", "FITYARD_MAX_UPLOAD_BYTES"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_folder_is_refused(serve, s3, objects, status, code, mention):
    assert_problem(imported(serve, s3, objects), status, code, mention)


def test_only_addresses_under_the_prefixes_are_contacted(serve, s3, web):
    def post(address):
        return serve.api.post("/datasets", params={"url": address})

    s3.client().put("lake2/a.csv", b"x\n1\n")
    assert_problem(post(f"{LAKE}2/a.csv"), 422, "url_not_allowed", LAKE)
    assert_problem(post(f"{web.url}/closed.csv?key=hidden"), 422, "url_not_allowed")
    assert_problem(post(f"{web.url}/open/%2e%2e/closed.csv"), 422, "invalid_field")
    assert web.asked == []
    assert_problem(post(f"{web.url}/open/folder"), 422, "url_unreadable", "301")
    assert post(f"{web.url}/open/a%20b.csv?key=hidden").json()["name"] == "a b.csv"
    assert web.asked == ["/open/folder", "/open/a%20b.csv?key=hidden"]
    assert "hidden" not in serve.log
