"""Rules of splitting, folds, `refit` and `exclude`, and the rows on which a gate may compare."""

import io

import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from fityard import Client
from fityard.evaluation.splits import Splits
from fityard.features.selection import Selection
from fityard.schemas.splits import SplitRule
from tests.support.samples import assert_problem, csv_text, themed_text
from tests.support.tables import read

ONE_ALPHA = {"alpha": 0.01, "standardize": False, "tol": 1e-12}
NAMES = ["customer", "day", "a", "b", "y"]


def visits(rows):
    """A log that only ever grows: any longer one starts with this. A customer comes three times."""
    a, b, noise = np.random.default_rng(0).normal(size=(rows, 3)).T
    day = np.arange(rows)
    return np.c_[day // 3, day, a, b, 3 * a - b + noise].round(4)


def upload(api, rows):
    return api.upload(csv_text(NAMES, visits(rows)), name=f"visits-{rows}.csv")


@pytest.fixture(scope="module")
def log(api):
    return upload(api, 900)


def lasso(api, dataset, **fields):
    fields = {"target": "y", "features": ["a", "b"], "params": ONE_ALPHA} | fields
    return api.train("lasso", dataset, **fields)


def codes(job):
    return [warning["code"] for warning in job["warnings"]]


def exported(api, job):
    return np.load(io.BytesIO(api.export(job)))


def against(job, by=1e9):
    return {"val_mse": {"no_worse_than": job["model"], "by": by}}


@pytest.mark.parametrize("rule", [{}, {"group": "customer"}, {"time": "day"}, {"key": "customer"}])
def test_folds_give_the_mean_of_scikit_learns_fits_and_a_model_of_all_rows(api, log, rule):
    rule = {"folds": 3} | rule
    job = lasso(api, log, validation=rule, gate={"val_mae_std": {"max": 1}})
    X, y = visits(900)[:, 2:4], visits(900)[:, 4]
    table = read(csv_text(NAMES, visits(900)), format="csv")
    splits = Splits(table, Selection("regression", "y"), SplitRule(**rule), seed=0)
    errors = []
    for fold in range(3):
        train, held = splits[fold].train, splits[fold].held_out
        oracle = Lasso(0.01, tol=1e-12).fit(X[train], y[train])
        errors.append(mean_absolute_error(y[held], oracle.predict(X[held])))
    assert job["metrics"]["val_mae"] == pytest.approx(np.mean(errors), abs=1e-6)
    assert job["metrics"]["val_mae_std"] == pytest.approx(np.std(errors), abs=1e-6)
    whole = Lasso(0.01, tol=1e-12).fit(X, y).coef_
    np.testing.assert_allclose(exported(api, job)["coef"], whole, atol=1e-6)
    assert (job["validation"], job["gate"]["passed"]) == (rule, True)
    assert api.summary(job)["sample"]["held_out"]
    history = api.history(job)
    assert [entry["step"] for entry in history] == list(range(1, job["progress"]["done"] + 1))
    assert list(dict.fromkeys(entry.get("fold") for entry in history)) == [1, 2, 3, None]


def test_refit_keeps_the_held_out_metrics_and_trains_on_all_rows(api, log):
    once, again = lasso(api, log), lasso(api, log, refit=True)
    assert again["metrics"]["val_r2"] == once["metrics"]["val_r2"]
    whole = exported(api, lasso(api, log, validation=0))
    np.testing.assert_array_equal(exported(api, again)["coef"], whole["coef"])


def test_a_refit_lasts_until_the_step_that_was_best(api, log):
    fields = {"target": "y", "features": ["a", "b"]}
    params = {"epochs": 300, "hidden": [8], "learning_rate": 0.03}
    job = api.train("mlp", log, params=params, refit=True, early_stopping={}, **fields)
    best = job["metrics"]["best_step"]
    plain = api.train("mlp", log, params=params | {"epochs": best}, validation=0, **fields)
    assert (job["stop_reason"], best < 300) == ("early_stopped", True)
    assert api.predict(job, rows=[[1, 2]]) == api.predict(plain, rows=[[1, 2]])
    assert_problem(api.submit("mlp", log, resume=job["id"]), 422, "cannot_resume", "`init`")


def test_each_fold_fits_its_own_encoder(api):
    # The two shops differ in their mean of x, which is what fills a gap.
    shop, x = np.repeat([0, 1], 20), np.arange(40.0) ** 1.5
    y = 2 * x + 1
    x[::3] = np.nan
    rows = [
        [s, "" if np.isnan(value) else value, t] for s, value, t in zip(shop, x, y, strict=True)
    ]
    shops = api.upload(csv_text(["shop", "x", "y"], rows), name="shops.csv")
    job = lasso(api, shops, features=["x"], validation={"folds": 2, "group": "shop"})
    oracle = make_pipeline(SimpleImputer(), Lasso(0.01, tol=1e-12))
    scores = cross_val_score(oracle, x[:, None], y, groups=shop, cv=GroupKFold(2), scoring="r2")
    assert job["metrics"]["val_r2"] == pytest.approx(scores.mean(), rel=1e-6)


def test_a_group_or_an_excluded_column_is_no_feature_and_a_time_is_one(api, log):
    def features(**fields):
        job = lasso(api, log, features=None, **fields)
        return set(exported(api, job)["feature_names"]) - {"day"}, job

    assert features(validation={"group": "Customer"}, exclude=["B"])[0] == {"a"}
    assert features(validation={"key": "customer"})[0] == {"a", "b"}
    sales = api.upload(csv_text(["day", "y"], [[k // 2, k] for k in range(40)]), name="sales.csv")
    job = lasso(api, sales, features=None, validation={"time": "day"})
    assert exported(api, job)["feature_names"].tolist() == ["day"]
    assert api.get(f"/models/{job['model']}").json()["trained_until"] == 15


def test_topic_models_take_folds(api):
    notes = api.upload(themed_text(), name="notes.text")
    job = api.train("lda", notes, params={"topics": 3, "sweeps": 10}, validation={"folds": 2})
    assert 0 < job["metrics"]["val_perplexity_std"] < job["metrics"]["val_perplexity"]


@pytest.mark.parametrize(
    ("fields", "code", "mention"),
    [
        ({"validation": {"group": "costumer"}}, "unknown_column", "customer"),
        ({"validation": {"key": "a"}, "features": ["a"]}, "invalid_field", "listed in `features`"),
        ({"exclude": ["y"]}, "invalid_field", "the target"),
        ({"exclude": NAMES[:4]}, "no_features", "'a'"),
        ({"refit": True, "validation": 0}, "invalid_field", "refit"),
        ({"gate": {"val_mse_std": {"max": 1}}}, "unknown_metric", "val_mse"),
    ],
)
def test_refusals(api, log, fields, code, mention):
    assert_problem(api.submit("lasso", log, **{"target": "y"} | fields), 422, code, mention)


def test_a_grown_file_is_compared_on_all_its_held_out_keys(api, log):
    rule = {"key": "customer"}
    old = lasso(api, log, validation=rule)
    job = lasso(api, upload(api, 1200), validation=rule, gate=against(old, "2%"))
    [check] = job["gate"]["checks"]
    assert (check["passed"], check["value"], codes(job)) == (True, job["metrics"]["val_mse"], [])
    assert check["bound"] == pytest.approx(1.02 * check["baseline_value"])


def test_a_grown_file_with_a_random_split_gives_a_warning_that_names_key(api, log):
    job = lasso(api, upload(api, 1200), gate=against(lasso(api, log)))
    assert codes(job) == ["repeated_ids", "baseline_may_have_seen_rows"]
    assert "`validation.key`" in job["warnings"][1]["detail"]


@pytest.mark.parametrize(
    "before", [{"refit": True}, {"validation": {"folds": 2}}, {"validation": 0}]
)
def test_a_model_that_trained_on_all_rows_cannot_be_compared_on_them(api, log, before):
    [check] = lasso(api, log, gate=against(lasso(api, log, **before)))["gate"]["checks"]
    assert not check["passed"]
    assert "has trained on 180 of the 180 held-out rows" in check["detail"]


@pytest.mark.parametrize("role", ["key", "time"])
def test_after_a_refit_both_models_are_scored_on_the_new_rows_alone(api, log, role):
    rule = {role: "customer", "share": 0.5}
    old = lasso(api, log, validation=rule, refit=True)
    job = lasso(api, upload(api, 1200), validation=rule, gate=against(old))
    table = read(csv_text(NAMES, visits(1200)), format="csv")
    held = Splits(table, Selection("regression", "y"), SplitRule(**rule), seed=0)[0].held_out
    new = visits(1200)[held[held >= 900]]

    def mse(one):
        return np.mean(
            (api.predict(one, rows=new[:, 2:4].tolist())["predictions"] - new[:, 4]) ** 2
        )

    [check] = job["gate"]["checks"]
    assert (check["value"], check["baseline_value"]) == pytest.approx((mse(job), mse(old)))
    assert f"the {len(new)} held-out rows that neither" in check["detail"]


def test_with_another_split_of_the_same_data_each_fold_leaves_the_known_rows_out(api, log):
    job = lasso(api, log, validation={"folds": 3}, gate=against(lasso(api, log)))
    [check] = job["gate"]["checks"]
    assert check["passed"] and "the 180 held-out rows that neither" in check["detail"]


def test_sales_over_time_are_judged_on_the_latest_days(api):
    day = np.arange(1500)
    sales = 100 + (day / 100) ** 2.2 + 10 * np.random.default_rng(0).normal(size=len(day))
    rows = np.c_[np.datetime64("2020-01-01") + day].astype(str)
    rows = [
        [date, k % 7, value] for k, ((date,), value) in enumerate(zip(rows, sales, strict=True))
    ]
    past = api.upload(csv_text(["date", "weekday", "y"], rows[:1200]), name="past.csv")
    future = api.upload(csv_text(["date", "weekday", "y"], rows[1200:]), name="future.csv")
    at_random, by_time, really = (
        api.train("lasso", past, target="y", validation=validation)["metrics"]["val_mae"]
        for validation in (0.2, {"time": "date"}, future["id"])
    )
    assert 2.5 * at_random < by_time < really


def test_the_client_tells_a_rule_from_a_dict_of_columns(service, log):
    with Client(service.url) as client:
        fields = {"target": "y", "features": ["a"]}
        ruled = client.train("lasso", log["id"], validation={"folds": np.int64(2)}, **fields)
        held = {"key": [1, 2], "a": [0.5, 1.5], "y": [1.0, 4.0]}
        with_data = client.train("lasso", log["id"], validation=held, **fields)
    assert ruled.validation.folds == 2 and with_data.validation.startswith("ds_")
