import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import PolynomialFeatures, normalize

from fityard.algorithms.ipm_pa import Params, default_shards
from fityard.data.matrix import SparseRows
from fityard.features.examples import Examples, TrainingSet
from fityard.features.ids import IdEncoder
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.ipm_pa.cpu import IpmPaSolver
from fityard_workers.solvers.ipm_pa.kernels import BLOCK_ROWS, WINDOW_BLOCKS, shuffle_windows
from fityard_workers.training.solver import Task
from fityard_workers.training.trainer import train
from tests.support.samples import classes

ONE_PASS = {"epochs": 1, "shuffle": False, "average": False, "fit_intercept": False}


def examples(X, y):
    sparse = csr_array(X)
    values = None if (sparse.data == 1).all() else sparse.data.astype(np.float32)
    rows = SparseRows(sparse.indptr, sparse.indices, values, X.shape[1])
    return Examples(rows, y.astype(np.int32), np.arange(len(y)))


def fit(X, y, threads=1, seed=0, **params):
    data = TrainingSet(IdEncoder(np.arange(X.shape[1])), examples(X, y), None, np.unique(y))
    with Threads(threads) as pool:
        solver = IpmPaSolver(Params(**params), Task(data, seed, "cpu", pool))
        train(solver, [])
    return solver.model()


def oracle(X, y, variant="pa1", C=1.0, start=None):
    return (
        SGDClassifier(
            learning_rate=variant,
            eta0=C,
            penalty=None,
            fit_intercept=False,
            shuffle=False,
            max_iter=1,
            tol=None,
        )
        .fit(X, y, coef_init=None if start is None else start.copy())
        .coef_[0]
    )


def assert_same_weights(ours, theirs):
    # The same updates in the same order, so only float32 rounding differs.
    np.testing.assert_allclose(np.ravel(ours), np.ravel(theirs), atol=2e-5 * np.abs(theirs).max())


@pytest.mark.parametrize("variant", ["pa1", "pa2"])
@pytest.mark.parametrize("C", [0.01, 100.0])
@pytest.mark.parametrize("binary_features", [False, True])
@pytest.mark.parametrize("unit_rows", [False, True])
def test_one_pass_equals_scikit_learn(variant, C, binary_features, unit_rows):
    X, y = classes()
    X = (X > 0).astype(float) if binary_features else X
    X[7] = 0
    model = fit(X, y, variant=variant, C=C, normalize=unit_rows, **ONE_PASS)
    theirs = oracle(normalize(X) if unit_rows else X, y, variant, C)
    assert_same_weights(model.arrays()["coef"], theirs)


def test_the_intercept_is_the_weight_of_a_constant_feature():
    X, y = classes()
    model = fit(X, y, **ONE_PASS | {"fit_intercept": True})
    assert_same_weights(model.weights, oracle(np.c_[X, np.ones(len(X))], y))


