"""The decisions of a sweep, on made-up trials."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fityard.schemas.spaces import Range
from fityard.tuning.halving import rungs_for
from fityard.tuning.plan import Arm, Plan, TrialRecord
from fityard.tuning.ranking import Ranking
from fityard.tuning.sampling import has_more, next_point
from fityard.tuning.spaces import size_of, with_point


def arm_of(space, algorithm="mlp", whole=(), **fields):
    fields = {"defaults_first": False, "steps": None} | fields
    return Arm(job={"algorithm": algorithm}, space=space, whole_numbers=list(whole), **fields)


def searched(arm, count, seed, score):
    trials = []
    while len(trials) < count and has_more(arm, trials):
        point = next_point(arm, trials, seed, sign=1)
        value = score(point)
        ending = "failed" if value is None else "done"
        trials.append(TrialRecord(job="", arm=0, point=point, ending=ending, value=value))
    return trials


@settings(max_examples=15)
@given(st.integers(-5, 5), st.integers(0, 7), st.integers(1, 3), st.booleans(), st.integers(0, 99))
def test_a_finite_space_is_tried_once_at_each_point(low, width, step, in_full, seed):
    space = {"n": Range(low=low, high=low + width, step=step), "hidden": [[8], [4, 4]]}
    arm = arm_of(space, whole=["n"], in_full=in_full)
    points = [(t.point["n"], t.point["hidden"]) for t in searched(arm, 99, seed, lambda p: p["n"])]
    expected = [(n, h) for n in range(low, low + width + 1, step) for h in ([4, 4], [8])]
    assert sorted(points) == expected and size_of(arm) == len(expected)


def test_the_search_closes_in_and_keeps_away_from_where_trials_fail():
    def score(point):
        return None if point["rate"] > 1 else -abs(math.log10(point["rate"]) + 3)

    trials = searched(arm_of({"rate": Range(low=1e-6, high=1e3, log=True)}), 40, 0, score)
    # Chance would fail in a third of the trials, and come within a decade in two of nine.
    assert sum(trial.value is None for trial in trials[20:]) <= 3
    assert sum((trial.value or -9) > -1 for trial in trials[20:]) >= 10


def test_a_dot_nests_beside_the_fixed_fields():
    fixed = {"lr_decay": {"every": 2}}
    assert with_point(fixed, {"lr_decay.factor": 0.5}) == {"lr_decay": {"every": 2, "factor": 0.5}}
    assert fixed == {"lr_decay": {"every": 2}}


@pytest.mark.parametrize(("sign", "bar"), [(1, 4.0), (-1, 1.0)])
def test_only_the_best_third_passes_a_rung(sign, bar):
    rivals = [TrialRecord(job="", arm=0, point={}, reached={1: value}) for value in range(6)]
    assert rungs_for(10, 10, rivals, sign) == {1: bar, 3: None, 9: None}
    assert list(rungs_for(100, 100, rivals, sign)) == [3, 9, 27, 81]


@pytest.mark.parametrize(("simple", "leader"), [(0.899, "lasso"), (0.85, "mlp")])
def test_the_simpler_model_wins_only_within_noise(simple, leader):
    arms = [arm_of({}, "mlp"), arm_of({}, "lasso")]
    trials = [
        TrialRecord(job=arm.algorithm, arm=k, point={}, ending="done", value=value)
        for k, (arm, value) in enumerate(zip(arms, [0.9, simple], strict=True))
    ]
    plan = Plan(arms=arms, folds=5, judged_rows=2000, holds=[], trials=trials)
    assert Ranking(plan, "val_r2").leaderboard()[0].job == leader
