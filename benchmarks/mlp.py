"""An epoch of 10,000×100 → 100 → 100 → 10 at batch 500 with Adam, and accuracy on satimage.

Each time is a whole fit over its epochs. Ours includes scaling; the peers get scaled float32 rows,
which is their fastest form. PyTorch is measured if it is installed.
"""

import importlib
import importlib.util
import os
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Row, service, speedup, training, upload
from benchmarks.timing import take_turns, timed
from fityard.data.arrays import Array
from tests.support.processes import Serve
from tests.support.samples import csv_text

FEATURES, TARGETS, BATCH, EPOCHS, REPEATS, SEEDS = 100, 10, 500, 20, 5, 5


def _scikit_learn(X: Array, y: Array) -> Callable[[], Array]:
    peer = MLPRegressor(
        hidden_layer_sizes=(100, 100),
        alpha=0,
        batch_size=BATCH,
        max_iter=EPOCHS,
        n_iter_no_change=EPOCHS,
    )
    assert peer.fit(X, y).n_iter_ == EPOCHS
    return partial(peer.predict, X)


def _pytorch(X: Array, y: Array) -> Callable[[], Array]:
    torch = importlib.import_module("torch")
    nn, inputs, targets = torch.nn, torch.from_numpy(X), torch.from_numpy(y)
    layers = nn.Linear(FEATURES, 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU()
    network = nn.Sequential(*layers, nn.Linear(100, TARGETS))
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(X)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.mse_loss(network(inputs[rows]), targets[rows]).backward()
            optimizer.step()
    return lambda: network(inputs).detach().numpy()


def _speed(serve: Serve, rows: int) -> Iterator[Row]:
    values = np.random.default_rng(0).random((rows, FEATURES + TARGETS))
    names = [f"c{column}" for column in range(FEATURES + TARGETS)]
    dataset = serve.api.upload(csv_text(names, values), name="uniform.csv")
    params = {"batch_size": BATCH, "epochs": EPOCHS}
    fields = {"target": names[FEATURES:], "params": params, "validation": 0}
    train = partial(training, serve, "mlp", dataset, backend="cpu", **fields)

    scaled = StandardScaler().fit_transform(values).astype(np.float32)
    X, y = scaled[:, :FEATURES].copy(), scaled[:, FEATURES:].copy()
    peers = [("scikit-learn", _scikit_learn, 1.5)]
    if importlib.util.find_spec("torch"):
        peers.append(("PyTorch", _pytorch, 1))
    peer_sides = [partial(timed, fit, X, y) for _, fit, _ in peers]
    ours, *peer_runs = take_turns(REPEATS, train, *peer_sides)

    assert ours.result["progress"]["done"] == EPOCHS
    predicted = serve.api.predict(ours.result, dataset=dataset["id"])["predictions"]
    r2 = r2_score(values[:, FEATURES:], predicted)
    what = f"an epoch of {rows:,}×100 → 100 → 100 → 10"
    for (name, _, target), (seconds, predict) in zip(peers, peer_runs, strict=True):
        quality = f"R² on the training noise {r2:.3f}; the peer {r2_score(y, predict()):.3f}"
        yield speedup(what, ours.seconds / EPOCHS, name, seconds / EPOCHS, target, quality)


def _accuracy(serve: Serve, folder: Path, seeds: range) -> Row:
    files = [folder / "satimage.scale.gz", folder / "satimage.scale.t.gz"]
    dataset, test = (upload(serve, file) for file in files)
    jobs = [serve.api.train("mlp", dataset, validation=test["id"], seed=seed) for seed in seeds]
    ours = np.mean([job["metrics"]["val_accuracy"] for job in jobs])
    (X, y), (X_test, y_test) = (load_svmlight_file(file, n_features=36) for file in files)
    peers = (make_pipeline(StandardScaler(), MLPClassifier(random_state=seed)) for seed in seeds)
    theirs = np.mean([peer.fit(X.toarray(), y).score(X_test.toarray(), y_test) for peer in peers])
    return Row(
        f"satimage, accuracy with defaults, mean of {len(seeds)} seeds",
        f"{ours:.2%}",
        f"scikit-learn {theirs:.2%}",
        f"{100 * (ours - theirs):+.2f} points",
        "within 1",
        bool(ours >= theirs - 0.01),
    )


def run(quick: bool) -> Iterator[Row]:
    with service() as serve, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield from _speed(serve, 1000 if quick else 10_000)
        if folder := os.environ.get("FITYARD_TEST_DATA"):
            yield _accuracy(serve, Path(folder) / "libsvm", range(1 if quick else SEEDS))
