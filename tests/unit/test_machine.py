"""Limits of control groups, on made-up trees."""

import os

import pytest

from fityard import machine

MIB = 1 << 20
INSTALLED = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
UNIT = "system.slice/fityard.service"
VERSION_1 = f"9:name=systemd:/other\n4:memory:/{UNIT}\n2:cpu,cpuacct:/{UNIT}\n1:cpuset:/other\n0::/"
CASES = {
    "no groups, as on macOS": (None, {}, 64, INSTALLED),
    "a version 2 container": (
        "0::/",
        {"cpu.max": "150000 100000", "memory.max": 64 * MIB},
        2,
        64 * MIB,
    ),
    "a version 2 unit": (
        f"0::/{UNIT}",
        {f"{UNIT}/cpu.max": "300000 100000", f"{UNIT}/memory.max": 64 * MIB},
        3,
        64 * MIB,
    ),
    "a tighter version 2 slice": (
        f"0::/{UNIT}",
        {
            f"{UNIT}/cpu.max": "max 100000",
            f"{UNIT}/memory.max": 64 * MIB,
            "system.slice/cpu.max": "20000 100000",
            "system.slice/memory.max": 32 * MIB,
            "system.slice/other.service/memory.max": MIB,
        },
        1,
        32 * MIB,
    ),
    "a version 1 unit": (
        VERSION_1,
        {
            f"cpu/{UNIT}/cpu.cfs_quota_us": -1,
            f"cpu/{UNIT}/cpu.cfs_period_us": 100000,
            "cpu/system.slice/cpu.cfs_quota_us": 200000,
            "cpu/system.slice/cpu.cfs_period_us": 50000,
            "cpu/other/cpu.cfs_quota_us": 1000,
            "cpu/other/cpu.cfs_period_us": 1000,
            f"memory/{UNIT}/memory.limit_in_bytes": 64 * MIB,
            "memory/memory.limit_in_bytes": 9223372036854771712,
        },
        4,
        64 * MIB,
    ),
    "a version 1 container, which sees its group at the top": (
        "4:memory:/docker/a:b\n2:cpu,cpuacct:/docker/a:b",
        {
            "cpu/cpu.cfs_quota_us": 500000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 16 * MIB,
        },
        5,
        16 * MIB,
    ),
}


@pytest.mark.parametrize(("membership", "files", "cores", "memory"), CASES.values(), ids=CASES)
def test_the_tightest_limit_counts(tmp_path, monkeypatch, membership, files, cores, memory):
    monkeypatch.setattr(machine, "CGROUP", tmp_path / "groups")
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    if membership:
        machine.MEMBERSHIP.write_text(f"{membership}\n")
    for name, content in files.items():
        (machine.CGROUP / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.CGROUP / name).write_text(f"{content}\n")

    assert machine.usable_cores.__wrapped__() == cores
    assert machine.usable_memory.__wrapped__() == memory
