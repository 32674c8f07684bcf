"""Importance, effects and drift through the API, the client and the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from fityard import Client, ServiceError
from tests.support.commands import fityard
from tests.support.samples import assert_problem

# What each algorithm predicts here, with which parameters.
MODELS = {
    "ipm_pa": ("dear", {}),
    "lasso": ("rent", {}),
    "generalized_lasso": ("rent", {"alpha": 0.001}),
    "gam": ("rent", {}),
    "mlp": ("dear", {"epochs": 30, "batch_size": 32}),
}
FEATURES = ["noise", "area", "town"]


def flats(rows, seed):
    """The rent rests mostly on the area, a little on the town, and not on the noise."""
    random = np.random.default_rng(seed)
    area, town = random.normal(70, 15, rows), random.choice(["ash", "elm", "oak"], rows)
    rent = 10 * area + 120 * (town == "oak") + random.normal(0, 20, rows)
    columns = {"noise": random.normal(size=rows), "area": area, "town": town, "rent": rent}
    return pd.DataFrame(columns | {"dear": np.where(rent > 740, "yes", "no")}).round(3)


@pytest.fixture(scope="module")
def client(service):
    with Client(service.url) as client:
        yield client


@pytest.fixture(scope="module")
def train(client):
    dataset = client.upload(flats(1500, 0))

    def train(algorithm, **fields):
        target, params = MODELS[algorithm]
        fields = {"target": target, "features": FEATURES, "params": params} | fields
        return client.train(algorithm, dataset, **fields)

    return train


@pytest.fixture(scope="module", params=MODELS)
def job(request, train):
    return train(request.param)


@pytest.fixture(scope="module")
def lasso(train):
    return train("lasso")


def importance(client, job):
    return {one["column"]: one["importance"] for one in client.model(job).summary["importance"]}


def test_importance_ranks_the_columns_as_the_rows_were_made(client, job):
    found = importance(client, job)
    assert list(found) == ["area", "town", "noise"]
    assert found["town"] > 0.05 > abs(found["noise"])


@pytest.mark.parametrize("fields", [{}, {"refit": True}, {"validation": {"folds": 3}}])
def test_importance_is_twice_a_linear_terms_share_of_the_variance(client, train, fields):
    variances = {"area": 150**2, "town": 120**2 * 2 / 9, "noise": 0}
    expected = {name: 2 * own / (sum(variances.values()) + 400) for name, own in variances.items()}
    # The 300 held-out rows have variances of their own.
    found = importance(client, train("lasso", **fields))
    assert found == pytest.approx(expected, rel=0.2, abs=0.01)


def test_the_command_line_lists_importance_or_says_why_there_is_none(service, client, train, lasso):
    def run(job, *flags, **options):
        return fityard("models", "importance", job.model, *flags, url=service.url, **options)

    names = [line.split()[0] for line in run(lasso).stdout.splitlines()]
    assert names == ["column", "area", "town", "noise"]
    assert json.loads(run(lasso, "--json").stdout) == client.model(lasso).summary["importance"]
    unscored = train("lasso", validation=0)
    assert client.model(unscored).summary["importance"] is None
    assert "held-out rows" in run(unscored, status=2).stderr


def test_effects_add_up_to_the_score_and_the_largest_come_first(client, job):
    rows = flats(40, 1)
    answer, largest = (client.predict(job, rows, explain=most) for most in ("all", 2))
    assert answer.predictions == client.predict(job, rows).predictions
    effects = np.array([[one.effect for one in row] for row in answer.explanations])
    scores = np.array(answer.scores)[:, 1] if answer.classes else answer.predictions
    # An mlp predicts in float32.
    np.testing.assert_allclose(effects.sum(axis=1) + answer.base, scores, rtol=1e-5, atol=1e-5)
    assert (np.diff(np.abs(effects), axis=1) <= 0).all()
    assert largest.explanations == [row[:2] for row in answer.explanations]


def test_a_linear_effect_is_the_coefficient_times_the_distance_from_the_mean(client, lasso):
    answer = client.predict(lasso, {"noise": 0, "area": 100, "town": "oak"}, explain=2)
    effects = {one.column: one.effect for one in answer.explanations[0]}
    assert effects == pytest.approx({"area": 10 * (100 - 70), "town": 120 * 2 / 3}, rel=0.1)


def test_the_command_line_writes_the_effects_that_the_client_gets(service, client, lasso, tmp_path):
    flats(20, 2).to_csv(file := tmp_path / "flats.csv", index=False)
    printed = fityard("predict", lasso.model, file, "--explain", "all", url=service.url).stdout
    expected = client.predict(lasso, file, explain="all").to_pandas()
    assert list(expected)[:3] == ["prediction", "column_1", "effect_1"]
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected)


@pytest.mark.parametrize("explain", ["0", "-1", "1.5", "every", "", "1000001"])
def test_a_bad_number_of_effects_is_refused(api, lasso, explain):
    path, body = f"/models/{lasso.model}/predict", {"rows": [[0, 70, "oak"]]}
    reply = api.post(path, json=body, params={"explain": explain})
    assert_problem(reply, 422, "invalid_field", "explain")


def test_a_model_of_several_targets_has_importance_and_no_effects(client, train):
    job = train("mlp", target=["rent", "noise"], features=["area", "town"])
    assert list(importance(client, job)) == ["area", "town"]
    with pytest.raises(ServiceError, match="2 targets") as refused:
        client.predict(job, {"area": 70, "town": "oak"}, explain=1)
    assert refused.value.code == "not_explainable"


def test_drift_names_only_the_columns_that_have_shifted(client, job):
    rows = flats(1000, 3)
    assert client.evaluate(job, rows).drift == []
    assert client.evaluate(job, rows[:10]).drift is None
    rows["area"] *= 10.76  # now in square feet
    rows.loc[:499, "town"] = "yew"
    scored = client.evaluate(job, rows)
    assert [one.column for one in scored.drift] == ["area", "town"]
    assert scored.drift[1].detail == "Rare or new levels went from 0% to 50% of the rows."
    assert "drift" in [warning.code for warning in scored.warnings]


def test_rows_without_a_target_count_in_a_jobs_drift_and_not_in_an_evaluations(client, lasso):
    rows = flats(2000, 4)
    rows["area"] += 3
    rows.loc[:99, ["area", "rent"]] = np.nan
    assert client.evaluate(lasso, rows).drift == []
    (shifted,) = client.wait(client.submit_predictions(lasso, rows)).drift
    assert shifted.detail == "Missing values went from 0% to 5% of the rows."
