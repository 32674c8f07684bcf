"""Sweeps over HTTP: the search, its winner, its refusals and its end."""

import json

import numpy as np
import pytest

from fityard.algorithms.registry import ALGORITHMS
from tests.support.processes import until
from tests.support.samples import assert_problem, classes, csv_text, libsvm_text, npz, themed_text
from tests.support.sweeps import (
    course_of,
    curved_table,
    jobs_of,
    post_sweep,
    run_sweep,
    sweep_of,
    trials_of,
)

C_RANGE = {"C": {"low": 0.0001, "high": 10, "log": True}}
KIND = {"target": "kind", "features": ["a", "b"]}
ENDLESS = {"params": {"epochs": 10**6}}


@pytest.fixture(scope="module")
def rows(api):
    return api.upload(libsvm_text(*classes(rows=1000)))


@pytest.fixture(scope="module")
def table(api):
    return api.upload(curved_table(), name="curved.csv")


def test_a_small_space_is_searched_in_full_and_its_winner_is_an_ordinary_job(api, table):
    space = {"degree": [1, 2], "C": [0.01, 1]}
    sweep = run_sweep(api, "ipm_pa", table, KIND, space=space, prune=False)
    assert sweep["trials"] == {"done": 4, "pruned": 0, "failed": 0, "running": 0}
    *trials, final = jobs_of(api, sweep)
    assert [(t["params"]["degree"], t["params"]["C"]) for t in trials] == [
        (1, 0.01),
        (1, 1),
        (2, 0.01),
        (2, 1),
    ]
    best = max(trials, key=lambda trial: trial["metrics"]["val_auc"])
    assert (sweep["metric"], sweep["best"], best["params"]["degree"]) == ("val_auc", best["id"], 2)
    assert (sweep["final"], sweep["model"]) == (final, final["model"])
    assert [trial["id"] for trial in trials if trial["model"]] == [best["id"]]
    alone = api.train("ipm_pa", table, params=best["params"], **KIND)
    assert final["metrics"] == alone["metrics"] != best["metrics"]
    models = {model["job"] for model in api.get("/models?limit=200").json()["items"]}
    assert models & {trial["id"] for trial in trials} == {best["id"]}


def test_losing_trials_leave_no_snapshot_and_cannot_be_resumed(service, rows):
    api = service.api
    sweep = run_sweep(api, "ipm_pa", rows, {"snapshot_every": 1e-6}, space={"C": [0.1, 1]})
    names = [trial["id"] for trial in trials_of(api, sweep)]
    assert not [path for name in names for path in service.data_dir.rglob(f"{name}*")]
    body = {"algorithm": "ipm_pa", "resume": sweep["best"], "params": {"epochs": 20}}
    assert_problem(api.post("/jobs", json=body), 422, "cannot_resume", "is a trial")
    body["resume"] = sweep["final"]["id"]
    assert api.post("/jobs?require=pass", json=body).json()["sweep"] is None


@pytest.mark.parametrize(
    "validation", [{"time": "day"}, {"time": "day", "folds": 3}], ids=["split", "folds"]
)
def test_the_held_out_rows_judge_only_the_winner(api, validation):
    """The latest fifth is held out. Spoiling its targets must change no trial."""
    random = np.random.default_rng(0)
    x, day = random.normal(size=500).round(3), np.arange(500)
    y = (2 * x + random.normal(size=500)).round(3)
    job = {"target": "y", "features": ["x"], "validation": validation}
    results = []
    for target in (y, np.where(day < 400, y, -y)):
        dataset = api.upload(csv_text(["x", "day", "y"], np.c_[x, day, target]), name="days.csv")
        sweep = run_sweep(api, "lasso", dataset, job, space={"alpha": [0.01, 1]})
        results.append((course_of(api, sweep), sweep["final"]["metrics"]["val_r2"]))
    assert results[0][0] == results[1][0]
    assert results[0][1] > 0.7 > 0 > results[1][1]
    assert ("val_r2_std" in results[0][0][0][3]) == ("folds" in validation)


