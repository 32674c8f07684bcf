"""The LIBSVM reader and ipm_pa, on data shaped like KDD Cup 2010 algebra.

Both sides train for exactly 10 epochs, and are scored on a test file after their clock has stopped.
"""

import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xgboost
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import SGDClassifier

from benchmarks.generators.sparse import write_sparse
from benchmarks.harness import (
    DATA,
    Row,
    cached,
    memory_within,
    peak_growth,
    service,
    speedup,
    training,
    upload,
)
from benchmarks.timing import Run, take_turns, timed
from fityard.data.arrays import ArrayFolder
from fityard.data.matrix import Matrix
from fityard.formats.matrices import libsvm
from fityard.formats.source import Source
from fityard.schemas.datasets import ReadOptions
from tests.support.processes import Serve

THREADS, EPOCHS = 2, 10
Labelled = tuple[Any, Any]  # a SciPy CSR matrix, and its labels


def sparse_file(rows: int, features: int, seed: int = 0) -> Path:
    """Return a generated LIBSVM file. Another seed gives other rows of the same task."""
    write = partial(write_sparse, rows=rows, features=features, seed=seed)
    return cached(f"sparse-{rows}-{features}-{seed}.svm", write)


def _parse(path: Path) -> Matrix:
    with path.open("rb") as file, tempfile.TemporaryDirectory(dir=DATA) as folder:
        return libsvm.read(Source(file, ReadOptions()), ArrayFolder(Path(folder)), THREADS)


def _peer_parse(path: Path, features: int) -> Labelled:
    X, y = load_svmlight_file(path, n_features=features, dtype="float32", zero_based=False)
    X.indices, X.indptr = X.indices.astype("int32"), X.indptr.astype("int32")  # as SGD requires
    return X, y


def _peer_fit(data: Labelled, average: bool) -> SGDClassifier:
    peer = SGDClassifier(
        learning_rate="pa1", eta0=1.0, penalty=None, max_iter=EPOCHS, tol=None, average=average
    )
    return peer.fit(*data)


def _parsing(path: Path, warm_up: Path, features: int) -> tuple[list[Row], Labelled]:
    """Return the rows on parsing, and the file as scikit-learn has read it."""
    _parse(warm_up)
    _peer_parse(warm_up, features)
    parse = partial(timed, _parse, path)
    ours, theirs = take_turns(1, parse, partial(timed, _peer_parse, path, features))
    X, y = theirs.result
    assert (ours.result.rows.indptr[-1], ours.result.labels.sum()) == (X.nnz, y.sum())
    same = "as many entries and positive labels"
    rows = [speedup("parsing", ours.seconds, "scikit-learn", theirs.seconds, 15, same)]

    peer = partial(timed, xgboost.DMatrix, f"{path}?format=libsvm", nthread=THREADS)
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = take_turns(5, parse, peer)
    assert ours.result.rows.indptr[-1] == theirs.result.num_nonmissing()
    rows.append(speedup("parsing", ours.seconds, "XGBoost", theirs.seconds, 1.5, "as many entries"))
    return rows, (X, y)


def _file_to_model(serve: Serve, path: Path, test_path: Path, test_data: Labelled) -> Row:
    """Time each side once, from a file that the service has not seen. The test file warms up."""
    X_test, y_test = test_data

    def ours(file: Path) -> dict[str, Any]:
        dataset = upload(serve, file)
        return serve.api.train("ipm_pa", dataset, params={"epochs": EPOCHS}, validation=0)

    def peer(file: Path) -> SGDClassifier:
        return _peer_fit(_peer_parse(file, X_test.shape[1]), average=True)

    test = ours(test_path)["dataset"]
    peer(test_path)
    mine, theirs = take_turns(1, partial(timed, ours, path), partial(timed, peer, path))
    predicted = serve.api.predict(mine.result, dataset=test)["predictions"]
    accuracy = np.mean(np.array(predicted, float) == y_test)
    quality = f"{accuracy:.2%} right; the peer {theirs.result.score(X_test, y_test):.2%}"
    what = f"file to model over HTTP, shards: {mine.result['params']['shards']}"
    return speedup(what, mine.seconds, "scikit-learn", theirs.seconds, 6, quality)


def _training(
    serve: Serve, path: Path, data: Labelled, test_path: Path, test_data: Labelled
) -> Iterator[Row]:
    dataset, test = upload(serve, path), upload(serve, test_path)

    def ours(shards: int, average: bool = True) -> Run:
        """The result is the job's accuracy on the test file."""
        params = {"shards": shards, "average": average, "epochs": EPOCHS}
        fields = {"params": params, "validation": test["id"], "threads": min(shards, THREADS)}
        seconds, job = training(serve, "ipm_pa", dataset, **fields)
        assert job["progress"]["done"] == EPOCHS
        serve.api.delete(f"/models/{job['model']}")
        return Run(seconds, job["metrics"]["val_accuracy"])

    for average, name in ((False, "not averaged"), (True, "averaged")):
        peer = partial(timed, _peer_fit, data, average)
        mine, theirs = take_turns(2, partial(ours, 1, average), peer)
        quality = f"{mine.result:.2%} right; the peer {theirs.result.score(*test_data):.2%}"
        what = f"training, one shard, {name}"
        yield speedup(what, mine.seconds, "scikit-learn", theirs.seconds, 3, quality)

    two, one = take_turns(5, partial(ours, 2), partial(ours, 1))
    quality = f"{two.result:.2%} right; one shard {one.result:.2%}"
    yield speedup("two shards on two threads", two.seconds, "one shard", one.seconds, 1.6, quality)

    accuracy = ours(16).result
    points = 100 * (accuracy - one.result)
    accuracies = f"{accuracy:.2%}", f"one shard {one.result:.2%}"
    yield Row("accuracy, 16 shards", *accuracies, f"{points:+.2f}", "-0.2", points > -0.2)


def _memory(path: Path, X: Any) -> Row:
    with service() as serve:  # a fresh engine
        fields = {"validation": 0, "params": {"shards": 1}}
        train = partial(serve.api.train, "ipm_pa", upload(serve, path), **fields)
        peak, _ = peak_growth(serve.engines()[0], train)
    size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes + 4 * X.shape[1]
    return memory_within("peak memory", peak, "CSR and weights", size, 1.5)


def run(quick: bool) -> Iterator[Row]:
    rows = 100_000 if quick else 1_000_000
    features = rows * 5 // 2
    path, test_path = sparse_file(rows, features), sparse_file(rows // 10, features, seed=1)
    parsing, data = _parsing(path, test_path, features)
    yield from parsing
    test_data = _peer_parse(test_path, features)
    with service() as serve:
        yield _file_to_model(serve, path, test_path, test_data)
        yield from _training(serve, path, data, test_path, test_data)
    yield _memory(path, data[0])
