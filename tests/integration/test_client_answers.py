"""The client, before a proxy or a newer service. A stand-in on loopback gives the answers."""

import json
import pickle
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from fityard import Client, NotPassed, ServiceError, Unreachable
from fityard.schemas.jobs import Job
from tests.support.commands import fityard

TIME = "2025-03-04T10:00:00Z"
JOB = {
    **dict.fromkeys(["name", "target", "features", "threads", "queue_timeout"]),
    **{"id": "job_1", "labels": {}, "algorithm": "new", "dataset": "ds_1", "params": {}, "seed": 0},
    **{"state": "succeeded", "backend": "tpu", "stop_reason": "pruned", "owner": "ann"},
    "validation": {"folds": 5, "strata": "shop"},
    "early_stopping": {"patience": 2, "mode": "max"},
    "gate": {"passed": True, "rules": {"val_f1": {"no_worse_than": "prod", "by": "2%", "z": 1}}},
    "created_at": TIME,
    "finished_at": TIME,
}
DATASET = {
    **{"id": "ds_1", "name": None, "kind": "graph", "format": "sav", "sha256": "0", "bytes": 1},
    **{"rows": 1, "features": 1, "created_at": TIME, "state": "reading", "owner": "ann"},
    "columns": [{"name": "at", "type": "place", "missing": 0, "distinct": 1, "unit": "km"}],
}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.paths.append(self.path)
        status, body, headers = self.server.answer
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = answer


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.paths = f"http://127.0.0.1:{server.server_port}/ml/yard/", []
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def client(server):
    with Client(server.url, retry_for=0) as client:
        yield client


@pytest.mark.filterwarnings("error::UserWarning")
def test_unknown_values_and_fields_are_accepted(server, client):
    server.answer = 200, JOB, {}
    job = client.conclude(client.wait("job_1"))
    assert isinstance(job, Job) and pickle.loads(pickle.dumps(job)) == job
    assert (job.backend, job.stop_reason, job.validation.folds) == ("tpu", "pruned", 5)
    assert (job.early_stopping.patience, job.created_at.year) == (2, 2025)
    assert server.paths[0].startswith("/ml/yard/jobs/job_1")

    server.answer = 200, {"items": [DATASET], "next": None}, {}
    [dataset] = client.datasets()
    assert (dataset.format, dataset.kind, dataset.columns[0].type) == ("sav", "graph", "place")


def test_a_service_that_cannot_leave_out_the_columns_is_asked_for_all(server, client, monkeypatch):
    def answer(handler):
        server.answer = 200, {"items": [DATASET], "next": None}, {}
        if "fields=" in handler.path:
            problem = {"title": "Invalid", "status": 422, "code": "unknown_field", "detail": "No."}
            server.answer = 422, problem, {"Content-Type": "application/problem+json"}
        Handler.answer(handler)

    monkeypatch.setattr(Handler, "do_GET", answer)
    [dataset] = client.datasets(columns=False)
    assert (dataset.id, dataset.columns, len(server.paths)) == ("ds_1", None, 2)


def test_a_command_shows_what_it_does_not_know(server):
    server.answer = 200, JOB, {}
    shown = fityard("jobs", "job_1", "--json", url=server.url)
    assert (json.loads(shown.stdout)["validation"], shown.stderr) == ({"folds": 5}, "")


def test_a_job_that_ends_in_an_unknown_state_has_not_passed(server, client):
    server.answer = 200, JOB | {"state": "expired"}, {}
    with pytest.raises(NotPassed, match="ended as expired"):
        client.conclude(client.wait("job_1"))


@pytest.mark.parametrize("body", [{"id": "job_1"}, [], "<html>Sign in</html>"])
def test_another_programs_answer_is_still_no_record(server, client, body):
    server.answer = 200, body, {}
    with pytest.raises(Unreachable, match="not as fityard does"):
        client.job("job_1")


@pytest.mark.parametrize(
    ("status", "kind", "code", "remedy"),
    [
        (413, ServiceError, "too_large", "client_max_body_size"),
        (401, ServiceError, "unauthorized", "credentials"),
        (403, ServiceError, "forbidden", "rules"),
        (404, Unreachable, "no_service", "path"),
        (301, Unreachable, "no_service", "points to /elsewhere"),
        (502, Unreachable, "no_service", "cannot reach"),
        (504, Unreachable, "no_service", "proxy_read_timeout"),
    ],
)
def test_a_proxys_own_answer_has_its_remedy(server, client, status, kind, code, remedy):
    server.answer = status, "<html><h1>nginx</h1></html>", {"Location": "/elsewhere"}
    with pytest.raises(ServiceError, match=remedy) as caught:
        client.predict("prod", [[1]])
    assert (type(caught.value), caught.value.code, caught.value.status) == (kind, code, status)


def test_predicts_warnings_reach_the_caller_and_stderr(server, client):
    warnings = [{"code": "unknown_levels", "detail": "2 rows of 'g' are unknown."}]
    server.answer = 200, "prediction\n1\n", {"X-Fityard-Warnings": json.dumps(warnings)}
    text = client.predict_csv("prod", [[1]])
    assert (text, text.warnings[0].code) == ("prediction\n1\n", "unknown_levels")
    said = "warning: 2 rows of 'g' are unknown.\n"
    result = fityard("predict", "prod", "ds_1", url=server.url)
    assert (result.stdout, result.stderr) == ("prediction\n1\n", said)

    server.answer = 200, {"predictions": [1], "warnings": warnings}, {}
    assert client.predict("prod", [[1]]).warnings == text.warnings
    assert fityard("predict", "prod", "ds_1", "--json", url=server.url).stderr == said


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_newer_history_and_evaluation_are_accepted(server, client):
    move = {"number": 1, "kind": "sweep", "model": "mdl_1", "previous": None, "at": TIME}
    move |= {"by": {"key": "ann"}, "metrics": {"val_r2": 0.5}, "reason": "nightly"}
    server.answer = 200, {"items": [move], "next": None}, {}
    [found] = client.alias_history("prod")
    assert (found.kind, found.by, found.at.year) == ("sweep", {"key": "ann"}, 2025)
    warning = {"code": "drift", "detail": "x has moved.", "column": "x"}
    server.answer = 200, {"rows": 1, "metrics": {}, "warnings": [warning], "slices": []}, {}
    assert client.evaluate("prod", [{"x": 1}]).warnings[0].code == "drift"
