import subprocess
import sys
from pathlib import Path


def test_mutated_files_are_read_or_refused_and_no_kernel_leaves_its_arrays():
    command = [sys.executable, "-m", "tests.support.fuzz", "2000"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert result.returncode == 0, result.stderr
    assert 200 < int(result.stdout.split()[0]) < 1800
