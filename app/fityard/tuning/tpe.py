"""Asking Optuna's tree-structured Parzen estimator (Bergstra et al. 2011) for a point."""

import copy
import math
from typing import Any, Self

import optuna
from optuna import distributions
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from fityard.schemas.base import now
from fityard.schemas.spaces import Range
from fityard.tuning.plan import Arm, Point, TrialRecord

RANDOM_TRIALS = 8  # before it has enough to go by


class _Told(FrozenTrial):
    """A trial that serves one study. Optuna's deep copies would take half of a question's time."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy.copy(self)


def ask(arm: Arm, trials: list[TrialRecord], seed: int, sign: int) -> Point:
    """Return the point to try after `trials`. `sign` is 1 if a higher value is better."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = {name: _distribution(arm, name) for name in arm.space}
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    study.add_trials([_told(arm, trial, space, sign) for trial in trials])
    asked = study.ask(space).params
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


def _distribution(arm: Arm, name: str) -> BaseDistribution:
    """A choice may be a list or an object, so Optuna chooses among their positions."""
    own = arm.space[name]
    if not isinstance(own, Range):
        return distributions.CategoricalDistribution(range(len(own)))
    high = own.high
    if own.step is not None:  # Optuna would warn of a last step that falls short
        high = own.low + math.floor((own.high - own.low) / own.step + 1e-9) * own.step
    if name in arm.whole_numbers:
        return distributions.IntDistribution(int(own.low), int(high), own.log, int(own.step or 1))
    return distributions.FloatDistribution(own.low, float(f"{high:.15g}"), own.log, own.step)


def _told(arm: Arm, trial: TrialRecord, space: dict[str, BaseDistribution], sign: int) -> _Told:
    """Tell Optuna of a trial. One that failed, as by diverging, counts as the worst."""
    params = {
        name: trial.point[name] if isinstance(own, Range) else own.index(trial.point[name])
        for name, own in arm.space.items()
    }
    states = {None: TrialState.RUNNING, "pruned": TrialState.PRUNED}
    state = states.get(trial.ending, TrialState.COMPLETE)
    value = -math.inf if trial.value is None else sign * trial.value
    time = now()
    return _Told(
        number=-1,
        trial_id=-1,
        state=state,
        value=value if state == TrialState.COMPLETE else None,
        datetime_start=time,
        datetime_complete=time if state.is_finished() else None,
        params=params,
        distributions=space,
        user_attrs={},
        system_attrs={},
        intermediate_values={step: sign * reached for step, reached in trial.reached.items()},
    )
