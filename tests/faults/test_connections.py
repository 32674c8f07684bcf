"""Callers that stall or crowd, under a hard limit of open files."""

import socket
import sys
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import psutil
import pytest

from tests.support.processes import Serve, until
from tests.support.samples import classes, libsvm_text

SOFT, HARD = 256, 500
LIMITED = (
    "import os, resource, sys;"
    f"resource.setrlimit(resource.RLIMIT_NOFILE, ({SOFT}, {HARD}));"
    "os.execv(sys.executable, [sys.executable, '-m', 'fityard', *sys.argv[1:]])"
)
HEAD = b"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n"


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    folder = tmp_path_factory.mktemp("connections")
    with Serve(folder, program=(sys.executable, "-c", LIMITED), stall_seconds=1) as serve:
        yield serve
    assert "Traceback" not in serve.log, serve.log


def connect(serve):
    return socket.create_connection(("127.0.0.1", serve.api.base_url.port), timeout=60)


@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        (b"", b""),
        (HEAD, b""),
        (HEAD + b"\r\n1 1:1", b"upload_stalled"),
        (HEAD + b"Content-Type: multipart/form-data; boundary=b\r\n\r\n--b", b"upload_stalled"),
        (HEAD.replace(b"datasets", b"jobs") + b"\r\n{", b"upload_stalled"),
    ],
)
def test_a_stalled_request_is_closed(serve, sent, answer):
    with connect(serve) as connection:
        connection.sendall(sent)
        assert answer in connection.makefile("rb").read()  # which returns only once it is closed
    assert not list(serve.data_dir.glob("scratch/*"))


def test_an_idle_connection_outlasts_the_five_seconds_for_which_httpx_reuses_it(api):
    with closing(HTTPConnection("127.0.0.1", api.base_url.port, timeout=60)) as connection:
        for pause in (0, 6):
            time.sleep(pause)
            connection.request("GET", "/healthz")
            with connection.getresponse() as reply:
                assert reply.status == 200 and reply.read()


def test_polls_past_the_limit_are_refused_and_the_rest_is_served(serve):
    assert serve.find("api")[0].rlimit(psutil.RLIMIT_NOFILE) == (HARD, HARD)
    api = serve.api
    dataset = api.upload(libsvm_text(*classes()))
    job = api.start("ipm_pa", dataset, params={"epochs": 10**6})
    poll = f"GET /jobs/{job['id']}?wait=60 HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    with ExitStack() as stack:
        connections = []
        for count in range(HARD + 100):
            connections.append(stack.enter_context(connect(serve)))
            connections[-1].sendall(poll)
            if count % 50 == 0:
                api.get("/readyz").raise_for_status()
        until(lambda: serve.log.count('"status": 503') == HARD + 100 - HARD // 2)
        assert serve.log.count("limit of open files") == 1
        assert api.submit("ipm_pa", dataset, wait=60).status_code == 202  # accepted, and not held
        api.cancel_all()
        statuses = [connection.recv(12)[-3:] for connection in connections]
    assert (statuses.count(b"200"), set(statuses)) == (HARD // 2, {b"200", b"503"})
