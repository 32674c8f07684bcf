"""An mlp without `epochs` stops by a split of its training rows, and keeps its best epoch."""

import numpy as np
import pytest

from fityard.evaluation.splits import split_rows
from fityard.features.selection import Selection
from tests.service.test_validation import codes
from tests.support.samples import arrays_of, csv_text
from tests.support.tables import read

NAMES = [*(f"x{k}" for k in range(20)), "y"]


def noisy(rows=300, task="regression"):
    """One column tells a little, and the others can only be learnt by heart."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 20))
    y = X[:, 0] + random.normal(size=rows)
    return np.c_[X, y if task == "regression" else y > 0].round(3)


def upload(api, values, names=NAMES):
    return api.upload(csv_text(names, values), format="csv")


def weights(api, job):
    return arrays_of(api.export(job)) | {"header": None}


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_default_keeps_the_best_epoch_and_can_be_posted_back(api, task):
    dataset = upload(api, noisy(task=task))
    job = api.train("mlp", dataset, target="y")
    assert (job["params"]["epochs"], job["params"]["patience"]) == (100, 10)
    best = min(api.history(job), key=lambda entry: entry["inner_loss"])["step"]
    assert (job["stop_reason"], job["metrics"]["best_step"]) == ("early_stopped", best)
    assert job["progress"]["done"] == best + 10
    again = api.train("mlp", dataset, target="y", params=job["params"])
    assert api.export(again) == api.export(job)

    exact = api.train("mlp", dataset, target="y", params={"epochs": best})
    np.testing.assert_equal(weights(api, job), weights(api, exact))
    last = api.train("mlp", dataset, target="y", params={"epochs": 20})
    assert (last["progress"]["done"], last["stop_reason"]) == (20, "completed")
    assert job["metrics"]["val_loss"] < last["metrics"]["val_loss"]


@pytest.mark.parametrize("rows", [300, 13_000])  # with a twin, and with rows that are kept back
def test_the_held_out_rows_do_not_choose_the_model(api, rows):
    values = noisy(rows)
    table = read(csv_text(NAMES, values), format="csv")
    changed = values.copy()
    changed[split_rows(table, Selection("regression", "y"), None, 0).held_out, -1] *= -1
    first, second = (api.train("mlp", upload(api, v), target="y") for v in (values, changed))
    assert first["stop_reason"] == "early_stopped"
    assert first["metrics"]["val_r2"] > 0.1 > second["metrics"]["val_r2"]
    np.testing.assert_equal(weights(api, first), weights(api, second))


def test_the_watched_rows_obey_the_jobs_groups(api):
    values = np.c_[noisy(100), np.arange(100)].repeat(5, axis=0)  # each group is five equal rows
    dataset, fields = upload(api, values, [*NAMES, "shop"]), {"target": "y", "exclude": ["shop"]}
    mixed = api.train("mlp", dataset, params={"epochs": 30, "patience": 3}, **fields)
    apart = api.train("mlp", dataset, validation={"group": "shop"}, refit=True, **fields)
    assert mixed["metrics"]["inner_loss"] < 0.1 < 0.4 < apart["metrics"]["inner_loss"]


def test_resume_goes_on_with_its_patience_or_trains_an_exact_number(api):
    dataset = upload(api, noisy())
    first = api.train("mlp", dataset, target="y")
    exact = api.train("mlp", dataset, resume=first["id"], params={"epochs": 12})
    assert "resume_restarts" in codes(exact) and exact["progress"]["done"] == 12
    assert api.export(exact) == api.export(
        api.train("mlp", dataset, target="y", params={"epochs": 12})
    )

    short = api.train("mlp", dataset, target="y", params={"epochs": 2, "patience": 10})
    longer = api.train("mlp", dataset, resume=short["id"], params={"epochs": 100})
    assert api.export(longer) == api.export(first) and "resume_restarts" not in codes(longer)


def test_too_few_rows_or_the_jobs_own_rule_leave_patience_out(api):
    tiny = api.train("mlp", upload(api, noisy(20)), target="y")
    assert (tiny["stop_reason"], tiny["progress"]["done"]) == ("completed", 100)
    own = api.train("mlp", upload(api, noisy()), target="y", early_stopping={})
    assert (own["params"]["epochs"], own["params"]["patience"]) == (100, None)
    assert "inner_loss" not in own["metrics"] and own["stop_reason"] == "early_stopped"
