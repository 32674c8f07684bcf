"""Real Spark: in the worker's own process, and on a cluster with separate executors."""

import io
import json
import os
import socket
import sys
import time

import numpy as np
import pytest

pytest.importorskip("pyspark")

from benchmarks.generators.corpus import make_corpus, write_corpus
from tests.spark import cases
from tests.support.processes import Serve, running, until
from tests.support.spark_cluster import Cluster


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "docword.uci"
    write_corpus(make_corpus(documents=1000, vocabulary=800, topics=8, length=100), path)
    return path


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3):
    """Its executors inherit the address and the keys of the S3 server."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


def on(cluster, folder, store=None, **settings):
    conf = {
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
        "spark.pyspark.python": sys.executable,
    }
    conf |= {f"spark.fityard.{name}": value for name, value in settings.items()}
    return Serve(folder, spark_master=cluster.url, spark_conf=json.dumps(conf), **store or {})


def assert_same_as_threads(api, job):
    dataset = {"id": job["dataset"]}
    threads = api.train("lda", dataset, params=job["params"], backend="cpu")
    assert (job["state"], job["backend"]) == ("succeeded", "spark"), job["error"]
    assert api.export(job) == api.export(threads)
    ours, theirs = ([entry | {"elapsed": 0} for entry in api.history(j)] for j in (job, threads))
    assert ours == theirs


def same_classifier(api, dataset, **fields):
    ours, theirs = (api.train("ipm_pa", dataset, backend=b, **fields) for b in ("spark", "cpu"))
    assert (api.export(ours), ours["metrics"]) == (api.export(theirs), theirs["metrics"])
    steps = [[(e["loss"], e["updates"]) for e in api.history(job)] for job in (ours, theirs)]
    assert steps[0] == steps[1]
    return ours


def same_regression(api, dataset, **fields):
    jobs = [api.train("lasso", dataset, backend=b, **fields) for b in ("spark", "cpu")]
    ours, theirs = (np.load(io.BytesIO(api.export(job))) for job in jobs)
    assert np.count_nonzero(ours["coef"])
    for name in theirs:
        if theirs[name].dtype.kind == "f":
            np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-9, atol=1e-9, err_msg=name)


@pytest.fixture
def oldest_spark(monkeypatch):
    """`make test` installs the oldest PySpark that we allow, and names its folder here."""
    if folder := os.environ.get("FITYARD_TEST_OLDEST_SPARK"):
        monkeypatch.setenv("PYTHONPATH", folder, prepend=os.pathsep)
    return folder or ""


def test_local_spark_stays_warm_cancels_and_leaves_nothing(tmp_path, corpus, oldest_spark):
    with Serve(tmp_path) as serve:
        same_classifier(serve.api, serve.api.upload(cases.sparse_rows(3000)), params={"shards": 2})
        same_regression(serve.api, serve.api.upload(cases.dense_regression()))
        api, dataset = serve.api, serve.api.upload(corpus)
        for topics, partitions, learns in ((8, 1, False), (8, 5, False), (150, 2, True)):
            params = {"topics": topics, "partitions": partitions, "sweeps": 21}
            params["optimize_priors"] = learns  # the last job is resumed below
            job = api.train("lda", dataset, params=params, backend="spark")
            assert job["warnings"] == []
            assert_same_as_threads(api, job)
        (jvm,) = serve.find("java")
        assert oldest_spark in " ".join(jvm.cmdline())

        longer = {"resume": job["id"], "params": {"sweeps": 25}}
        there = api.train("lda", dataset, backend="cpu", **longer)
        back = api.train("lda", dataset, backend="spark", resume=there["id"], params={"sweeps": 30})
        assert api.export(back) == api.export(api.train("lda", dataset, params=back["params"]))

        for topics in (8, 150):
            params = {"topics": topics, "partitions": 3, "sweeps": 3}
            warm = {"params": params, "init": api.train("lda", dataset, params=params)["model"]}
            ours, theirs = (api.train("lda", dataset, backend=b, **warm) for b in ("spark", "cpu"))
            assert (api.export(ours), ours["metrics"]) == (api.export(theirs), theirs["metrics"])

        watched = {"validation": 0.2, "early_stopping": {"patience": 1, "min_delta": 1e9}}
        ours, theirs = (api.train("lda", dataset, backend=b, **watched) for b in ("spark", "cpu"))
        assert (ours["stop_reason"], ours["metrics"]) == ("early_stopped", theirs["metrics"])
        limited = api.train("lda", dataset, params={"sweeps": 10**6}, backend="spark", time_limit=2)
        same = api.train("lda", dataset, params={"sweeps": limited["progress"]["done"]})
        assert (limited["stop_reason"], limited["metrics"]) == ("time_limit", same["metrics"])

        job = api.start("lda", dataset, params={"sweeps": 10**6}, backend="spark")
        until(lambda: api.job(job)["progress"]["done"] > job["progress"]["done"], 10)
        api.post(f"/jobs/{job['id']}/cancel")
        api.train("lda", dataset, params={"sweeps": 2}, backend="spark")
        assert serve.find("java") == [jvm]
        assert [*serve.data_dir.glob("scratch/*"), *serve.data_dir.glob("work/*")] == []

        jvm.kill()
        job = api.start("lda", dataset, params={"sweeps": 10**6}, backend="spark")
        children = serve.descendants()
    until(lambda: not any(map(running, children)), what="Spark's processes to end")
    assert (serve.data_dir / "snapshots" / f"{job['id']}.1.npz").exists()  # SIGTERM asked for it


class TestWithOnlyABucketInCommon:
    @pytest.fixture(scope="class")
    @classmethod
    def api(cls, tmp_path_factory, cluster, s3):
        store = {"store_url": s3.new_url(), "store_timeout_seconds": 2}
        with on(cluster, tmp_path_factory.mktemp("worker"), store, segmentSeconds="2") as serve:
            yield serve.api
            assert not (serve.data_dir / "work").exists()
            until(lambda: not s3.keys(store["store_url"] + "/work"), what="the work to be deleted")

    def test_every_algorithm_trains(self, api, corpus):
        params = {"topics": 8, "partitions": 3, "sweeps": 5}
        job = api.train("lda", api.upload(corpus), params=params, backend="spark")
        assert_same_as_threads(api, job)
        same_classifier(api, api.upload(cases.sparse_rows()), params={"shards": 2, "epochs": 2})
        same_regression(api, api.upload(cases.dense_regression()))

    @pytest.mark.parametrize("case", cases.CLASSIFIERS)
    def test_ipm_pa_gives_the_model_of_threads(self, api, case):
        content, fields = cases.CLASSIFIERS[case]
        same_classifier(api, api.upload(content()), **fields)

    def test_ipm_pa_resumes_starts_warm_and_stops_early(self, api):
        dataset, params = api.upload(cases.sparse_rows()), {"shards": 3, "epochs": 1}
        first = api.train("ipm_pa", dataset, params=params, backend="spark")
        longer = api.train("ipm_pa", dataset, resume=first["id"], params={"epochs": 2})
        there = {"resume": longer["id"], "params": {"epochs": 3}, "backend": "spark"}
        straight = api.train("ipm_pa", dataset, params=params | {"epochs": 3})
        assert api.export(api.train("ipm_pa", dataset, **there)) == api.export(straight)
        stopping = {"patience": 1, "min_delta": 1e9}
        warm = {"params": {"shards": 2}, "init": first["model"], "early_stopping": stopping}
        assert same_classifier(api, dataset, **warm)["stop_reason"] == "early_stopped"

    @pytest.mark.parametrize("case", cases.REGRESSIONS)
    def test_lasso_equals_the_cpu(self, api, case):
        content, fields = cases.REGRESSIONS[case]
        same_regression(api, api.upload(content()), **fields)

    def test_lasso_refuses_other_families_and_too_many_features(self, api):
        fields = {"backend": "spark", "params": {"family": "binomial"}}
        reply = api.submit("lasso", api.upload("1 1:1\n0 2:1\n" * 10), **fields)
        assert (reply.status_code, reply.json()["code"]) == (422, "unsupported_backend")
        wide = api.upload("".join(f"{row} {row + 1}:1\n" for row in range(9000)))
        reply = api.submit("lasso", wide, backend="spark")
        assert (reply.status_code, reply.json()["code"]) == (422, "too_many_features")

    def test_ipm_pa_can_be_cancelled(self, api):
        endless = {"params": {"shards": 2, "epochs": 10**6}, "backend": "spark"}
        dataset = api.upload(cases.sparse_rows())
        job = api.start("ipm_pa", dataset, **endless)
        api.post(f"/jobs/{job['id']}/cancel")
        same_classifier(api, dataset, params={"shards": 2, "epochs": 1})
        assert api.job(job)["state"] == "cancelled"

    def test_ipm_pa_outlasts_an_outage_and_a_lost_executor(self, api, cluster, s3):
        dataset, params = api.upload(cases.sparse_rows()), {"shards": 2, "epochs": 30}
        job = api.start("ipm_pa", dataset, params=params, backend="spark")
        cluster.kill_an_executor()
        with s3.frozen():
            time.sleep(5)  # longer than any request waits
        job = api.job(job, wait=250)
        assert (job["state"], job["attempt"]) == ("succeeded", 1), job["error"]
        assert "segment_repeated" in [warning["code"] for warning in job["warnings"]]
        assert api.export(job) == api.export(api.train("ipm_pa", dataset, params=params))

    def test_a_killed_executor_costs_lda_one_segment(self, api, cluster, corpus):
        params = {"topics": 8, "partitions": 3, "sweeps": 3000, "optimize_priors": True}
        job = api.submit("lda", api.upload(corpus), params=params, backend="spark").json()
        until(lambda: (api.job(job)["progress"] or {"done": 0})["done"] > 1200, 200)
        cluster.executors()[0].kill()
        job = api.job(job, wait=250)
        assert_same_as_threads(api, job)
        assert (job["attempt"], [w["code"] for w in job["warnings"]]) == (1, ["segment_repeated"])


def test_the_shuffle_gives_the_same_model_and_an_idle_context_stops(tmp_path, cluster, corpus):
    with on(cluster, tmp_path, rotation="shuffle", idleSeconds="1") as serve:
        params = {"topics": 150, "partitions": 3, "sweeps": 3}
        job = serve.api.train("lda", serve.api.upload(corpus), params=params, backend="spark")
        assert_same_as_threads(serve.api, job)
        until(lambda: not serve.find("java"), what="the idle context to stop")
        until(lambda: not cluster.executors(), what="its executors to go")


def test_dynamic_allocation_is_warned_of_or_refused(tmp_path, corpus):
    conf = json.dumps({"spark.dynamicAllocation.enabled": "true"})
    with Serve(tmp_path, spark_conf=conf) as serve:
        api, params = serve.api, {"topics": 8, "partitions": 2, "sweeps": 1}
        job = api.train("lda", api.upload(corpus), params=params, backend="spark")
        assert [warning["code"] for warning in job["warnings"]] == ["spark_shuffle"]
        job = api.submit("ipm_pa", api.upload("1 1:1\n0 2:1"), wait=90, backend="spark").json()
        assert "spark.dynamicAllocation.enabled" in job["error"]["detail"]


def failure(serve, corpus):
    job = serve.api.submit("lda", serve.api.upload(corpus), wait=90, backend="spark").json()
    assert job["state"] == "failed"
    return job["error"]


def test_an_unreachable_master_is_a_clear_error(tmp_path, corpus):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))  # ours, and not listening
        master = f"spark://127.0.0.1:{silent.getsockname()[1]}"
        with Serve(tmp_path, spark_master=master) as serve:
            error = failure(serve, corpus)
    assert error["code"] == "spark_unavailable"
    assert master in error["detail"]


def test_a_cluster_without_room_is_a_clear_error(tmp_path, cluster, corpus):
    conf = {"spark.executor.memory": "8g", "spark.fityard.executorWaitSeconds": "1"}
    with Serve(tmp_path, spark_master=cluster.url, spark_conf=json.dumps(conf)) as serve:
        assert "no executor" in failure(serve, corpus)["detail"]


def test_a_missing_java_is_a_clear_error(tmp_path, corpus, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with Serve(tmp_path) as serve:
        assert failure(serve, corpus)["code"] == "no_java"
