"""Keys, and the owners of things."""

import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from fityard import ServiceError
from tests.support.commands import fityard
from tests.support.processes import until
from tests.support.samples import assert_problem, classes, libsvm_text

ROWS = libsvm_text(*classes(rows=100)).encode()
ENDLESS = {"params": {"epochs": 10**6}}


def refused(call, *arguments, **options):
    with pytest.raises(ServiceError) as caught:
        call(*arguments, **options)
    return caught.value.status, caught.value.code


def test_a_token_is_shown_once_and_stored_nowhere(guarded, admin, member, tmp_path):
    ann = member(max_running=2)
    (listed,) = filter(lambda key: key.name == ann.name, admin.keys())
    assert (listed.role, listed.max_running, listed.owner) == ("train", 2, "admin")
    assert ann.token not in member("admin").api.get("/keys").text
    for log in (guarded.data_dir / "redis").rglob("*.aof"):
        assert ann.token.encode() not in log.read_bytes()
    fityard("backup", tmp_path / "b.zip", data_dir=guarded.data_dir)
    saved = zipfile.ZipFile(tmp_path / "b.zip").read("key.jsonl").decode()
    assert ann.name in saved and ann.token not in saved


@pytest.mark.parametrize("name", ["admin", "Admin", "read", "write", "job_1", "a b", "", "x" * 65])
def test_a_name_that_could_mislead_is_refused(admin, name):
    assert refused(admin.create_key, name, "train") == (422, "invalid_field")


def test_a_name_is_taken_once_and_its_things_pass_to_its_next_key(guarded, admin, member):
    ann = member()
    dataset = ann.upload(ROWS)
    assert refused(admin.create_key, ann.name, "read") == (409, "key_exists")
    admin.revoke_key(ann.name)
    assert refused(admin.revoke_key, ann.name) == (404, "key_not_found")
    token = fityard(
        "keys", "create", ann.name, "--role", "train", url=guarded.url, token="writer-secret"
    ).stdout
    assert refused(ann.dataset, dataset) == (401, "unauthorized")
    assert fityard("whoami", url=guarded.url, token=token).stdout == f"{ann.name} train\n"
    fityard("datasets", "delete", dataset.id, url=guarded.url, token=token)


def test_without_a_token_everyone_is_the_admin_and_no_key_is_made(api):
    assert api.get("/session").json() == {"name": "admin", "role": "admin", "anonymous": True}
    assert api.upload(ROWS)["owner"] == "admin"
    reply = api.post("/keys", json={"name": "ann", "role": "train"})
    assert_problem(reply, 409, "no_token", "FITYARD_TOKEN")


def test_revoking_ends_sessions_long_polls_and_streams(guarded, admin, member):
    wall, ann = member("watch"), member()
    job = ann.submit("ipm_pa", ROWS, **ENDLESS)
    with httpx.Client(base_url=guarded.url, trust_env=False, timeout=30) as browser:
        reply = browser.post("/session", headers=wall.api.headers)
        assert reply.json() == {"name": wall.name, "role": "watch"}
        as_token = {"Authorization": f"Bearer {reply.cookies['fityard_session']}"}
        assert guarded.api.get("/jobs", headers=as_token).status_code == 401
        with (
            ThreadPoolExecutor() as pool,
            browser.stream("GET", f"/jobs/{job.id}/events") as events,
        ):
            held = pool.submit(browser.get, f"/jobs/{job.id}?wait=30")
            assert browser.get("/session").json()["name"] == wall.name
            admin.revoke_key(wall.name)
            assert (browser.get("/jobs").status_code, wall.api.get("/jobs").status_code) == (
                401,
                401,
            )
            assert b"event: end" not in events.read()
            ann.cancel(job)
            assert held.result().status_code == 401


def test_a_browser_signs_in_and_out(guarded):
    with httpx.Client(base_url=guarded.url, trust_env=False) as browser:
        reply = browser.post("/session", headers={"Authorization": "Bearer writer-secret"})
        assert (reply.json(), browser.get("/session").json()["role"]) == (
            {"role": "write"},
            "admin",
        )
        assert browser.delete("/session").status_code == 204
        assert browser.get("/session").status_code == 401


