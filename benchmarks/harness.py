"""Timing, cached input files, and the table that a run prints."""

import platform
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from typing import Any, NamedTuple

import psutil

from fityard.machine import usable_cores
from tests.support.processes import Serve

DATA = Path(__file__).parent.parent / ".bench-data"


class Row(NamedTuple):
    what: str
    ours: str
    peer: str
    result: str
    target: str
    met: bool | None
    quality: str = ""

    def __str__(self) -> str:
        verdict = {True: "met", False: "**missed**", None: ""}[self.met]
        return "| " + " | ".join([*self[:5], verdict, self.quality]) + " |"


HEADER = "| What | fityard | Peer | Result | Target | | Quality |\n|---|---|---|---|---|---|---|"


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"


def speedup(
    what: str, ours: float, peer: str, theirs: float, target: float | None, quality: str = ""
) -> Row:
    ratio = theirs / ours
    goal, met = (f"{target:g}×", ratio >= target) if target else ("", None)
    return Row(
        what, duration(ours), f"{peer} {duration(theirs)}", f"{ratio:.2f}×", goal, met, quality
    )


def within(what: str, seconds: float, target: float) -> Row:
    result = f"{seconds / target:.2f}× the target"
    return Row(what, duration(seconds), "", result, duration(target), seconds < target)


def best_of(times: int, run: Callable[[], Any]) -> tuple[float, Any]:
    """Return the shortest time of a call, and the last call's result."""
    best, result = float("inf"), None
    for _ in range(times):
        started = time.perf_counter()
        result = run()
        best = min(best, time.perf_counter() - started)
    return best, result


def cached(name: str, write: Callable[[Path], object]) -> Path:
    path = DATA / name
    if not path.exists():
        DATA.mkdir(exist_ok=True)
        partial = path.with_name(f"partial-{name}")
        write(partial)
        partial.rename(path)
    return path


@contextmanager
def service(*arguments: str, **settings: Any) -> Iterator[Serve]:
    DATA.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=DATA) as folder,
        Serve(folder, *arguments, **settings) as serve,
    ):
        yield serve


def upload(serve: Serve, path: Path, **options: str) -> dict[str, Any]:
    with path.open("rb") as file:
        pieces = iter(lambda: file.read(1 << 20), b"")
        reply = serve.api.post("/datasets", content=pieces, params={"name": path.name} | options)
    dataset: dict[str, Any] = reply.raise_for_status().json()
    return dataset


def cancelling(serve: Serve, job: dict[str, Any]) -> Row:
    dataset, started = serve.api.upload("1 1:1\n0 2:1"), time.perf_counter()
    serve.api.post(f"/jobs/{job['id']}/cancel")
    serve.api.train("ipm_pa", dataset)
    return within("a cancel, until the next job has ended", time.perf_counter() - started, 1)


def peak_growth(process: psutil.Process, run: Callable[[], object], mapped: bool = True) -> int:
    """Return how far a process's resident bytes rise during `run`, with or without mapped files."""

    def resident() -> int:
        memory = process.memory_info()
        return int(memory.rss - (0 if mapped else memory.shared))

    before, samples, done = resident(), [0], Event()

    def watch() -> None:
        while not done.wait(0.002):
            samples.append(resident() - before)

    Thread(target=watch, daemon=True).start()
    try:
        run()
    finally:
        done.set()
    return max(samples)


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    memory = psutil.virtual_memory().total / 2**30
    cpu = name[1] if name else platform.processor()
    return f"{cpu}, {usable_cores()} cores, {memory:.0f} GiB, Python {platform.python_version()}"
