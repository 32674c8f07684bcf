"""The solver of `gam`: it makes its choices on a sample, and then fits all training rows."""

import itertools
from dataclasses import replace

import numpy as np

from fityard.algorithms.additive import ALONE
from fityard.algorithms.gam import MOST_SPARSE_CURVES, Params
from fityard.algorithms.gam_model import AdditiveModel
from fityard.data.arrays import Array
from fityard.data.sparse import SparseRows
from fityard.evaluation.partitions import hold_out
from fityard.evaluation.side_splits import thinned
from fityard.features.examples import TrainingSet
from fityard.features.table_columns import Number
from fityard.features.tables import TableEncoder
from fityard.schemas.jobs import StopReason
from fityard_workers.backends.blas import blas_threads
from fityard_workers.solvers.gam.design import PAIR, Design
from fityard_workers.solvers.gam.fitting import Fitting
from fityard_workers.solvers.gam.passes import Rows, Source
from fityard_workers.solvers.gam.search import Search, first_design, learn
from fityard_workers.solvers.gam.targets import Targets
from fityard_workers.solvers.likelihood import likelihood_decision
from fityard_workers.training.solver import Observation, Observations, ScriptedSolver, Task

SAMPLE_ROWS, MOST_SAMPLE_ROWS, ROWS_OF_RAREST = 1 << 16, 1 << 19, 2000
JUDGING_SHARE = 0.2
USUAL_STEPS = 8


def _sample_of(data: TrainingSet) -> Array:
    """Return the rows to choose on: more if a class is rare."""
    rows, wanted = data.train.rows, SAMPLE_ROWS
    if len(data.classes) and len(rows) > wanted:
        counts = np.bincount(data.train.y[thinned(rows, MOST_SAMPLE_ROWS)])
        rarest = counts[counts > 0].min() / counts.sum()
        wanted = int(np.clip(ROWS_OF_RAREST / rarest, wanted, MOST_SAMPLE_ROWS))
    return thinned(rows, wanted)


class GamSolver(ScriptedSolver):
    """Its first steps fit the curves, add the pairs, and move `alpha`. The rest are of L-BFGS."""

    unit, total, open_ended = "step", USUAL_STEPS, True
    _fit: Fitting

    def __init__(self, params: Params, task: Task) -> None:
        self._params, self._task = params, task
        self._judged: tuple[Array, Array] | None = None  # rows, and scores of a fit without them
        super().__init__()

    def step(self) -> Observation:
        # The matrices are small, and a sum of BLAS would depend on its threads.
        with blas_threads(1):
            return super().step()

    def script(self) -> Observations:
        params, data = self._params, self._task.data
        yield from self._choose()
        fit, alpha = self._fit, params.alpha or self._fit.alpha
        if len(fit.rows.rows) < len(data.train.rows):
            design = fit.design.without_unused_axes()
            rows = Rows(fit.rows.source, design, data.train.rows)
            grows = len(rows.rows) > 2 * len(fit.rows.rows)
            fit = self._fit = Fitting(design, rows, fit.weights, fit.penalties, fit.alpha)
            if grows:  # what the sample has flattened may now show
                learn(fit, rounds=1)
        fit.penalise(fit.penalties, alpha)
        self.scorable, steps = False, fit.steps(params.tol)
        for _ in itertools.islice(steps, params.max_iter):
            yield self._observed()
        ended = next(steps, "ended") == "ended"
        yield self._observed("converged" if ended else "iteration_limit")

    def _choose(self) -> Observations:
        params, task, data = self._params, self._task, self._task.data
        sample, X = _sample_of(data), data.train.X
        as_curves = not isinstance(X, SparseRows) or X.width <= MOST_SPARSE_CURVES
        targets = Targets(data, params.family, params.offset is not None, sample)
        source = Source(X, as_curves, targets, task.threads, task.check)
        design, for_pairs = first_design(source, params, sample, sample is data.train.rows)
        classes = data.train.y if len(data.classes) else None
        count = round(JUDGING_SHARE * len(sample))
        inner, held = hold_out(sample, count, task.seed, data.dependence, classes)
        search = Search(source, design, inner, held)
        self._fit = search.fit
        yield self._observed()

        if isinstance(task.init, AdditiveModel):
            search.add_pairs(_pairs_of(task.init, design, for_pairs), params.pairs, are_given=True)
        else:
            search.add_pairs(search.possible_pairs(for_pairs), params.pairs, are_given=False)
        if search.fit is not self._fit:
            self._fit = search.fit
            yield self._observed()
        if params.alpha is None:
            for _ in search.choose_alpha():
                yield self._observed()
        if isinstance(data.threshold, str) and len(held):
            self._judged = held, self._bare_model().scores(X, held)

    def _observed(self, stop_reason: StopReason | None = None) -> Observation:
        fit = self._fit
        metrics = {
            "loss": fit.measure.loss / fit.rows.total_weight * fit.rows.source.targets.loss_unit,
            "alpha": fit.alpha,
            "pairs": int(np.count_nonzero(fit.design.kinds == PAIR)),
        }
        return Observation(dict(metrics), stop_reason)

    def _bare_model(self) -> AdditiveModel:
        """Return the model in the user's units, as yet without a `Decision`."""
        fit, params = self._fit, self._params
        design, targets = fit.design.without_unused_axes(), fit.rows.source.targets
        heights, slots = design.heights(fit.weights) * targets.scale, design.terms.slots
        intercept = heights[:, -1] + targets.shift
        parts = heights[:, :slots].copy(), intercept, heights[:, slots:-1].copy()
        model = AdditiveModel(params.family, design.terms, *parts, offset=params.offset)
        model = replace(model, classes=self._task.data.classes)
        if (term := _time_term(self._task.data, design)) is None:
            return model
        # The straight part of the curve is its trend. The rest is a random walk, which stays put.
        axis = design.terms.members[term][0]
        line, knots = design.bases[axis].line, design.terms.axes[axis].points
        assert line is not None
        rise = fit.weights[:, design.plan[term, -1]] * (line[-2] - line[0]) * targets.scale
        return replace(model, trend_axis=axis, trend_slope=rise / (knots[-1] - knots[0]))

    def model(self) -> AdditiveModel:
        with blas_threads(1):
            model, data = self._bare_model(), self._task.data
        if not len(data.classes):
            return model

        def scored() -> tuple[Array, Array]:
            rows = thinned(data.train.rows, SAMPLE_ROWS)
            return self._judged or (rows, model.scores(data.train.X, rows))

        return replace(model, decision=likelihood_decision(data, model.family, scored))


def _pairs_of(init: AdditiveModel, design: Design, for_pairs: list[int]) -> list[tuple[int, int]]:
    """Return an earlier model's pairs on our axes, but for those with a constant column."""
    ours = {design.terms.axes[axis].column: axis for axis in for_pairs}
    axes, members = init.terms.axes, init.terms.members
    pairs = [(axes[a].column, axes[b].column) for a, b in members if b != ALONE]
    return [(ours[a], ours[b]) for a, b in pairs if a in ours and b in ours]


def _time_term(data: TrainingSet, design: Design) -> int | None:
    """Find the curve of the column that the job is split by, if it is split by time."""
    name, encoder = data.dependence.time_column, data.encoder
    if name is None or not isinstance(encoder, TableEncoder):
        return None
    for term, (axis, second) in enumerate(design.terms.members):
        column = encoder.columns[design.terms.axes[axis].column]
        is_time = isinstance(column, Number) and column.name == name and column.part is None
        if is_time and second == ALONE and design.bases[axis].line is not None:
            return term
    return None
