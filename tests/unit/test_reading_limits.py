"""Reading on a machine that is short of disk or time, or unlike Linux with a local disk."""

import errno
import gzip
import io
import os
import sys
import zipfile

import pytest

from fityard.data.arrays import ArrayFolder
from fityard.errors import BadInput, FityardError, TooLarge
from fityard.formats import registry
from fityard.formats.tables import xlsx_process
from tests.support.samples import source
from tests.support.tables import columns, read, workbook

BOOK = workbook([["a", "b"], [1, 2]])


def read_on_a_disk(content, folder, room, **options):
    """Read while only `room` bytes may be written."""

    def require_disk(size):
        if sum(path.stat().st_size for path in folder.rglob("*")) + size > room:
            raise OSError(errno.ENOSPC, "No space left on device")

    upload = source(content, **options)
    upload.require_disk = require_disk
    return registry.read(upload, ArrayFolder(folder), 1)


@pytest.mark.parametrize(
    ("content", "format_"),
    [(b"a,b\n" + b"1,2\n" * 9_000_000, "csv"), (b"\n" * 9_000_000, "text")],
    ids=["csv", "text"],
)
def test_a_packed_file_stops_when_the_disk_is_full(content, format_, tmp_path):
    with pytest.raises(OSError, match="No space"):
        read_on_a_disk(gzip.compress(content, 1), tmp_path, 8 << 20, format=format_)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 24 << 20


def test_a_full_disk_is_no_damage_while_a_file_is_unpacked_whole(tmp_path):
    with pytest.raises(OSError, match="No space"):
        read_on_a_disk(gzip.compress(bytes(1 << 20)), tmp_path, 1000, format="parquet")


def test_a_sheet_that_swells_stops_when_the_disk_is_full(tmp_path):
    book = workbook([["a", "b"], *([k, "x" * 30_000] for k in range(100))])
    with pytest.raises(OSError, match="No space"):
        read_on_a_disk(book, tmp_path, 1 << 20)
    assert not list(tmp_path.iterdir())


def run_before_the_child(monkeypatch, code):
    main = "from fityard.formats.tables.xlsx_sheet import main; main()"
    monkeypatch.setattr(xlsx_process, "COMMAND", [sys.executable, "-c", f"{code}\n{main}"])


def test_a_workbook_has_a_time_limit(monkeypatch):
    run_before_the_child(monkeypatch, "import signal; signal.pause()")
    monkeypatch.setattr(xlsx_process, "TIME_LIMIT", 0.2)
    with pytest.raises(TooLarge, match=r"took over 0.2 s.*CSV"):
        read(BOOK)


def test_a_workbook_is_read_where_memory_cannot_be_limited(monkeypatch):
    code = "import resource\ndef refuse(*_): raise ValueError\nresource.setrlimit = refuse"
    run_before_the_child(monkeypatch, code)
    assert columns(read(BOOK)) == {"a": [1], "b": [2]}


@pytest.mark.parametrize(
    "code",
    [
        "import sys; sys.modules['fastexcel'] = None",
        "import json, os, sys; os.remove(json.loads(sys.argv[1])['path'])",
        "import signal; signal.raise_signal(signal.SIGTERM)",
    ],
)
def test_a_child_that_fails_does_not_blame_the_file(monkeypatch, caplog, code):
    run_before_the_child(monkeypatch, code)
    with pytest.raises(FityardError) as caught:
        read(BOOK)
    assert (caught.value.code, caught.value.status) == ("reader_failed", 500)
    assert "The workbook reader ended" in caplog.text


def test_a_zip_file_that_is_no_workbook_is_still_called_damaged():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook")
    with pytest.raises(BadInput, match="damaged"):
        read(content.getvalue())


def test_a_workbook_is_read_where_open_files_cannot_be_deleted(monkeypatch, tmp_path):
    def busy(*_, **__):
        raise OSError(errno.ENOTEMPTY, "Directory not empty")

    monkeypatch.setattr(os, "rmdir", busy)
    table = registry.read(source(BOOK), ArrayFolder(tmp_path), 1)[1]
    assert columns(table) == {"a": [1], "b": [2]}
    assert sum(path.is_dir() for path in tmp_path.iterdir()) == 1  # it lay under the folder's lock
