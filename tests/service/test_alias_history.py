"""An alias's history, its rollback, and the warnings on a promotion."""

import json
from concurrent.futures import ThreadPoolExecutor
from secrets import token_hex

import numpy as np
import pytest

from tests.support.commands import fityard
from tests.support.samples import assert_problem, csv_text

WORSE, DECLINING = "promoted_worse_model", "alias_declining"


@pytest.fixture(scope="module")
def table(api):
    """`y` has an R² of 0.83 on all columns, and loses about 0.018 with each of b to f."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 6))
    y = X @ np.sqrt([0.74, *[0.018] * 5]) + np.sqrt(0.17) * rng.normal(size=len(X))
    return api.upload(csv_text([*"abcdef", "y"], np.c_[X, y]), name="decline.csv")


@pytest.fixture(scope="module")
def models(api, table):
    """Three models that are equally good."""
    return [train(api, table)["model"] for _ in range(3)]


@pytest.fixture
def alias():
    return f"prod-{token_hex(4)}"


def train(api, table, **fields):
    return api.train("lasso", table, **{"target": "y", "params": {"alpha": 1e-4}} | fields)


def put(api, alias, model):
    return api.put(f"/aliases/{alias}", json={"model": model}).raise_for_status().json()


def history(api, alias, **query):
    return api.get(f"/aliases/{alias}/history", params=query).raise_for_status().json()


def codes(document):
    return [warning["code"] for warning in document["warnings"]]


def test_a_margin_that_ratchets_down_shows_in_warnings_and_history(api, table, alias):
    gate = {"val_r2": {"no_worse_than": alias, "by": 0.035, "if_missing": "pass"}}
    jobs = [
        train(api, table, features=list("abcdef"[:count]), gate=gate, promote=alias)
        for count in range(6, 0, -1)
    ]
    assert all(job["promoted"] for job in jobs)
    assert [codes(job) for job in jobs[1:]] == [[WORSE]] + [[WORSE, DECLINING]] * 4
    step, decline = (warning["detail"] for warning in jobs[-1]["warnings"])
    assert jobs[-2]["model"] in step and f"/aliases/{alias}/rollback" in step
    assert f"5 moves, since {jobs[0]['model']}" in decline

    api.delete(f"/models/{jobs[0]['model']}").raise_for_status()
    moves = history(api, alias)["items"][::-1]
    assert [move["previous"] for move in moves] == [None] + [job["model"] for job in jobs[:-1]]
    for move, job in zip(moves, jobs, strict=True):
        assert (move["kind"], move["by"], move["model"]) == ("promote", job["id"], job["model"])
        assert move["metrics"] == job["metrics"]
    assert moves[-1]["warnings"] == jobs[-1]["warnings"]
    scores = [moves[k]["metrics"]["val_r2"] for k in (0, -1)]
    assert scores == pytest.approx([0.83, 0.74], abs=0.02)


def test_a_move_without_a_gate_warns_of_a_worse_model_or_another_target(api, table, models, alias):
    assert [codes(put(api, alias, model)) for model in models] == [[], [], []]
    assert codes(train(api, table, seed=1, promote=alias)) == []
    poor = train(api, table, features=["b"], promote=alias)
    assert codes(poor)[0] == WORSE
    assert codes(put(api, alias, models[0])) == []
    assert codes(put(api, alias, poor["model"]))[0] == WORSE
    other = train(api, table, target="a", promote=alias)
    assert codes(other) == codes(put(api, alias, models[0])) == ["promoted_other_target"]
    assert "predicts 'a'" in other["warnings"][0]["detail"]


def test_rollbacks_keep_going_back(api, models, alias):
    path = f"/aliases/{alias}/rollback"
    assert_problem(api.post(path), 404, "alias_not_found")
    for model in (*models, models[2]):
        put(api, alias, model)
    assert [api.post(path).json()["model"] for _ in range(2)] == [models[1], models[0]]
    assert_problem(api.post(path), 409, "no_earlier_model", "PUT")
    assert alias in api.get(f"/models/{models[0]}").json()["aliases"]
    assert alias not in api.get(f"/models/{models[2]}").json()["aliases"]

    first = history(api, alias, limit=3)
    rest = history(api, alias, limit=3, after=first["next"])
    moves = first["items"] + rest["items"]
    assert [move["kind"] for move in moves] == ["rollback"] * 2 + ["set"] * 3
    assert [move["number"] for move in moves] == [5, 4, 3, 2, 1]
    assert (rest["next"], moves[0]["by"], moves[0]["previous"]) == (None, "anonymous", models[1])

    api.delete(f"/aliases/{alias}")
    assert_problem(api.get(f"/aliases/{alias}/history"), 404, "alias_not_found")
    put(api, alias, models[1])
    assert len(history(api, alias)["items"]) == 1


def test_a_retried_rollback_goes_back_once(api, models, alias):
    for model in models:
        put(api, alias, model)

    def roll_back(key):
        return api.post(f"/aliases/{alias}/rollback", headers={"Idempotency-Key": key}).json()

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(roll_back, ["first"] * 4))
    assert answers == [api.get(f"/aliases/{alias}").json()] * 4
    assert (answers[0]["model"], roll_back("second")["model"]) == (models[1], models[0])
    assert roll_back("first") == answers[0]
    assert api.get(f"/aliases/{alias}").json()["model"] == models[0]


def test_a_rollback_to_a_deleted_model_names_the_nearest_one_left(api, table, models, alias):
    gone = train(api, table)["model"]
    for model in (models[0], gone, models[1]):
        put(api, alias, model)
    api.delete(f"/models/{gone}").raise_for_status()
    assert_problem(api.post(f"/aliases/{alias}/rollback"), 409, "model_deleted", gone, models[0])
    assert api.get(f"/aliases/{alias}").json()["model"] == models[1]


def test_the_command_line_warns_lists_and_rolls_back(api, service, table, models, alias):
    def run(*words):
        return fityard("aliases", *words, "--url", service.url)

    put(api, alias, models[0])
    assert "worse model" in run("set", alias, train(api, table, features=["b"])["model"]).stderr
    assert run("rollback", alias).stdout.split() == [alias, models[0]]
    lines = run("history", alias).stdout.splitlines()
    assert "rollback" in lines[1] and "val_r2=0.8" in lines[1] and WORSE in lines[2]
    assert json.loads(run("history", alias, "--json").stdout) == history(api, alias)["items"]
