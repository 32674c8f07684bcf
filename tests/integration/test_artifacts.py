"""What every back end of `Artifacts` must do."""

import random
import time
from itertools import count

import numpy as np
import pytest

from fityard.store.files.folder import Bucket, DataFolder


@pytest.fixture(params=["folder", "bucket"])
def connect(request, tmp_path):
    """Each call gives another client of the same storage, as another process would have."""
    if request.param == "folder":
        return lambda: DataFolder(tmp_path / "data").artifacts
    bucket = Bucket(request.getfixturevalue("s3").new_url(), cache_bytes=1 << 20, timeout=60)
    roots = (tmp_path / f"data{number}" for number in count())
    return lambda: DataFolder(next(roots), bucket=bucket).artifacts


@pytest.fixture
def artifacts(connect):
    return connect()


@pytest.fixture
def staged(tmp_path):
    """Make a local file of some bytes, or a folder of files from a dict of them."""
    paths = (tmp_path / f"staged{number}" for number in count())

    def stage(content):
        path = next(paths)
        if isinstance(content, bytes):
            path.write_bytes(content)
            return path
        path.mkdir()
        for name, data in content.items():
            (path / name).write_bytes(data)
        return path

    return stage


def write(artifacts, key, content):
    with artifacts.writer(key) as file:
        file.write(content)


def content_of(artifacts, key):
    with artifacts.reader(key) as file:
        return file.read()


def keys_in(artifacts, group):
    return [artifact.key for artifact in artifacts.list(group)]


def test_another_client_maps_what_was_written(artifacts, connect):
    values = np.arange(1000.0)
    write(artifacts, "models/a.bin", values.tobytes())
    with connect().open("models/a.bin") as path:
        np.testing.assert_array_equal(np.memmap(path, float, "r"), values)
    assert connect().read("models/a.bin", 80, 160) == values[10:20].tobytes()
    assert connect().read("models/a.bin", 80, 80) == b""


def test_a_group_opens_as_a_folder_and_takes_further_objects(artifacts, connect, staged):
    reader = connect()
    artifacts.put("datasets/d", staged({"x.npy": b"x", "y.npy": b""}))
    with reader.open("datasets/d") as folder:
        assert sorted(path.name for path in folder.iterdir()) == ["x.npy", "y.npy"]
    artifacts.put("datasets/d/source.bin", staged(b"late"))
    assert content_of(reader, "datasets/d/source.bin") == b"late"
    assert keys_in(reader, "datasets") == ["datasets/d"]
    assert [file.name for file in reader.list("datasets/d")] == ["source.bin", "x.npy", "y.npy"]


def test_deleting_a_group_spares_one_whose_key_begins_alike(artifacts, staged):
    for key in ("datasets/d", "datasets/d2"):
        artifacts.put(key, staged({"x.npy": b"x"}))
    artifacts.delete("datasets/d")
    assert keys_in(artifacts, "datasets") == ["datasets/d2"]
    assert not artifacts.exists("datasets/d/x.npy")


def test_a_missing_key_is_an_error_only_to_those_who_need_its_bytes(artifacts):
    for key in ("models/none.npz", "datasets/none"):
        with pytest.raises(FileNotFoundError), artifacts.open(key):
            pass
    with pytest.raises(FileNotFoundError):
        artifacts.reader("models/none.npz")
    with pytest.raises(FileNotFoundError):
        artifacts.copy("models/none.npz", "models/copy.npz")
    artifacts.delete("models/none.npz")
    assert artifacts.list("datasets/none") == artifacts.list("models") == []


def test_an_object_is_invisible_until_it_is_whole(artifacts, connect):
    reader = connect()
    with artifacts.writer("models/a.npz") as file:
        file.write(b"one")
        file.flush()
        reader.discard_unfinished(before=time.time() - 3600)
        assert (reader.exists("models/a.npz"), reader.list("models")) == (False, [])
        file.write(b" two")
    assert content_of(reader, "models/a.npz") == b"one two"


def test_a_writer_that_fails_leaves_the_old_object(artifacts):
    write(artifacts, "snapshots/a.npz", b"old")
    with pytest.raises(ZeroDivisionError), artifacts.writer("snapshots/a.npz") as file:
        file.write(b"half")
        file.flush()
        raise ZeroDivisionError
    artifacts.discard_unfinished(before=time.time() + 3600)
    assert keys_in(artifacts, "snapshots") == ["snapshots/a.npz"]
    assert content_of(artifacts, "snapshots/a.npz") == b"old"


def test_a_map_keeps_its_bytes_when_the_key_is_replaced_or_deleted(artifacts, connect):
    reader = connect()
    write(artifacts, "snapshots/a.npz", b"old")
    with reader.reader("snapshots/a.npz") as file:
        mapped = np.memmap(file, np.uint8, "r")
    write(artifacts, "snapshots/a.npz", b"new")
    assert content_of(reader, "snapshots/a.npz") == b"new"
    artifacts.delete("snapshots/a.npz")
    assert mapped.tobytes() == b"old"


def test_random_operations_agree_with_a_dict(connect, staged):
    draw, clients, expected = random.Random(0), [connect(), connect()], {}
    keys = [f"snapshots/job.{attempt}.npz" for attempt in range(5)]
    for _ in range(120):
        client, reader = draw.choices(clients, k=2)
        key, content = draw.choice(keys), draw.randbytes(draw.randrange(50))
        match draw.choice(["put", "write", "copy", "delete"]):
            case "put":
                client.put(key, staged(content))
                expected[key] = content
            case "write":
                write(client, key, content)
                expected[key] = content
            case "copy" if expected and key not in expected:
                source = draw.choice(sorted(expected))
                client.copy(source, key)
                expected[key] = expected[source]
            case "delete":
                client.delete(key)
                expected.pop(key, None)
        assert keys_in(reader, "snapshots") == sorted(expected)
        assert {key: content_of(reader, key) for key in keys if reader.exists(key)} == expected
