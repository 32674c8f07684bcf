"""One data folder under real builds of Redis and of Valkey, which installs as redis-server too."""

import os
from pathlib import Path

import pytest
import redis

from fityard.errors import CannotStart
from fityard.local import redis_server
from fityard.local.redis_server import private_redis, running_url
from fityard.local.tools import conda_prefix
from fityard.settings import Settings


@pytest.fixture
def on_path(monkeypatch):
    programs = {
        "Redis": conda_prefix("redis-server", "8.*") / "bin",
        "Valkey": conda_prefix("valkey-server", "9.*") / "bin",
    }

    def choose(*names):
        monkeypatch.setenv("PATH", os.pathsep.join(str(programs[name]) for name in names))

    return choose


def visit(folder):
    """Start a server on the folder, and return how often that has been done."""
    with private_redis(folder, Settings()) as (_, url), redis.Redis.from_url(url) as client:
        assert Path(running_url(folder)).name == Path(url).name
        return client.incr("visits")


def files(folder):
    return {p: p.read_bytes() for p in [folder / "version", *folder.glob("appendonlydir/*")]}


def offline(*_):
    raise CannotStart("Cannot install redis-server.")


def test_a_valkey_on_the_path_does_not_take_a_redis_folder(tmp_path, on_path):
    on_path("Redis")
    assert visit(tmp_path) == 1
    note = (tmp_path / "version").read_text()
    on_path("Valkey")
    assert visit(tmp_path) == 2
    assert (tmp_path / "version").read_text() == note
    assert note.startswith("Redis 8.")


@pytest.mark.parametrize(("writer", "other"), [("Redis", "Valkey"), ("Valkey", "Redis")])
def test_a_server_that_cannot_load_changes_nothing(tmp_path, on_path, monkeypatch, writer, other):
    monkeypatch.setattr(redis_server, "conda_prefix", offline)
    on_path(writer)
    visit(tmp_path)
    before = files(tmp_path)
    on_path(other)
    with pytest.raises(CannotStart, match=f"^{other} .* marked '{writer} .* on PATH"):
        visit(tmp_path)
    assert files(tmp_path) == before
    on_path(other, writer)
    assert visit(tmp_path) == 2


@pytest.mark.parametrize("writer", ["Redis", "Valkey"])
def test_a_folder_that_0_2_0_marked_with_a_valkeys_number_opens(tmp_path, on_path, writer):
    on_path(writer)
    visit(tmp_path)
    (tmp_path / "version").write_text("9.1")
    assert visit(tmp_path) == 2
    assert (tmp_path / "version").read_text().startswith(writer)


def test_a_redis_6_is_not_started_on_a_later_ones_folder(tmp_path, on_path, monkeypatch):
    on_path("Redis")
    visit(tmp_path / "redis")
    old = tmp_path / "redis-server"
    old.write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/calls\necho Redis server v=6.2.14\n')
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert visit(tmp_path / "redis") == 2
    assert (tmp_path / "calls").read_text() == "--version\n"


def test_a_cache_folder_that_cannot_be_written_gets_one_line(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "file"))
    with pytest.raises(CannotStart, match="package manager"):
        conda_prefix("redis-server", "8.*")
