"""What is asked of a Lasso method, and what it gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.solvers.lasso.certificate import Penalty
from fityard_workers.solvers.linear.scaling import Scaling

Report = dict[str, float | int | None]
State = dict[str, Any]  # a snapshot's nested JSON values and arrays


def packed(w: Array) -> State:
    """Keep only the non-zero entries of some coefficients, so that a snapshot is quick to write."""
    places = np.flatnonzero(w)
    return {"shape": w.shape, "places": places, "values": w.take(places)}


def unpacked(state: State) -> Array:
    """Return the array that `packed` was given."""
    w = np.zeros(state["shape"])
    w.put(state["places"], state["values"])
    return w


@dataclass(frozen=True)
class Request:
    """Which alphas to solve for, and how exactly. The fields are the job's parameters."""

    alpha: float | None = None  # None asks for a path
    n_alphas: int = 100
    alpha_min_ratio: float = 1e-3
    l1_ratio: float = 1.0
    tol: float = 1e-6
    max_iter: int = 10_000

    def alphas(self, xty: Array) -> Array:
        """Return the alphas, largest first, given `xty` = X'y / n of shape (columns,).

        A path starts at the least alpha for which every coefficient is zero.
        """
        if self.alpha is not None:
            return np.array([self.alpha])
        largest = float(np.abs(xty).max()) / self.l1_ratio or 1.0
        return largest * np.geomspace(1, self.alpha_min_ratio, self.n_alphas)

    def penalty(self, alpha: Array | float) -> Penalty:
        return Penalty(alpha * self.l1_ratio, alpha * (1 - self.l1_ratio))


@dataclass
class Path:
    """The solutions so far, with one entry for each alpha, largest first.

    `w` is (alphas, columns). It is fitted on all training rows, and is for the penalised columns.
    """

    alphas: Array
    scaling: Scaling
    w: Array
    objectives: Array
    gaps: Array
    converged: Array  # in every fold too
    cv_mse: Array | None  # the folds' mean error, which outside the gaussian family is a deviance
    cv_se: Array | None = None  # its standard error
    # Outside the gaussian family: (alphas, outputs), and `w` is (alphas, outputs, columns).
    intercepts: Array | None = None
    rule: str = "min"

    @classmethod
    def empty(cls, alphas: Array, scaling: Scaling, folds: int) -> "Path":
        """Start a path. Until an alpha is solved, its objective and its error are infinite."""
        size = len(alphas)
        objectives, gaps, errors = np.full((3, size), np.inf)
        w = np.zeros((size, len(scaling.factor)))
        converged = np.zeros(size, np.bool_)
        return cls(alphas, scaling, w, objectives, gaps, converged, errors if folds > 1 else None)

    def state(self) -> State:
        """Return the path as a snapshot holds it."""
        return vars(self) | {"scaling": vars(self.scaling), "w": packed(self.w)}

    @classmethod
    def restored(cls, state: State) -> "Path":
        """Rebuild a path from what `state` returned."""
        rebuilt: State = {"scaling": Scaling(**state["scaling"]), "w": unpacked(state["w"])}
        return cls(**state | rebuilt)

    @property
    def solved(self) -> int:
        return int(np.isfinite(self.objectives).sum())

    def score(self, at: int | Array, errors: Array) -> None:
        """Record each fold's error at some entries. The first axis of `errors` is the folds."""
        assert self.cv_mse is not None
        if self.cv_se is None:
            self.cv_se = np.zeros(len(self.alphas))
        self.cv_mse[at] = errors.mean(axis=0)
        with np.errstate(over="ignore", invalid="ignore"):
            self.cv_se[at] = errors.std(axis=0) / np.sqrt(max(len(errors) - 1, 1))

    @property
    def chosen(self) -> int:
        """The entry that `rule` picks by the cross-validated errors, or else the last solved."""
        if self.cv_mse is None:
            return self.solved - 1
        best = int(self.cv_mse.argmin())
        if self.rule == "min" or self.cv_se is None:
            return best
        return int(np.argmax(self.cv_mse <= self.cv_mse[best] + self.cv_se[best]))

    def report(self, at: int) -> Report:
        """Return the metrics of entry `at`."""
        report: Report = {
            "objective": float(self.objectives[at]),
            "duality_gap": float(self.gaps[at]),
            "alpha": float(self.alphas[at]),
            "nonzeros": int(np.count_nonzero(self.w[at])),
        }
        error = "cv_mse" if self.intercepts is None else "cv_deviance"
        return report if self.cv_mse is None else report | {error: float(self.cv_mse[at])}


class Method(ABC):
    """Fills `path` a step at a time, and can stop and go on between any two steps."""

    path: Path
    finished: bool

    @abstractmethod
    def step(self) -> int:
        """Do one step, and return the entry of the path that it was about."""

    @abstractmethod
    def start_from(self, w: Array) -> None:
        """Start the fit of a single alpha at `w`, (columns,), if that is better than zero."""

    @abstractmethod
    def state(self) -> State:
        """Return all that later steps depend on, beside the data and `path`."""

    @abstractmethod
    def restore(self, path: Path, state: State) -> None:
        """Go on from `path` and from what `state` returned with it."""

    def __iter__(self) -> Iterator[tuple[Path, int]]:
        """Do the remaining steps. Yield the same Path after each, with the step's entry."""
        while not self.finished:
            at = self.step()
            yield self.path, at
