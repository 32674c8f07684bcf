"""The order of the tiers, and the services that test files share.

docs/contributing.md says which tier a test belongs in. A session fixture starts its service once in
each pytest process that asks for it.
"""

import gc
import os
import re
from contextlib import ExitStack, suppress
from pathlib import Path
from secrets import token_hex

import httpx
import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from fityard import Client  # noqa: E402
from tests.support.processes import Api, Serve  # noqa: E402
from tests.support.receiver import Receiver  # noqa: E402
from tests.support.s3_server import S3Server  # noqa: E402
from tests.support.tables import convert_sheet_in_process  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,  # the first example compiles kernels
    database=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# Each pytest process takes the next file when it is free. With the long files first and the short
# ones last, neither process is left to run a long one alone at the end.
LONGEST_FIRST = ["spark", "faults", "browser", "integration", "cuda", "service"]
# These files read dozens of sound workbooks, and a child process for each would be most of their
# time. The other files go through the real child.
MANY_WORKBOOKS = {"test_columns.py", "test_layout.py"}


def pytest_collection_modifyitems(items):
    def place(item):
        for number, tier in enumerate(LONGEST_FIRST):
            if item.nodeid.startswith(f"tests/{tier}/"):
                return number
        return len(LONGEST_FIRST)

    items.sort(key=place)


def pytest_collection_finish():
    """Spare the garbage collector from searching the imported libraries again and again."""
    gc.freeze()


def pytest_runtest_makereport(item, call):
    """An endless job left by a failed test would hold up all the tests that share its service."""
    if call.when == "call" and call.excinfo:
        for fixture in item.funcargs.values():
            if isinstance(fixture, Serve):
                with suppress(httpx.HTTPError, KeyError):  # it may be down, or want a token
                    fixture.api.cancel_all()


@pytest.fixture(autouse=True)
def workbooks_in_process(request, monkeypatch):
    if request.path.name in MANY_WORKBOOKS:
        monkeypatch.setattr("fityard.formats.tables.xlsx.convert_sheet", convert_sheet_in_process)


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A service with the default settings, for all the tests that do it no harm."""
    with Serve(tmp_path_factory.mktemp("service")) as serve:
        yield serve
    assert "Traceback" not in serve.log, serve.log


@pytest.fixture(scope="session")
def api(service):
    return service.api


@pytest.fixture(scope="session")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def guarded(tmp_path_factory, receiver):
    """A service that asks for tokens, and must show none in its most detailed log."""
    tokens = {"token": "writer-secret", "read_token": "reader-secret"} | receiver.settings
    with Serve(tmp_path_factory.mktemp("guarded"), log_level="debug", **tokens) as serve:
        yield serve
    assert not re.search("secret|fyk_|whsec_|Traceback", serve.log)


@pytest.fixture(scope="session")
def admin(guarded):
    with Client(guarded.url, "writer-secret") as client:
        yield client


@pytest.fixture
def member(guarded, admin):
    """Makes a key of `guarded`, and returns a `Client` of it that also has `name` and `api`."""
    with ExitStack() as stack:

        def make(role="train", max_running=None):
            key = admin.create_key(f"k{token_hex(4)}", role, max_running)
            client = stack.enter_context(Client(guarded.url, key.token))
            client.name, client.token = key.name, key.token
            client.api = stack.enter_context(Api(guarded.url))
            client.api.headers["Authorization"] = f"Bearer {key.token}"
            stack.callback(admin.cancel_jobs, owner=key.name)
            return client

        yield make


@pytest.fixture(scope="session")
def s3():
    """An S3 server. This process and its children get its address and keys."""
    with S3Server() as server, server.in_environment():
        yield server


@pytest.fixture(scope="session")
def real():
    """The folder of public data sets."""
    if not (folder := os.environ.get("FITYARD_TEST_DATA")):
        pytest.skip("FITYARD_TEST_DATA is not set")
    return Path(folder)
