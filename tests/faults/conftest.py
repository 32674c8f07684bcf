"""Fixtures for the tests that kill processes or work on the store directly."""

import pytest

from fityard.local.redis_server import private_redis
from fityard.settings import Settings
from tests.support.bench import Bench
from tests.support.processes import Serve


@pytest.fixture(scope="session")
def serve(tmp_path_factory):
    """A shared service whose processes may be killed or frozen, since it replaces them.

    Its leases are short, so it soon notices a dead worker. A file that needs other settings, or a
    store of its own, overrides this fixture.
    """
    with Serve(tmp_path_factory.mktemp("short_lease"), lease_seconds=1.5) as serve:
        yield serve


@pytest.fixture
def bench(tmp_path):
    with private_redis(tmp_path / "redis", Settings()) as (_, url):
        yield Bench(tmp_path, url)
