"""Messages that are slow to cross between a worker and its engine. The test plays the engine."""

import os
import pickle
import socket
import subprocess
import sys
from threading import Event
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from fityard.schemas.jobs import Job
from fityard.settings import Settings
from fityard.store.models import StagedModel
from fityard_workers.engine.channel import Channel
from fityard_workers.engine.messages import Baseline, Succeeded
from fityard_workers.worker import baselines
from fityard_workers.worker.attempt import Attempt
from fityard_workers.worker.engine_handle import EngineDied, EngineHandle

LARGE = bytes(8 << 20)  # far more than a socket buffers
RESULT = pickle.dumps(Succeeded(SimpleNamespace(timings={"save": 0.0}), [], LARGE, False))
HALF = len(RESULT) // 2
JOB = Job.model_construct(
    id="job_1", algorithm="mlp", attempt=1, threads=1, gate=SimpleNamespace(baselines=["prod"])
)


@pytest.fixture
def ends():
    """The engine's end of the socket, for each engine that has been started."""
    sockets = []
    yield sockets
    for end in sockets:
        end.close()


@pytest.fixture
def engine(monkeypatch, ends):
    popen = subprocess.Popen

    def start_idler(command, pass_fds, **options):
        ends.append(socket.socket(fileno=os.dup(pass_fds[0])))
        return popen([sys.executable, "-c", "import signal; signal.pause()"], **options)

    monkeypatch.setattr(subprocess, "Popen", start_idler)
    monkeypatch.setattr(baselines, "fetch", lambda *_: Baseline(None, LARGE, frozenset()))
    handle = EngineHandle(1, ["cpu"])
    yield handle
    handle.kill()


def attempt(engine, *renewals):
    """Run an attempt, and return its store. Each renewal of the lease runs the next function."""
    store, remaining = Mock(), list(renewals)
    store.models.placed = StagedModel
    store.attempts.renew.side_effect = lambda _: remaining.pop(0)() is not False if remaining else 1
    Attempt(JOB, store, engine, Settings(), Event()).run()
    assert not remaining
    return store


def test_the_lease_is_renewed_while_a_baseline_and_a_model_cross(engine, ends):
    def take_assignment():
        assert Channel(ends[0]).receive().baselines["prod"].content == LARGE

    def nothing():
        pass

    store = attempt(
        engine,
        nothing,
        take_assignment,
        lambda: ends[0].sendall(RESULT[:HALF]),
        nothing,
        lambda: ends[0].sendall(RESULT[HALF:]),
    )
    assert store.attempts.succeed.call_args.args[-1].content == LARGE
    assert len(ends) == 1


def test_a_cancel_is_noticed_while_messages_are_stuck_both_ways(engine, ends):
    store = attempt(engine, lambda: ends[0].sendall(RESULT[:HALF]), lambda: False)
    store.attempts.tidy.assert_called_once()
    store.attempts.succeed.assert_not_called()
    assert len(ends) == 2  # the engine was replaced


@pytest.mark.parametrize("sent", [0, 5, HALF])
def test_an_engine_that_dies_within_a_message_is_reported_as_dead(engine, ends, sent):
    ends[0].sendall(RESULT[:sent])
    engine._process.kill()
    ends[0].close()
    with pytest.raises(EngineDied, match="SIGKILL"):
        engine.receive(60)
