"""What is asked of a Lasso method, and what it gives."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.solvers.lasso.certificate import Penalty
from fityard_workers.solvers.linear.scaling import Scaling

Report = dict[str, float | int | None]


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
    cv_mse: Array | None

    @classmethod
    def empty(cls, alphas: Array, scaling: Scaling, folds: int) -> "Path":
        """Start a path. Until an alpha is solved, its objective and its error are infinite."""
        size = len(alphas)
        objectives, gaps, errors = np.full((3, size), np.inf)
        w = np.zeros((size, len(scaling.factor)))
        converged = np.zeros(size, np.bool_)
        return cls(alphas, scaling, w, objectives, gaps, converged, errors if folds > 1 else None)

    @property
    def solved(self) -> int:
        return int(np.isfinite(self.objectives).sum())

    @property
    def chosen(self) -> int:
        """The entry with the least cross-validated error, or without folds the last solved."""
        return self.solved - 1 if self.cv_mse is None else int(self.cv_mse.argmin())

    def report(self, at: int) -> Report:
        """Return the metrics of entry `at`."""
        report: Report = {
            "objective": float(self.objectives[at]),
            "duality_gap": float(self.gaps[at]),
            "alpha": float(self.alphas[at]),
            "nonzeros": int(np.count_nonzero(self.w[at])),
        }
        return report if self.cv_mse is None else report | {"cv_mse": float(self.cv_mse[at])}


# A method yields the same Path after each step, with the entry that the step is about.
Steps = Generator[tuple[Path, int], None, None]