def test_degree_two_equals_explicit_products():
    X, y = classes(features=6)
    poly = PolynomialFeatures(2, include_bias=False).fit(X)
    theirs = oracle(poly.transform(X), y)
    arrays = fit(X, y, degree=2, **ONE_PASS).arrays()
    pairs = [np.repeat(np.arange(6), powers) for powers in poly.powers_[6:]]
    ours = [*arrays["coef"][0], *(arrays["pair_coef"][0, j * (j + 1) // 2 + i] for i, j in pairs)]
    assert_same_weights(ours, theirs)


@pytest.mark.parametrize("width", [2, 3000], ids=["explicit", "hashed"])
def test_degree_two_learns_exclusive_or_under_mixing(width):
    X = np.zeros((600, width))
    X[:, [0, -1]] = np.random.default_rng(0).choice([-1.0, 1.0], (600, 2))
    y = (X[:, 0] == X[:, -1]).astype(int)
    model = fit(X, y, degree=2, shards=4, epochs=2)
    assert model.evaluate(examples(X, y))["accuracy"] == 1


@pytest.mark.parametrize("variant", ["pa1", "pa2"])
def test_many_classes_follow_the_published_update(variant):
    X, y = classes(count=4)
    w, C = np.zeros((4, X.shape[1])), 0.3
    for x, true in zip(X, y, strict=True):
        scores = w @ x
        rival = np.where(np.arange(4) == true, -np.inf, scores).argmax()
        loss, squares = max(0, 1 - scores[true] + scores[rival]), 2 * x @ x
        step = min(C, loss / squares) if variant == "pa1" else loss / (squares + 1 / (2 * C))
        w[true] += step * x
        w[rival] -= step * x
    assert_same_weights(fit(X, y, variant=variant, C=C, **ONE_PASS).arrays()["coef"], w)


@pytest.mark.parametrize("average", [False, True])
def test_uniform_mixing_is_the_mean_of_the_shards_once_an_epoch(average):
    X, y = classes()
    mixes = [np.zeros(X.shape[1])]
    for _ in range(3):
        parts = np.split(np.arange(len(y)), 4)
        mixes.append(np.mean([oracle(X[p], y[p], start=mixes[-1]) for p in parts], axis=0))
    params = ONE_PASS | {"epochs": 3, "shards": 4, "mixing": "uniform", "average": average}
    expected = np.average(mixes, axis=0, weights=range(4)) if average else mixes[-1]
    assert_same_weights(fit(X, y, **params).arrays()["coef"], expected)


def rare_features(copies):
    """Three categories with long tails. Each level is written as `copies` equal features."""
    random, rows, levels = np.random.default_rng(0), 60_000, [50, 3000, 30_000]
    ids = [np.minimum(random.pareto(1.0, rows) * n / 10, n - 1).astype(int) for n in levels]
    score = sum(random.normal(size=n)[i] for n, i in zip(levels, ids, strict=True))
    columns = np.stack(ids, axis=1) + np.cumsum([0, *levels[:-1]])
    columns = (columns[:, :, None] * copies + np.arange(copies)).ravel()
    X = csr_array((np.ones(len(columns)), columns, np.arange(rows + 1) * 3 * copies))
    return X, (score + 0.7 * random.normal(size=rows) > np.median(score)).astype(int)


@pytest.mark.parametrize("copies", [1, 10], ids=["independent", "correlated"])
def test_accelerated_mixing_keeps_the_accuracy_that_uniform_loses(copies):
    X, y = rare_features(copies)
    held_out = examples(X[40_000:], y[40_000:])

    def accuracy(**params):
        return fit(X[:40_000], y[:40_000], C=0.1 / copies, **params).evaluate(held_out)["accuracy"]

    assert accuracy(shards=16) > accuracy(shards=1) - 0.003
    assert accuracy(shards=16) > accuracy(shards=16, mixing="uniform") + 0.02


@pytest.mark.parametrize("shards", [1, 2, 5])
def test_threads_never_change_the_model(shards):
    X, y = rare_features(10)  # large enough for every stage to use the threads
    one, two, three = (fit(X, y, threads, shards=shards, epochs=2).weights for threads in (1, 2, 3))
    assert one.tobytes() == two.tobytes() == three.tobytes()


@pytest.mark.parametrize("size", [1, BLOCK_ROWS, 1000, 3 * BLOCK_ROWS * WINDOW_BLOCKS + 7])
def test_a_shuffle_takes_every_row_once(size):
    rows, order, whole = np.arange(size) * 2, np.empty(size, np.int64), size // BLOCK_ROWS
    blocks = np.append(np.random.default_rng(0).permutation(whole), whole)
    shuffle_windows(rows, blocks, np.uint64(1), order, 0, -(-len(blocks) // WINDOW_BLOCKS))
    np.testing.assert_array_equal(np.sort(order), rows)
    assert np.sum(np.diff(order) == 2) <= size / 20


def test_a_file_sorted_by_class_trains_as_well():
    X, y = classes(rows=50_000, count=3)
    order = np.argsort(y)
    shuffled, sorted_ = (fit(X[o], y[o], shards=4) for o in (slice(None), order))
    everything = examples(X, y)
    assert (
        sorted_.evaluate(everything)["accuracy"] > shuffled.evaluate(everything)["accuracy"] - 0.005
    )


@pytest.mark.parametrize(
    ("entries", "weights", "shards"),
    [(0, 1, 1), (450_000, 124, 1), (36e6, 2.2e6, 2), (1e9, 100, 16)],
)
def test_default_shards(entries, weights, shards):
    assert default_shards(int(entries), int(weights)) == shards
