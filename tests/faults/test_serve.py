"""Starting and stopping, with real processes."""

import signal
import socket

import pytest

from fityard.algorithms.registry import ALGORITHMS
from tests.support.commands import fityard
from tests.support.processes import Serve, running, until
from tests.support.samples import classes, libsvm_text


def refusal(*arguments, **settings):
    result = fityard(*arguments, status=2, **settings)
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def test_a_busy_port_gets_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port}" in refusal("serve", "--port", port, "--data-dir", tmp_path)


def test_a_locked_data_folder_gets_one_line(service):
    assert "Another" in refusal("serve", "--port", 0, "--data-dir", service.data_dir)


def test_bad_settings_get_one_line(tmp_path):
    assert "FITYARD_REDIS_URL" in refusal("api", data_dir=tmp_path)
    assert "FITYARD_MAX_QUEUED_JOBS" in refusal("serve", max_queued_jobs="many", data_dir=tmp_path)
    nowhere = {"redis_url": f"unix://{tmp_path}/none", "data_dir": tmp_path}
    assert "Did you mean 'cpu'" in refusal("worker", "--backends", "cpus", **nowhere)


def test_the_demo_trains_every_algorithm_and_ctrl_c_leaves_nothing(tmp_path):
    deep = tmp_path / ("a long name, " * 9)  # too long for a Unix socket's path
    deep.mkdir()
    with Serve(deep, "--demo") as serve:
        jobs = serve.api.get("/jobs").json()["items"]
        assert {job["algorithm"] for job in jobs if job["state"] == "succeeded"} == set(ALGORITHMS)
        assert "val_accuracy=" in serve.log
        children = serve.descendants()
        assert len(children) >= 4
        assert serve.stop(signal.SIGINT) == 0
    assert not any(map(running, children))
    assert "Traceback" not in serve.log


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_everything_survives_a_restart(tmp_path, number):
    with Serve(tmp_path, lease_seconds=2) as serve:
        dataset = serve.api.upload(libsvm_text(*classes()))
        job = serve.api.train("ipm_pa", dataset)

        def seen():
            api = serve.api
            return api.job(job), api.history(job), api.predict(job, dataset=dataset["id"])

        before = seen()
        interrupted = serve.api.start("ipm_pa", dataset, params={"epochs": 10**6})
        queued = serve.api.submit("ipm_pa", dataset).json()
        children = serve.descendants()
        serve.stop(number)
        serve.start()
        until(lambda: not any(map(running, children)), 30, "the old children to end")

        assert seen() == before
        until(lambda: serve.api.job(interrupted)["attempt"] == 2)
        serve.api.post(f"/jobs/{interrupted['id']}/cancel")
        assert serve.api.job(queued, wait=30)["state"] == "succeeded"
