import pytest

from fityard.local.redis_server import private_redis
from fityard.settings import Settings
from tests.support.bench import Bench


@pytest.fixture
def bench(tmp_path):
    with private_redis(tmp_path / "redis", Settings()) as (_, url):
        yield Bench(tmp_path, url)
