"""A stream of jobs and sweeps through a real service whose processes are killed at random moments.

`python -m tests.support.chaos --jobs 1000 --faults 100 --waiting 5000`

With `--apart` no two processes share a folder. The files lie in an S3 server, which also fails.
With `--spark` some jobs run on a standalone cluster, whose executors are killed too.
"""

import argparse
import io
import json
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle, islice
from threading import Event, Timer

import httpx
import psutil

from fityard import Client
from tests.support.apart import APART
from tests.support.failover import failed_over, free_port
from tests.support.processes import Export, Serve, until
from tests.support.receiver import Receiver
from tests.support.s3_server import S3Server
from tests.support.samples import classes, libsvm_text, themed_text
from tests.support.spark_cluster import Cluster
from tests.support.team import Team

LEASE = 2
BACKLOG = 6
ROWS = libsvm_text(*classes(rows=2000))
# One model lies in Redis in several chunks, one in one chunk, and one is a file.
KINDS = [
    ("mlp", ROWS, "rows.svm", {"hidden": [400, 400], "epochs": 2, "batch_size": 128}),
    ("ipm_pa", ROWS, "rows.svm", {"epochs": 150, "degree": 2}),
    ("lda", themed_text(1000), "notes.text", {"topics": 3, "sweeps": 300}),
]
PREDICT_EVERY = 4  # so many of the jobs go by for each that predicts
NEW_ROWS = ROWS * 10
SWEEP_EVERY = 20  # so many of the jobs go by for each sweep
SEARCH = {"space": {"C": {"low": 1e-4, "high": 10, "log": True}}, "trials": 10, "parallel": 1}
FAULTS = ["engine", "worker", "api", "redis", "freeze", "serve", "restart"]
STORE_FAULTS = ["store stalls", "store restarts"]
SPARK_EVERY = 24  # of so many jobs, one of ipm_pa and one of lda run on Spark
SPARK_CONF = {"spark.cores.max": "1", "spark.executor.memory": "512m"}
JOB_KINDS = "train", "predict"
FAULTS_ONCE = ["failover"]
TOKEN = "of the admin"


