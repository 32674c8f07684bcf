"""The Lasso family through the API: on the CPU, and on a worker whose GPU is the stand-in."""

import os
import shutil
from pathlib import Path

import cvxpy
import numpy as np
import pytest
from sklearn.linear_model import Lasso, LassoCV
from sklearn.model_selection import TimeSeriesSplit

from tests.support.processes import Serve
from tests.support.samples import (
    arrays_of,
    assert_problem,
    csv_text,
    libsvm_text,
    npz,
    regression,
)

ROOT = Path(__file__).parents[2]
PROSTATE = ["lcavol", "lweight", "age", "lbph", "svi", "lcp", "gleason", "pgg45"]
NAMES = list("abcdefgh")


@pytest.fixture(scope="module")
def gpu_api(tmp_path_factory):
    pytest.importorskip("cupy")
    if not shutil.which("g++"):
        pytest.skip("the stand-in needs g++")
    with pytest.MonkeyPatch.context() as patch:
        paths = os.pathsep.join([f"{ROOT}/tests/cuda/stand_in/site", str(ROOT)])
        patch.setenv("PYTHONPATH", paths, prepend=os.pathsep)
        serve = Serve(tmp_path_factory.mktemp("gpu"))
    with serve:
        yield serve.api


class Route:
    """One way to have a problem solved."""

    def __init__(self, api, backend, solver):
        self.api, self._backend, self._solver = api, backend, solver

    def fit(self, algorithm, content, params, validation=0, **fields):
        if algorithm != "generalized_lasso":
            params = params | {"solver": self._solver}
        dataset, fields = self.api.upload(content), fields | {"backend": self._backend}
        job = self.api.train(algorithm, dataset, params=params, validation=validation, **fields)
        assert (job["stop_reason"], job["backend"]) == ("converged", self._backend)
        return job["metrics"], arrays_of(self.api.export(job))


@pytest.fixture(params=["cpu-auto", "cpu-admm", "cuda-auto"])
def route(request):
    backend, solver = request.param.split("-")
    return Route(
        request.getfixturevalue("gpu_api" if backend == "cuda" else "api"), backend, solver
    )


@pytest.mark.parametrize(
    ("file", "target", "alpha", "objective", "nonzeros"),
    [
        ("boston_house_prices.csv", "MEDV", 0.1, 12.8999432, 11),
        ("housing.data", "c14", 0.1, 12.8999432, 11),
        ("boston_house_prices.csv", "MEDV", 1.0, 22.0135681, 4),
        ("diabetes.tab.txt", "Y", 1.0, 1533.768717, 7),
        ("winequality-red.csv", "quality", 0.01, 0.2179259, 8),
        ("gasoline.csv", "octane", 0.1, 0.2297826, 7),
    ],
)
def test_lasso_references(route, real, file, target, alpha, objective, nonzeros):
    metrics, _ = route.fit("lasso", real / "tables" / file, {"alpha": alpha}, target=target)
    assert metrics["objective"] == pytest.approx(objective, rel=1e-6)
    assert metrics["nonzeros"] == nonzeros


def test_boston_coefficients_and_where_its_path_starts(route, real):
    file = real / "tables/boston_house_prices.csv"
    _, export = route.fit("lasso", file, {"alpha": 1.0, "tol": 1e-10}, target="MEDV")
    coef = {name: w for name, w in zip(export["feature_names"], export["coef"], strict=True) if w}
    expected = {"RM": 3.865252, "PTRATIO": -0.621183, "B": 0.00198229, "LSTAT": -0.496721}
    assert coef == pytest.approx(expected, rel=3e-6)
    assert export["intercept"] == pytest.approx(15.283399)
    _, export = route.fit("lasso", file, {"n_alphas": 5}, target="MEDV")
    assert export["alphas"][0] == pytest.approx(6.777654)


def test_prostate_as_in_the_book(route, real):
    header, *lines = (real / "tables/prostate.data").read_text().splitlines()
    training, test = ("\n".join([header, *(x for x in lines if x.endswith(f))]) for f in "TF")
    fields = {"target": "lpsa", "features": PROSTATE, "validation": route.api.upload(test)["id"]}
    metrics, export = route.fit("lasso", training, {"alpha": 0.2092}, **fields)
    assert metrics["objective"] == pytest.approx(0.4752936, abs=1e-6)
    assert metrics["val_mse"] == pytest.approx(0.478634, abs=1e-5)
    expected = [0.452049, 0.395506, 0, 0.001467, 0.226051, 0, 0, 0]
    np.testing.assert_allclose(export["coef"], expected, atol=1e-5)


