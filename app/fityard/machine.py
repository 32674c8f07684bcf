"""What this process may use of the machine, within the limits of a container or a systemd unit.

Linux keeps such limits in control groups. A process is bound by its own group and by every group
above it. Version 2 has one tree of groups, and version 1 has a tree for each controller.
"""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

CGROUP = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def _text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's groups and of their ancestors.

    Not all need exist: a container may see its own group at the top of the tree.
    """
    for line in _text(MEMBERSHIP).splitlines() or ["0::/"]:
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        tree = CGROUP / controller if controllers else CGROUP
        group = PurePosixPath(path.lstrip("/"))
        yield from (tree / ancestor for ancestor in (group, *group.parents))


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """Yield the numbers in `files`, for each group that sets them. `max` and -1 set no limit."""
    for group in _groups(controller):
        words = [word for name in files for word in _text(group / name).split()]
        if words and all(word.isdecimal() for word in words):
            yield [int(word) for word in words]


@cache
def usable_cores() -> int:
    """Return the cores that this process may run on, or its CPU quota rounded up if less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [*_limits("cpu", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores or 1, *(math.ceil(quota / period) for quota, period in quotas)])


@cache
def usable_memory() -> int:
    """Return the bytes of installed memory, or the lowest limit of a control group if less."""
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = [*_limits("memory", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([installed, *(size for (size,) in limits)])
