"""`gam` beside InterpretML's explainable boosting machine, both with their defaults."""

from collections.abc import Iterator
from functools import partial

from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

from benchmarks.harness import Row, speedup
from benchmarks.quality import gam_run, peer_run, results_of
from benchmarks.real_tables import problems

MOST_ROWS = 1100  # it takes minutes on each larger table
KINDS = ExplainableBoostingRegressor, ExplainableBoostingClassifier


def run(quick: bool) -> Iterator[Row]:
    ebm = partial(peer_run, kinds=KINDS, n_jobs=-1)
    for problem in problems(quick):
        if len(problem.table) <= MOST_ROWS:
            results_of(problem, 1, gam_run, partial(ebm, max_rounds=2, interactions=0))  # a warm-up
            ours, theirs = results_of(problem, 1, gam_run, ebm)
            metric = "AUC" if problem.has_classes else "R²"
            quality = f"{metric} {ours.score:.3f} against {theirs.score:.3f}"
            yield speedup(problem.name, ours.seconds, "EBM", theirs.seconds, 10, quality)
