"""The choices of a fit, made on a sample of the training rows: penalties, pairs and `alpha`.

A fifth of the sample only judges. It is parted from the rest by the job's own rule, so it shows
what the marginal likelihood cannot: whether the model carries over to other groups or later times.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from fityard.algorithms.additive import ALONE, block_places, in_blocks
from fityard.algorithms.families import OF_CLASSES
from fityard.algorithms.gam import Params
from fityard.data.arrays import Array, frozen
from fityard.data.blocks import WORDS, Blocks
from fityard.data.matrix import width_of
from fityard.evaluation.side_splits import thinned
from fityard_workers.solvers.gam.axes import Basis, ColumnBases, bases_of
from fityard_workers.solvers.gam.design import CURVE, Design
from fityard_workers.solvers.gam.fitting import Fitting
from fityard_workers.solvers.gam.passes import Rows, Source
from fityard_workers.solvers.gam.screening import screened

FIRST_PENALTIES = np.array([10.0, 3.0, 0.0, 10.0])  # by the kind of group; a pair brings its own
OF_CLASSES_SHARE = 0.3  # log odds range more widely than a standardised number
ROUGH_TOL, CHOICE_TOL, MOST_STEPS = 1e-2, 2e-3, 50
PAIRED_COLUMNS = 40  # of a wider table, those with the largest effects of their own
LEAST_EVIDENCE = 1.0
SMOOTHER, ROUGHER = [4.0**k for k in range(1, 11)], [0.25**k for k in range(1, 6)]
MOST_KNOT_CELLS = 1 << 24  # of a matrix, whose rows are copied to find the knots


def first_design(
    source: Source, params: Params, sample: Array, is_all: bool
) -> tuple[Design, list[int]]:
    """Return a design without pairs, and for each term the axis that its pairs would use."""
    rows = sample
    if source.as_curves and not isinstance(source.X, Blocks):
        rows = thinned(sample, max(MOST_KNOT_CELLS // width_of(source.X), 256))
    X, there = in_blocks(source.X, rows, source.as_curves)
    places = block_places(frozen(X.layout)).tolist()
    is_sample = not is_all or len(rows) < len(sample)

    def of_columns(span: tuple[int, int]) -> list[ColumnBases | None]:
        source.check()
        return [bases_of(X, there, k, places[k], params.knots, is_sample) for k in range(*span)]

    columns = len(X.layout) if params.offset is None else len(X.layout) - 1
    spans = source.threads.spans(columns, 1 + 100_000 // len(rows))
    bases: list[Basis] = []
    members, for_pairs = [], []
    for found in filter(None, itertools.chain(*source.threads.map(of_columns, spans))):
        members.append((len(bases), ALONE))
        bases += [found.alone] if found.in_pairs is found.alone else found
        for_pairs.append(len(bases) - 1)
    texts = np.diff(X.spans_of(WORDS)).ravel().tolist()
    # More rows bear out finer surfaces.
    return Design(bases, members, texts, math.ceil(1.4 * len(sample) ** (1 / 3))), for_pairs


def learn(fit: Fitting, rounds: int) -> None:
    """Fit the weights and the penalties in turns."""
    for turn in range(rounds):
        _settle(fit, ROUGH_TOL)
        if turn == 0 and fit.rows.source.targets.family != "gaussian":
            fit.refresh()  # the curvature of the start was far off
        fit.penalise(fit.learnt_penalties(), fit.alpha)
    _settle(fit, CHOICE_TOL)


def _settle(fit: Fitting, tol: float) -> None:
    for _ in itertools.islice(fit.steps(tol), MOST_STEPS):
        pass


class Search:
    """Improves `fit` on the rows `inner`, as judged by the rows `held`, if there are any."""

    def __init__(self, source: Source, design: Design, inner: Array, held: Array) -> None:
        targets = source.targets
        weights = np.zeros((targets.outputs, design.size))
        weights[:, -1] = targets.intercepts(inner)
        penalties = FIRST_PENALTIES[design.kinds]
        if targets.family in OF_CLASSES:
            penalties *= OF_CLASSES_SHARE
        self.fit = Fitting(design, Rows(source, design, inner), weights, penalties)
        self.judge = Rows(source, design, held) if len(held) else None
        dependence = targets.data.dependence
        self._are_dependent = dependence.groups is not None or dependence.times is not None
        # A trend and the months can stand in for each other, and take more rounds to be parted.
        learn(self.fit, rounds=2 if dependence.times is None else 6)
        self._losses = self._held_losses(self.fit)

    def _held_losses(self, fit: Fitting) -> Array:
        return np.zeros(1) if self.judge is None else self.judge.losses(fit.design, fit.weights)

    def possible_pairs(self, for_pairs: Sequence[int]) -> list[tuple[int, int]]:
        """Pair up the axes `for_pairs`, one for each term so far, or those of the largest terms."""
        kinds = self.fit.design.kinds
        is_last = kinds == CURVE  # a term's line comes before its curve
        terms = np.cumsum(is_last) - is_last
        sizes = np.bincount(terms, self.fit.sizes(), len(for_pairs))[: len(for_pairs)]
        largest = np.sort(np.argsort(-sizes, kind="stable")[:PAIRED_COLUMNS])
        return list(itertools.combinations([for_pairs[term] for term in largest], 2))

    def add_pairs(self, pairs: Sequence[tuple[int, int]], most: int, are_given: bool) -> None:
        """Add up to `most` of the pairs. Unless they `are_given`, they must prove their worth."""
        fit, design = self.fit, self.fit.design
        found = screened(fit, pairs)[:most] if pairs and most else []
        if not are_given:
            found = [pair for pair in found if pair.evidence > LEAST_EVIDENCE]
        if not found:
            return
        wider, words = design.with_pairs([pair.axes for pair in found]), design.term_weights
        zeros = np.zeros((len(fit.weights), wider.size - design.size))
        weights = np.hstack([fit.weights[:, :words], zeros, fit.weights[:, words:]])
        texts = len(fit.penalties) - len(design.texts)
        penalties = np.insert(fit.penalties, texts, [pair.penalty for pair in found])
        trial = Fitting(wider, fit.rows, weights, penalties)
        learn(trial, rounds=1)
        losses = self._held_losses(trial)
        if are_given or losses.sum() <= self._losses.sum():
            self.fit, self._losses = trial, losses

    def choose_alpha(self) -> Iterator[None]:
        """Move `alpha` from 1 while the judging rows clearly gain, and yield after each move."""
        if self.judge is None:
            return
        for alphas in SMOOTHER, ROUGHER:
            best = self.fit.weights, self.fit.measure, self.fit.alpha
            # Rows that belong together fool the marginal likelihood, and the first factors may not
            # even show it. So for them every smoother fit is tried, and any gain counts.
            distrusts = self._are_dependent and alphas is SMOOTHER
            for alpha in alphas:
                if self._gains_at(alpha, errors=0 if distrusts else 1):
                    best = self.fit.weights, self.fit.measure, alpha
                    yield
                elif not distrusts:
                    break
            self.fit.weights, self.fit.measure, alpha = best
            self.fit.penalise(self.fit.penalties, alpha)
            if alpha != 1:
                return

    def _gains_at(self, alpha: float, errors: int) -> bool:
        """Fit at another alpha, and tell whether that beats the best by so many standard errors."""
        self.fit.penalise(self.fit.penalties, alpha)
        _settle(self.fit, CHOICE_TOL)
        losses = self._held_losses(self.fit)
        gains = self._losses - losses
        if not gains.sum() > errors * gains.std() * math.sqrt(len(gains)):
            return False
        self._losses = losses
        return True
