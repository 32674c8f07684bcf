"""Starting sweeps over HTTP, and reading what became of them."""

import numpy as np

from tests.support.samples import csv_text


def post_sweep(api, algorithm, dataset, job=None, query=None, **fields):
    body = {"job": {"algorithm": algorithm, "dataset": dataset["id"], **(job or {})}, **fields}
    return api.post("/sweeps", json=body, params=query)


def run_sweep(api, algorithm, dataset, job=None, **fields):
    reply = post_sweep(api, algorithm, dataset, job, {"wait": 280}, **fields)
    assert reply.status_code == 200, reply.text
    assert reply.json()["state"] == "succeeded", reply.json()["error"]
    return reply.json()


def sweep_of(api, sweep, wait=0):
    return api.get(f"/sweeps/{sweep['id']}", params={"wait": wait}).raise_for_status().json()


def jobs_of(api, sweep):
    """Return a sweep's jobs, oldest first."""
    reply = api.get("/jobs", params={"sweep": sweep["id"], "limit": 200})
    return reply.raise_for_status().json()["items"][::-1]


def trials_of(api, sweep):
    return [job for job in jobs_of(api, sweep) if job["trial"]]


def course_of(api, sweep):
    """Return all that a seed decides of a sweep's trials."""
    return [
        (job["trial"]["number"], job["params"], job["stop_reason"], job["metrics"])
        for job in trials_of(api, sweep)
    ]


def curved_table(rows=600, seed=0):
    """`y` is a curve in `a`, `line` is linear, and `kind` is the sign of a product."""
    random = np.random.default_rng(seed)
    a, b = random.uniform(-3, 3, (2, rows)).round(3)
    noise = random.normal(size=rows)
    y, line = (np.sin(2 * a) + 0.1 * noise).round(3), (a - 2 * b + noise).round(3)
    kind = np.where(a * b + 0.3 * noise > 0, "same", "other")
    shop, day = np.arange(rows) % 30, np.arange(rows)
    columns = [a, b, shop, day, y, line, kind]
    return csv_text(["a", "b", "shop", "day", "y", "line", "kind"], np.column_stack(columns))
