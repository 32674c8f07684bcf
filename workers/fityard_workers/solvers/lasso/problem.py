"""What coordinate descent needs of the data of one Lasso fit."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from fityard.data.arrays import Array
from fityard_workers.solvers.lasso.blocks import Block
from fityard_workers.solvers.lasso.certificate import Penalty


class Sweeps(NamedTuple):
    """Where some passes over all columns ended."""

    w: Array
    correlation: Array
    passes: int


class LassoProblem(ABC):
    """The data of one Lasso fit. `xty` is X'y / n, (columns,), and `yty` is y'y / n.

    With weights, every such mean over the rows is a weighted one.
    """

    xty: Array
    yty: float

    @abstractmethod
    def correlation(self, w: Array) -> Array:
        """Return X'(y - Xw) / n over the training rows, of shape (columns,)."""

    def screened_correlation(self, w: Array, level: float) -> Array:
        """Like `correlation`, but where w is zero, an entry within ±`level` may be rough."""
        return self.correlation(w)

    @abstractmethod
    def block(self, chosen: Array) -> Block:
        """Return the problem restricted to the ascending columns `chosen`."""

    @abstractmethod
    def error(self, w: Array) -> float:
        """Return a fold's mean squared error on the rows that test it."""

    def sweep(self, start: Array, penalty: Penalty, tol: float, budget: int) -> Sweeps | None:
        """Descend from `start` in all columns, if this problem has a way that beats working sets.

        It stops at a duality gap of `tol`, or earlier if it makes slow progress.
        """
        return None

    def state(self) -> dict[str, Array]:
        """Return what it keeps of earlier calls, on which the rounding of later ones depends."""
        return {}

    def restore(self, state: dict[str, Array]) -> None:  # noqa: B027 (some remember nothing)
        """Take up what `state` returned. That of another form of problem is ignored."""


class DirectProblem(LassoProblem):
    """A problem whose Gram matrix is dense, so that a Cholesky factor is the way to solve it."""

    @abstractmethod
    def products(self, left: Array, right: Array) -> Array:
        """Return a new (len(left), len(right)) array: those rows and columns of X'X / n."""

    @abstractmethod
    def correlation_of(self, chosen: Array, support: Array, w: Array) -> Array:
        """Return the `correlation` of the `chosen` columns, if only the `support` has `w`."""
