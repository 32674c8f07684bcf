"""The cache of compiled kernels, across processes that run changed sources."""

import os
import subprocess
import sys
import zipfile

import pytest

SOURCES = {
    "limits.py": """
from typing import NamedTuple

SCALE, SHIFT = 10, 0

class Pair(NamedTuple):
    left: int
    right: int

def describe():
    return "no kernel uses this"
""",
    "helpers.py": """
from numba import types
from numba.extending import intrinsic

from fityard.data.compiled import inline
from limits import SCALE

@intrinsic
def thousands(typing_context):
    return types.int64(), lambda context, *_: context.get_constant(types.int64, 1000)

@inline
def scaled(x):
    return SCALE * x + thousands()
""",
    "plugin.py": """
import limits
from fityard.data.compiled import kernel
from helpers import scaled

@kernel
def total(pair: limits.Pair):
    return scaled(pair.left) + limits.SHIFT

@kernel
def unused():
    return 0
""",
}
PROGRAM = """
from limits import Pair
from plugin import total
print(total(Pair(left=1, right=2)), "loaded" if total.stats.cache_hits else "compiled")
"""


@pytest.fixture
def plugin(tmp_path):
    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def run(folder, program=PROGRAM, **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | variables
    result = subprocess.run(
        [sys.executable, "-B", "-c", program],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip(), result.stderr.splitlines()


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_kernel_is_compiled_again_just_when_something_that_it_uses_has_changed(plugin):
    assert run(plugin) == ("1010 compiled", [])
    for file, old, new, expected in [
        ("limits.py", "no kernel uses this", "nor this", "1010 loaded"),
        ("helpers.py", "SCALE * x", "SCALE * x * 2", "1020 compiled"),
        ("helpers.py", "1000", "2000", "2020 compiled"),
        ("limits.py", "10, 0", "20, 0", "2040 compiled"),
        ("limits.py", "20, 0", "20, 3", "2043 compiled"),
        ("limits.py", "left: int\n    right: int", "right: int\n    left: int", "2043 compiled"),
        ("plugin.py", "import limits", "\nimport limits", "2043 compiled"),
    ]:
        edit(plugin / file, old, new)
        assert run(plugin) == (expected, []), new
        assert sorted(path.suffix for path in plugin.rglob("*.nb?")) == [".nbc", ".nbi"]


def test_a_process_that_outlives_an_upgrade_leaves_no_stale_kernel(plugin):
    upgrade = "import pathlib, plugin; f = pathlib.Path('helpers.py'); "
    upgrade += "f.write_text(f.read_text().replace('1000', '2000'))"
    assert run(plugin, upgrade + PROGRAM)[0] == "1010 compiled"
    assert run(plugin)[0] == "2010 compiled"


@pytest.mark.parametrize("zipped", [False, True], ids=["files", "zipped as for Spark"])
def test_without_a_writable_folder_kernels_run_and_one_warning_names_the_remedy(plugin, zipped):
    blocked = plugin / "__pycache__"
    blocked.touch()  # not even root can make a folder in a file
    program = PROGRAM
    if zipped:
        with zipfile.ZipFile(plugin / "code.zip", "w") as archive:
            for name, text in SOURCES.items():
                archive.writestr(name, text)
        program = f"import sys; sys.path.insert(0, {str(plugin / 'code.zip')!r})" + PROGRAM
    nowhere = dict.fromkeys(["NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME"], str(blocked))
    output, (warning,) = run(plugin, program, **nowhere)
    assert output == "1010 compiled"
    assert "NUMBA_CACHE_DIR" in warning


def test_zipped_code_finds_its_kernels_again_wherever_the_zip_lies(plugin):
    for name, expected in (("first.zip", "1010 compiled"), ("second.zip", "1010 loaded")):
        with zipfile.ZipFile(plugin / name, "w") as archive:
            for file, text in SOURCES.items():
                archive.writestr(file, text)
        program = f"import sys; sys.path.insert(0, {str(plugin / name)!r})" + PROGRAM
        assert run(plugin, program) == (expected, [])
    assert list((plugin / "cache").rglob("*.nbc"))


def test_our_own_kernels_have_the_same_digests_in_every_process(tmp_path):
    program = """
import gc, fityard.formats.registry, fityard_workers.solvers.registry
from numba.core.dispatcher import Dispatcher
from fityard.data.kernel_digest import kernel_digest
kernels = [k for k in gc.get_objects() if isinstance(k, Dispatcher) and "fityard" in k.__module__]
print(*sorted(map(kernel_digest, kernels)))
"""
    first, second = (run(tmp_path, program, PYTHONHASHSEED=seed)[0].split() for seed in "12")
    assert first == second
    assert len(first) > 40
