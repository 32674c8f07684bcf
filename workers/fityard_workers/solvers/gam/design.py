"""The terms of a fit, and the linear map from their weights to their heights.

A pair's basis is the product of its two axes' bases, so its heights are A · W · Bᵀ for a matrix of
weights W. A term of one axis is the same with A = [[1]].

Weights and heights both end with the words' coefficients, and then the intercept.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fityard.algorithms.additive import ALONE, Terms
from fityard.data.arrays import Array
from fityard.data.compiled import kernel
from fityard_workers.solvers.gam.axes import Basis

LINE, CURVE, PAIR, TEXT = range(4)  # the kinds of a group of weights, which shares one penalty
BY_LEVEL = -1  # in place of A, for a basis without directions. Its B holds the shares


class Group(NamedTuple):
    """Neighbouring weights with one penalty."""

    kind: int
    size: int


class Design:
    """Terms over some bases. `texts` has the number of words in each text column.

    A pair has the first `detail` directions of a curve.
    """

    def __init__(
        self,
        bases: Sequence[Basis],
        members: Sequence[tuple[int, int]],
        texts: Sequence[int],
        detail: int,
    ) -> None:
        self.bases, self.texts, self.detail = list(bases), list(texts), detail
        self.terms = Terms([basis.axis for basis in bases], members)
        self.groups: list[Group] = []
        matrices, plan, used, weights = [np.ones(1)], [], 1, 0
        for (a, b), start in zip(members, self.terms.starts.tolist(), strict=False):
            left, right, groups = self._factors(a, b)
            left_at = 0 if bases[a].directions is not None else BY_LEVEL
            if left is not None:
                matrices.append(left.ravel())
                left_at, used = used, used + left.size
            left_shape = (1, 1) if left is None else left.shape
            matrices.append(right.ravel())
            plan.append((left_at, *left_shape, used, *right.shape, start, weights))
            self.groups += groups
            used, weights = used + right.size, weights + sum(group.size for group in groups)
        self.matrices = np.concatenate(matrices)
        # (terms, 8): A's start in `matrices` and its shape, the same for B, the first height, and
        # the first weight.
        self.plan = np.array(plan, np.int64).reshape(-1, 8)
        self.term_weights = weights
        self.groups += [Group(TEXT, words) for words in texts]
        self.words = sum(texts)
        self.size = weights + self.words + 1
        self.kinds = np.array([group.kind for group in self.groups], np.int64)
        self.sizes = np.array([group.size for group in self.groups], np.int64)

    def _factors(self, a: int, b: int) -> tuple[Array | None, Array, list[Group]]:
        """Return a term's A, or None for [[1]], its B, and the groups of its weights."""
        first = self.bases[a]
        if first.directions is None:
            return None, first.shares[:, None], [Group(CURVE, first.rank)]
        if b != ALONE:
            left, right = first.broadest(self.detail), self.bases[b].broadest(self.detail)
            return left, right, [Group(PAIR, left.shape[1] * right.shape[1])]
        if first.line is None:
            return None, first.directions, [Group(CURVE, first.rank)]
        both = np.column_stack([first.line, first.directions])
        return None, both, [Group(LINE, 1), Group(CURVE, first.rank)]

    def heights(self, weights: Array) -> Array:
        """Turn (outputs, size) weights into (outputs, slots + words + 1) heights."""
        heights = np.zeros((len(weights), self.terms.slots + self.words + 1))
        _expand(self.plan, self.matrices, weights, heights)
        heights[:, self.terms.slots :] = weights[:, self.term_weights :]
        return heights

    def by_weight(self, by_height: Array, squared: bool = False) -> Array:
        """Turn a gradient by the heights into one by the weights.

        With `squared`, turn each slot's curvature into about the diagonal of the Hessian.
        """
        result = np.zeros((len(by_height), self.size))
        matrices = self.matrices**2 if squared else self.matrices
        _contract(self.plan, matrices, by_height, not squared, result)
        result[:, self.term_weights :] = by_height[:, self.terms.slots :]
        return result

    def spread(self, by_group: Array) -> Array:
        """Give each weight the value of its group, and the intercept 0."""
        return np.append(np.repeat(by_group, self.sizes), 0.0)

    def totals(self, by_weight: Array) -> Array:
        """Sum (outputs, size) values over the outputs and within each group."""
        starts = np.append(0, np.cumsum(self.sizes))
        return np.asarray(np.add.reduceat(by_weight.sum(axis=0), starts)[:-1])

    def with_pairs(self, pairs: Sequence[tuple[int, int]]) -> "Design":
        """Return the design with more terms, whose weights come just before those of the words."""
        return Design(self.bases, [*self.terms.members, *pairs], self.texts, self.detail)

    def without_unused_axes(self) -> "Design":
        """Return the same terms, and so the same weights, over only the axes that they have."""
        used = sorted({axis for member in self.terms.members for axis in member} - {ALONE})
        if len(used) == len(self.bases):
            return self
        places = {axis: place for place, axis in enumerate(used)} | {ALONE: ALONE}
        members = [(places[a], places[b]) for a, b in self.terms.members]
        return Design([self.bases[axis] for axis in used], members, self.texts, self.detail)


@kernel
def _expand(plan: Array, matrices: Array, weights: Array, heights: Array) -> None:
    """Write each term's A · W · Bᵀ to `heights`, which is zero."""
    for t in range(len(plan)):
        left, slots, rank, right, width, across, first_height, first_weight = plan[t]
        B = matrices[right : right + width * across].reshape(width, across)
        for output in range(len(weights)):
            own, out = weights[output, first_weight:], heights[output, first_height:]
            if left == BY_LEVEL:
                mean = np.dot(own[:width], B.reshape(width))
                for level in range(width):
                    out[level] = own[level] - mean
                continue
            A = matrices[left : left + slots * rank].reshape(slots, rank)
            W = own[: rank * across].reshape(rank, across)
            np.dot(A, np.dot(W, B.T), out[: slots * width].reshape(slots, width))


@kernel
def _contract(plan: Array, matrices: Array, by_height: Array, centred: bool, result: Array) -> None:
    """Write each term's Aᵀ · G · B to `result`, where G is its part of `by_height`."""
    for t in range(len(plan)):
        left, slots, rank, right, width, across, first_height, first_weight = plan[t]
        B = matrices[right : right + width * across].reshape(width, across)
        for output in range(len(by_height)):
            own, out = by_height[output, first_height:], result[output, first_weight:]
            if left == BY_LEVEL:
                total = own[:width].sum() if centred else 0.0
                for level in range(width):
                    out[level] = own[level] - B[level, 0] * total
                continue
            A = matrices[left : left + slots * rank].reshape(slots, rank)
            G = own[: slots * width].reshape(slots, width)
            np.dot(A.T, np.dot(G, B), out[: rank * across].reshape(rank, across))
