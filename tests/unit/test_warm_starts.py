"""Going on from a model: what grows, what stays, and that nothing learnt is lost."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fityard.algorithms import grown_weights, ipm_pa
from fityard.data.pairs import HASHED_SLOTS, pair_slots
from fityard.errors import BadInput
from fityard.features import grown_encoders
from fityard.features.selection import Selection
from tests.support.samples import classes, libsvm_text, npz
from tests.support.tables import read
from tests.support.warm_starts import Runs, answers

OF_CLASSES, OF_NUMBERS = Selection("classification", "label"), Selection("regression", "amount")
MLP = {"hidden": [8], "epochs": 2, "batch_size": 16, "learning_rate": 0.01}
KINDS = {
    "ipm_pa": Runs("ipm_pa", OF_CLASSES, standardize=True, epochs=2),
    "pairs on shards": Runs("ipm_pa", OF_CLASSES, standardize=True, degree=2, shards=2, epochs=2),
    "mlp": Runs("mlp", OF_CLASSES, task="classification", **MLP),
    "mlp for numbers": Runs("mlp", OF_NUMBERS, task="regression", **MLP),
    "linear mlp": Runs("mlp", OF_NUMBERS, task="regression", **MLP | {"hidden": []}),
}


def table(seed, towns="abc", words="pqr", labels="km", spread=1.0, rows=60):
    """Rows with a number, a category and a text. The label and the amount follow the town."""
    random, lines = np.random.default_rng(seed), ["size,town,note,label,amount"]
    for row in range(rows):
        size, town = 500 + spread * random.normal(), towns[row % len(towns)]
        note = " ".join(random.choice(list(words), 3))
        lines.append(f"{size},{town},{note},{labels[row % len(labels)]},{ord(town) + size}")
    return read("\n".join(lines), format="csv", types="note:text,town:category")


def csv(text, **options):
    return read(text.replace(" ", "\n"), format="csv", header=True, **options)


def warnings_of(data):
    return {warning.code: warning.detail for warning in data.warnings}


def some_of(letters, least=1):
    return st.lists(st.sampled_from(letters), min_size=least, unique=True).map("".join)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=12)
@given(
    towns=st.tuples(some_of("abcde"), some_of("abcde")),
    words=st.tuples(some_of("pqrs"), some_of("pqrs")),
    labels=st.tuples(some_of("jklm", 2), some_of("jklm")),
    spread=st.sampled_from([0.0, 1e-3, 30.0]),
    of_0_2=st.booleans(),
)
def test_before_its_first_step_a_warm_start_answers_as_its_init(
    kind, towns, words, labels, spread, of_0_2
):
    runs = KINDS[kind]
    init = runs.train(table(0, towns[0], words[0], labels[0]))
    if of_0_2 and init.algorithm == "mlp":
        init = replace(init, model=replace(init.model, input_scaling=None, target_scaling=None))
    data = runs.data(table(1, towns[1], words[1], labels[1], spread), init)
    anything = table(2, "abcdef", "pqrst")
    before = answers(init.encoder, init.model, anything)
    after = answers(data.encoder, runs.solver(data, init).model(), anything)
    if before.classes is None:  # a network trains in float32
        return np.testing.assert_allclose(after.predictions, before.predictions, rtol=1e-5)
    assert after.classes == sorted({*labels[0], *labels[1]})
    scores = np.array(after.scores)[:, data.growth.class_places]
    if init.algorithm == "mlp":
        assert scores.sum(axis=1).min() > 0.98
        scores /= scores.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(scores, before.scores, rtol=1e-4, atol=1e-4)
    assert after.predictions == before.predictions
    return None


@pytest.mark.parametrize("kind", ["ipm_pa", "mlp"])
def test_a_model_that_gains_only_features_has_the_same_probabilities(kind):
    runs = KINDS[kind]
    init, anything = runs.train(table(0, "bcd")), table(2, "abcdef", "opqrs")
    data = runs.data(table(1, "ae", "os"), init)
    after = answers(data.encoder, init.model.grown(data.growth), anything)
    before = answers(init.encoder, init.model, anything)
    np.testing.assert_allclose(after.probabilities, before.probabilities)


def test_the_lasso_is_laid_out_for_new_levels():
    runs = Runs("lasso", OF_NUMBERS, alpha=0.01)
    init = runs.train(table(0, "bcd"))
    data, anything = runs.data(table(1, "ae", "os"), init), table(2, "abcdef", "opqrs")
    after = answers(data.encoder, init.model.grown(data.growth), anything)
    assert after.predictions == pytest.approx(
        answers(init.encoder, init.model, anything).predictions
    )


@pytest.mark.parametrize("kind", ["ipm_pa", "mlp"])
def test_new_levels_and_classes_are_learnt_and_absent_ones_are_kept(kind):
    runs = KINDS[kind]
    init = runs.train(table(0, "bcd", labels="klm"), epochs=30)
    tonight = table(1, "abc", "prs", labels="jkl")
    warnings = warnings_of(runs.data(tonight, init))
    assert "2, such as 'town=a', 'note:s'" in warnings["new_features"]
    assert "1, such as 'j'" in warnings["new_classes"]
    model = runs.train(tonight, init, epochs=30)
    assert model.encoder.columns[1].levels == list("abcd")
    assert answers(model.encoder, model.model, tonight).predictions == list("jkl") * 20
    if kind == "ipm_pa":
        before, after = init.model.weights[3], model.model.weights[4, 1:]
    else:
        before, after = init.model.layers[0][0][3], model.model.layers[0][0][4]
    np.testing.assert_allclose(after, before, rtol=1e-5)  # those of town=d


@pytest.mark.parametrize("kind", KINDS)
def test_numbers_keep_their_scale_and_widen_their_range(kind):
    runs = KINDS[kind]
    init = runs.train(table(0))
    model = runs.train(table(1, spread=9.0), init)
    before, after = init.encoder.columns[0], model.encoder.columns[0]
    assert replace(after, range=before.range) == before
    assert after.range[0] < 490 < before.range[0] < before.range[1] < 510 < after.range[1]
    for name in ("input_scaling", "target_scaling"):
        np.testing.assert_equal(model.model.arrays().get(name), init.model.arrays().get(name))


@pytest.mark.parametrize("kind", KINDS)
def test_threads_and_a_snapshot_change_nothing(kind):
    runs = KINDS[kind]
    init, tonight = runs.train(table(0)), table(1, "cde", labels="jk")
    whole = runs.train(tonight, init, threads=1)
    assert runs.train(tonight, init, threads=3).to_npz() == whole.to_npz()
    first, second = (runs.solver(runs.data(tonight, init), init) for _ in range(2))
    first.step()
    second.restore(first.state())
    second.step()
    for name, array in second.model().arrays().items():
        np.testing.assert_array_equal(array, whole.model.arrays()[name])


def test_the_average_does_not_forget_the_start_at_once():
    runs = KINDS["ipm_pa"]
    yesterday = table(0, "ab", labels="km")
    model = runs.train(table(1, "ab", labels="mk"), runs.train(yesterday, epochs=10), epochs=1)
    assert answers(model.encoder, model.model, yesterday).predictions == list("km") * 30


def test_a_column_that_was_empty_is_learnt_as_it_is_now():
    runs = Runs("ipm_pa", Selection("classification", "y"))
    init = runs.train(csv("x,late,y 1,,a 2,,b 3,,a"))
    tonight = csv("x,late,y 1,u,a 1,v,b 1,w,a 1,u,a")
    model = runs.train(tonight, init, epochs=50)
    assert [model.encoder.name(j) for j in range(4)] == ["x", "late=u", "late=v", "late=w"]
    assert answers(model.encoder, model.model, tonight).predictions == list("abaa")


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        ("yes no", "true false", ["no", "yes"]),
        ("Oak elm", "OAK ash", ["Oak", "ash", "elm"]),
        ("2 10", "10 3", [2, 3, 10]),
        ("2 10", "2.5 2.5", [2, 2.5, 10]),
        ("w x", "1 3", ["1", "3", "w", "x"]),
        ("y n", "true maybe", ["maybe", "n", "true", "y"]),
    ],
)
def test_classes_are_matched_as_in_a_validation_file(before, now, expected):
    runs = Runs("ipm_pa", Selection("classification", "y"))
    first, second = (csv("x,y 1,{} 2,{}".format(*labels.split())) for labels in (before, now))
    init = runs.train(first)
    data = runs.data(second, init)
    assert (data.classes.tolist(), data.train.y.min() >= 0) == (expected, True)
    assert data.classes[data.growth.class_places].tolist() == init.classes.tolist()


def test_a_word_cannot_join_classes_that_are_numbers():
    runs = Runs("ipm_pa", Selection("classification", "y"))
    with pytest.raises(BadInput, match="'oak' is of another kind"):
        runs.data(csv("x,y 1,oak 2,oak"), runs.train(csv("x,y 1,1 2,2")))


def test_the_commonest_new_levels_and_words_take_the_room_that_is_left(monkeypatch):
    monkeypatch.setattr(grown_encoders, "MAX_LEVELS", 4)
    monkeypatch.setattr(grown_encoders, "MAX_WORDS", 3)
    runs = KINDS["ipm_pa"]
    data = runs.data(table(1, "dee", "pst"), runs.train(table(0)))
    assert (data.encoder.columns[1].levels, data.encoder.columns[2].words) == ([*"abce"], [*"pqr"])
    assert "ignores 3 new" in warnings_of(data)["features_left_out"]


def test_hashed_pairs_freeze_the_features(monkeypatch):
    most = grown_weights.MOST_UNHASHED_FEATURES
    assert pair_slots(most, 2) < HASHED_SLOTS == pair_slots(most + 1, 2)
    runs = KINDS["pairs on shards"]
    init = runs.train(table(0))
    monkeypatch.setattr(ipm_pa, "MOST_UNHASHED_FEATURES", init.encoder.width + 1)
    data = runs.data(table(1, "de"), init)
    assert data.encoder.width == init.encoder.width
    assert "ignores 2 new" in warnings_of(data)["features_left_out"]


def test_feature_ids_are_joined_and_dense_columns_are_not():
    runs, (X, y) = Runs("ipm_pa", Selection("classification"), degree=2), classes(80, 6)
    init = runs.train(read(libsvm_text(X, y, first_id=4)))
    data = runs.data(read(libsvm_text(X, y, first_id=1)), init)
    assert data.encoder.feature_ids.tolist() == list(range(1, 10))
    anything = read(libsvm_text(*classes(20, 11)))
    after = answers(data.encoder, runs.solver(data, init).model(), anything)
    np.testing.assert_allclose(after.scores, answers(init.encoder, init.model, anything).scores)
    with pytest.raises(BadInput, match="Give 10 columns"):
        runs.data(read(npz(X=X, y=y)), init)


def test_another_number_of_targets_is_refused():
    runs, (X, _) = Runs("mlp", Selection("regression"), task="regression", **MLP), classes(40, 6)
    init = runs.train(read(npz(X=X, y=X[:, :2])))
    with pytest.raises(BadInput, match="has 2 targets, and y has 3"):
        runs.train(read(npz(X=X, y=X[:, :3])), init)
