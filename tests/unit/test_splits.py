"""Splits by group, time and key, and folds. Each keeps its promise for any data."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fityard.data.table import Table
from fityard.errors import BadInput
from fityard.evaluation.keys import column_hashes, key_places
from fityard.evaluation.splits import Splits, split_rows
from fityard.features.selection import Selection
from fityard.schemas.base import checked
from fityard.schemas.jobs import JobRequest
from fityard.schemas.splits import SplitRule

REGRESSION = Selection("regression", "y")
VALUES = st.lists(st.integers(0, 30), min_size=2, max_size=120)
SIZES = st.one_of(
    st.floats(0.05, 0.95).map(lambda share: {"share": share}),
    st.integers(2, 6).map(lambda folds: {"folds": folds}),
)
SEEDS = st.integers(0, 2**63 - 1)


def table_of(values, kind="number", y=None):
    y = np.arange(len(values)) if y is None else y
    return Table.of({"c": list(values), "y": list(map(float, y))}, {"c": kind, "y": "number"})


def splits_of(values, seed=0, **rule):
    splits = Splits(table_of(values), REGRESSION, SplitRule(**rule), seed)
    return [splits[fold] for fold in range(len(splits))]


@given(VALUES, SIZES, SEEDS)
def test_no_group_straddles_a_split(values, size, seed):
    assume(len(set(values)) >= size.get("folds", 2))
    values, splits = np.array(values), splits_of(values, seed, group="c", **size)
    for split in splits:
        assert len(split.train) and len(split.held_out)
        assert sorted([*split.train, *split.held_out]) == list(range(len(values)))
        assert not set(values[split.train]) & set(values[split.held_out])
    if "folds" in size:
        held = np.concatenate([split.held_out for split in splits])
        assert sorted(held) == list(range(len(values)))


@given(VALUES, SIZES)
def test_no_training_row_is_as_late_as_a_held_out_one(values, size):
    assume(len(set(values)) > size.get("folds", 1))
    values, splits = np.array(values), splits_of(values, time="c", **size)
    for split in splits:
        assert values[split.train].max() < values[split.held_out].min()
        assert len(split.train) == np.sum(values < values[split.held_out].min())
    assert values[splits[-1].held_out].max() == values.max()


@given(st.lists(st.integers(0, 10**12), max_size=100), SIZES, SEEDS, st.randoms())
def test_a_key_keeps_its_side_when_rows_are_added_and_shuffled(added, size, seed, random):
    before = list(range(400))
    after = before + added
    random.shuffle(after)
    both = zip(*(splits_of(keys, seed, key="c", **size) for keys in (before, after)), strict=True)
    for old, new in both:
        assert set(old.held_out) == {after[row] for row in new.held_out} & set(before)


@pytest.mark.parametrize("role", ["group", "time", "key"])
def test_about_the_share_is_held_out(role):
    [split] = splits_of(np.arange(20_000) // 4, share=0.3, **{role: "c"})
    assert len(split.held_out) == pytest.approx(6000, rel=0.05 if role == "key" else 0.001)


def test_a_key_is_the_same_however_a_file_types_or_spells_it():
    numbers = column_hashes(table_of([17, 10**12, 2.5, None]), "c")
    words = column_hashes(table_of(["17", "1000000000000", " 2.5", None], "category"), "c")
    np.testing.assert_array_equal(numbers, words)
    first, second, other = column_hashes(table_of(["É  Roy", "é roy", "e roy"], "text"), "c")
    assert first == second != other


def test_the_places_of_keys_never_change():
    hashes = column_hashes(table_of(["a", "foobar"], "category"), "c")
    assert hashes.tolist() == [0xAF63DC4C8601EC8C, 0x85944171F73967E8]  # FNV's own test vectors
    # SplitMix64's first number from the state 0
    assert key_places(np.zeros(1, np.uint64), 0)[0] == (0xE220A8397B1DCDAF >> 11) / 2**53


@given(st.integers(2, 6), SEEDS)
def test_random_folds_share_out_every_class(folds, seed):
    labels = np.repeat([0, 1, 2], [70, 23, 7])
    table, selection = table_of(labels, y=labels), Selection("classification", "y")
    splits = Splits(table, selection, SplitRule(folds=folds), seed)
    counts = [np.bincount(labels[splits[fold].held_out], minlength=3) for fold in range(folds)]
    assert np.sum(counts, axis=0).tolist() == [70, 23, 7]
    assert np.ptp(counts, axis=0).max() <= 1


def test_a_share_is_the_same_split_as_a_number_and_as_a_rule():
    table = table_of(range(50))
    plain, ruled = (split_rows(table, REGRESSION, one, 3) for one in (0.3, SplitRule(share=0.3)))
    np.testing.assert_array_equal(plain.held_out, ruled.held_out)


def test_rows_without_a_time_or_a_weight_are_on_neither_side():
    [split] = splits_of([None, 4, 3, 2, 1, 0], time="c")
    assert (split.train.tolist(), split.held_out.tolist()) == ([2, 3, 4, 5], [1])
    assert [warning.code for warning in split.warnings] == ["missing_times"]
    weighted = Selection("regression", "y", weight="c")
    assert split_rows(table_of([1, 0, 2]), weighted, 0, 0).train.tolist() == [0, 2]


@pytest.mark.parametrize(("weight", "mention"), [(None, "row 2 is empty"), (-1, "row 2 is -1")])
def test_a_bad_weight_is_named(weight, mention):
    with pytest.raises(BadInput, match=mention):
        split_rows(table_of([1, weight, 2]), Selection("regression", "y", weight="c"), 0, 0)


@pytest.mark.parametrize(
    ("values", "rule", "mention"),
    [
        ([1] * 9, {"group": "c"}, "no row is held out"),
        ([1] * 9, {"time": "c"}, "no row is held out"),
        ([1] * 9, {"key": "c"}, "so few different values"),
        ([1, 2, 3] * 3, {"time": "c", "folds": 3}, "need 4 different values, and it has 3"),
        ([None] * 9, {"time": "c"}, "No row has a value"),
        ([1, 2], {"folds": 3}, "Only 2 rows"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(values, rule, mention):
    with pytest.raises(BadInput, match=mention):
        splits_of(values, **rule)


@pytest.mark.parametrize(
    ("validation", "mention"),
    [
        ({"share": 0.2, "folds": 3}, "not both"),
        ({"group": "a", "key": "b"}, "at most one"),
        ({"fold": 3}, "Unknown field 'fold'"),
        ({"folds": 1}, "validation.folds"),
        ([0.2], "Give a share"),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(validation, mention):
    with pytest.raises(BadInput, match=mention):
        checked(JobRequest, {"algorithm": "lasso", "validation": validation})
