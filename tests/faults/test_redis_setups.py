"""Redis as others host it: with failovers, ACL users and TLS, or as a cluster."""

import re
import subprocess
from pathlib import Path

import pytest
import redis

from fityard.store.redis.requirements import ACL_RULE
from tests.support.commands import fityard
from tests.support.failover import failed_over, free_port, redis_server
from tests.support.processes import Serve, until
from tests.support.samples import assert_problem, classes, libsvm_text

ROWS = libsvm_text(*classes())


def test_the_service_follows_a_failover_and_is_not_ready_on_a_replica(tmp_path):
    with Serve(tmp_path) as serve:
        api = serve.api
        dataset = api.upload(ROWS)
        running = api.start("ipm_pa", dataset, params={"epochs": 10**6})
        with failed_over(serve):
            until(lambda: api.post(f"/jobs/{running['id']}/cancel").status_code == 200)
            until(lambda: api.get("/readyz").status_code == 200)
            assert api.train("ipm_pa", dataset)["attempt"] == api.job(running)["attempt"] == 1
        until(lambda: api.submit("ipm_pa", dataset, wait=60).status_code == 200)

        with redis.from_url(f"unix://{serve.data_dir}/redis/redis.sock") as connection:
            connection.replicaof("127.0.0.1", free_port())
            assert_problem(api.get("/readyz"), 503, "redis_unavailable", "not the primary")
            connection.replicaof("no", "one")
        until(lambda: api.submit("ipm_pa", dataset, wait=60).status_code == 200)
    assert "Traceback" not in serve.log, serve.log


def refusals(url, folder):
    settings = {"redis_url": url, "data_dir": folder / "data", "status": 2}
    return [fityard(*role, **settings).stderr for role in (["api", "--port", 0], ["worker"])]


@pytest.mark.parametrize(
    ("without", "mention"), [("+info", "'info'"), ("&fityard:*", "channel"), ("~rq:*", "key")]
)
def test_a_user_with_too_few_rights_is_refused_in_one_line(tmp_path, without, mention):
    with redis_server(tmp_path) as (connection, address):
        rights = [word for word in ACL_RULE.split() if word != without]
        connection.execute_command("ACL", "SETUSER", "app", "on", ">secret", *rights)
        for line in refusals(f"unix://app:secret@{address}", tmp_path):
            assert (line.count("\n"), mention in line, ACL_RULE in line) == (1, True, True), line
            assert "secret" not in line
        assert connection.keys() == []


def test_a_cluster_is_refused_in_one_line(tmp_path):
    options = ["--cluster-enabled", "yes", "--port", free_port(), "--cluster-port", free_port()]
    with redis_server(tmp_path, *options) as (_, address):
        for line in refusals(f"unix://{address}", tmp_path):
            assert (line.count("\n"), "cluster mode" in line) == (1, True), line


def test_the_documented_user_can_do_everything_over_tls(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
    (rule,) = re.findall(r"^ACL SETUSER .*", manual, re.MULTILINE)
    assert rule.endswith(ACL_RULE)
    key, certificate, port = tmp_path / "key.pem", tmp_path / "ca.pem", free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key]
    with redis_server(tmp_path, *tls, "--tls-auth-clients", "no") as (connection, _):
        connection.execute_command(*rule.split())
        url = f"rediss://fityard:PASSWORD@127.0.0.1:{port}"
        assert all("ssl_ca_certs" in line for line in refusals(url, tmp_path))
        url += f"?ssl_ca_certs={certificate}"
        with Serve(tmp_path, redis_url=url) as serve:
            api = serve.api
            job = api.train("ipm_pa", api.upload(ROWS), promote="prod")
            api.predict(job, rows=[{}])
            for path in ("/metrics", "/workers", "/jobs?changed_since=0"):
                api.get(path).raise_for_status()
            fityard("backup", tmp_path / "all.zip", redis_url=url, data_dir=serve.data_dir)
            for path in ("aliases/prod", f"models/{job['model']}", f"jobs/{job['id']}"):
                api.delete(path).raise_for_status()
            assert connection.acl_log() == []

            connection.execute_command("ACL", "SETUSER", "fityard", "resetchannels")
            reply = api.submit("ipm_pa", {"id": job["dataset"]})
            assert_problem(reply, 503, "redis_unsuitable", ACL_RULE)
        assert "Traceback" not in serve.log, serve.log