def test_trials_keep_a_group_on_one_side(api):
    """Only the shop tells the target, so a shop that is new cannot be predicted."""
    shops = np.arange(600) % 40
    y = np.random.default_rng(0).normal(size=40)[shops].round(3)
    lines = [[f"s{shop}", f"s{shop}", value] for shop, value in zip(shops, y, strict=True)]
    dataset = api.upload(csv_text(["shop", "twin", "y"], lines), name="shops.csv")
    for validation, learnt in ((None, True), ({"group": "shop"}, False)):
        job = {"target": "y", "features": ["twin"], "validation": validation}
        sweep = run_sweep(api, "lasso", dataset, job, space={"alpha": [0.001]})
        assert (sweep["leaderboard"][0]["value"] > 0.9) == learnt


def test_a_seed_gives_the_same_trials_and_weak_ones_are_pruned(api, rows):
    fields = {"space": C_RANGE, "trials": 14, "parallel": 1, "metric": "val_accuracy"}
    first, again, other = (run_sweep(api, "ipm_pa", rows, seed=s, **fields) for s in (1, 1, 2))
    assert course_of(api, first) == course_of(api, again) != course_of(api, other)
    pruned = [trial for trial in trials_of(api, first) if trial["stop_reason"] == "pruned"]
    assert len(pruned) == first["trials"]["pruned"] > 2
    for trial in pruned:
        step = str(trial["progress"]["done"])
        assert trial["trial"]["reached"][step] < trial["trial"]["rungs"][step]
        assert (trial["state"], trial["model"]) == ("succeeded", None)


def test_a_trial_that_may_be_pruned_stops_early_as_its_job_would(api, table):
    job = {"target": "line", "features": ["a", "b"]}
    courses = []
    for prune in (True, False):
        sweep = run_sweep(api, "mlp", table, job, space={"learning_rate": [0.02]}, prune=prune)
        courses.append(course_of(api, sweep))
    assert courses[0] == courses[1] and courses[0][0][2] == "early_stopped"


def test_a_trial_that_diverges_is_bad_and_the_sweep_goes_on(api, table):
    job = {"target": "line", "features": ["a", "b"], "params": {"optimizer": "sgd", "epochs": 3}}
    sweep = run_sweep(api, "mlp", table, job, space={"learning_rate": [1e6, 0.01]})
    assert (sweep["trials"]["failed"], sweep["final"]["params"]["learning_rate"]) == (1, 0.01)
    assert [warning["code"] for warning in sweep["warnings"]] == ["failed_trials"]
    query = {"require": "pass"}
    reply = post_sweep(api, "mlp", table, job, query, space={"learning_rate": [1e6, 1e7]})
    assert_problem(reply, 409, "job_failed", "No trial could be judged")
    assert reply.json()["sweep"]["error"]["code"] == "diverged"


def test_one_call_tunes_gates_refits_and_promotes(api):
    def call(least):
        job = {"algorithm": "ipm_pa", "gate": {"val_auc": {"min": least}}, **KIND}
        job |= {"promote": "tuned", "refit": True}
        parts = {"sweep": (None, json.dumps({"job": job, "space": {"degree": [1, 2]}}))}
        return api.post("/sweeps?require=pass", files=parts | {"file": ("t.csv", curved_table())})

    sweep = call(0.9).raise_for_status().json()
    assert sweep["final"]["refit"] and sweep["final"]["promoted"]
    assert not any(t["gate"] or t["promote"] or t["refit"] for t in trials_of(api, sweep))
    assert_problem(refused := call(1.0), 409, "gate_failed", "val_auc")
    assert refused.json()["sweep"]["state"] == "succeeded"
    assert api.get("/aliases/tuned").json()["model"] == sweep["model"]
    api.delete("/aliases/tuned")


