"""What a method for one value of lam is given, and what it gives back."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from fityard.data.arrays import Array


class Iterate(NamedTuple):
    """A fit `x`, of shape (n,), with its objective and duality gap."""

    x: Array
    objective: float
    gap: float
    knots: Array  # the entries of Dx that are not zero
    converged: bool


class Method(Protocol):
    def __call__(
        self, y: Array, weights: Array, order: int, lam: float, tol: float, max_iter: int
    ) -> Iterator[Iterate]:
        """Minimise ½ Σ weights·(y − x)² + lam·‖Dx‖₁, with Dx = np.diff(x, order + 1).

        `y` has its polynomial trend taken out and is of size about 1. `weights` is boolean: it is
        false at a gap, where `y` is 0, and true at both ends and in more than order + 1 places.
        `lam` is positive, and small enough to leave a knot.

        Yields at least once. The last iterate is the answer, and no other is `converged`.
        """
