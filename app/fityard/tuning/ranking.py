"""Comparing a sweep's trials: which leads, which are shown, and which arm deserves the next."""

from fityard.evaluation.metrics import higher_is_better
from fityard.evaluation.noise import Score, is_worse
from fityard.schemas.sweeps import Placing
from fityard.tuning.auto import cost_of, simplicity_of
from fityard.tuning.plan import Plan, TrialRecord
from fityard.tuning.sampling import has_more

SHOWN = 20
# Multiples of the drop at which a promotion warns. Half of it is 2.5% of the error.
WITHIN_NOISE, WITHIN_REACH = 0.5, 3.0
LEADERS_SHARE = 3  # the best arm gets so many times the effort of another


class Ranking:
    """The trials of a plan that ran to their end, by `metric`."""

    def __init__(self, plan: Plan, metric: str) -> None:
        self._plan, self._metric = plan, metric
        self.sign = 1 if higher_is_better(metric) else -1
        done = [trial for trial in plan.trials if trial.ending == "done"]
        self.ranked = sorted(done, key=lambda trial: -self.sign * (trial.value or 0))
        self.best_of_arm: dict[int, TrialRecord] = {}
        for trial in self.ranked:
            self.best_of_arm.setdefault(trial.arm, trial)

    def _near_the_best(self, caution: float) -> list[int]:
        """Return the arms whose best trial is not clearly worse than the best of all."""
        plan = self._plan

        def score(trial: TrialRecord) -> Score:
            return Score(trial.value or 0, max(plan.judged_rows, 1), plan.rarer_share)

        return [
            arm
            for arm, trial in self.best_of_arm.items()
            if not is_worse(self._metric, score(trial), score(self.ranked[0]), True, caution)
        ]

    def leader(self) -> TrialRecord | None:
        """Return the best trial of the simplest algorithm that is within noise of the best."""
        arms = self._near_the_best(WITHIN_NOISE)
        if not arms:
            return None
        simplest = min(arms, key=lambda arm: simplicity_of(self._plan.arms[arm].algorithm))
        return self.best_of_arm[simplest]

    def leaderboard(self) -> list[Placing]:
        """List the leader, and then the best others, among which is the best of every arm."""
        if (leader := self.leader()) is None:
            return []
        first = {trial.job for trial in self.best_of_arm.values()}
        shown = first | set(
            [t.job for t in self.ranked if t.job not in first][: SHOWN - len(first)]
        )
        numbers = {trial.job: number for number, trial in enumerate(self._plan.trials)}
        others = [trial for trial in self.ranked if trial.job in shown and trial is not leader]
        return [
            Placing(
                number=numbers[trial.job],
                algorithm=self._plan.arms[trial.arm].algorithm,
                params=trial.point,
                **trial.model_dump(include={"job", "value", "metrics", "seconds"}),
            )
            for trial in [leader, *others]
        ]

    def next_arm(self) -> int | None:
        """Choose an untried arm, or else the promising one with the least effort so far.

        Effort counts trials and not seconds, so that a seed gives the same trials.
        """
        plan = self._plan
        trials = [plan.of_arm(arm) for arm in range(len(plan.arms))]
        if untried := [arm for arm, own in enumerate(trials) if not own]:
            return untried[0]
        promising = self._near_the_best(WITHIN_REACH)
        if len(plan.arms) == 1:
            promising = [0]
        best = self.ranked[0].arm if self.ranked else None

        def effort(arm: int) -> float:
            share = LEADERS_SHARE if arm == best else 1
            return len(trials[arm]) * cost_of(plan.arms[arm].algorithm) / share

        open_arms = [arm for arm in promising if has_more(plan.arms[arm], trials[arm])]
        return min(open_arms, key=effort, default=None)
