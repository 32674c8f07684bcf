"""The next point of an arm to try.

A sweep keeps no Optuna study. Each question builds one from the trials so far, with a seed that
follows from the sweep's and the trial's number. So any process can ask, also after a crash.
"""

import math

import numpy as np

from fityard.tuning.plan import Arm, Point, TrialRecord
from fityard.tuning.spaces import grid_of, size_of

LATEST, BEST = 150, 25  # so many trials inform Optuna, or its time would grow with a long sweep
GUIDED_TRIES, RANDOM_TRIES = 3, 30  # for a point that has not been tried


def has_more(arm: Arm, trials: list[TrialRecord]) -> bool:
    """Tell whether an arm has points that its `trials` have not tried."""
    if not arm.space:
        return not trials
    return len(trials) < size_of(arm) + arm.defaults_first


def next_point(arm: Arm, trials: list[TrialRecord], seed: int, sign: int) -> Point:
    """Choose a point that none of the arm's `trials` has. `sign` is 1 if higher is better."""
    tried = [trial.point for trial in trials]
    if (arm.defaults_first or not arm.space) and not tried:
        return {}
    if not arm.in_full:
        from fityard.tuning.tpe import ask  # Optuna loads slowly, and few processes need it

        told = [trial for trial in trials if trial.point and trial.ending != "cancelled"]
        seeds = np.random.SeedSequence([seed, len(trials)])
        for attempt, own in enumerate(seeds.generate_state(GUIDED_TRIES + RANDOM_TRIES).tolist()):
            point = ask(arm, _informative(told, sign) if attempt < GUIDED_TRIES else [], own, sign)
            if point not in tried:
                return point
        if math.isinf(size_of(arm)):
            return point
    return next(point for point in grid_of(arm) if point not in tried)


def _informative(trials: list[TrialRecord], sign: int) -> list[TrialRecord]:
    earlier = [trial for trial in trials[:-LATEST] if trial.ending == "done"]
    earlier.sort(key=lambda trial: -sign * (trial.value or 0))
    return earlier[:BEST] + trials[-LATEST:]
