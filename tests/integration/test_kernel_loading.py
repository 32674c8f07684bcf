"""A process that finds no compiled kernels is ready at once, and a child compiles them."""

import os
import subprocess
import sys

import psutil

from tests.support.processes import running, until

MODULE = """
import os, sys, time
from fityard.data.compiled import kernel
from fityard.data.kernel_loading import load_or_compile_behind, yield_to_parent

@kernel
def double(x):
    return 2 * x

if "--behind" in sys.argv:
    yield_to_parent()
    double(1)
    print("compiled at", os.nice(0), flush=True)
    time.sleep(60)
elif __name__ == "__main__":
    print("loaded", load_or_compile_behind(lambda: double(1), "sample"), double(1.5), flush=True)
    sys.stdin.read()
"""


def test_a_child_fills_the_cache_and_ends_with_its_parent(tmp_path):
    (tmp_path / "sample.py").write_text(MODULE)
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-m", "sample"]
    options = {"env": os.environ | {"PYTHONPATH": path}, "text": True, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, stdin=subprocess.PIPE, **options) as first:
        said = {first.stdout.readline() for _ in range(2)}
        assert said == {"loaded False 3.0\n", "compiled at 19\n"}
        (child,) = psutil.Process(first.pid).children()
    until(lambda: not running(child), what="the child to end")
    assert subprocess.run(command, input="", **options).stdout == "loaded True 3.0\n"
