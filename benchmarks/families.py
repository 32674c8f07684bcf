"""Binomial and Poisson Lasso paths of 100 alphas beside adelie's: see `benchmarks.paths`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.special import expit

from benchmarks.generators.regression import make_regression
from benchmarks.harness import Row, service
from benchmarks.paths import Comparison, Problem

SHAPES = {"tall": (20_000, 200), "wide": (500, 20_000)}
ALPHAS, REPEATS, TARGET = 100, 3, 2


def generated(family: str, rows: int, features: int) -> Problem:
    """Return correlated, standardised columns, and targets that follow a sparse model of them."""
    X, _, coef = make_regression(rows, features)
    signal, random = X @ coef, np.random.default_rng(1)
    signal /= signal.std()
    if family == "binomial":
        y = random.random(rows) < expit(2 * signal)
    else:
        y = random.poisson(np.exp(0.7 * signal))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return Problem(family, X, y.astype(np.float64), ALPHAS, 0.01 if features > rows else 0.001)


def run(quick: bool) -> Iterator[Row]:
    with service() as serve, tempfile.TemporaryDirectory() as folder:
        for family in ("binomial", "poisson"):
            for name, shape in SHAPES.items():
                rows, features = (size // (5 if quick else 1) for size in shape)
                problem = generated(family, rows, features)
                comparison = Comparison(serve, Path(folder), problem, REPEATS)
                what = f"`{family}`, {name} {rows:,}×{features:,}"
                yield comparison.at_equal_objective(what, "adelie", TARGET)
                yield comparison.beside_adelie_default(what, None)
