"""The LIBSVM reader and ipm_pa, on data shaped like KDD Cup 2010 algebra."""

import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import xgboost
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import SGDClassifier

from benchmarks.generators.sparse import write_sparse
from benchmarks.harness import DATA, Row, best_of, cached, peak_growth, service, speedup, upload
from fityard.data.arrays import ArrayFolder
from fityard.data.matrix import Matrix
from fityard.formats.matrices import libsvm
from fityard.formats.source import Source
from fityard.schemas.datasets import ReadOptions

THREADS = 2


def sparse_file(rows: int, features: int, seed: int = 0) -> Path:
    write = partial(write_sparse, rows=rows, features=features, seed=seed)
    return cached(f"sparse-{rows}-{features}-{seed}.svm", write)


def _parse(path: Path) -> Matrix:
    with path.open("rb") as file, tempfile.TemporaryDirectory(dir=DATA) as folder:
        return libsvm.read(Source(file, ReadOptions()), ArrayFolder(Path(folder)), THREADS)


def _load(path: Path, features: int) -> tuple[Any, Any]:
    X, y = load_svmlight_file(path, n_features=features, dtype="float32", zero_based=False)
    X.indices, X.indptr = X.indices.astype("int32"), X.indptr.astype("int32")
    return X, y


def run(quick: bool) -> Iterator[Row]:
    rows = 100_000 if quick else 1_000_000
    features = rows * 5 // 2
    path, test_path = sparse_file(rows, features), sparse_file(rows // 10, features, seed=1)

    parsing, parsed = best_of(5, lambda: _parse(path))
    loading, (X, y) = best_of(1, lambda: _load(path, features))
    assert (parsed.rows.indptr[-1], parsed.labels.sum()) == (X.nnz, y.sum())
    yield speedup(
        "parsing", parsing, "scikit-learn", loading, 15, "as many entries and positive labels"
    )
    with warnings.catch_warnings(action="ignore"):
        theirs, _ = best_of(3, lambda: xgboost.DMatrix(f"{path}?format=libsvm", nthread=THREADS))
    yield speedup("parsing", parsing, "XGBoost", theirs, 1.5)

    fits, test_data = {}, _load(test_path, features)
    for average in (True, False):
        peer = SGDClassifier(
            learning_rate="pa1", eta0=1.0, penalty=None, max_iter=10, tol=None, average=average
        )
        seconds, _ = best_of(2, partial(peer.fit, X, y))
        fits[average] = seconds, peer.score(*test_data)

    with service() as serve:
        dataset, test = upload(serve, path), upload(serve, test_path)

        # The settings take turns, so that a busy spell of the machine falls on all alike.
        settings = [(1, False), (1, True), (2, True)] * 5 + [(16, True)]
        times: dict[tuple[int, bool], float] = {}
        scores = {}
        for key in settings:
            fields = {"validation": test["id"], "threads": min(key[0], THREADS)}
            params = {"shards": key[0], "average": key[1]}
            job = serve.api.train("ipm_pa", dataset, params=params, **fields)
            serve.api.delete(f"/models/{job['model']}")
            times[key] = min(job["timings"]["train"], times.get(key, float("inf")))
            scores[key] = job["metrics"]["val_accuracy"]

        for average in (False, True):
            one, accuracy, (seconds, score) = times[1, average], scores[1, average], fits[average]
            what = f"training, one shard, {'' if average else 'not '}averaged"
            quality = f"{accuracy:.2%} right; the peer {score:.2%}"
            yield speedup(what, one, "scikit-learn", seconds, 3, quality)
        two = f"{scores[2, True]:.2%} right"
        yield speedup("two shards on two threads", times[2, True], "one shard", one, 1.5, two)
        score = scores[16, True]
        gap, peer_text = 100 * (score - accuracy), f"one shard {accuracy:.2%}"
        yield Row(
            "accuracy, 16 shards", f"{score:.2%}", peer_text, f"{gap:+.2f}", "-0.2", gap > -0.2
        )

        def file_to_model() -> None:
            serve.api.delete(f"/datasets/{dataset['id']}")
            dataset.update(upload(serve, path))
            serve.api.train("ipm_pa", dataset, validation=0)

        ours, _ = best_of(3, file_to_model)
        yield speedup(
            "file to model over HTTP", ours, "scikit-learn", loading + fits[True][0], 6, quality
        )

    with service() as serve:  # a fresh engine
        fields = {"validation": 0, "params": {"shards": 1}}
        train = partial(serve.api.train, "ipm_pa", upload(serve, path), **fields)
        peak = peak_growth(serve.engines()[0], train)
    csr, weights = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes, 4 * features
    ratio, peer_text = peak / (csr + weights), f"CSR and weights {(csr + weights) / 1e6:.0f} MB"
    yield Row(
        "peak memory", f"{peak / 1e6:.0f} MB", peer_text, f"{ratio:.2f}×", "1.5×", ratio < 1.5
    )
