"""Small stores, and what a service shows of them.

`python -m tests.support.stores` writes this release's into tests/stores/. A released one stays.
"""

import io
import json
import shutil
import tempfile
from hashlib import sha256
from pathlib import Path

import redis

from fityard import Client, __version__
from fityard.algorithms.registry import ALGORITHMS
from tests.support.cases import CASES
from tests.support.processes import Serve, until
from tests.support.samples import classes, libsvm_text

STORES = Path(__file__).parents[1] / "stores"
TOKEN = "of the admin"
SMALL = {"mlp": {"hidden": [8]}, "lasso": {"n_alphas": 10}}


def fill(api):
    """Train one job of each algorithm."""
    jobs = []
    for name in ALGORITHMS:
        case = CASES[name]
        dataset = api.upload(case.file[1], name=case.file[0])
        params = case.params | SMALL.get(name, {})
        jobs.append(api.train(name, dataset, params=params, **case.fields))
    return jobs


def views(api, jobs, rows=None):
    def view(job):
        given = (rows or {}).get(job["algorithm"], CASES[job["algorithm"]].rows)
        return {
            "job": api.job(job),
            "history": api.history(job),
            "dataset": api.get(f"/datasets/{job['dataset']}").json(),
            "preview": api.get(f"/datasets/{job['dataset']}/preview?limit=2").json(),
            "model": api.get(f"/models/{job['model']}").json(),
            "export": sha256(api.export(job).stored).hexdigest(),
            "rows": given,
            "predicted": given and api.predict(job, rows=given),
        }

    return [view(job) for job in jobs]


def team_views(serve, made):
    """Show what `fill_for_a_team` made, as its key sees it."""
    with Client(serve.url, made["token"]) as client:
        client.download_output(made["predict_job"], output := io.BytesIO())
        return {
            "key": client.session().model_dump(mode="json"),
            "sweep": client.sweep(made["sweep"]).model_dump(mode="json"),
            "trials": [job.model_dump(mode="json") for job in client.jobs(sweep=made["sweep"])],
            "predict_job": client.job(made["predict_job"]).model_dump(mode="json"),
            "output": output.getvalue().decode(),
        }


def fill_for_a_team(folder):
    """Store a key, a sweep and a predict job. No earlier release than 0.3 has those."""
    with Serve(folder, token=TOKEN) as serve, Client(serve.url, TOKEN) as client:
        rows = libsvm_text(*classes(rows=60, features=4)).encode()
        sweep = client.tune("ipm_pa", rows, space={"C": [0.1, 1]}, quiet=True)
        scored = client.wait(client.submit_predictions(sweep.model, rows))
        token = client.create_key("nightly", "train", 2).token
        made = {"token": token, "sweep": sweep.id, "predict_job": scored.id}
        return {"made": made, "views": team_views(serve, made)}


def main():
    with tempfile.TemporaryDirectory() as folder:
        team = fill_for_a_team(folder)
        with Serve(folder) as serve:
            api, jobs = serve.api, fill(serve.api)
            dataset = api.upload(libsvm_text(*classes(rows=40, features=5)))
            if "/aliases" in api.get("/openapi.json").json()["paths"]:
                gate = {"val_f1": {"no_worse_than": "prod", "if_missing": "pass", "min": 0}}
                jobs.append(api.train("ipm_pa", dataset, gate=gate, promote="prod"))
            shown = views(api, jobs[: len(ALGORITHMS)])
            endless = {"params": {"epochs": 10**6}, "snapshot_every": 0.01}
            interrupted = api.start("ipm_pa", dataset, **endless)
            queued = api.submit("ipm_pa", dataset).json()
            socket = str(serve.data_dir / "redis" / "redis.sock")
            with redis.Redis(unix_socket_path=socket) as connection:
                connection.config_set("aof-use-rdb-preamble", "no")  # for other versions of Redis
                connection.bgrewriteaof()
                until(lambda: not connection.info("persistence")["aof_rewrite_in_progress"])
            expected = {"views": shown, "interrupted": interrupted, "queued": queued, "team": team}
            expected["promoted"] = jobs[len(ALGORITHMS) :]
        for noise in ("serve.log", "data/redis/redis.log", "data/redis/version"):
            Path(folder, noise).unlink()
        Path(folder, "expected.json").write_text(json.dumps(expected))
        STORES.mkdir(exist_ok=True)
        print(shutil.make_archive(str(STORES / __version__), "xztar", folder))


if __name__ == "__main__":
    main()