@pytest.mark.parametrize(
    ("target", "winner", "metric", "tried"),
    [
        ("y", "gam", "val_r2", ["lasso", "gam", "mlp"]),
        ("line", "lasso", "val_r2", ["lasso", "gam", "mlp"]),
        ("kind", "ipm_pa gam mlp", "val_auc", ["ipm_pa", "gam", "lasso", "mlp"]),
    ],
)
def test_auto_tries_the_defaults_first_and_takes_what_suits(
    api, table, target, winner, metric, tried
):
    job = {"target": target, "features": ["a", "b"]}
    sweep = run_sweep(api, "auto", table, job, trials=6, parallel=1)
    trials = trials_of(api, sweep)
    assert [trial["algorithm"] for trial in trials[: len(tried)]] == tried == sweep["algorithms"]
    defaults = {one["algorithm"] for one in sweep["leaderboard"] if not one["params"]}
    assert defaults == set(tried)
    assert sweep["final"]["algorithm"] in winner.split() and sweep["metric"] == metric
    assert sweep["final"]["metrics"][metric] > 0.9
    if target == "y":
        assert "lasso" not in [trial["algorithm"] for trial in trials[len(tried) :]]


def test_lda_shows_perplexity_and_coherence_by_topics(api):
    dataset = api.upload(themed_text(), name="themes.text")
    sweep = run_sweep(api, "lda", dataset, {"params": {"sweeps": 40}})
    board = {one["params"]["topics"]: one for one in sweep["leaderboard"]}
    assert sorted(board) == sweep["space"]["topics"]
    assert sweep["metric"] == "val_perplexity" and board[3]["value"] < board[2]["value"]
    assert all(one["metrics"]["coherence"] is not None for one in board.values())


def test_a_signal_is_judged_on_points_that_its_fit_did_not_see(api):
    y = np.abs(np.arange(400) - 200) / 20 + 0.2 * np.random.default_rng(0).normal(size=400)
    dataset = api.upload(csv_text(["y"], y[:, None]), name="signal.csv")
    sweep = run_sweep(api, "trend_filter", dataset, {"target": "y"}, metric="val_mse")
    assert sweep["final"]["params"]["order"] == 1
    assert 0.02 < sweep["leaderboard"][0]["value"] < 0.06  # the noise has a variance of 0.04


@pytest.mark.parametrize("algorithm", ["ipm_pa", "lasso", "generalized_lasso", "gam", "mlp"])
def test_each_algorithm_has_a_space_of_its_own(api, algorithm):
    X, y = classes(rows=200, features=4)
    dataset = api.upload(npz(X=X, y=y), name="small.npz")
    sweep = run_sweep(api, algorithm, dataset, trials=3)
    assert sweep["space"].keys() == ALGORITHMS[algorithm].space.keys() != set()
    assert sweep["trials"]["done"] + sweep["trials"]["pruned"] == 3
    listed = {one["name"]: one for one in api.get("/algorithms").json()["items"]}
    assert listed[algorithm]["space"].keys() == sweep["space"].keys()


@pytest.mark.parametrize(
    ("fields", "code", "mentions"),
    [
        ({"space": {"c": [1]}}, "unknown_field", ["'c'", "'C'"]),
        ({"space": {"C": [1, -1], "degree": [1, 3]}}, "invalid_field", ["space.C", "space.degree"]),
        ({"space": {"C": {"low": 0, "high": 1, "log": True}}}, "invalid_field", ["above 0"]),
        ({"space": {"C": {"low": 2, "high": 1}}}, "invalid_field", ["Swap"]),
        ({"space": {"C": {"low": -1, "high": 1}}}, "invalid_field", ["space.C"]),
        ({"space": {"C": 1}}, "invalid_field", ["space.C", "list"]),
        ({"space": {"epochs": {"low": 1.5, "high": 4}}}, "invalid_field", ["whole numbers"]),
        ({"space": {"C": [1]}, "job": {"params": {"C": 2}}}, "invalid_field", ["twice"]),
        ({"metric": "val_r2"}, "unknown_metric", ["val_r2"]),
        ({"trials": 1001}, "invalid_field", ["trials", "1000"]),
        ({"job": {"algorithm": "auto"}, "space": {"C": [1]}}, "invalid_field", ["one algorithm"]),
        ({"job": {"algorithm": "ipm"}}, "unknown_algorithm", ["ipm_pa"]),
        ({"job": {"gate": {"val_r2": {"min": 0}}}}, "unknown_metric", ["val_r2"]),
        ({"job": {"dataset": "ds_0"}}, "dataset_not_found", ["job.dataset"]),
    ],
)
def test_the_whole_request_is_checked_at_once(api, rows, fields, code, mentions):
    before = api.get("/sweeps?limit=1&fields=id").json()
    assert_problem(post_sweep(api, "ipm_pa", rows, **fields), 422, code, *mentions)
    assert api.get("/sweeps?limit=1&fields=id").json() == before


