"""A small job for each algorithm, on made-up data, through the public API."""

import json
import math
import random
from collections.abc import Callable
from threading import Event
from typing import Any, NamedTuple

import httpx


class Demo(NamedTuple):
    """A job's request, and how to make the file that it trains on."""

    job: dict[str, Any]
    file_name: str
    make_file: Callable[[random.Random], str]


def _sparse_classes(draw: random.Random) -> str:
    weights = [draw.gauss(0, 1) for _ in range(300)]
    lines = []
    for _ in range(5000):
        ids = sorted(draw.sample(range(len(weights)), 12))
        label = 1 if sum(weights[i] for i in ids) + draw.gauss(0, 0.7) > 0 else -1
        lines.append(" ".join([str(label), *(f"{i + 1}:1" for i in ids)]))
    return "\n".join(lines)


def _readings(draw: random.Random) -> str:
    """Twenty sensors in a row, of which two neighbouring groups matter."""
    weights = [0] * 4 + [2] * 5 + [0] * 6 + [-1] * 5
    lines = [",".join([*(f"sensor{j}" for j in range(len(weights))), "yield"])]
    for _ in range(300):
        x = [draw.gauss(0, 1) for _ in weights]
        y = sum(w * value for w, value in zip(weights, x, strict=True)) + draw.gauss(10, 1)
        lines.append(",".join(f"{value:.3f}" for value in [*x, y]))
    return "\n".join(lines)


def _steps(draw: random.Random) -> str:
    return "\n".join(["level", *(f"{draw.gauss(t // 100 % 2, 0.2):.3f}" for t in range(400))])


def _rings(draw: random.Random) -> str:
    """A disc within a ring, which no line parts."""
    points = ((draw.gauss(0, 1), draw.gauss(0, 1)) for _ in range(1000))
    rows = (f"{x:.3f},{y:.3f},{'disc' if x * x + y * y < 1.4 else 'ring'}" for x, y in points)
    return "\n".join(["x,y,zone", *rows])


def _rentals(draw: random.Random) -> str:
    """Bicycles are hired most on mild days, and on a weekend only if it is dry."""
    lines = ["temperature,wind,day,sky,rentals"]
    for _ in range(800):
        warmth, wind = draw.uniform(-5, 35), draw.expovariate(0.1)
        day, sky = draw.choice(["work", "work", "weekend"]), draw.choice(["sun", "cloud", "rain"])
        outing = {"sun": 120, "cloud": 40, "rain": -60}[sky] if day == "weekend" else 0
        rentals = 200 + 250 * math.exp(-(((warmth - 22) / 9) ** 2)) - 2 * wind + outing
        lines.append(f"{warmth:.1f},{wind:.1f},{day},{sky},{draw.gauss(rentals, 25):.0f}")
    return "\n".join(lines)


def _notes(draw: random.Random) -> str:
    themes = [
        "rain wind cloud storm frost thunder sunshine forecast",
        "flour butter oven dough sugar whisk recipe crust",
        "goal striker referee league keeper penalty stadium coach",
    ]
    pairs = (draw.sample(themes, 2) for _ in range(300))
    picks = (
        draw.choices(main.split(), k=8) + draw.choices(side.split(), k=1) for main, side in pairs
    )
    return "\n".join(" ".join(words) for words in picks)


DEMOS = [
    Demo({"algorithm": "ipm_pa"}, "demo-classes.svm", _sparse_classes),
    Demo({"algorithm": "lasso", "target": "yield"}, "demo-readings.csv", _readings),
    Demo(
        {"algorithm": "generalized_lasso", "target": "yield", "params": {"alpha": 0.2}},
        "demo-readings.csv",
        _readings,
    ),
    Demo({"algorithm": "trend_filter"}, "demo-steps.csv", _steps),
    Demo({"algorithm": "lda", "params": {"topics": 3, "sweeps": 100}}, "demo-notes.text", _notes),
    Demo({"algorithm": "mlp", "target": "zone"}, "demo-rings.csv", _rings),
    Demo({"algorithm": "gam", "target": "rentals"}, "demo-rentals.csv", _rentals),
]


def run_demo(url: str, token: str | None, stopping: Event) -> None:
    """Submit each demo to the service at `url`, and print how it ended."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
        for demo in DEMOS:
            reply = client.post(
                "/jobs",
                data={"job": json.dumps(demo.job | {"name": "demo"})},
                files={"file": (demo.file_name, demo.make_file(random.Random(0)))},
            )
            # Jobs from before a restart may be ahead of it, and they must not hold up the URL.
            for _ in range(30):
                if reply.is_error or reply.json()["finished_at"] or stopping.is_set():
                    break
                reply = client.get(f"/jobs/{reply.json()['id']}", params={"wait": 1})
            if stopping.is_set():
                return
            print(f"Demo of {demo.job['algorithm']}: {_report(reply)}", flush=True)


def _report(reply: httpx.Response) -> str:
    job = reply.json()
    if reply.is_error:
        return f"refused: {job['detail']}"
    if job["error"]:
        return f"{job['id']} failed: {job['error']['detail']}"
    metrics = [f"{name}={value:.4g}" for name, value in job["metrics"].items() if value is not None]
    return f"{job['id']} {job['state']}\n  {' '.join(metrics)}"
