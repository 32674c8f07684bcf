"""ipm_pa and lasso on a standalone Spark cluster of two one-core executors, beside MLlib.

Every side warms up with a small fit. MLlib's rows are then cached on its executors before its clock
starts, while our time includes handing the rows to ours.
"""

import json
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JJavaError
from pyspark.ml.classification import LinearSVC
from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.functions import array_to_vector
from pyspark.ml.regression import LinearRegression
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import col

from benchmarks.generators.regression import make_regression
from benchmarks.harness import DATA, Row, cached, duration, service, speedup, training, upload
from benchmarks.ipm_pa import sparse_file
from benchmarks.spark import WHOLE_CLUSTER
from benchmarks.timing import Run, timed
from tests.support.processes import Serve
from tests.support.spark_cluster import Cluster

SETTINGS = WHOLE_CLUSTER | {"spark.executor.memory": "5g"}
EPOCHS, SVC_ITERATIONS = (1, 3, 10), 10
FEATURES, ALPHAS, FOLDS, LEAST_ALPHA = 200, 10, 3, 1e-3
SOONER = 5
PEER_SECONDS = 60  # cross-validation is cut off after this, but not before the target is decided
WARM_UP_ROWS = 20_000


@contextmanager
def _mllib(master: str) -> Iterator[SparkSession]:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = SETTINGS | {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "8g",  # L-BFGS keeps twenty vectors as long as the model
        "spark.driver.maxResultSize": "0",
        "spark.log.level": "OFF",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with SparkSession.builder.master(master).config(map=settings).getOrCreate() as spark:
        yield spark


def _cached(frame: DataFrame) -> DataFrame:
    frame = frame.coalesce(2).cache()
    frame.count()
    return frame


def _our_classifiers(serve: Serve, path: Path, test_path: Path) -> tuple[dict[int, Run], Run]:
    """Return the runs on Spark by their epochs, and the longest on threads. Results are metrics."""
    dataset, test = upload(serve, path), upload(serve, test_path)

    def fit(data: dict[str, Any], backend: str, epochs: int) -> Run:
        fields = {"params": {"shards": 2, "epochs": epochs}, "validation": test["id"]}
        seconds, job = training(serve, "ipm_pa", data, backend=backend, threads=2, **fields)
        return Run(seconds, job["metrics"])

    for backend in ("spark", "cpu"):
        fit(test, backend, 1)
    on_spark = {epochs: fit(dataset, "spark", epochs) for epochs in EPOCHS}
    return on_spark, fit(dataset, "cpu", EPOCHS[-1])


def _linear_svc(spark: SparkSession, path: Path, test_path: Path, features: int) -> Run:
    """The result is its accuracy on the test file."""

    def read(file: Path) -> DataFrame:
        frame = spark.read.format("libsvm").option("numFeatures", features).load(str(file))
        return _cached(frame.withColumn("label", (col("label") > 0).cast("double")))

    test, frame = read(test_path), read(path)
    LinearSVC(maxIter=1).fit(test.limit(WARM_UP_ROWS))
    seconds, model = timed(LinearSVC(maxIter=SVC_ITERATIONS).fit, frame)
    right = model.transform(test).where(col("label") == col("prediction")).count()
    accuracy = right / test.count()
    spark.catalog.clearCache()
    return Run(seconds, accuracy)


def _beside_threads(what: str, ours: Run, threads: Run) -> Row:
    assert ours.result == threads.result
    ratio = ours.seconds / threads.seconds
    times = duration(ours.seconds), f"threads {duration(threads.seconds)}"
    return Row(what, *times, f"{ratio:.2f}× the time", "1.3×", ratio <= 1.3, "equal metrics")


def _beside_svc(what: str, runs: dict[int, Run], theirs: Run) -> Row:
    enough = [epochs for epochs, run in runs.items() if run.result["val_accuracy"] >= theirs.result]
    epochs = min(enough, default=EPOCHS[-1])
    accuracy = runs[epochs].result["val_accuracy"]
    quality = f"{accuracy:.2%} right, epochs: {epochs}; the peer {theirs.result:.2%}"
    row = speedup(what, runs[epochs].seconds, "LinearSVC", theirs.seconds, SOONER, quality)
    return row._replace(met=row.met and bool(enough))


def _write_regression(file: Path, rows: int) -> None:
    X, y, _ = make_regression(rows, FEATURES)
    np.savez(file, X=X, y=y)


def _dense_file(rows: int) -> Path:
    return cached(f"dense-{rows}-{FEATURES}.npz", partial(_write_regression, rows=rows))


def _our_lasso(serve: Serve, rows: int) -> Run:
    """The result is the job's metrics."""
    params = {"cv": FOLDS, "n_alphas": ALPHAS, "alpha_min_ratio": LEAST_ALPHA}
    for size in (WARM_UP_ROWS, rows):
        dataset = upload(serve, _dense_file(size))
        seconds, job = training(
            serve, "lasso", dataset, params=params, backend="spark", validation=0
        )
    return Run(seconds, job["metrics"])


def _as_parquet(file: Path, path: Path) -> Any:
    """Write the rows in a form that MLlib reads. Return the alphas that our path has for them."""
    with np.load(file) as arrays:
        X, y = arrays["X"], arrays["y"]
    schema = pa.schema({"x": pa.list_(pa.float64(), FEATURES), "label": pa.float64()})
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        for first in range(0, len(y), WARM_UP_ROWS):
            span = slice(first, first + WARM_UP_ROWS)
            x = pa.FixedSizeListArray.from_arrays(X[span].ravel(), FEATURES)
            writer.write_table(pa.table([x, y[span]], schema=schema))
    spread = np.sqrt(np.einsum("ij,ij->j", X, X) / len(y) - X.mean(axis=0) ** 2)
    return np.abs((y - y.mean()) @ X / spread).max() / len(y) * np.geomspace(1, LEAST_ALPHA, ALPHAS)


def _beside_cross_validator(spark: SparkSession, rows: int, folder: Path, ours: Run) -> Row:
    path = folder / "dense.parquet"
    alphas = _as_parquet(_dense_file(rows), path).tolist()
    frame = spark.read.parquet(str(path))
    frame = _cached(frame.select(array_to_vector(col("x")).alias("features"), "label"))
    lasso = LinearRegression(elasticNetParam=1.0)

    def validator(alphas: list[float]) -> Any:
        grid = ParamGridBuilder().addGrid(lasso.regParam, alphas).build()
        scoring = {"evaluator": RegressionEvaluator(metricName="mse"), "numFolds": FOLDS}
        return CrossValidator(estimator=lasso, estimatorParamMaps=grid, seed=1, **scoring)

    validator(alphas[:1]).fit(frame.limit(WARM_UP_ROWS))
    what = f"lasso, {rows:,} × {FEATURES}, {FOLDS} folds and {ALPHAS} alphas"
    quality = f"cv_mse {ours.result['cv_mse']:.4g}"
    limit = max(PEER_SECONDS, (SOONER + 1) * ours.seconds)
    ended, cut_off = threading.Event(), threading.Event()

    def cancel_at_the_limit() -> None:
        pause = limit
        while not ended.wait(pause):  # a cancel may fall between two of its jobs
            cut_off.set()
            spark.sparkContext.cancelAllJobs()
            pause = 0.2

    threading.Thread(target=cancel_at_the_limit).start()
    try:
        seconds, model = timed(validator(alphas).fit, frame)
    except Py4JJavaError:
        if not cut_off.is_set():
            raise
        row = speedup(what, ours.seconds, "CrossValidator over", limit, SOONER)
        return row._replace(result=f"over {row.result}", quality=f"{quality}; the peer was cut off")
    finally:
        ended.set()
    quality += f"; the peer {min(model.avgMetrics):.4g}"
    return speedup(what, ours.seconds, "CrossValidator", seconds, SOONER, quality)


def run(quick: bool) -> Iterator[Row]:
    sparse_rows, dense_rows = (200_000, 40_000) if quick else (5_000_000, 2_000_000)
    features = sparse_rows * 5 // 2
    files = sparse_file(sparse_rows, features), sparse_file(sparse_rows // 50, features, seed=1)
    what = f"ipm_pa, {sparse_rows:,} rows"
    with tempfile.TemporaryDirectory(dir=DATA) as folder, Cluster(folder, memory="5g") as cluster:
        # Each side needs the whole cluster, so our context ends before MLlib's starts.
        with service(spark_master=cluster.url, spark_conf=json.dumps(SETTINGS)) as serve:
            on_spark, threads = _our_classifiers(serve, *files)
            yield _beside_threads(f"{what} × {EPOCHS[-1]} epochs", on_spark[EPOCHS[-1]], threads)
            lasso = _our_lasso(serve, dense_rows)
        with _mllib(cluster.url) as spark:
            theirs = _linear_svc(spark, *files, features)
            yield _beside_svc(f"{what}, to the peer's accuracy", on_spark, theirs)
            yield _beside_cross_validator(spark, dense_rows, Path(folder), lasso)
