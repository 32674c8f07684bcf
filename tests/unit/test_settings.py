"""Settings as operators write them."""

import os

import pytest

from fityard.errors import CannotStart
from fityard.settings import load_settings
from tests.support.processes import environment


@pytest.fixture
def load(monkeypatch):
    def load(**settings):
        monkeypatch.setattr(os, "environ", environment(**settings))
        return load_settings(needs_redis=False)

    return load


def test_sizes_take_units_and_secrets_a_final_line_break(load):
    settings = load(max_job_bytes="2GiB", max_upload_bytes="500 MB", min_free_bytes=7)
    sizes = settings.max_job_bytes, settings.max_upload_bytes, settings.min_free_bytes
    assert sizes == (2**31, 500 * 10**6, 7)
    settings = load(token="secret\r\n", log_level="DEBUG")
    assert (settings.token.get_secret_value(), settings.log_level) == ("secret", "debug")


@pytest.mark.parametrize(
    "url", ["redis://:a%2Fb@127.0.0.1:6380/1", "rediss://[::1]", "unix://:secret@/run/a@b.sock"]
)
def test_redis_urls_are_taken_as_written(load, url):
    assert load(redis_url=url).redis_url == url


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("token", " \n", "Give a token"),
        ("max_job_bytes", "plenty", "2GiB"),
        ("redis_url", "secret@127.0.0.1", "redis://:PASSWORD"),
        ("redis_url", "redis://:secret/1@127.0.0.1", "%2F"),
        ("redis_url", "redis://:12#secret@127.0.0.1", "%23"),
    ],
)
def test_a_bad_value_is_named_without_its_secret(load, name, value, remedy):
    with pytest.raises(CannotStart, match=f"FITYARD_{name.upper()}: .*{remedy}") as caught:
        load(**{name: value})
    assert "secret" not in str(caught.value)