def test_signal_references(route, real):
    params = {"lam": 1000.0}
    metrics, export = route.fit("trend_filter", real / "signals/nile.csv", params, target="volume")
    assert (metrics["objective"], metrics["knots"]) == (pytest.approx(1021704.7877), 1)
    np.testing.assert_allclose(export["fitted"], np.repeat([1062.035714, 863.861111], [28, 72]))
    params = {"lam": 50.0, "order": 1}
    metrics, export = route.fit("trend_filter", real / "signals/snp500.txt", params)
    assert metrics["objective"] == pytest.approx(1.40161815)
    assert np.sum(np.abs(np.diff(export["fitted"], 2)) > 1e-6) == 14
    np.testing.assert_allclose(export["fitted"][[0, -1]], [7.175939, 7.277336], atol=2e-6)


def minimum(objective):
    tight = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}
    return cvxpy.Problem(cvxpy.Minimize(objective)).solve(cvxpy.CLARABEL, **tight)


@pytest.mark.parametrize("order", [0, 1])
def test_a_noisy_square_wave_matches_cvxpy(route, order):
    y = np.arange(1080) // 135 % 2 + 0.3 * np.random.default_rng(0).normal(size=1080)
    x = cvxpy.Variable(len(y))
    best = minimum(cvxpy.sum_squares(y - x) / 2 + 5 * cvxpy.norm1(cvxpy.diff(x, order + 1)))
    params = {"lam": 5.0, "order": order}
    metrics, export = route.fit("trend_filter", csv_text(["y"], y[:, None]), params)
    assert metrics["objective"] == pytest.approx(best, rel=1e-6)
    np.testing.assert_allclose(export["fitted"], x.value, atol=1e-3)


@pytest.mark.parametrize("form", ["order", "edges", "npz", "csv", "csv by name", "libsvm"])
def test_a_generalized_problem_matches_cvxpy(route, form):
    X, y = regression()
    D = np.diff(np.eye(8), axis=0)
    w, b = cvxpy.Variable(8), cvxpy.Variable()
    loss = cvxpy.sum_squares(y - X @ w - b) / (2 * len(y))
    best = minimum(loss + 0.4 * cvxpy.norm1(D @ w) + 0.1 * cvxpy.norm1(w))
    mixed = [3, 0, 7, 1, 2, 6, 5, 4]
    files = {
        "npz": npz(X=D),
        "csv": csv_text(D[0], D[1:]),
        "csv by name": csv_text(np.array(NAMES)[mixed], D[:, mixed]),
        "libsvm": libsvm_text(D, [0] * 7),
    }
    penalty = {"order": 0} if form == "order" else {"edges": [[j, j + 1] for j in range(7)]}
    if form in files:
        penalty = {"dataset": route.api.upload(files[form])["id"]}
    params = {"alpha": 0.4, "sparsity": 0.1, "penalty": penalty}
    if form == "libsvm":
        metrics, export = route.fit("generalized_lasso", libsvm_text(X, y), params)
    else:
        table = csv_text([*NAMES, "y"], np.c_[X, y])
        metrics, export = route.fit("generalized_lasso", table, params, target="y")
    assert metrics["objective"] == pytest.approx(best, rel=1e-8)
    np.testing.assert_allclose(export["coef"], w.value, atol=1e-6)
    np.testing.assert_array_equal(np.diff(export["coef"]) == 0, np.abs(D @ w.value) < 1e-7)


def test_a_null_alpha_is_chosen_on_a_path(route):
    params = {"alpha": None, "n_alphas": 4, "cv": 2}
    X, y = regression()
    metrics, export = route.fit("generalized_lasso", libsvm_text(X, y), params)
    best = export["cv_mse"].argmin()
    assert (metrics["alpha"], metrics["cv_mse"]) == (export["alphas"][best], export["cv_mse"][best])
    _, alone = route.fit("generalized_lasso", libsvm_text(X, y), {"alpha": metrics["alpha"]})
    np.testing.assert_allclose(export["coef"], alone["coef"], atol=1e-6)
    assert set(export) - set(alone) == {"alpha", "alphas", "coef_path", "cv_mse"}


def test_a_generalized_path_is_summarised_gated_and_refitted(api):
    dataset = api.upload(libsvm_text(*regression()))
    fields = {"validation": {"folds": 2}, "gate": {"cv_mse": {"max": 1e9}}}
    job = api.train("generalized_lasso", dataset, params={"alpha": None, "n_alphas": 4}, **fields)
    summary, export = api.summary(job), arrays_of(api.export(job))
    assert (job["params"]["alpha"], job["params"]["cv"], job["gate"]["passed"]) == (None, 5, True)
    assert summary["alpha"] == export["alpha"]
    assert summary["path"]["cv_mse"] == export["cv_mse"].tolist()
    plain = api.train("generalized_lasso", dataset)
    assert (plain["params"]["alpha"], api.summary(plain)["path"]) == (1.0, None)


