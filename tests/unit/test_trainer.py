import math

import pytest

from fityard.errors import BadInput
from fityard_workers.training.extensions import Cancellation, DivergenceGuard, Log
from fityard_workers.training.solver import Cancelled, Observation, Solver
from fityard_workers.training.trainer import Extension, Phase, train
from fityard_workers.training.triggers import at_end, every_steps


class Scripted(Solver):
    unit = "epoch"

    def __init__(self, losses):
        self.losses, self.total, self.done = losses, len(losses), 0

    def step(self):
        self.done += 1
        stop = "completed" if self.done == self.total else None
        return Observation({"loss": self.losses[self.done - 1]}, stop)

    def model(self):
        return self.done


class Spy(Extension):
    def __init__(self, name, calls, trigger, phase=Phase.RECORD):
        self.name, self.calls, self.trigger, self.phase = name, calls, trigger, phase

    def __call__(self, run):
        self.calls.append(f"{self.name}{run.step}")

    def close(self):
        self.calls.append(f"close {self.name}")


def test_extensions_share_a_trigger_and_run_by_phase():
    calls, shared = [], every_steps(1)
    spies = [
        Spy("b", calls, shared),
        Spy("a", calls, shared, Phase.MEASURE),
        Spy("z", calls, at_end),
    ]
    run = train(Scripted([3, 2, 1]), spies)
    assert calls[:7] == ["a1", "b1", "a2", "b2", "a3", "b3", "z3"]
    assert run.stop_reason == "completed"


def test_divergence_fails_the_run_and_still_cleans_up():
    calls = []
    with pytest.raises(BadInput, match="loss became nan in epoch 2"):
        train(Scripted([1, math.nan, 1]), [Spy("a", calls, every_steps(1)), DivergenceGuard()])
    assert calls == ["a1", "close a"]


def test_a_cancel_stops_at_the_next_step():
    solver = Scripted([1] * 9)
    with pytest.raises(Cancelled):
        train(solver, [Cancellation(lambda: solver.done == 3)])
    assert solver.done == 3


def test_a_long_run_keeps_a_bounded_history_with_both_ends():
    log = Log()
    train(Scripted([1] * 100_001), [log])
    steps = [entry["step"] for entry in log.take()]
    assert steps[:500] == list(range(1, 501))
    assert steps[-1] == 100_001
    assert len(steps) < 3000
