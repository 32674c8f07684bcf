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
    """The data of one Lasso fit. `xty` is X'y / n, (columns,), and `yty` is y'y / n."""

    xty: Array
    yty: float

    @abstractmethod
    def correlation(self, w: Array) -> Array:
        """Return X'(y - Xw) / n over the training rows, of shape (columns,)."""

    @abstractmethod
    def block(self, chosen: Array) -> Block:
        """Return the problem restricted to the ascending columns `chosen`."""

    @abstractmethod
    def error(self, w: Array) -> float:
        """Return a fold's mean squared error on the rows that it leaves out."""

    def sweep(self, start: Array, penalty: Penalty, tol: float, budget: int) -> Sweeps | None:
        """Descend from `start` in all columns, if this problem has a way that beats working sets.

        It stops at a duality gap of `tol`, or earlier if it makes slow progress.
        """
        return None
