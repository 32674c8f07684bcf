"""lda on a standalone Spark cluster of two one-core executors, beside threads and MLlib."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pyspark.ml.clustering import LDA
from pyspark.ml.linalg import SparseVector
from pyspark.sql import SparkSession
from scipy.sparse import csr_array

from benchmarks.generators.corpus import make_corpus
from benchmarks.harness import DATA, Row, cancelling, duration, service, speedup, upload
from benchmarks.lda import ALPHA, ETA, corpus_file
from tests.support.spark_cluster import Cluster

TOPICS, SWEEPS, MLLIB_TOKENS = 50, 100, 2_000_000
WHOLE_CLUSTER = {"spark.cores.max": "2", "spark.scheduler.minRegisteredResourcesRatio": "1"}


def _mllib(master: str, tokens: int, iterations: int) -> tuple[float, float]:
    """Return the seconds of MLlib's online LDA, and its perplexity."""
    corpus = make_corpus(tokens // 200)
    words = corpus.topic_word.shape[1]
    X = csr_array((corpus.occurrences, (corpus.doc, corpus.word)), (corpus.documents, words))
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = WHOLE_CLUSTER | {"spark.ui.enabled": "false", "spark.log.level": "ERROR"}
    settings |= {"spark.driver.host": "127.0.0.1", "spark.ui.showConsoleProgress": "false"}
    with SparkSession.builder.master(master).config(map=settings).getOrCreate() as spark:
        spans = [slice(X.indptr[d], X.indptr[d + 1]) for d in range(corpus.documents)]
        rows = [(d, SparseVector(words, X.indices[s], X.data[s])) for d, s in enumerate(spans)]
        frame = spark.createDataFrame(rows, ["id", "features"]).repartition(2).cache()
        frame.count()
        priors = {"docConcentration": [ALPHA], "topicConcentration": ETA}
        # The default offset of 1024 is for endless streams, and would learn little in this time.
        schedule = {"maxIter": iterations, "learningOffset": 4.0}
        lda = LDA(k=TOPICS, optimizeDocConcentration=False, seed=1, **schedule, **priors)
        started = time.perf_counter()
        model = lda.fit(frame)
        seconds = time.perf_counter() - started
        phi = model.topicsMatrix().toArray()
        phi = phi / phi.sum(axis=0)
        total = sum(
            X.data[spans[d]] @ np.log(phi[X.indices[spans[d]]] @ theta.toArray())
            for d, theta in model.transform(frame).select("id", "topicDistribution").collect()
        )
    return seconds, float(np.exp(-total / X.sum()))


def run(quick: bool) -> Iterator[Row]:
    tokens, small = (500_000, 100_000) if quick else (20_000_000, MLLIB_TOKENS)
    sweeps, iterations = (20, 2) if quick else (SWEEPS, 100)
    DATA.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DATA) as folder, Cluster(folder) as cluster:
        theirs, perplexity = _mllib(cluster.url, small, iterations)
        with service(spark_master=cluster.url, spark_conf=json.dumps(WHOLE_CLUSTER)) as serve:

            def train(file: Path, backend: str, threads: int, sweeps: int) -> dict:
                params, dataset = {"topics": TOPICS, "sweeps": sweeps}, upload(serve, file)
                return serve.api.train(
                    "lda", dataset, params=params, backend=backend, threads=threads
                )

            file = corpus_file(small)
            train(file, "spark", 2, sweeps=1)  # starts the context, and compiles on the executors
            history = serve.api.history(train(file, "cpu", 2, sweeps=3 * sweeps))
            enough = next(e["step"] for e in history if e.get("perplexity", np.inf) <= perplexity)
            seconds = train(file, "spark", 2, enough)["timings"]["train"]
            what = f"{small:,} tokens, to MLlib's final perplexity of {perplexity:.0f}"
            yield speedup(what, seconds, "MLlib", theirs, 5, f"reached in {enough} sweeps")

            endless = {"params": {"topics": TOPICS, "sweeps": 10**6}, "backend": "spark"}
            yield cancelling(serve, serve.api.start("lda", upload(serve, file), **endless))

            file, what = corpus_file(tokens), f"{tokens:,} tokens × {sweeps} sweeps"
            jobs = [train(file, *way, sweeps) for way in (("cpu", 2), ("spark", 2), ("spark", 1))]
            assert jobs[0]["metrics"] == jobs[1]["metrics"] == jobs[2]["metrics"]
            threads, two, one = (job["timings"]["train"] for job in jobs)
            ratio, peer, same = two / threads, f"threads {duration(threads)}", "equal metrics"
            result = f"{ratio:.2f}× the time"
            yield Row(what, duration(two), peer, result, "1.25×", ratio <= 1.25, same)
            yield speedup(f"{what}, two executors", two, "one executor", one, 1.7, same)