def test_only_a_target_gives_a_cross_validated_model(api):
    X, y = regression(rows=300)
    job = api.train("lasso", api.upload(csv_text([*NAMES, "y"], np.c_[X, y])), target="y")
    summary, export = api.summary(job), arrays_of(api.export(job))
    assert export["coef_path"].shape == (100, 8)
    chosen = export["cv_mse"].argmin()
    assert job["metrics"]["alpha"] == summary["alpha"] == export["alphas"][chosen]
    np.testing.assert_array_equal(export["coef"], export["coef_path"][chosen])
    assert summary["path"]["cv_mse"] == export["cv_mse"].tolist()
    assert {entry["feature"] for entry in summary["coefficients"][:4]} == set("abcd")
    effects = [abs(entry["effect"]) for entry in summary["coefficients"]]
    assert effects == sorted(effects, reverse=True)
    errors = np.subtract(summary["sample"]["actual"], summary["sample"]["predicted"])
    assert job["metrics"]["val_mse"] == pytest.approx(np.mean(errors**2))
    assert job["metrics"]["val_r2"] == pytest.approx(
        1 - np.mean(errors**2) / np.var(summary["sample"]["actual"])
    )
    assert all("duality_gap" in entry for entry in api.history(job))


def test_every_format_gives_one_model(api):
    X, y = regression()
    files = [
        (npz(X=X, y=y), {}),
        (libsvm_text(X, y), {}),
        (csv_text([*NAMES, "y"], np.c_[X, y]), {"target": "y"}),
    ]
    jobs = [api.train("lasso", api.upload(content), **fields) for content, fields in files]
    first, *others = (api.predict(job, rows=X[:5].tolist())["predictions"] for job in jobs)
    np.testing.assert_allclose(others, [first, first], rtol=1e-9)


def test_a_fit_that_did_not_converge_says_so(api):
    X, y = regression()
    job = api.train("lasso", api.upload(npz(X=X, y=y)), params={"alpha": 0.01, "max_iter": 1})
    assert job["stop_reason"] == job["warnings"][0]["code"] == "iteration_limit"
    assert job["metrics"]["duality_gap"] > 1e-3


@pytest.mark.parametrize(
    ("algorithm", "fields", "code", "mention"),
    [
        ("lasso", {"params": {"alpha": 1, "cv": 3}}, "invalid_field", "params.cv"),
        ("lasso", {"params": {"cv": 97}}, "invalid_field", "96 rows"),
        ("lasso", {"params": {"cv": 1}}, "invalid_field", "params.cv"),
        ("lasso", {"params": {"solver": "cd"}, "backend": "cuda"}, "invalid_field", "CPU"),
        ("generalized_lasso", {"params": {"alpha": 0}}, "invalid_field", "sparsity"),
        ("generalized_lasso", {"params": {"cv": 3}}, "invalid_field", "null"),
        ("generalized_lasso", {"params": {"alpha": None, "cv": 97}}, "invalid_field", "96 rows"),
        ("generalized_lasso", {"params": {"penalty": {}}}, "invalid_field", "exactly one"),
        (
            "generalized_lasso",
            {"params": {"penalty": {"order": 7}}},
            "invalid_penalty",
            "9 features",
        ),
        (
            "generalized_lasso",
            {"params": {"penalty": {"edges": [[0, 8]]}}},
            "invalid_penalty",
            "edges.0",
        ),
        (
            "generalized_lasso",
            {"params": {"penalty": {"dataset": "x"}}},
            "dataset_not_found",
            "penalty",
        ),
        (
            "trend_filter",
            {"params": {"order": 2}, "backend": "cuda"},
            "invalid_field",
            "orders 0 and 1",
        ),
    ],
)
def test_what_cannot_work_is_refused_at_once(api, algorithm, fields, code, mention):
    X, y = regression()
    assert_problem(api.submit(algorithm, api.upload(npz(X=X, y=y)), **fields), 422, code, mention)


def test_admm_takes_more_than_8192_features_if_the_rows_are_few(api):
    X = np.random.default_rng(0).normal(size=(10, 8193))
    params = {"alpha": 1.0, "standardize": False, "tol": 1e-4}
    _, model = Route(api, "cpu", "admm").fit("lasso", npz(X=X, y=5 * X[:, 0]), params)
    theirs = Lasso(1.0, tol=1e-10).fit(X, 5 * X[:, 0])
    np.testing.assert_allclose(X @ model["coef"], X @ theirs.coef_, atol=0.05)


