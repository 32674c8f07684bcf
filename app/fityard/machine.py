"""What this process may use of the machine, within a container's limits."""

import math
import os
from functools import cache
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def _limit(name: str) -> list[int]:
    """Read a limit of the control group. It is empty where there is none."""
    words = (CGROUP / name).read_text().split() if os.access(CGROUP / name, os.R_OK) else []
    return [int(word) for word in words] if "max" not in words else []


@cache
def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = _limit("cpu.max")
    return min(cores or 1, math.ceil(quota[0] / quota[1])) if quota else cores or 1


@cache
def usable_memory() -> int:
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_limit("memory.max")])