class Chaos:
    def __init__(self, folder, jobs, faults, seed, waiting, outage, s3=None, cluster=None):
        """All along, `waiting` other jobs wait for a back end that no worker has.

        The receiver of the webhooks is down for `outage` seconds.
        With an `s3` server, whose variables must be set, each process has its own folder.
        Some jobs use the Spark `cluster`, if there is one.
        """
        self.jobs, self.waiting, self.random = jobs, waiting, random.Random(seed)
        self.s3, kinds, apart = s3, FAULTS, {}
        if s3:
            kinds = [*FAULTS, *STORE_FAULTS]
            apart = {"program": APART, "store_url": s3.new_url(), "store_timeout_seconds": LEASE}
            apart["cache_bytes"] = "2MB"  # so that it must drop and fetch all the time
        self.cluster = cluster
        if cluster:  # each worker takes one of its two executors
            kinds = [*kinds, "executor"]
            apart |= {"spark_master": cluster.url, "spark_conf": json.dumps(SPARK_CONF)}
        self.faults = [*islice(cycle(kinds), faults), *FAULTS_ONCE]
        self.random.shuffle(self.faults)
        port = free_port()  # the same after each restart, as for a real client
        self.receiver, self.outage = Receiver(), outage
        apart |= self.receiver.settings | {"token": TOKEN}
        self.serve = Serve(
            folder, "--workers", "2", "--port", str(port), lease_seconds=LEASE, **apart
        )
        self.client = Client(self.serve.url, TOKEN, retry_for=120)
        self.accepted, self.ends, self.faulted, self.thaws = {}, {}, 0, []
        self.sweeps = []
        self.done = Event()

    def run(self):
        with self.serve, self.receiver, ThreadPoolExecutor(3) as pool:
            self.team = Team(self.client, self.serve.url, self.receiver)
            self.references = [self._result(self._submit(-n, "reference")) for n in (3, 2, 1)]
            self.model = next(self.client.jobs(algorithm="mlp")).model
            self.reference_rows = self._rows(self.client.predict_job(self.model, NEW_ROWS.encode()))
            self.reference_course = self._course(self.client.sweep(self._start_sweep(), 120))
            self._queue_backlog()
            watchers = [pool.submit(self._guarded, self._watch, kind) for kind in JOB_KINDS]
            injector = pool.submit(self._guarded, self._inject)
            try:
                self._stream()
                injector.result()
                self._until(lambda: self.ends.keys() >= self.accepted.keys(), "every job to end")
                for sweep in self.sweeps:
                    self._until(lambda s=sweep: self.client.sweep(s, 1).finished, "a sweep to end")
            finally:
                self.done.set()
                for watcher in watchers:
                    watcher.result()
                injector.result()
                for thaw in self.thaws:
                    thaw.join()
            return self.team.audit() | self._audit()

    def _api(self, token=TOKEN):
        self.serve.api.headers["Authorization"] = f"Bearer {token}"
        return self.serve.api

    def _queue_backlog(self):
        """These jobs must be queued still at the end. With a GPU they would run, so none is."""
        api = self._api(self.team.tokens["bulk"])
        if any("cuda" in worker["backends"] for worker in api.get("/workers").json()["items"]):
            self.waiting = 0
        dataset = self.bulk_dataset = api.upload(ROWS)
        for _ in range(self.waiting):
            api.submit("mlp", dataset, backend="cuda").raise_for_status()

    def _guarded(self, work, *arguments):
        try:
            work(*arguments)
        except BaseException:
            self.done.set()
            raise

    def _until(self, condition, what):
        until(lambda: condition() or self.done.is_set(), 180, what)

    def _submit(self, number, role="chaos"):
        """Each job has a file of its own, so that uploads are cut too."""
        client = self.team.client_for(number) if role == "chaos" else self.client
        common = {"name": str(number), "labels": {"role": role}, "notify": self.receiver.prefix}
        if role == "chaos" and number % PREDICT_EVERY == 1:
            rows, options = NEW_ROWS.encode(), {"name": f"{number}.svm"}
            return client.submit_predictions(self.model, rows, options=options, **common)
        algorithm, text, name, params = KINDS[number % len(KINDS)]
        fields = {"params": params, "threads": 1, "snapshot_every": 0.05} | common
        if self.cluster and role == "chaos" and number % SPARK_EVERY in (4, 14):
            fields["backend"] = "spark"
        options = {"name": f"{number}-{name}"}
        return client.submit(algorithm, text.encode(), options=options, **fields)

    def _result(self, job):
        steps = [step.model_dump() | {"elapsed": 0} for step in self.client.follow(job)]
        return Export(self.client.export(self.client.job(job).model)), steps

    def _start_sweep(self):
        fields = {"params": {"epochs": 30, "degree": 2}, "threads": 1, "snapshot_every": 0.05}
        return self.client.submit_sweep("ipm_pa", ROWS.encode(), **SEARCH, **fields)

    def _course(self, sweep):
        """Return what must not depend on faults: each trial and the final job, in their order."""
        jobs = list(self.client.jobs(sweep=sweep))[::-1]
        assert [job.trial and job.trial.number for job in jobs] == [*range(SEARCH["trials"]), None]
        assert [job.id for job in jobs if job.model] == [sweep.best, sweep.final_job]
        return [(job.params, job.stop_reason, job.metrics) for job in jobs]

    def _rows(self, job):
        self.client.download_output(job, file := io.BytesIO())
        return file.getvalue()

    def _stream(self):
        for number in range(self.jobs):
            # Neither runs ahead of the other, so that each fault meets jobs under way.
            due = number * len(self.faults) // self.jobs
            self._until(lambda due=due: self.faulted >= due, "a fault")
            self._until(lambda: len(self.accepted.keys() - self.ends.keys()) < BACKLOG, "a job")
            if self.done.is_set():
                return
            self.accepted[self._submit(number).id] = number
            if number % SWEEP_EVERY == 0:
                self.sweeps.append(self._start_sweep())
                self.team.burst(self.bulk_dataset["id"])
            if number == self.jobs // 3:
                self.team.take_the_receiver_down(self.outage)

    def _watch(self, kind):
        """Look at each job as soon as it has ended: its result must be whole, its end final."""
        query = {"changed_since": "0", "wait": 0.5, "label": "role:chaos", "kind": kind}
        with httpx.Client(base_url=self.serve.url, trust_env=False) as http:
            http.headers["Authorization"] = f"Bearer {TOKEN}"
            while not self.done.is_set():
                try:
                    reply = http.get("/jobs", params=query)
                except httpx.TransportError:
                    reply = None
                if reply is None or reply.status_code == 503:
                    time.sleep(0.1)
                    continue
                assert reply.status_code == 200, reply.text
                for job in reply.json()["items"]:
                    self._see(job)
                query["changed_since"] = reply.json()["next"]

    def _see(self, job):
        job |= {"delivery": None}  # which alone may change after the end
        assert self.ends.get(job["id"], job) == job, f"{job['id']} changed after its end"
        if job["state"] == "succeeded" and job["kind"] == "predict":
            rows = self._rows(job["id"])
            assert rows == self.reference_rows, f"{job['id']} differs from a quiet run"
        elif job["state"] == "succeeded":
            reference = self.references[int(job["name"]) % len(KINDS)]
            result = self._result(job["id"])
            if job["backend"] == "spark":  # it scores fewer steps, so only the model is the same
                result, reference = result[0], reference[0]
            assert result == reference, f"{job['id']} differs from a quiet run"
        if job["finished_at"]:
            self.ends[job["id"]] = job

    def _inject(self):
        for count, fault in enumerate(self.faults):
            start = count * self.jobs // len(self.faults)
            self._until(lambda start=start: len(self.accepted) > start, "the stream")
            if self.done.wait(self.random.uniform(0, 0.8)):
                return
            until(lambda fault=fault: self._strike(fault), 60, f"a process for: {fault}")
            self.faulted += 1

    def _strike(self, fault):
        serve = self.serve
        if fault in ("serve", "restart"):
            serve.stop(signal.SIGKILL if fault == "serve" else signal.SIGTERM)
            serve.start()  # at once, while the children of a killed one are still ending
            return True
        if fault == "store stalls":
            with self.s3.frozen():
                time.sleep(2 * LEASE + 1)
            return True
        if fault == "store restarts":
            self.s3.restart()
            return True
        if fault == "executor":
            with suppress(IndexError):  # none runs between two Spark contexts
                self.cluster.kill_an_executor()
            return True
        if fault == "failover":
            with failed_over(serve):
                # The standby must see a job through, before the primary comes back.
                self._result(self._submit(0, "failover"))
            return True
        word = {"engine": "fityard_workers.engine.process", "api": "api", "redis": "redis-server"}
        with suppress(psutil.NoSuchProcess, IndexError):
            victim = self.random.choice(serve.find(word.get(fault, "fityard_workers")))
            if fault == "freeze":
                victim.suspend()
                self.thaws.append(Timer(LEASE + 1.5, _thaw, [victim]))
                self.thaws[-1].start()
            else:
                victim.kill()
            return True
        return False

    def _audit(self):
        client = self.client
        jobs = [
            job for kind in JOB_KINDS for job in client.jobs(labels={"role": "chaos"}, kind=kind)
        ]
        assert len(jobs) == self.jobs
        assert {job.id: int(job.name) for job in jobs} == self.accepted
        for job in jobs:
            assert job.model_dump(mode="json") | {"delivery": None} == self.ends[job.id]
            assert job.state == "succeeded" or job.error.code == "worker_crashed", job.error
        models = Counter(model.job for model in client.models() if model.job in self.accepted)
        succeeded = [job for job in jobs if job.state == "succeeded"]
        assert models == Counter(job.id for job in succeeded if job.kind == "train")
        sweeps = list(client.sweeps())[:-1]  # the oldest is the reference
        assert [sweep.id for sweep in sweeps[::-1]] == [sweep.id for sweep in self.sweeps]
        unlucky = 0
        for sweep in sweeps:
            if any(j.error and j.error.code == "worker_crashed" for j in client.jobs(sweep=sweep)):
                unlucky += 1
            else:
                assert self._course(sweep) == self.reference_course, f"{sweep.id} differs"
        datasets = list(client.datasets())
        owned = Counter(dataset.owner for dataset in datasets)
        assert owned.pop("ann") + owned.pop("bob") == self.jobs
        # The admin has the references' files, the failover's, the sweeps' and NEW_ROWS.
        assert owned == {"bulk": 1, "admin": len(KINDS) + 3}, owned
        waiting = [job.waiting_for for job in client.jobs(state="queued")]
        assert waiting == ["a worker with the cuda back end"] * self.waiting
        for dataset in datasets:
            self._api().get(f"/datasets/{dataset.id}/preview?limit=1").raise_for_status()
        return {
            "accepted": len(jobs),
            "of them predict jobs": sum(job.kind == "predict" for job in jobs),
            "of them on Spark": sum(job.backend == "spark" for job in jobs),
            **Counter(job.state for job in jobs),
            "sweeps": len(sweeps),
            "of them as a quiet run": len(sweeps) - unlucky,
            "waiting throughout": self.waiting,
            "started more than once": sum(job.attempt > 1 for job in jobs),
            "faults": dict(Counter(self.faults)),
        }


def _thaw(process):
    with suppress(psutil.NoSuchProcess):
        process.resume()


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.support.chaos")
    defaults = {"jobs": 1000, "faults": 100, "seed": 0, "waiting": 5000, "outage": 60}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--apart", action="store_true")
    parser.add_argument("--spark", action="store_true")
    options, started = vars(parser.parse_args()), time.monotonic()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="fityard-chaos-"))
        if options.pop("apart"):
            options["s3"] = stack.enter_context(S3Server())
            stack.enter_context(options["s3"].in_environment())
        if options.pop("spark"):
            own = stack.enter_context(tempfile.TemporaryDirectory(prefix="fityard-spark-"))
            options["cluster"] = stack.enter_context(Cluster(own))
        chaos = Chaos(folder, **options)
        try:
            report = chaos.run()
        except BaseException:
            print(chaos.serve.log[-5_000:], file=sys.stderr)
            raise
    for name, value in report.items():
        print(f"{name}: {value}")
    print(f"None was lost, stuck or finished twice, in {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()
