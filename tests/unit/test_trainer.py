import math
from contextlib import suppress

import numpy as np
import pytest

from fityard.errors import BadInput, Conflict
from fityard.schemas.jobs import EarlyStopping
from fityard.store.files.folder import DataFolder
from fityard.store.files.snapshots import Snapshots
from fityard_workers.training.extensions import (
    Cancellation,
    DivergenceGuard,
    LearningRateDecay,
    Log,
    Snapshot,
)
from fityard_workers.training.solver import Cancelled, Observation, Solver
from fityard_workers.training.stopping import TimeLimit, early_stopping
from fityard_workers.training.trainer import Extension, Phase, train
from fityard_workers.training.triggers import at_end, every_steps, on_best


class Scripted(Solver):
    unit = "epoch"

    def __init__(self, losses, metric="loss"):
        self.metric = metric
        self.losses, self.total, self.done = losses, len(losses), 0

    def step(self):
        self.done += 1
        stop = "completed" if self.done == self.total else None
        return Observation({self.metric: self.losses[self.done - 1]}, stop)

    def model(self):
        return Numbered({"step": np.array(self.done)})

    def state(self):
        return {"done": self.done}

    def restore(self, state):
        self.done = state["done"]


class Numbered(dict):
    def arrays(self):
        return self


class Spy(Extension):
    def __init__(self, name, calls, trigger, phase=Phase.RECORD):
        self.label, self.calls, self.trigger, self.phase = name, calls, trigger, phase

    def __call__(self, run):
        self.calls.append(f"{self.label}{run.step}")

    def close(self):
        self.calls.append(f"close {self.label}")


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


def watching(metric="loss", **rule):
    return early_stopping(EarlyStopping(metric=metric, **rule), Numbered)


@pytest.mark.parametrize(
    ("metric", "rule", "best", "steps", "reason"),
    [
        ("val_loss", {"patience": 2}, 2, 4, "early_stopped"),
        ("val_loss", {"patience": 3}, 5, 7, "completed"),
        ("val_loss", {"patience": 3, "min_delta": 1.5}, 2, 5, "early_stopped"),
        ("val_accuracy", {"patience": 2}, 1, 3, "early_stopped"),
        ("log_likelihood", {"patience": 9}, 6, 7, "completed"),
    ],
)
def test_early_stopping_ends_with_the_best_model_and_its_metrics(metric, rule, best, steps, reason):
    values = [5, 2, 3, 2, 1, 7, 7]
    result = train(Scripted(values, metric), watching(metric, **rule))
    assert (result.run.step, result.stop_reason, result.model["step"]) == (steps, reason, best)
    assert result.metrics == {metric: values[best - 1], "best_step": best}


def test_a_trigger_fires_on_each_new_best():
    calls = []
    train(Scripted([5, 6, 4, 4, 3]), [Spy("s", calls, on_best), *watching()])
    assert calls == ["s1", "s3", "s5", "close s"]


@pytest.fixture
def snapshots(tmp_path):
    return Snapshots(DataFolder(tmp_path))


def saving(snapshots):
    return Snapshot(1e-9, lambda state: snapshots.save("job", 1, state))


def test_the_best_value_survives_a_resume(snapshots):
    train(Scripted([0.5, 0.2]), [*watching(), Log(), saving(snapshots)])
    log, (_, state) = Log(), snapshots.latest("job", 2)
    result = train(Scripted([0.5, 0.2, 0.4]), [*watching(), log], state, same_job=False)
    assert (result.model["step"], result.metrics["loss"]) == (2, 0.2)
    assert [entry["loss"] for entry in log.take()] == [0.5, 0.2, 0.4]


@pytest.mark.parametrize(
    ("later", "patience", "steps", "best"),
    [
        ([6, 6, 6, 6], 2, 5, 1),
        ([6, 0, 6, 6, 6], 2, 7, 5),
        ([6, 6, 6, 6], 1, 4, 1),
        ([6] * 9, 5, 6, 1),
    ],
)
def test_a_run_resumed_after_an_early_stop_waits_again(snapshots, later, patience, steps, best):
    losses = [1, 2, 3, *later]
    first = train(Scripted(losses), [*watching(patience=2), saving(snapshots)])
    assert (first.run.step, first.stop_reason) == (3, "early_stopped")
    _, end = snapshots.latest("job", 2)

    # An attempt that follows a crash of the same job has nothing left to do.
    assert train(Scripted(losses), watching(patience=2), end).run.step == 3

    def resumed(start, same_job, *more):
        result = train(Scripted(losses), [*watching(patience=patience), *more], start, same_job)
        return result.run.step, result.stop_reason, result.model["step"]

    states = []
    assert resumed(end, False, Snapshot(1e-9, states.append)) == (steps, "early_stopped", best)
    for state in states:
        assert resumed(state, True) == (steps, "early_stopped", best)


@pytest.mark.parametrize("bad", [math.nan, -math.inf])
def test_a_value_that_is_not_finite_is_never_the_best(bad):
    assert train(Scripted([bad, 3, 2, bad]), watching()).metrics == {"loss": 2, "best_step": 3}


@pytest.mark.parametrize("cut", range(1, 8))
def test_a_run_cut_off_at_any_step_ends_the_same(snapshots, cut):
    def run(start=None, cut=None):
        solver, log = Scripted([5, 2, 3, 1, 4, 4, 4, 0]), Log()
        solver.rate_scale = start["solver"]["rate"] if start else 1.0
        solver.state = lambda: {"done": solver.done, "rate": solver.rate_scale}
        decay, cancel = LearningRateDecay(solver, 0.5, 2), Cancellation(lambda: solver.done == cut)
        result = train(solver, [*watching(), log, decay, cancel, saving(snapshots)], start)
        return result[1:], [entry["step"] for entry in log.take()], solver.rate_scale

    whole = run()
    assert whole[1:] == ([1, 2, 3, 4, 5, 6, 7], 0.125)
    with suppress(Cancelled):
        run(cut=cut + 1)
    assert run(snapshots.latest("job", 2)[1]) == whole


def test_extensions_that_need_the_model_wait_until_the_solver_has_settled():
    class Slow(Scripted):
        asked = 0

        def settle_soon(self):
            self.asked += 1

        @property
        def settled(self):
            return self.done % 3 == 0

    solver, saved = Slow([1] * 9), []
    result = train(solver, [TimeLimit(1e-9), Snapshot(1e-9, saved.append)])
    assert (result.run.step, result.stop_reason) == (3, "time_limit")
    assert ([state["solver"] for state in saved], solver.asked) == ([{"done": 3}], 4)


def test_a_snapshot_that_fails_leaves_the_last_one_whole(snapshots):
    snapshots.save("job", 1, {"w": np.arange(3)})
    with pytest.raises(ValueError, match="pickle"):
        snapshots.save("job", 1, {"w": np.array([object()])})
    owner, state = snapshots.latest("job", 5)
    assert (owner, state["w"].tolist()) == ("job", [0, 1, 2])


def test_a_newer_or_damaged_snapshot_is_refused(snapshots, tmp_path):
    path = tmp_path / "snapshots" / "job.1.npz"
    np.savez(path, header=np.array(b'{"format": 99}'))
    with pytest.raises(Conflict, match="Upgrade"):
        snapshots.latest("job", 2)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(Conflict, match="cannot be read"):
        snapshots.latest("job", 2)
