"""Warnings of a verdict that would mislead, and their silence on sound data."""

import numpy as np
import pytest

from tests.support.samples import csv_text, libsvm_text

CHECKS = {
    "repeated_ids",
    "repeated_rows",
    "leaking_column",
    "no_better_than_baseline",
    "overfitted",
}
MEMORISING = {"epochs": 150, "hidden": [128, 128], "learning_rate": 0.005}


def upload(api, **columns):
    rows = zip(*(np.asarray(values).tolist() for values in columns.values()), strict=True)
    return api.upload(csv_text(list(columns), rows), name="table.csv")


def warned(job):
    return {w["code"]: w["detail"] for w in job["warnings"] if w["code"] in CHECKS}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).round(4)


def test_a_customer_on_both_sides_is_named_and_a_group_gives_the_honest_score(api):
    customer = np.repeat(np.arange(1000, 1100), 6)
    traits, habit, noise = normal(3, 100)[:, customer - 1000], normal(100, seed=1), normal(600)
    spend = traits[0] + 2 * habit[customer - 1000] + 0.1 * noise
    visits = upload(api, customer_id=customer, a=traits[0], b=traits[1], c=traits[2], y=spend)
    leaky = api.train("mlp", visits, target="y", params=MEMORISING)
    assert "'customer_id' looks like an id, and the model takes it" in warned(leaky)["repeated_ids"]
    assert "`validation.group`" in warned(leaky)["repeated_ids"]
    honest = api.train(
        "mlp", visits, target="y", params=MEMORISING, validation={"group": "customer_id"}
    )
    assert "repeated_ids" not in warned(honest)
    assert honest["metrics"]["val_r2"] < 0.4 < 0.8 < leaky["metrics"]["val_r2"]


def test_a_few_kinds_or_a_measurement_are_no_ids(api):
    a, b, paid = normal(3, 400)
    table = upload(api, type_id=np.arange(400) % 5, user=paid, paid=paid.round(1), a=a, y=a + b)
    assert warned(api.train("lasso", table, target="y")) == {}


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_duplicates_are_named_only_if_the_model_gains_from_them(api, task):
    X, noise = normal(6, 400), normal(400, seed=1)
    y = X[0] + 1.5 * noise
    rows = np.r_[0:400, 0:200]
    columns = dict(zip("abcdef", X[:, rows], strict=True))
    table = upload(api, **columns, y=(np.sign(y) if task == "classification" else y)[rows])
    job = api.train("mlp", table, target="y", params=MEMORISING)
    assert "Remove the duplicates" in warned(job)["repeated_rows"]
    linear = api.train("ipm_pa" if task == "classification" else "lasso", table, target="y")
    assert "repeated_rows" not in warned(linear)


def test_a_loss_far_above_its_best_leads_to_early_stopping(api):
    X, noise = normal(6, 300), normal(300, seed=1)
    table = upload(api, **dict(zip("abcdef", X, strict=True)), y=X[0] + noise)
    job = api.train("mlp", table, target="y", params=MEMORISING)
    best = min(api.history(job), key=lambda entry: entry.get("val_loss", np.inf))
    assert f"in epoch {best['step']}," in warned(job)["overfitted"]
    stopped = api.train("mlp", table, target="y", params=MEMORISING, early_stopping={})
    assert "overfitted" not in warned(stopped)


LEFT = normal(1500, seed=2) > 1.7  # 4.5%


@pytest.mark.parametrize(
    "telling",
    [
        np.where(LEFT, normal(1500, seed=3).astype(str), ""),
        np.where(LEFT, "closed", np.array(["open", "new", "late"])[np.arange(1500) % 3]),
        LEFT + 0.1 * normal(1500, seed=3),
    ],
    ids=["gaps", "levels", "number"],
)
def test_a_column_that_gives_a_rare_class_away_is_named(api, telling):
    a, b = normal(2, 1500)
    table = upload(api, a=a, kind=np.arange(1500) % 7 == 0, status=telling, b=b, y=LEFT)
    detail = warned(api.train("ipm_pa", table, target="y"))["leaking_column"]
    assert detail.startswith("The column 'status' predicts") and "`exclude`" in detail
    assert "leaking_column" not in warned(
        api.train("ipm_pa", table, target="y", exclude=["status"])
    )


def test_a_function_of_the_target_is_named_in_a_table_and_in_a_matrix(api):
    a, b, noise = normal(3, 300)
    price, city = np.exp(a + noise), np.array([f"c{k}" for k in np.arange(300) % 90])
    table = upload(api, a=a, city=city, log_price=np.log(price), b=b, y=price)
    assert "'log_price'" in warned(api.train("lasso", table, target="y"))["leaking_column"]
    matrix = api.upload(libsvm_text(np.c_[a, b, noise > 0], 1 * (noise > 0)))
    assert "'3'" in warned(api.train("ipm_pa", matrix))["leaking_column"]


def test_a_file_that_is_sorted_by_its_target_leaks_nothing(api):
    y = np.repeat([0, 1], 200)
    table = upload(api, same=np.ones(400), flag=np.arange(400) % 2, a=y + normal(400), y=y)
    assert warned(api.train("ipm_pa", table, target="y")) == {}


@pytest.mark.parametrize("algorithm", ["lasso", "ipm_pa"])
def test_a_model_of_noise_is_no_better_than_its_baseline(api, algorithm):
    a, b, y = normal(3, 3000)
    table = upload(api, a=a, b=b, y=y if algorithm == "lasso" else y > 0)
    job = api.train(algorithm, table, target="y", validation={"folds": 3})
    assert list(warned(job)) == ["no_better_than_baseline"]


@pytest.mark.parametrize(
    ("file", "algorithm", "target"),
    [
        ("libsvm/heart_scale", "ipm_pa", None),
        ("libsvm/heart_scale", "lasso", None),
        ("libsvm/satimage.scale.gz", "ipm_pa", None),
        ("libsvm/satimage.scale.gz", "lasso", None),
        ("libsvm/a9a.gz", "ipm_pa", None),
        ("tables/diabetes.tab.txt", "lasso", "Y"),
        ("tables/ames.csv", "lasso", "SalePrice"),
        ("tables/ames.csv", "ipm_pa", "Central Air"),
    ],
)
def test_sound_public_data_gives_no_warning(api, real, file, algorithm, target):
    job = api.train(algorithm, api.upload(real / file), target=target)
    assert warned(job) == {}
