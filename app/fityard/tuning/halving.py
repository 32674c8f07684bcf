"""Asynchronous successive halving (Li et al. 2020): the values that a trial must reach to go on.

The rungs are the steps 1, 3, 9 and so on. At each, only the best third of the trials that came so
far go on. A trial gets its bars when it is created, so it needs no word from the others as it runs,
and another attempt at it decides alike.
"""

from fityard.tuning.plan import TrialRecord

FACTOR = 3
RUNS_A_FIRST_RUNG = 40  # so early in a run, its values say too little of its end
SHORT_RUN = 12  # steps. In a longer run, the very first would only favour a hasty start
FEWEST_RIVALS = 2


def rungs_for(
    steps: int, usual_steps: int, rivals: list[TrialRecord], sign: int
) -> dict[int, float | None]:
    """Return the bar at each rung of a trial of `steps`, or None where it has too few rivals."""
    bars: dict[int, float | None] = {}
    rung = 1 if usual_steps <= SHORT_RUN else FACTOR
    while rung < steps:
        if rung * RUNS_A_FIRST_RUNG >= usual_steps:
            values = [trial.reached[rung] for trial in rivals if rung in trial.reached]
            values.sort(key=lambda value: -sign * value)
            going_on = (len(values) + 1) // FACTOR
            bars[rung] = values[going_on - 1] if len(values) >= FEWEST_RIVALS else None
        rung *= FACTOR
    return bars
