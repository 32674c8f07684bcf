"""Small data sets, with the fields of jobs that together reach each path of the Spark solvers."""

import io
from functools import cache, partial

import numpy as np

from benchmarks.generators.regression import make_regression


@cache
def sparse_rows(rows=22_000, classes=2, features=3000, values=False, seed=0):
    """Return LIBSVM text. By default it has more training rows than one window of the shuffle."""
    random = np.random.default_rng(seed)
    hidden, lines = random.normal(size=(features, max(classes, 1))), []
    for _ in range(rows):
        ids = np.unique((features * random.random(random.integers(12)) ** 3).astype(int))
        x = random.normal(size=len(ids)).round(3) if values else np.ones(len(ids))
        scores = x @ hidden[ids] + random.normal(size=hidden.shape[1])
        cells = (f"{i + 1}:{value:g}" for i, value in zip(ids, x, strict=True))
        lines.append(" ".join([f"{scores.argmax() if classes else scores[0]:g}", *cells]))
    return "\n".join(lines)


@cache
def table(rows, levels, classes):
    """Return CSV text in which categories lie between numbers, with a column `w` of weights."""
    random = np.random.default_rng(0)
    X, codes = random.normal(size=(rows, 10)), random.integers(levels, size=(rows, 2))
    X[random.random(X.shape) < 0.1] = 0
    y = X[:, 0] - X[:, 5] + np.sin(codes).sum(axis=1) + random.normal(size=rows)
    X[:, 1] += 1e4
    columns = {"a": [f"a{code}" for code in codes[:, 0]]}
    columns |= {f"x{j}": X[:, j].round(3) for j in range(5)}
    columns |= {"b": [f"b{code}" for code in codes[:, 1]]}
    columns |= {f"x{j}": X[:, j].round(3) for j in range(5, 10)}
    columns["w"] = (random.random(rows) * 3 * np.linspace(0.5, 2, rows) + 0.1).round(2)
    columns["y"] = np.where(y > 0, "yes", "no") if classes else y.round(3)
    lines = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    return "\n".join([",".join(columns), *lines])


def dense_regression(rows=3000, features=20):
    X, y, _ = make_regression(rows, features, correlation=0.3)
    file = io.BytesIO()
    np.savez(file, X=X, y=y)
    return file.getvalue()


def _classifier(content, fields=None, **params):
    return content, {"params": {"epochs": 2} | params, **(fields or {})}


SHORT_PATH = {"params": {"n_alphas": 5, "alpha_min_ratio": 0.05}}
CLASSIFIERS = {
    "one shard, not averaged": _classifier(sparse_rows, shards=1, average=False),
    "uneven tasks, plain mean": _classifier(sparse_rows, shards=5, mixing="uniform", shuffle=False),
    "many classes": _classifier(
        partial(sparse_rows, 3000, 4, values=True),
        {"class_weight": "balanced"},
        shards=3,
        variant="pa2",
        normalize=True,
    ),
    "hashed pairs": _classifier(
        partial(sparse_rows, 3000, 2, 10_000, values=True), shards=2, degree=2, normalize=True
    ),
    "a weighted table in blocks": _classifier(
        partial(table, 24_000, 20, True), {"target": "y", "weight": "w"}, shards=4
    ),
}
REGRESSIONS = {
    "sparse": (partial(sparse_rows, 3000, 0, 200, values=True), SHORT_PATH),
    "a table": (partial(table, 3000, 10, False), {"target": "y", "weight": "w"}),
    # Its sums are too large to return through Spark.
    "a table held as counts": (partial(table, 12_000, 250, False), {"target": "y", **SHORT_PATH}),
}
