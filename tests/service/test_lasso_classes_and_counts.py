"""The Lasso's families and its offset, through the API."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as oracle

from tests.support.samples import arrays_of, assert_problem, csv_text, npz
from tests.unit.test_lasso_families import least_objective, objective_of

RANDOM = np.random.default_rng(0)
A, B, BASE = RANDOM.normal(size=(3, 300)).round(3)
PLAN, WEIGHT = RANDOM.choice(["basic", "plus", "top"], 300), RANDOM.integers(1, 4, 300)
SCORE = 0.8 * A + 0.5 * (PLAN == "top") + BASE / 2
COLUMNS = {
    "base": BASE / 2,
    "a": A,
    "plan": PLAN,
    "b": B,
    "w": WEIGHT,
    "claims": RANDOM.poisson(np.exp(SCORE)),
    "churn": np.where(RANDOM.random(300) < expit(2 * SCORE - 2), "churned", "stayed"),
    "size": np.array(["l", "m", "s"])[np.digitize(A + RANDOM.normal(size=300) / 2, [-0.5, 0.5])],
}
ROWS = [{name: values[k].item() for name, values in COLUMNS.items()} for k in range(300)]
X = np.c_[A, PLAN == "basic", PLAN == "plus", PLAN == "top", B]
FEATURES = {"features": ["a", "plan", "b"]}
SHORT = {"n_alphas": 8, "cv": 3}


@pytest.fixture(scope="module")
def table(api):
    return api.upload(csv_text(list(COLUMNS), np.column_stack(list(COLUMNS.values()))))


def summary_of(api, job):
    return api.get(f"/models/{job['model']}").json()["summary"]


@pytest.mark.parametrize(("family", "target"), [("poisson", "claims"), ("binomial", "churn")])
def test_weights_and_an_offset_give_the_objective_of_cvxpy(api, table, family, target):
    params = {"family": family, "offset": "base", "alpha": 0.01}
    others = [name for name in ("claims", "churn", "size") if name != target]
    fields = {"target": target, "exclude": others, "weight": "w", "validation": 0}
    export = arrays_of(api.export(api.train("lasso", table, params=params, **fields)))
    y = COLUMNS["claims"] if family == "poisson" else 1.0 * (COLUMNS["churn"] == "stayed")
    assert len(export["feature_names"]) == len(export["coef"]) == 5
    least = least_objective(family, X, y, WEIGHT, 0.01, offset=BASE / 2)
    assert objective_of(export, X, y, WEIGHT, offset=BASE / 2) == pytest.approx(least, abs=1e-6)


def test_counts_are_predicted_evaluated_and_compared_with_their_offset(api, table):
    params = {"family": "poisson", "offset": "base"}
    fields = {"target": "claims", "weight": "w", **FEATURES}
    job = api.train("lasso", table, params=params | SHORT, **fields)
    export, metrics = arrays_of(api.export(job)), job["metrics"]
    means = np.exp(X @ export["coef"] + export["intercept"] + BASE / 2)
    np.testing.assert_allclose(api.predict(job, rows=ROWS)["predictions"], means)
    assert metrics["val_deviance"] < metrics["baseline_deviance"]
    assert metrics["cv_deviance"] == min(summary_of(api, job)["path"]["cv_deviance"])

    scored = api.post(f"/models/{job['model']}/evaluate", json={"rows": ROWS}).json()["metrics"]
    trivial = np.full(300, export["header"]["target"]["trivial"][0])
    for name, predicted in (("val_deviance", means), ("baseline_deviance", trivial)):
        expected = oracle.mean_poisson_deviance(COLUMNS["claims"], predicted, sample_weight=WEIGHT)
        assert scored[name] == pytest.approx(expected)
    lacking = {"rows": [{"a": 1, "plan": "top", "b": 0}]}
    assert_problem(api.post(f"/models/{job['model']}/predict", json=lacking), 422, "missing_column")

    gate = {"val_deviance": {"no_worse_than": job["model"], "by": "5%"}}
    later = api.train(
        "lasso", table, init=job["model"], params={"alpha": 0.01}, gate=gate, **fields
    )
    assert params.items() <= later["params"].items()
    assert later["gate"]["passed"]


@pytest.mark.parametrize("solver", ["cd", "admm"])
def test_a_gaussian_offset_is_taken_from_the_target(api, table, solver):
    params = {"offset": "base", "alpha": 1e-9, "solver": solver, "tol": 1e-4}
    job = api.train("lasso", table, target="claims", params=params, validation=0, features=["a"])
    line = np.polyfit(A, COLUMNS["claims"] - BASE / 2, 1)
    predicted = api.predict(job, rows=ROWS)["predictions"]
    np.testing.assert_allclose(predicted, np.polyval(line, A) + BASE / 2, atol=1e-2)
    assert job["params"]["family"] == "gaussian"


def test_two_words_are_binomial_with_a_positive_class_and_a_threshold(api, table):
    fields = {"target": "churn", "threshold": "best_f1", "validation": {"folds": 2}, **FEATURES}
    job = api.train("lasso", table, params=SHORT, **fields)
    assert (job["params"]["family"], job["positive"]) == ("binomial", "churned")
    assert job["metrics"]["val_log_loss"] < job["metrics"]["baseline_log_loss"]
    export, answer = arrays_of(api.export(job)), api.predict(job, rows=ROWS)
    stays = expit(X @ export["coef"] + export["intercept"])
    np.testing.assert_allclose(answer["probabilities"], np.c_[1 - stays, stays])
    decided = np.where(1 - stays >= export["threshold"], "churned", "stayed")
    assert answer["predictions"] == decided.tolist()
    assert summary_of(api, job)["curves"][0]["label"] == "churned"


def test_more_words_are_multinomial(api, table):
    job = api.train("lasso", table, target="size", params=SHORT | {"rule": "1se"}, **FEATURES)
    export, summary = arrays_of(api.export(job)), summary_of(api, job)
    shares = softmax(X @ export["coef"].T + export["intercept"], axis=1)
    np.testing.assert_allclose(api.predict(job, rows=ROWS)["probabilities"], shares)
    assert export["coef_path"].shape == (8, 3, 5)
    strongest = {(term["feature"], term["label"]) for term in summary["coefficients"][:2]}
    assert strongest == {("a", "l"), ("a", "s")}
    scored = api.post(f"/models/{job['model']}/evaluate", json={"rows": ROWS}).json()["metrics"]
    assert scored["val_log_loss"] == pytest.approx(oracle.log_loss(COLUMNS["size"], shares))
    later = api.train("lasso", table, init=job["model"], params={"alpha": job["metrics"]["alpha"]})
    assert later["metrics"]["objective"] == pytest.approx(job["metrics"]["objective"], abs=1e-6)


@pytest.mark.parametrize(
    ("fields", "code", "mention"),
    [
        ({"target": "size", "params": {"family": "binomial"}}, "invalid_field", "multinomial"),
        ({"target": "size", "params": {"offset": "base"}}, "invalid_field", "no effect"),
        ({"target": "size", "backend": "cuda"}, "unsupported_backend", "multinomial"),
        ({"target": "size", "params": {"solver": "admm"}}, "invalid_field", "params.solver"),
        ({"target": "size", "params": {"family": "poisson"}}, "target_not_numeric", "'size'"),
        ({"params": {"offset": "bsae"}}, "invalid_field", "params.offset"),
        ({"params": {"offset": "plan"}}, "invalid_field", "not a number"),
        ({"params": {"offset": "claims"}}, "invalid_field", "also the target"),
        ({"params": {"offset": "a"}, **FEATURES}, "invalid_field", "`features`"),
        ({"params": {"rule": "1se", "alpha": 1}}, "invalid_field", "params.rule"),
        ({"params": {"rule": "1se", "cv": 0}}, "invalid_field", "needs folds"),
    ],
)
def test_a_job_that_cannot_work_is_refused(api, table, fields, code, mention):
    assert_problem(api.submit("lasso", table, **{"target": "claims"} | fields), 422, code, mention)


def test_a_negative_count_fails_the_job_with_its_row(api):
    dataset = api.upload(npz(X=X[:20], y=np.r_[np.arange(19), -1.0]))
    job = api.job(api.submit("lasso", dataset, params={"family": "poisson"}).json(), wait=60)
    assert job["error"]["code"] == "invalid_count"
    assert "row 20" in job["error"]["detail"]
