"""An ordinary table with categories, from its upload to models and their predictions.

polars, which only reads the file, is the yardstick for what the machine can do. Our times for
training run from the request to the finished job, so they include the encoding and the scoring.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars
import psutil
from glum import GeneralizedLinearRegressor
from sklearn.compose import make_column_transformer
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import r2_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import table_memory
from benchmarks.generators.table import write_wide_table
from benchmarks.harness import (
    Row,
    at_most,
    cached,
    duration,
    growth,
    megabytes,
    peak_growth,
    service,
    speedup,
    upload,
    within,
)
from benchmarks.predict import predictions, wide_predictions
from benchmarks.table_memory import table_file
from benchmarks.timing import Run, take_turns, timed
from fityard.evaluation.splits import held_out_count
from tests.support.processes import Serve

EPOCHS, WARM_UP_ROWS = 10, 20_000
WIDE_ROWS, WIDE_SECONDS, WIDE_BYTES = 100, 1.78, 110e6
Halves = tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.Series]  # X and y to train, then to score


def _upload_afresh(serve: Serve, path: Path) -> Run:
    """Time an upload. It is then deleted, or the service would recognise the file next time."""
    run = timed(upload, serve, path)
    serve.api.delete(f"/datasets/{run.result['id']}").raise_for_status()
    return run


def _job(serve: Serve, algorithm: str, dataset: dict[str, Any], **params: Any) -> Run:
    return timed(serve.api.train, algorithm, dataset, target="y", params=params)


def _halves(path: Path) -> Halves:
    """Read a table for the peers, and hold out as many rows as a job does."""
    frame = pd.read_csv(path, parse_dates=["day"], engine="pyarrow")
    frame["day"] = (frame["day"] - pd.Timestamp(0)).dt.days.astype(float)
    y = frame.pop("y")
    frame = frame.astype({name: "category" for name in frame if name.startswith("c")})
    cut = len(frame) - held_out_count(len(frame), None)
    return frame[:cut], y[:cut], frame[cut:], y[cut:]


def _glum_path(X: pd.DataFrame, y: pd.Series) -> GeneralizedLinearRegressor:
    peer = GeneralizedLinearRegressor(
        l1_ratio=1, alpha_search=True, n_alphas=100, min_alpha_ratio=1e-3, scale_predictors=True
    )
    return peer.fit(X, y)


def _one_hot_and_sgd(X: pd.DataFrame, y: pd.Series) -> Pipeline:
    categories = list(X.select_dtypes("category"))
    encoder = make_column_transformer(
        (OneHotEncoder(), categories), remainder=StandardScaler(), sparse_threshold=1
    )
    learner = SGDClassifier(
        learning_rate="pa1", eta0=1.0, penalty=None, max_iter=EPOCHS, tol=None, average=True
    )
    return make_pipeline(encoder, learner).fit(X, y)


def _regression(serve: Serve, rows: int, repeats: int) -> Iterator[Row]:
    path, tenth_path = table_file(rows), table_file(rows // 10)
    read = partial(timed, polars.read_csv, path, try_parse_dates=False)
    sides = [partial(_upload_afresh, serve, file) for file in (path, tenth_path)]
    ours, tenth, theirs = take_turns(repeats, *sides, read)
    assert ours.result["rows"] == len(theirs.result)
    what = f"upload {rows:,} rows, {megabytes(path.stat().st_size)}"
    yield at_most(what, ours.seconds, "polars reading", theirs.seconds, 2.5, "as many rows")
    yield growth(what, ours.seconds, tenth.seconds, duration)

    datasets = [upload(serve, file) for file in (path, tenth_path)]
    lasso, tenth_lasso = (partial(_job, serve, "lasso", dataset) for dataset in datasets)
    ours, tenth, theirs = take_turns(repeats, lasso, tenth_lasso, read)
    what, quality = "`lasso`, 5-fold CV", f"R² {ours.result['metrics']['val_r2']:.4f}"
    yield at_most(what, ours.seconds, "polars reading", theirs.seconds, 5, quality)
    yield growth(what, ours.seconds, tenth.seconds, duration)

    yield from predictions(serve, ours.result["model"], path)

    X, y, X_test, y_test = _halves(path)
    _glum_path(X[:WARM_UP_ROWS].iloc[:, :-2], y[:WARM_UP_ROWS])
    ours, theirs = take_turns(1, lasso, partial(timed, _glum_path, X, y))
    peer_r2 = r2_score(y_test, theirs.result.predict(X_test))
    quality = f"R² {ours.result['metrics']['val_r2']:.4f}; the peer {peer_r2:.4f}"
    yield speedup(what, ours.seconds, "glum without folds", theirs.seconds, 1, quality)


def _classification(serve: Serve, rows: int, repeats: int) -> Iterator[Row]:
    path = table_file(rows, classes=True)
    datasets = [upload(serve, file) for file in (path, table_file(rows // 10, classes=True))]
    sides = [partial(_job, serve, "ipm_pa", dataset, epochs=EPOCHS) for dataset in datasets]
    X, y, X_test, y_test = _halves(path)
    y, y_test = y == "yes", y_test == "yes"
    ours, tenth, theirs = take_turns(repeats, *sides, partial(timed, _one_hot_and_sgd, X, y))
    accuracy = np.mean(theirs.result.predict(X_test) == y_test)
    quality = f"{ours.result['metrics']['val_accuracy']:.2%} right; the peer {accuracy:.2%}"
    what = f"`ipm_pa`, {EPOCHS} epochs, with its encoding"
    yield speedup(what, ours.seconds, "scikit-learn", theirs.seconds, 3, quality)
    yield growth(what, ours.seconds, tenth.seconds, duration)


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.user + times.system)


def _wide(columns: int) -> Iterator[Row]:
    """Upload a wide table to a service that has only read a small one."""
    write = partial(write_wide_table, rows=WIDE_ROWS, columns=columns)
    path = cached(f"wide-{WIDE_ROWS}-{columns}.csv", write)
    with service() as serve:
        upload(serve, table_file(WARM_UP_ROWS))
        api = serve.find("api")[0]
        before = _cpu_seconds(api)
        peak, _ = peak_growth(api, partial(upload, serve, path))
        seconds = _cpu_seconds(api) - before
    what = f"upload {WIDE_ROWS} rows × {columns:,} columns"
    yield within(f"{what}: CPU time", seconds, WIDE_SECONDS)
    result, target = f"{peak / WIDE_BYTES:.2f}× the target", megabytes(WIDE_BYTES)
    yield Row(f"{what}: memory", megabytes(peak), "", result, target, peak < WIDE_BYTES)


def run(quick: bool) -> Iterator[Row]:
    rows, repeats = (100_000, 2) if quick else (1_000_000, 5)
    with service() as serve:
        yield from _regression(serve, rows, repeats)
        yield from _classification(serve, rows, 2)
        yield from wide_predictions(serve, rows // 20)
    yield from _wide(rows // 20)
    yield from table_memory.run(quick)
