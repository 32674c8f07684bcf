"""The next point of an arm to try.

A sweep keeps no Optuna study. Each question builds one from the trials so far, with a seed that
follows from the sweep's and the trial's number. So any process can ask, also after a crash.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fityard.schemas.spaces import Range
from fityard.tuning.plan import Arm, Point, TrialRecord
from fityard.tuning.spaces import grid_of, size_of

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution
    from optuna.trial import FrozenTrial

RANDOM_TRIALS = 8  # before TPE has enough to go by
LATEST, BEST = 150, 25  # so many trials inform it, or its time would grow with a long sweep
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
        told = [trial for trial in trials if trial.point and trial.ending != "cancelled"]
        seeds = np.random.SeedSequence([seed, len(trials)])
        for attempt, own in enumerate(seeds.generate_state(GUIDED_TRIES + RANDOM_TRIES).tolist()):
            point = _ask(arm, _informative(told, sign) if attempt < GUIDED_TRIES else [], own, sign)
            if point not in tried:
                return point
        if math.isinf(size_of(arm)):
            return point
    return next(point for point in grid_of(arm) if point not in tried)


def _informative(trials: list[TrialRecord], sign: int) -> list[TrialRecord]:
    earlier = [trial for trial in trials[:-LATEST] if trial.ending == "done"]
    earlier.sort(key=lambda trial: -sign * (trial.value or 0))
    return earlier[:BEST] + trials[-LATEST:]


def _ask(arm: Arm, trials: list[TrialRecord], seed: int, sign: int) -> Point:
    """Ask the tree-structured Parzen estimator (Bergstra et al. 2011)."""
    import optuna  # it takes a third of a second, and most processes never need it

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {name: _distribution(arm, name) for name in arm.space}
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    study.add_trials([_frozen(arm, trial, distributions, sign) for trial in trials])
    asked = study.ask(distributions).params
    return {
        name: _rounded(asked[name], own) if isinstance(own, Range) else own[asked[name]]
        for name, own in arm.space.items()
    }


def _rounded(value: float, bounds: Range) -> float:
    """Keep the digits of a float that a person would read, where the range is wide enough."""
    if isinstance(value, int):
        return value
    is_coarse = bounds.step is None and bounds.high - bounds.low > 0.1 * abs(value)
    rounded = float(f"{value:.{4 if is_coarse else 12}g}")
    return rounded if bounds.low <= rounded <= bounds.high else value


def _distribution(arm: Arm, name: str) -> "BaseDistribution":
    """A choice may be a list or an object, so Optuna chooses among their positions."""
    from optuna import distributions

    own = arm.space[name]
    if not isinstance(own, Range):
        return distributions.CategoricalDistribution(range(len(own)))
    high = own.high
    if own.step is not None:  # Optuna would warn of a last step that falls short
        high = own.low + math.floor((own.high - own.low) / own.step + 1e-9) * own.step
    if name in arm.whole_numbers:
        return distributions.IntDistribution(int(own.low), int(high), own.log, int(own.step or 1))
    return distributions.FloatDistribution(own.low, float(f"{high:.15g}"), own.log, own.step)


def _frozen(
    arm: Arm, trial: TrialRecord, distributions: dict[str, "BaseDistribution"], sign: int
) -> "FrozenTrial":
    """Tell Optuna of a trial. One that failed, as by diverging, counts as the worst."""
    from optuna.trial import TrialState, create_trial

    params = {
        name: trial.point[name] if isinstance(own, Range) else own.index(trial.point[name])
        for name, own in arm.space.items()
    }
    fields: dict[str, Any] = {"value": -math.inf if trial.value is None else sign * trial.value}
    if trial.ending is None:
        fields = {"state": TrialState.RUNNING}
    elif trial.ending == "pruned":
        steps = {step: sign * value for step, value in trial.reached.items()}
        fields = {"state": TrialState.PRUNED, "intermediate_values": steps}
    return create_trial(params=params, distributions=distributions, **fields)
