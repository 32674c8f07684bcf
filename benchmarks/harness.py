"""What the suites share: a table's rows, cached input files, a service, and its memory."""

import platform
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from typing import Any, NamedTuple

import psutil

from benchmarks.timing import Run, timed
from fityard.machine import usable_cores
from tests.support.processes import Api, Serve

DATA = Path(__file__).parent.parent / ".bench-data"
LINEAR = 12.5  # the most that ten times the size may cost and still count as linear
HEADER = "| What | fityard | Peer | Result | Target | | Quality |\n|---|---|---|---|---|---|---|"


class Row(NamedTuple):
    """One line of a table, in the order of HEADER. `met` is None where there is no target."""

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


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def speedup(
    what: str, ours: float, peer: str, theirs: float, target: float, quality: str = ""
) -> Row:
    """Judge whether we are at least `target` times as fast as the peer. Times are in seconds."""
    ratio = theirs / ours
    times = duration(ours), f"{peer} {duration(theirs)}"
    return Row(what, *times, f"{ratio:.2f}×", f"{target:g}×", ratio >= target, quality)


def within(what: str, seconds: float, target: float, quality: str = "") -> Row:
    """Judge whether something took less than `target` seconds."""
    result = f"{seconds / target:.2f}× the target"
    return Row(what, duration(seconds), "", result, duration(target), seconds < target, quality)


def memory_within(what: str, peak: int, data: str, size: int, target: float) -> Row:
    """Judge whether `peak` bytes are less than `target` times the `size` of some data."""
    ratio = peak / size
    sizes = megabytes(peak), f"{data} {megabytes(size)}"
    return Row(what, *sizes, f"{ratio:.2f}×", f"{target:g}×", ratio < target)


def at_most(
    what: str, ours: float, peer: str, theirs: float, target: float, quality: str = ""
) -> Row:
    """Judge whether we take at most `target` times the peer's seconds."""
    ratio = ours / theirs
    times = duration(ours), f"{peer} {duration(theirs)}"
    return Row(what, *times, f"{ratio:.2f}× its time", f"{target:g}×", ratio <= target, quality)


def growth(
    what: str,
    whole: float,
    tenth: float,
    show: Callable[[float], str],
    quality: str = "",
    target: float = LINEAR,
) -> Row:
    """Judge whether a cost grows in proportion to the data. `show` writes a cost with its unit."""
    ratio = whole / max(tenth, 1e-9)  # a small job may need no new memory
    values = show(whole), f"a tenth {show(tenth)}"
    return Row(what, *values, f"{ratio:.1f}×", f"under {target:g}×", ratio < target, quality)


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """Return the path of an input file, which `write` makes the first time."""
    path = DATA / name
    if not path.exists():
        DATA.mkdir(exist_ok=True)
        partial = path.with_name(f"partial-{name}")
        write(partial)
        partial.rename(path)
    return path


@contextmanager
def service(*arguments: str, **settings: Any) -> Iterator[Serve]:
    """Run a fresh `fityard serve`, whose data is deleted afterwards."""
    DATA.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=DATA) as folder,
        Serve(folder, *arguments, **settings) as serve,
    ):
        yield serve


def upload(serve: Serve, path: Path, **options: str) -> dict[str, Any]:
    """Stream a file to the service, and return its dataset."""
    with path.open("rb") as file:
        pieces = iter(lambda: file.read(1 << 20), b"")
        reply = serve.api.post("/datasets", content=pieces, params={"name": path.name} | options)
    dataset: dict[str, Any] = reply.raise_for_status().json()
    return dataset


def training(serve: Serve, algorithm: str, dataset: dict[str, Any], **fields: Any) -> Run:
    """Run a job. The time is its own `timings.train`, and the result is the finished job."""
    job = serve.api.train(algorithm, dataset, **fields)
    return Run(job["timings"]["train"], job)


def cancelling(serve: Serve, job: dict[str, Any]) -> Row:
    """Time the cancel of a running job, up to the end of a tiny job that follows it."""
    dataset = serve.api.upload("1 1:1\n0 2:1")
    started = time.perf_counter()
    serve.api.post(f"/jobs/{job['id']}/cancel")
    serve.api.train("ipm_pa", dataset)
    return within("a cancel, until the next job has ended", time.perf_counter() - started, 1)


def latencies_during(
    work: Callable[[], object], serve: Serve, path: str, pause: float
) -> tuple[list[float], float]:
    """GET `path` again and again while `work` runs, with `pause` seconds in between.

    Return the seconds of each request, and those of the work.
    """
    latencies = []
    with ThreadPoolExecutor(1) as pool, Api(serve.url) as poller:
        working = pool.submit(timed, work)
        while not working.done():
            seconds, reply = timed(poller.get, path)
            reply.raise_for_status()
            latencies.append(seconds)
            time.sleep(pause)
    return latencies, working.result().seconds


def peak_growth(
    process: psutil.Process, work: Callable[[], Any], mapped: bool = True
) -> tuple[int, Any]:
    """Return how far a process's resident bytes rise during `work`, and what `work` returns.

    `mapped` says whether the pages of mapped files count.
    """

    def resident() -> int:
        memory = process.memory_info()
        return int(memory.rss if mapped else memory.rss - memory.shared)

    before = resident()
    samples = [0]
    done = Event()

    def watch() -> None:
        while not done.wait(0.002):
            samples.append(resident() - before)

    Thread(target=watch, daemon=True).start()
    try:
        result = work()
    finally:
        done.set()
    return max(samples), result


def hardware() -> str:
    """Describe this machine in one line."""
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    memory = psutil.virtual_memory().total / 2**30
    cpu = name[1] if name else platform.processor()
    return f"{cpu}, {usable_cores()} cores, {memory:.0f} GiB, Python {platform.python_version()}"
