"""The local cache of a bucket: its bound, and its safety between processes."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fityard.store.files.cache import Cache
from fityard.store.files.folder import DataFolder

HOLDER = """
import sys
from pathlib import Path
from tests.integration.test_cache import cache_in, filling
with cache_in(Path(sys.argv[1]), 250).holding("held", filling("held")):
    print(flush=True)
    input()
"""


def cache_in(folder, limit):
    return Cache(folder / "cache", limit, DataFolder(folder).staging)


def filling(key, fetched=None):
    def fetch(staged):
        if fetched is not None:
            fetched.append(key)
        (staged.path / "data").write_text(key.ljust(100))

    return fetch


def use(cache, key, fetched=None):
    with cache.holding(key, filling(key, fetched)) as folder:
        assert (folder / "data").read_text().strip() == key


def test_the_entry_that_was_used_longest_ago_goes_first(tmp_path):
    cache, fetched = cache_in(tmp_path, 250), []
    for key in ("a/1", "b", "a/1", "c", "a/1"):
        use(cache, key, fetched)
    assert (fetched, sorted(cache.keys())) == (["a/1", "b", "c"], ["a/1", "c"])


def test_an_entry_over_the_limit_stays_only_while_it_is_used(tmp_path):
    cache = cache_in(tmp_path, 50)
    with cache.holding("large", filling("large")) as folder:
        use(cache, "other")
        assert (folder / "data").exists()
    assert cache.keys() == []


def test_another_process_keeps_its_entry_until_it_dies(tmp_path):
    cache, pipes = cache_in(tmp_path, 250), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], **pipes) as holder:
        assert holder.stdout.readline() == b"\n"
        for key in "abc":
            use(cache, key)
        assert sorted(cache.keys()) == ["c", "held"]
        holder.kill()
    use(cache, "d")
    assert sorted(cache.keys()) == ["c", "d"]


def test_a_fetch_that_fails_leaves_nothing(tmp_path):
    def half(staged):
        (staged.path / "data").write_text("half")
        raise TimeoutError

    with pytest.raises(TimeoutError), cache_in(tmp_path, 250).holding("a", half):
        pass
    use(cache_in(tmp_path, 250), "a")
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize("limit", [0, 250, 10_000])
def test_users_at_once_always_see_whole_entries(tmp_path, limit):
    """Each has a cache object and locks of its own, as a process would."""
    fetched = []

    def work(seed):
        cache, draw = cache_in(tmp_path, limit), random.Random(seed)
        for _ in range(40):
            use(cache, draw.choice("abcde"), fetched)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    cache = cache_in(tmp_path, limit)
    cache.make_room(0)
    assert len(cache.keys()) == min(limit // 100, 5)
    if limit == 10_000:
        assert sorted(fetched) == list("abcde")
