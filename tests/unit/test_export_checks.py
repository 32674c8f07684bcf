"""A model's file from outside is refused with its fault, or else it is a model that works."""

import copy
import io
import json
import random
from contextlib import suppress
from functools import cache
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest

import fityard
from fityard.errors import TooLarge
from fityard.services.export_reader import read_export
from tests.support.samples import arrays_of, npz
from tests.support.trained import customers, table_of, train

COLUMNS, SCORE = customers(200)
BANDS = np.array(["low", "mid", "high"])[SCORE.argsort().argsort() * 3 // len(SCORE)]
MODELS = {
    "ipm_pa": ({"degree": 2}, BANDS),
    "lasso": ({}, SCORE),
    "gam": ({"family": "binomial", "alpha": 0.01}, np.where(SCORE > 1.5, "yes", "no")),
    "mlp": ({"epochs": 1}, SCORE),
}
ROW = {"age": None, "income": 1e6, "plan": "pro", "note": "late again", "member": "yes"}
ROW |= {"joined": "2021-03-04", "noise": 9}
VALUES = [None, True, -1, 0, 1, 7, 2**63, 0.5, -1e308, "", "x", "date", "text", [], [0], ["x"], {}]


@cache
def export_of(name):
    params, y = MODELS[name]
    return train(name, table_of(COLUMNS | {"y": y}), params)[0].to_npz()


def changed(name, header=None, **arrays):
    """Return an export with other members of its header, and other arrays. None removes one."""
    parts = arrays_of(export_of(name)) | arrays
    parts["header"] = np.array(json.dumps(parts["header"] | (header or {})))
    return npz(**{key: array for key, array in parts.items() if array is not None})


def refusal(content):
    with pytest.raises(fityard.ServiceError) as caught:
        fityard.load(content)
    assert caught.value.status == 422
    return str(caught.value)


def with_member(name, content):
    """Return lasso's export, compressed, with these bytes as one of its members."""
    with ZipFile(io.BytesIO(export_of("lasso"))) as export:
        members = {own: export.read(own) for own in export.namelist()} | {name: content}
    with ZipFile(buffer := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for own, stored in members.items():
            archive.writestr(own, stored)
    return buffer.getvalue()


def places(value, path=()):
    """Yield the path of everything within a JSON value. Of a list, the first few are enough."""
    if isinstance(value, dict):
        members = list(value.items())
    else:
        members = list(enumerate(value))[:8] if isinstance(value, list) else []
    for key, member in members:
        yield (*path, key)
        yield from places(member, (*path, key))


def use(content):
    """Do all that can be done with a file. Only a refusal may stop that."""
    try:
        model = fityard.load(content)
    except fityard.ServiceError:
        return False
    rows = [ROW | {"y": y} for y in ("yes", "low", 1)]
    for row in rows:
        with suppress(fityard.ServiceError):
            model.evaluate([row] * 30)
    with suppress(fityard.ServiceError):
        assert len(model.predict(rows, explain="all").predictions) == len(rows)
    return True


@pytest.mark.parametrize("name", MODELS)
def test_an_export_that_was_saved_again_still_loads(name):
    np.savez_compressed(buffer := io.BytesIO(), **np.load(io.BytesIO(changed(name))))
    assert fityard.load(buffer.getvalue()).predict(ROW) == fityard.load(export_of(name)).predict(
        ROW
    )


@pytest.mark.parametrize("name", MODELS)
def test_every_array_must_have_its_shape_and_type(name):
    arrays = arrays_of(export_of(name))
    del arrays["header"]
    for key, array in arrays.items():
        assert f"'{key}'" in refusal(changed(name, **{key: array[None]}))
        assert f"'{key}'" in refusal(changed(name, **{key: array.astype("S9")}))
        for axis in np.flatnonzero(array.shape):
            shorter = np.delete(array, -1, axis)
            assert "invalid_model" in refusal(changed(name, **{key: shorter})), key


def test_a_pickle_is_refused_unread(tmp_path):
    class Folder:
        def __reduce__(self):
            return (tmp_path / "made").mkdir, ()

    assert "pickle" in refusal(changed("lasso", coef=np.array([Folder()], object)))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("header", "arrays", "said"),
    [
        ({"format": 99}, {}, "Upgrade fityard"),
        ({"algorithm": "laso"}, {}, "Did you mean 'lasso'"),
        ({"algorithm": "gam"}, {}, "header.params"),
        ({"job": "../job"}, {}, "header.job"),
        ({"dataset_sha256": "abc"}, {}, "header.dataset_sha256"),
        ({"metrics": {"val_mse": "low"}}, {}, "val_mse"),
        ({"summary": {"kind": "gam"}}, {}, "header.summary"),
        ({"profile": {"rows": 0}}, {}, "header.profile"),
        ({}, {"coef": None}, "'coef': It is missing"),
        ({}, {"intercept": np.array(np.inf)}, "not finite"),
        ({}, {"notes": np.zeros(3)}, "no array of this name"),
    ],
)
def test_a_fault_is_named(header, arrays, said):
    assert said in refusal(changed("lasso", header, **arrays))


def test_sizes_are_checked_before_anything_is_allocated():
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(member := io.BytesIO(), claim)
    assert "does not fit its size" in refusal(with_member("coef.npy", member.getvalue()))
    with pytest.raises(TooLarge, match="FITYARD_MAX_UNPACKED_BYTES"):
        read_export(io.BytesIO(with_member("coef.npy", bytes(2 << 20))), max_unpacked=1 << 20)


def test_a_file_that_is_compressed_too_well_is_refused(monkeypatch):
    monkeypatch.setattr("fityard.algorithms.checks.unpacking.FREE_BYTES", 0)
    with pytest.raises(TooLarge, match="500 times its size"):
        read_export(io.BytesIO(with_member("coef.npy", bytes(30 << 20))))


@pytest.mark.parametrize("name", MODELS)
def test_no_change_to_the_header_or_an_array_crashes(name, cases=100, seed=0):
    draw, arrays = random.Random(seed), arrays_of(export_of(name))
    original = arrays.pop("header")
    paths, accepted = list(places(original)), 0
    numeric = [key for key, array in arrays.items() if array.size and array.dtype.kind in "fi"]
    for _ in range(cases):
        *parents, last = draw.choice(paths)
        header = parent = copy.deepcopy(original)
        for key in parents:
            parent = parent[key]
        parent[last] = draw.choice(VALUES)
        accepted += use(changed(name, header))

        array = arrays[key := draw.choice(numeric)].copy()
        array.flat[draw.randrange(array.size)] = draw.choice([-2, -1, 0, 1, 3, 2**31 - 1])
        accepted += use(changed(name, **{key: array}))
    assert 0 < accepted < 2 * cases