def test_sizes_and_gaps_are_checked_at_once(api):
    wide = api.upload(npz(X=np.eye(3, 8193), y=np.arange(3.0)))
    full_row = " ".join(f"{column}:1" for column in range(1, 8194))
    huge = api.upload((f"1 {full_row}\n" + "2 1:1\n" * 8192).encode())
    refused = api.submit("lasso", huge, backend="cuda", validation=0)
    assert_problem(refused, 422, "too_many_features", "8192 training rows")
    params = {"penalty": {"dataset": wide["id"]}}
    narrow = api.upload(npz(X=np.eye(3), y=np.arange(3.0)))
    assert_problem(
        api.submit("generalized_lasso", narrow, params=params), 422, "invalid_penalty", "8193"
    )
    gappy = api.upload("y\n1\nNA\n3\n4\n")
    assert_problem(
        api.submit("trend_filter", gappy, backend="cuda"), 422, "invalid_field", "missing"
    )


def test_cuda_is_never_swapped_for_the_cpu(api):
    if any("cuda" in worker["backends"] for worker in api.get("/workers").json()["items"]):
        pytest.skip("this machine has a GPU")
    X, y = regression()
    dataset, D = api.upload(npz(X=X, y=y)), api.upload(npz(X=np.eye(8)))
    fields = {"backend": "cuda", "queue_timeout": 1.5, "params": {"penalty": {"dataset": D["id"]}}}
    job = api.submit("generalized_lasso", dataset, **fields).json()
    assert (job["state"], job["waiting_for"]) == ("queued", "a worker with the cuda back end")
    assert_problem(api.delete(f"/datasets/{D['id']}"), 409, "dataset_in_use")
    assert api.job(job, wait=30)["error"]["code"] == "no_worker"


def test_auto_takes_the_gpu_only_for_large_problems(api, gpu_api):
    X, y = regression()
    assert gpu_api.train("lasso", gpu_api.upload(npz(X=X, y=y)))["backend"] == "cpu"
    large = npz(X=np.ones((13_000, 4000), np.int8), y=np.arange(13_000.0))
    for client, backend in ((api, "cpu"), (gpu_api, "cuda")):
        dataset = client.upload(large)
        job = client.submit("lasso", dataset, params={"alpha": 1.0}).json()
        assert client.post(f"/jobs/{job['id']}/cancel").json()["backend"] == backend
        client.delete(f"/datasets/{dataset['id']}")


def test_a_fitted_signal_is_a_file_that_goes_with_its_model(api, service):
    job = api.train("trend_filter", api.upload("y\n1\n1\n5\n5\n"), params={"lam": 0.1})
    file = service.data_dir / "models" / f"{job['model']}.npz"
    assert file.read_bytes() == api.export(job).stored
    api.delete(f"/models/{job['model']}")
    assert not file.exists()


def test_weights_and_the_order_of_time_reach_the_folds(route):
    X, y = regression(rows=100)
    weight, day = np.random.default_rng(1).integers(1, 5, 100), np.arange(100)
    content = csv_text([*NAMES, "y", "times", "day"], np.c_[X, y, weight, day][::-1])
    params = {"n_alphas": 8, "cv": 3, "standardize": False, "tol": 1e-12}
    fields = {"target": "y", "features": NAMES, "weight": "times"}
    _, export = route.fit("lasso", content, params, {"share": 0.2, "time": "day"}, **fields)
    oracle = LassoCV(alphas=8, cv=TimeSeriesSplit(3), tol=1e-12)
    oracle.fit(X[:80], y[:80], sample_weight=weight[:80])
    np.testing.assert_allclose(export["alphas"], oracle.alphas_, rtol=1e-9)
    np.testing.assert_allclose(export["cv_mse"], oracle.mse_path_.mean(axis=1), rtol=1e-4)
    np.testing.assert_allclose(export["coef"], oracle.coef_, atol=1e-5)


@pytest.mark.parametrize("solver", ["cd", "admm"])
def test_init_saves_rounds_and_leaves_the_model_as_it_is(api, solver):
    X, y = regression(rows=40, features=90)
    dataset = api.upload(npz(X=X * np.geomspace(0.1, 10, 90), y=y), name="wide.npz")
    path = {"params": {"n_alphas": 5, "cv": 0, "solver": solver}, "validation": 0}
    first = api.train("lasso", dataset, **path)
    again = api.train("lasso", dataset, init=first["model"], **path)
    assert again["metrics"] == first["metrics"]

    single = {"params": {"alpha": first["metrics"]["alpha"], "solver": solver}, "validation": 0}
    cold, warm = (api.train("lasso", dataset, init=m, **single) for m in (None, first["model"]))
    assert warm["progress"]["done"] < cold["progress"]["done"]
    assert warm["metrics"]["objective"] == pytest.approx(cold["metrics"]["objective"], rel=1e-4)
