"""lda on real Spark: in the worker's own process, and on a cluster with separate executors."""

import json
import socket

import pytest

pytest.importorskip("pyspark")

from benchmarks.generators.corpus import make_corpus, write_corpus
from tests.support.processes import Serve, running, until
from tests.support.spark_cluster import Cluster


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "docword.uci"
    write_corpus(make_corpus(documents=1000, vocabulary=800, topics=8, length=100), path)
    return path


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


def on(cluster, folder, **settings):
    conf = {
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
        "spark.executorEnv.NUMBA_CACHE_DIR": str(folder / "kernels"),
    }
    conf |= {f"spark.fityard.{name}": value for name, value in settings.items()}
    return Serve(folder, spark_master=cluster.url, spark_conf=json.dumps(conf))


def assert_same_as_threads(api, job):
    dataset = {"id": job["dataset"]}
    threads = api.train("lda", dataset, params=job["params"], backend="cpu")
    assert (job["state"], job["backend"]) == ("succeeded", "spark"), job["error"]
    assert api.export(job) == api.export(threads)
    ours, theirs = ([entry | {"elapsed": 0} for entry in api.history(j)] for j in (job, threads))
    assert ours == theirs


def test_local_spark_stays_warm_cancels_and_leaves_nothing(tmp_path, corpus):
    with Serve(tmp_path) as serve:
        api, dataset = serve.api, serve.api.upload(corpus)
        for topics, partitions, learns in ((8, 1, False), (8, 5, False), (150, 2, True)):
            params = {"topics": topics, "partitions": partitions, "sweeps": 21}
            params["optimize_priors"] = learns  # the last job is resumed below
            job = api.train("lda", dataset, params=params, backend="spark")
            assert job["warnings"] == []
            assert_same_as_threads(api, job)
        (jvm,) = serve.find("java")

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
        assert list(serve.data_dir.glob("scratch/*")) == []

        jvm.kill()
        job = api.start("lda", dataset, params={"sweeps": 10**6}, backend="spark")
        children = serve.descendants()
    until(lambda: not any(map(running, children)), what="Spark's processes to end")
    assert (serve.data_dir / "snapshots" / f"{job['id']}.1.npz").exists()  # SIGTERM asked for it


def test_a_killed_executor_costs_one_segment_and_changes_nothing(tmp_path, cluster, corpus):
    with on(cluster, tmp_path, segmentSeconds="2") as serve:
        api, dataset = serve.api, serve.api.upload(corpus)
        params = {"topics": 8, "partitions": 3, "sweeps": 3000, "optimize_priors": True}
        job = api.submit("lda", dataset, params=params, backend="spark").json()
        until(lambda: (api.job(job)["progress"] or {"done": 0})["done"] > 1200, 200)
        victim, _ = cluster.executors()
        victim.kill()
        job = api.job(job, wait=250)
        assert_same_as_threads(api, job)
        assert (job["attempt"], [w["code"] for w in job["warnings"]]) == (1, ["segment_repeated"])


def test_the_shuffle_gives_the_same_model(tmp_path, cluster, corpus):
    with on(cluster, tmp_path, rotation="shuffle") as serve:
        params = {"topics": 150, "partitions": 3, "sweeps": 3}
        job = serve.api.train("lda", serve.api.upload(corpus), params=params, backend="spark")
        assert_same_as_threads(serve.api, job)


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
