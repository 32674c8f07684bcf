"""gam through the API: real tables, and the fields of a job that it must follow."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.samples import assert_problem


def customers(rows, seed):
    random = np.random.default_rng(seed)
    age, plan = random.uniform(18, 80, rows), random.choice(["basic", "plus", "family"], rows)
    words = random.choice(["fine", "slow", "refund", "thanks"], (rows, 2))
    odds = (
        ((age - 50) / 20) ** 2
        - 4
        + (plan == "basic") * (age - 50) / 10
        + 2 * (words == "refund").sum(1)
    )
    status = np.where(odds + random.logistic(size=rows) > 0, "churned", "stayed")
    return pd.DataFrame({"age": age, "plan": plan, "note": map(" ".join, words), "status": status})


@pytest.fixture(scope="module")
def dataset(api):
    return api.upload(customers(3000, 0).to_csv(index=False), name="c.csv", types="note:text")


def test_one_call_judges_a_model_of_house_prices(api, real):
    job = {"algorithm": "gam", "target": "SalePrice", "gate": {"val_r2": {"min": 0.88}}}
    file = {"file": ("ames.csv", (real / "tables/ames.csv").read_bytes())}
    reply = api.post("/jobs?wait=60&require=pass", files=file, data={"job": json.dumps(job)})
    assert reply.raise_for_status().json()["params"]["family"] == "gaussian"
    summary = api.get(f"/models/{reply.json()['model']}").json()["summary"]
    assert any("Qual" in term["column"] for term in summary["terms"][:3])
    assert summary["left_out"] == 0


def test_classes_get_honest_probabilities_and_a_readable_summary(api, dataset):
    plain = api.train("gam", dataset, target="status")
    fields = {"class_weight": "balanced", "threshold": "best_f1", "validation": {"folds": 3}}
    weighted = api.train("gam", dataset, target="status", **fields)
    fresh = customers(2000, 1)
    for job in plain, weighted:
        assert (job["params"]["family"], job["positive"]) == ("binomial", "churned")
        answer = api.predict(job, rows=fresh.drop(columns="status").to_dict("records"))
        expected = np.mean(answer["probabilities"], axis=0)[0]
        assert expected == pytest.approx((fresh.status == "churned").mean(), abs=0.03)
    model = api.get(f"/models/{weighted['model']}").json()
    assert 0.15 < model["threshold"] < 0.5
    assert model["summary"]["words"][0]["feature"] == "note:refund"
    assert model["summary"]["pairs"][0]["y"]["values"] == ["basic", "family", "plus"]


def test_a_warm_start_keeps_the_pairs_and_learns_a_new_level(api, dataset):
    first = api.train("gam", dataset, target="status")
    rows = customers(300, 2).assign(plan=["trial", "plus", "basic"] * 100)
    later = api.upload(rows.to_csv(index=False), name="d.csv", types="note:text")
    job = api.train("gam", later, init=first["model"])
    assert job["metrics"]["pairs"] == first["metrics"]["pairs"] == 1
    terms = api.get(f"/models/{job['model']}").json()["summary"]["terms"]
    assert "trial" in next(term for term in terms if term["column"] == "plan")["values"]


def test_counts_with_an_exposure_and_a_date(api):
    random, days = np.random.default_rng(0), pd.date_range("2023-01-01", periods=900)
    exposure = random.uniform(0.2, 3, 900)
    claims = random.poisson(exposure * np.where(days.day_of_week == 4, 3, 1))
    frame = pd.DataFrame({"day": days, "log_exposure": np.log(exposure), "claims": claims})
    dataset = api.upload(frame.to_csv(index=False), name="claims.csv")
    guessed = api.train("gam", dataset, target="claims")
    assert "params.family to poisson" in guessed["warnings"][0]["detail"]
    job = api.train(
        "gam", dataset, target="claims", params={"family": "poisson", "offset": "log_exposure"}
    )
    assert job["encode"] == {"day": {"parts": ["days", "month", "weekday", "hour"]}}
    assert job["metrics"]["val_deviance"] < 0.6 * job["metrics"]["baseline_deviance"]
    rows = [["2024-03-01", 0], ["2024-03-01", np.log(2)], ["2024-03-04", 0], ["2024-03-04", None]]
    friday, twice, monday, unknown = api.predict(job, rows=rows)["predictions"]
    assert (friday, monday) == pytest.approx((3, 1), rel=0.2)
    assert (twice, unknown) == pytest.approx(
        (2 * friday, monday * np.exp(np.log(exposure).mean())), rel=0.05
    )


def test_too_many_knots_are_refused_at_once(api):
    frame = pd.DataFrame(np.random.default_rng(0).random((1100, 70)).round(2)).add_prefix("x")
    dataset = api.upload(frame.to_csv(index=False), name="wide.csv")
    reply = api.submit("gam", dataset, target="x0", params={"knots": 1024})
    assert_problem(reply, 422, "too_large_to_train", "fewer knots")
