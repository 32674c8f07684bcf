"""Figures that scikit-learn gives on public data sets."""

import numpy as np
import pytest

from tests.support.samples import arrays_of


def train(api, real, name, **params):
    files = {
        "a9a": ("a9a.gz", "a9a.t.gz"),
        "satimage": ("satimage.scale.gz", "satimage.scale.t.gz"),
        "agaricus": ("agaricus.txt.train.gz", "agaricus.txt.test"),
    }
    training, test = (api.upload(real / "libsvm" / file) for file in files[name])
    return api.train("ipm_pa", training, validation=test["id"], params=params)


@pytest.mark.parametrize(
    ("normalize", "C", "right", "length"),
    [
        (False, 0.01, 13789, 3.059548),
        (False, 0.1, 13442, 4.317697),
        (False, 1.0, 12336, 4.576146),
        (True, 0.01, 13712, 6.197759),
        (True, 0.1, 13802, 10.755112),
        (True, 1.0, 13499, 15.030612),
    ],
)
def test_one_pass_over_a9a(api, real, normalize, C, right, length):
    plain = {"epochs": 1, "shuffle": False, "average": False, "fit_intercept": False}
    job = train(api, real, "a9a", C=C, normalize=normalize, **plain)
    assert round(job["metrics"]["val_accuracy"] * 16281) == right
    assert round(job["metrics"]["baseline_accuracy"] * 16281) == 12435
    assert np.linalg.norm(arrays_of(api.export(job))["coef"]) == pytest.approx(length, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "params", "least"),
    [
        ("a9a", {"shards": 16}, 0.847),
        ("a9a", {"degree": 2, "C": 0.001, "shards": 4}, 0.85),
        ("satimage", {}, 0.83),
        ("satimage", {"degree": 2}, 0.875),
        ("agaricus", {}, 1.0),
    ],
)
def test_accuracy(api, real, name, params, least):
    assert train(api, real, name, **params)["metrics"]["val_accuracy"] >= least


def test_a9a_is_calibrated_nearly_as_well_as_by_logistic_regression(api, real):
    metrics = train(api, real, "a9a")["metrics"]
    assert metrics["val_log_loss"] <= 0.335  # logistic regression has 0.324
    assert metrics["val_accuracy"] >= 0.848
