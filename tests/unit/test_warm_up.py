"""An engine under a memory limit sheds the compiler's memory before its first job."""

import os

import numba
import pytest

from fityard_workers.engine import warm_up


@pytest.mark.parametrize(
    ("limited", "compiles", "restarted", "restarts"),
    [
        (True, True, False, 1),
        (False, False, False, 0),
        (True, True, True, 0),
        (True, False, False, 0),
    ],
)
def test_it_starts_afresh_once_and_only_after_compiling(
    monkeypatch, limited, compiles, restarted, restarts
):
    calls = []
    monkeypatch.setattr(os, "execve", lambda *arguments: calls.append(arguments))
    monkeypatch.setattr(warm_up, "TABLE_FITS", [])
    monkeypatch.setattr(warm_up, "WARM_UPS", {"any": numba.njit(lambda: 0)} if compiles else {})
    if restarted:
        monkeypatch.setenv(warm_up.RESTARTED, "1")
    warm_up.warm_up(limited)
    assert [warm_up.RESTARTED in environment for *_, environment in calls] == [True] * restarts
