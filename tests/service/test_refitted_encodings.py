"""A resumed job and a validation dataset are encoded as the first training rows were."""

import json

import numpy as np

from tests.support.samples import arrays_of


def forget_token_rules(path):
    """Make a snapshot like those of 0.2.0."""
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].item())
    del header["state"]["tokens"]
    np.savez(path, **arrays | {"header": np.array(json.dumps(header).encode())})


def test_a_resumed_job_cuts_text_as_its_snapshot_did(service, api):
    dataset = api.upload("note,y\n" + "oak elm,a\nash,b\n" * 10, format="csv", types="note:text")

    def resumed(job):
        epochs = job["params"]["epochs"] + 1
        return api.train("ipm_pa", dataset, resume=job["id"], params={"epochs": epochs})

    def rules(job):
        return arrays_of(api.export(job))["header"]["encoding"]["tokens"]

    first = api.train("ipm_pa", dataset, target="y")
    assert "ignore" in rules(resumed(first))
    for path in (service.data_dir / "snapshots").glob(f"{first['id']}.*.npz"):
        forget_token_rules(path)
    assert "ignore" not in rules(resumed(resumed(first)))


def test_a_validation_dataset_may_have_true_for_1_and_words_in_an_empty_column(api):
    dataset = api.upload("x,note,y\n" + "0,,0\n1,,4\n" * 10, format="csv")
    held = api.upload("x,note,y\nFalse,late,0\nTrue,,4\n", format="csv")
    job = api.train("lasso", dataset, target="y", validation=held["id"])
    assert job["metrics"]["val_r2"] > 0.99
    assert [warning["code"] for warning in job["warnings"]] == ["unused_columns"]