def test_things_have_owners_and_only_those_or_an_admin_change_them(guarded, member):
    ann, bob, boss = member(), member(), member("admin")
    job = ann.train("ipm_pa", ROWS, promote=ann.name)
    sweep = ann.tune("ipm_pa", ROWS, space={"C": [0.1, 1]}, quiet=True)
    batch = ann.predict_job(job, ROWS)
    copy, again = ann.import_model(ann.export(job)), ann.reread(job.dataset, name="again.svm")
    things = [
        job,
        sweep,
        batch,
        copy,
        again,
        ann.model(job),
        ann.model(sweep),
        *ann.jobs(sweep=sweep),
    ]
    things += [ann.dataset(job.dataset), ann.dataset(batch.dataset), *ann.alias_history(ann.name)]
    assert {thing.owner for thing in things} == {ann.name}
    for change, *arguments in [
        (bob.cancel, job),
        (bob.delete_job, job),
        (bob.cancel_sweep, sweep),
        (bob.delete_sweep, sweep),
        (bob.delete_dataset, job.dataset),
        (bob.delete_model, copy),
        (bob.set_alias, ann.name, copy),
        (bob.rollback, ann.name),
        (bob.delete_alias, ann.name),
    ]:
        assert refused(change, *arguments) == (403, "not_owner")
    for submit in (bob.submit, bob.submit_sweep):
        assert refused(submit, "ipm_pa", job.dataset, promote=ann.name) == (403, "not_owner")

    assert boss.train("ipm_pa", job.dataset, promote=ann.name).promoted
    assert ann.rollback(ann.name).owner == ann.name
    moves = [(move.owner, move.by.partition("_")[0]) for move in ann.alias_history(ann.name)]
    assert moves == [(ann.name, ann.name), (boss.name, "job"), (ann.name, "job")]
    boss.delete_sweep(sweep)
    ann.delete_job(job)
    lines = [json.loads(line) for line in guarded.log.splitlines() if line.startswith("{")]
    about_it = [line for line in lines if job.id in line["message"] and line["level"] == "INFO"]
    assert [line["owner"] for line in about_it if line.get("status") == 403] == [bob.name] * 2
    assert {line["owner"] for line in about_it if line.get("status") != 403} == {ann.name}


def test_promote_leaves_an_alias_that_another_made_meanwhile(member):
    ann, bob = member(), member()
    model = ann.train("ipm_pa", ROWS).model
    blocker = bob.submit("ipm_pa", ROWS, **ENDLESS)
    job = bob.submit("ipm_pa", ROWS, promote=ann.name)
    ann.set_alias(ann.name, model)
    bob.cancel(blocker)
    job = bob.wait(job)
    assert (job.promoted, job.warnings[-1].code) == (False, "not_owner")
    assert ann.model(ann.name).id == model


def test_equal_files_and_idempotency_keys_do_not_join_two_owners(member):
    ann, bob = member(), member()
    hers, his = (one.submit("ipm_pa", ROWS, idempotency_key="same") for one in (ann, bob))
    assert (hers.id != his.id, hers.dataset != his.dataset) == (True, True)
    assert bob.submit("ipm_pa", ROWS, idempotency_key="same").id == his.id
    assert bob.api.upload(ROWS)["owner"] == bob.name
    export = ann.export(ann.wait(hers))
    assert ann.import_model(export).id != bob.import_model(export).id


def test_owners_take_turns_and_each_job_shows_its_place(member):
    ann, bob, capped = member(), member(), member(max_running=1)
    blocker = capped.submit("ipm_pa", ROWS, **ENDLESS)
    until(lambda: capped.job(blocker).state == "running")
    held = capped.submit("ipm_pa", ROWS)
    assert (held.queue_reason, "max_running is 1" in held.waiting_for) == ("max_running", True)
    hers = [ann.submit("ipm_pa", ROWS, priority=priority) for priority in (0, 0, 5, -1)]
    his = [bob.submit("ipm_pa", ROWS) for _ in range(2)]
    assert (his[0].queue_reason, his[0].waiting_for) == ("worker", None)
    listed = {job.id: job.queue_position for job in ann.jobs("queued")}
    jobs = [ann.job(job) for job in (*hers, *his, held)]
    assert all(job.queue_position == listed[job.id] for job in jobs)
    assert sorted(job.queue_position for job in jobs) == [*range(1, 8)]
    foretold = [job.id for job in sorted(jobs, key=lambda job: job.queue_position)]
    capped.cancel(blocker)
    done = sorted(map(ann.wait, jobs), key=lambda job: job.started_at)
    assert [job.id for job in done] == foretold
    assert {job.owner for job in done[:3]} == {ann.name, bob.name, capped.name}
    assert [job.id for job in done if job.owner == ann.name] == [hers[n].id for n in (2, 0, 1, 3)]
    assert {(job.queue_position, job.queue_reason, job.passed) for job in done} == {
        (None, None, True)
    }


def test_cancelling_by_filter_takes_only_what_is_the_callers(guarded, admin, member):
    ann, bob = member(), member()
    fields = {"labels": {"run": ann.name}, **ENDLESS}
    his = bob.submit("ipm_pa", ROWS, **fields)
    hers = [ann.submit("ipm_pa", ROWS, **fields).id for _ in range(3)]
    spared = ann.submit("ipm_pa", ROWS, **ENDLESS)
    sweep = ann.submit_sweep("ipm_pa", ROWS, space={"C": [0.1, 1, 2]}, parallel=1, **fields)
    assert refused(ann.cancel_jobs) == (422, "invalid_field")
    assert refused(ann.cancel_jobs, owner=bob.name) == (403, "not_owner")
    assert refused(bob.cancel_jobs, sweep=sweep) == (403, "not_owner")
    found = ann.cancel_jobs(labels=fields["labels"])
    assert (found.cancelled, found.sweeps, set(hers) < set(found.jobs)) == (4, [sweep.id], True)
    assert not (ann.job(his).finished or ann.job(spared).finished)
    said = fityard("cancel", "--owner", bob.name, url=guarded.url, token="writer-secret").stdout
    assert said == f"{his.id} cancelled\n"
