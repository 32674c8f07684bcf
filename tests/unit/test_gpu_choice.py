"""Which card a worker gets, which extra is installed, and when `auto` trusts a card."""

import os
import subprocess
from pathlib import Path

import pytest

from fityard.local.cards import VISIBLE, with_cards
from fityard.schemas.base import now
from fityard.schemas.service import GpuInfo, WorkerInfo
from fityard.services.gpus import gpus_are_faster

ROOT = Path(__file__).parents[2]


def with_nvidia_smi(folder, *lines):
    """Return an environment whose nvidia-smi prints `lines`."""
    program = folder / "nvidia-smi"
    program.write_text("#!/bin/sh\n" + "".join(f"echo {line}\n" for line in lines))
    program.chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


def dealt(environment, workers):
    return [own.get(VISIBLE) for own in with_cards(environment, workers)]


def test_workers_take_the_cards_in_turn(tmp_path):
    assert dealt({"PATH": str(tmp_path)}, 2) == [None, None]
    two = with_nvidia_smi(tmp_path, "GPU-a", "GPU-b")
    assert dealt(two, 3) == ["GPU-a", "GPU-b", "GPU-a"]
    assert dealt(two | {VISIBLE: "3, 1"}, 2) == ["3", "1"]
    assert dealt(two | {VISIBLE: ""}, 2) == ["", ""]


@pytest.mark.parametrize(
    ("driver", "extras"),
    [("580.65.06", "spark,cuda"), ("535.1", "spark,cuda12"), ("470.2", "spark"), ("No", "spark")],
)
def test_the_driver_chooses_the_extra(tmp_path, driver, extras):
    command = ["make", "--dry-run", "--always-make", "run"]
    environment = with_nvidia_smi(tmp_path, driver, driver)
    assert f"'.[{extras}]'" in subprocess.check_output(
        command, cwd=ROOT, env=environment, text=True
    )


def worker(threads, float64=None):
    gpu = float64 and GpuInfo(name="card", gflops={"float64": float64, "float32": 4000})
    backends = ["cpu", "cuda"] if gpu else ["cpu"]
    return WorkerInfo(id="w", backends=backends, threads=threads, gpu=gpu, started_at=now())


def test_auto_passes_over_a_card_that_is_slow_in_the_jobs_precision():
    slow, fast, large = worker(2, 250), worker(2, 40_000), worker(16)
    assert gpus_are_faster([slow], "float64")
    assert gpus_are_faster([fast, large], "float64")
    assert gpus_are_faster([slow, large], "float32")
    assert not gpus_are_faster([slow, fast, large], "float64")
