"""lda on a standalone Spark cluster of two one-core executors, beside threads and MLlib.

Every side gets the same short fit as a warm-up, and then one timed fit of a fixed length.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from pyspark.ml.clustering import LDA
from pyspark.ml.linalg import SparseVector
from pyspark.sql import SparkSession
from scipy.sparse import csr_array

from benchmarks.generators.corpus import make_corpus
from benchmarks.harness import DATA, Row, cancelling, duration, service, speedup, training, upload
from benchmarks.lda import ALPHA, ETA, TOKENS_A_DOCUMENT, corpus_file
from benchmarks.timing import Run, timed
from tests.support.processes import Serve
from tests.support.spark_cluster import Cluster

TOPICS = 50
WHOLE_CLUSTER = {"spark.cores.max": "2", "spark.scheduler.minRegisteredResourcesRatio": "1"}


def _mllib_lda(iterations: int) -> LDA:
    return LDA(
        k=TOPICS,
        maxIter=iterations,
        docConcentration=[ALPHA],
        topicConcentration=ETA,
        optimizeDocConcentration=False,
        learningOffset=4.0,  # the default of 1024 is for endless streams, and would learn little
        seed=1,
    )


def _mllib(master: str, tokens: int, warm_up: int, iterations: int) -> Run:
    """Time MLlib's online LDA. The result is its perplexity on the corpus, by our definition."""
    corpus = make_corpus(tokens // TOKENS_A_DOCUMENT)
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
        _mllib_lda(warm_up).fit(frame)
        seconds, model = timed(_mllib_lda(iterations).fit, frame)
        phi = model.topicsMatrix().toArray()
        phi = phi / phi.sum(axis=0)
        log_likelihood = sum(
            X.data[spans[d]] @ np.log(phi[X.indices[spans[d]]] @ theta.toArray())
            for d, theta in model.transform(frame).select("id", "topicDistribution").collect()
        )
    return Run(seconds, float(np.exp(-log_likelihood / X.sum())))


def _ours(serve: Serve, file: Path, sweeps: int, backend: str, threads: int) -> Run:
    """Time a job. The result is its metrics."""
    params = {"topics": TOPICS, "sweeps": sweeps, "alpha": ALPHA, "eta": ETA}
    fields = {"params": params, "backend": backend, "threads": threads}
    seconds, job = training(serve, "lda", upload(serve, file), **fields)
    return Run(seconds, job["metrics"])


def _beside_mllib(what: str, ours: Run, theirs: Run) -> Row:
    """An iteration is not the same work on both sides, so speed counts only with as good a fit."""
    perplexity = ours.result["perplexity"]
    quality = f"perplexity {perplexity:.0f}; the peer {theirs.result:.0f}"
    row = speedup(what, ours.seconds, "MLlib", theirs.seconds, 5, quality)
    met = row.met and perplexity <= theirs.result
    return row._replace(target=f"{row.target}, and no worse a fit", met=met)


def _scaling(what: str, threads: Run, two: Run, one: Run) -> Iterator[Row]:
    assert threads.result == two.result == one.result
    same = "equal metrics"
    ratio = two.seconds / threads.seconds
    times = duration(two.seconds), f"threads {duration(threads.seconds)}"
    yield Row(what, *times, f"{ratio:.2f}× the time", "1.25×", ratio <= 1.25, same)
    yield speedup(f"{what}, two executors", two.seconds, "one executor", one.seconds, 1.7, same)


def run(quick: bool) -> Iterator[Row]:
    small, large = (100_000, 500_000) if quick else (2_000_000, 20_000_000)
    warm_up, iterations = (1, 4) if quick else (5, 100)
    DATA.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DATA) as folder, Cluster(folder) as cluster:
        # Each side needs the whole cluster, so MLlib's context ends before ours starts.
        theirs = _mllib(cluster.url, small, warm_up, iterations)
        with service(spark_master=cluster.url, spark_conf=json.dumps(WHOLE_CLUSTER)) as serve:

            def warm_run(tokens: int, backend: str, threads: int) -> Run:
                job = partial(_ours, serve, backend=backend, threads=threads)
                job(corpus_file(small), warm_up)
                return job(corpus_file(tokens), iterations)

            what = f"{small:,} tokens, {iterations} iterations each"
            yield _beside_mllib(what, warm_run(small, "spark", 2), theirs)
            yield from _scaling(
                f"{large:,} tokens × {iterations} sweeps",
                threads=warm_run(large, "cpu", 2),
                two=warm_run(large, "spark", 2),
                one=warm_run(large, "spark", 1),
            )

            # This comes last, since a cancel may replace the engine and its warm context.
            dataset = upload(serve, corpus_file(small))
            endless = {"params": {"topics": TOPICS, "sweeps": 10**6}, "backend": "spark"}
            yield cancelling(serve, serve.api.start("lda", dataset, **endless))
