"""A run that is killed half way ends as if nothing had happened."""

import pytest

from fityard.algorithms.registry import ALGORITHMS
from tests.support.cases import CASES
from tests.support.processes import Serve, until
from tests.support.samples import npz, regression


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("snapshots"), lease_seconds=1.5) as serve:
        yield serve


def snapshots_of(serve, job):
    return sorted(path.name for path in serve.data_dir.glob(f"snapshots/{job['id']}*"))


STEPPED = [name for name, algorithm in ALGORITHMS.items() if algorithm.length]


def second_attempt(api, job, undisturbed):
    """Follow a job that was cut off to the end of an undisturbed one. Return its progress too."""
    progress = []

    def ended():
        progress.append((now := api.job(job))["progress"])
        return now["finished_at"] and now

    job = until(ended, 120)
    assert (job["state"], job["attempt"]) == ("succeeded", 2)
    assert api.export(job) == api.export(undisturbed)
    ours, theirs = ([e | {"elapsed": 0} for e in api.history(j)] for j in (job, undisturbed))
    assert ours == theirs
    return job, progress


@pytest.mark.parametrize(("name", "warm"), [*((name, False) for name in STEPPED), ("mlp", True)])
def test_sigkill_half_way_changes_no_byte_and_no_step(serve, name, warm):
    api, case, length = serve.api, CASES[name], ALGORITHMS[name].length
    dataset, params = api.upload(case.file[1], name=case.file[0]), case.params | case.resumed
    first = api.train(name, dataset, **case.fields, params=params | {length: 2})  # it compiles
    fields = case.fields | {"params": params | {length: 10**6}}
    if warm:
        fields["init"] = first["model"]
    steps = api.train(name, dataset, time_limit=2, **fields)["progress"]["done"]
    fields |= {"params": params | {length: steps}, "snapshot_every": 0.2}
    undisturbed = api.train(name, dataset, **fields)

    (worker,) = serve.workers()
    job = api.start(name, dataset, **fields)
    until(lambda: api.job(job)["progress"]["done"] > steps / 3 and snapshots_of(serve, job))
    worker.kill()
    killed_at = api.job(job)["progress"]["done"]
    job, progress = second_attempt(api, job, undisturbed)
    assert min(one["done"] for one in progress) > killed_at / 3  # it did not start again
    assert snapshots_of(serve, job) == [f"{job['id']}.2.npz"]
    api.delete(f"/jobs/{job['id']}")
    assert snapshots_of(serve, job) == []


SLOW_FITS = {
    "path": ("lasso", {"params": {"n_alphas": 1500}}),
    "folds": ("lasso", {"params": {"n_alphas": 400}, "validation": {"folds": 3}}),
    "admm": (
        "generalized_lasso",
        {"params": {"alpha": 1e-3, "penalty": {"order": 3}, "tol": 1e-15, "max_iter": 12_000}},
    ),
}


@pytest.mark.parametrize("case", SLOW_FITS)
def test_the_lasso_family_goes_on_after_its_engine_is_killed(serve, case):
    api, (name, fields) = serve.api, SLOW_FITS[case]
    X, y = regression(rows=200, features=100)
    dataset, fields = api.upload(npz(X=X, y=y), name="rows.npz"), fields | {"snapshot_every": 0.05}
    undisturbed = api.train(name, dataset, **fields)
    steps = undisturbed["progress"]["done"]

    (engine,) = serve.engines()
    job = api.start(name, dataset, **fields)
    until(lambda: api.job(job)["progress"]["done"] > steps / 3 and snapshots_of(serve, job))
    engine.kill()
    job, progress = second_attempt(api, job, undisturbed)
    assert min(one["done"] for one in progress) > steps / 6  # it did not start again
    assert job["metrics"] == undisturbed["metrics"]
    until(lambda: not snapshots_of(serve, job) and not snapshots_of(serve, undisturbed))


def test_a_worker_that_shuts_down_hands_a_lasso_path_on(serve):
    api, (name, fields) = serve.api, SLOW_FITS["path"]
    X, y = regression(rows=200, features=100)
    job = api.start(name, api.upload(npz(X=X, y=y), name="rows.npz"), **fields)
    (worker,) = serve.workers()
    worker.terminate()
    until(lambda: snapshots_of(serve, job))  # long before the 30 seconds are up
    job = api.job(job, wait=120)
    assert (job["state"], job["attempt"]) == ("succeeded", 2)
    until(lambda: not snapshots_of(serve, job))


def test_a_crash_among_the_folds_keeps_those_that_have_ended(serve):
    api, case = serve.api, CASES["ipm_pa"]
    dataset = api.upload(case.file[1])
    earlier = api.train("ipm_pa", dataset, **case.fields)
    timed = api.train("ipm_pa", dataset, params=case.endless, time_limit=0.7, **case.fields)
    steps = timed["progress"]["done"]
    gate = {"val_accuracy": {"no_worse_than": earlier["model"], "by": 1}}
    fields = case.fields | {"params": {"epochs": steps}, "validation": {"folds": 3}, "gate": gate}
    undisturbed = api.train("ipm_pa", dataset, **fields)

    job = api.start("ipm_pa", dataset, snapshot_every=0.2, **fields)
    until(lambda: api.job(job)["metrics"].get("fold") == 2)
    serve.engines()[0].kill()
    job, progress = second_attempt(api, job, undisturbed)
    assert min(one["done"] for one in progress) > steps
    assert {one["total"] for one in progress} == {4 * steps}
    assert (job["metrics"], job["gate"]) == (undisturbed["metrics"], undisturbed["gate"])


@pytest.mark.parametrize("validation", [0.2, {"folds": 3}])
def test_a_cancelled_job_leaves_no_snapshot(serve, validation):
    api, case = serve.api, CASES["ipm_pa"]
    dataset = api.upload(case.file[1])
    fields = case.fields | {"validation": validation}
    job = api.start("ipm_pa", dataset, params=case.endless, snapshot_every=1e-3, **fields)
    until(lambda: snapshots_of(serve, job))
    api.post(f"/jobs/{job['id']}/cancel")
    api.train("ipm_pa", dataset, **case.fields)
    assert snapshots_of(serve, job) == []