def test_a_job_cannot_be_auto(api, rows):
    assert_problem(api.submit("auto", rows), 422, "unknown_algorithm", "/sweeps")


def test_few_trials_wait_at_a_time_and_a_cancel_ends_them(api):
    dataset = api.upload(libsvm_text(*classes(rows=300, seed=7)))
    reply = post_sweep(api, "ipm_pa", dataset, ENDLESS, space=C_RANGE, parallel=3)
    sweep, path = reply.json(), reply.headers["location"]
    assert (reply.status_code, path) == (202, f"/sweeps/{sweep['id']}")
    until(lambda: sweep_of(api, sweep)["state"] == "running")
    assert len(jobs_of(api, sweep)) == sweep_of(api, sweep)["trials"]["running"] == 3
    assert_problem(api.delete(path), 409, "sweep_not_finished")
    assert_problem(api.delete(f"/datasets/{dataset['id']}"), 409, "dataset_in_use")
    assert_problem(api.get(path, params={"require": "pass", "wait": 0}), 409, "not_finished")

    assert api.post(f"{path}/cancel").json()["state"] == "cancelled"
    assert [job["state"] for job in jobs_of(api, sweep)] == ["cancelled"] * 3
    assert api.delete(path).status_code == 204
    assert jobs_of(api, sweep) == []
    assert_problem(api.get(path), 404, "sweep_not_found")
    assert api.delete(f"/datasets/{dataset['id']}").status_code == 204


def test_the_time_limit_ends_the_search(api, rows):
    sweep = run_sweep(api, "ipm_pa", rows, space=C_RANGE, trials=1000, time_limit=0.5)
    assert 0 < len(trials_of(api, sweep)) < 1000
    assert sweep["trials"]["running"] == 0 and sweep["model"]


def test_a_missing_back_end_fails_the_sweep_once(api, rows):
    if any("cuda" in worker["backends"] for worker in api.get("/workers").json()["items"]):
        pytest.skip("this machine has a GPU")
    job = {"backend": "cuda", "queue_timeout": 0.3}
    sweep = post_sweep(api, "mlp", rows, job, parallel=2).json()
    assert "cuda" in sweep["waiting_for"]
    assert sweep_of(api, sweep, wait=60)["error"]["code"] == "no_worker"
    assert len(jobs_of(api, sweep)) == 2


def test_keys_tags_lists_and_metrics_work_as_for_jobs(api, rows):
    job = {"algorithm": "ipm_pa", "dataset": rows["id"], "labels": {"team": "search"}}
    body, key = {"job": job, "space": {"C": [1]}}, {"Idempotency-Key": "one sweep"}
    sweep = api.post("/sweeps?wait=60", json=body, headers=key).json()
    assert api.post("/sweeps", json=body, headers=key).json() == sweep
    reply = api.post("/sweeps", json=body | {"seed": 1}, headers=key)
    assert_problem(reply, 422, "idempotency_key_reused")
    path = f"/sweeps/{sweep['id']}"
    assert (
        api.get(path, headers={"If-None-Match": api.get(path).headers["etag"]}).status_code == 304
    )
    query = {"label": "team:search", "state": "succeeded", "algorithm": "ipm_pa"}
    assert api.get("/sweeps", params=query).json()["items"] == [sweep]
    assert api.get("/sweeps", params=query | {"state": "queued"}).json()["items"] == []
    assert 'fityard_sweeps{state="succeeded"}' in api.get("/metrics").text

    trial = api.job({"id": sweep["best"]})
    api.delete(path).raise_for_status()
    assert [job["id"] for job in jobs_of(api, sweep)] == [sweep["final"]["id"]]
    assert api.get(f"/models/{trial['model']}").status_code == 404
    assert api.get(f"/models/{sweep['model']}").status_code == 200
    assert_problem(api.post("/sweeps", json=body, headers=key), 410, "sweep_deleted")
