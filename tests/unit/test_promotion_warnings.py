"""Which moves of an alias are warned of, and how rollbacks walk through its history."""

from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle
from sklearn.linear_model import LinearRegression

from fityard.evaluation.promotion import Standing, promotion_warnings
from fityard.schemas.gates import Check
from fityard.schemas.splits import TrainingRows
from fityard.store.alias_history import KEPT_MOVES, recent_models, standing_moves
from fityard.store.aliases import AliasRecord

NUMBERS = count()
WORSE, DECLINING = "promoted_worse_model", "alias_declining"


def model(rows=1000, dataset="ds_1", target="y", seed=0, against=None, **metrics):
    """`against` is the R² that its gate measured for the model before."""
    checks = []
    if against is not None:
        fields = {"rule": "no_worse_than", "bound": 0, "passed": True, "detail": ""}
        checks = [Check(metric="val_r2", value=metrics["val_r2"], baseline_value=against, **fields)]
    return Standing(
        model=f"mdl_{next(NUMBERS)}",
        metrics=metrics,
        training=TrainingRows(dataset=dataset, target=target, seed=seed),
        held_out_rows=rows,
        checks=checks,
    )


def codes(new, *earlier):
    return [warning.code for warning in promotion_warnings("prod", new, earlier)]


def test_a_drop_counts_sooner_on_the_same_rows():
    old = model(val_r2=0.83, val_mae=1.0)
    assert codes(model(val_r2=0.81, val_mae=1.06), old) == [WORSE]
    assert codes(model(val_r2=0.81, val_mae=1.06, dataset="ds_2"), old) == []
    assert codes(model(val_r2=0.6, val_mae=1.5, dataset="ds_2"), old) == [WORSE]
    assert codes(model(val_r2=0.6, val_mae=1.02, dataset="ds_2"), old) == []  # an outlier
    assert codes(model(val_r2=0.6, val_mae=1.2, val_mse=2.3, dataset="ds_2"), old) == [WORSE]
    assert codes(model(val_r2=0.6, val_mae=1.2, val_mse=9.0, dataset="ds_2"), old) == []  # a few
    for harmless in (0.83, 0.826, 0.95):
        assert codes(model(val_r2=harmless), old) == []
    assert codes(model(val_r2=0.9999), model(val_r2=1.0)) == []


def test_the_gates_comparison_overrules_the_stored_metrics():
    old = model(val_r2=0.9, val_mae=1.0)
    assert codes(model(val_r2=0.5, val_mae=3.0, dataset="ds_2", against=0.45), old) == []
    assert codes(model(val_r2=0.92, val_mae=0.9, dataset="ds_2", against=0.95), old) == [WORSE]


def test_a_rare_class_is_watched_beside_accuracy():
    def churn(accuracy, f1, baseline_f1=0.0, positive="churned"):
        scores = {"val_accuracy": accuracy, "val_f1": f1, "baseline_f1": baseline_f1}
        return model(baseline_accuracy=0.955, **scores).model_copy(update={"positive": positive})

    assert codes(churn(0.955, 0.03), churn(0.957, 0.5)) == [WORSE]
    assert codes(churn(0.9, 0.5), churn(0.955, 0.03)) == []
    for other in ("stayed", None):  # a model of release 0.2 names no positive class
        assert codes(churn(0.955, 0.5), churn(0.955, 0.978, 0.977, other)) == []
    assert codes(churn(0.955, 0.03), churn(0.957, 0.5, positive=None)) == [WORSE]


def test_steps_too_small_to_notice_add_up_to_a_decline():
    earlier, seen = [model(val_r2=0.83)], []
    for night in range(1, 9):
        value = 0.83 - 0.005 * night
        new = model(val_r2=value, dataset=f"ds_night{night}", against=value + 0.005)
        seen.append(promotion_warnings("prod", new, earlier))
        earlier.insert(0, new)
    assert seen[0] == seen[1] == []
    (warning,) = seen[-1]
    assert warning.code == DECLINING
    assert f"8 moves, since {earlier[-1].model}: val_r2 is 0.79 against 0.83" in warning.detail
    assert codes(model(val_r2=0.79, dataset="ds_last", against=0.79), *earlier) == []


def test_another_target_is_named_and_not_compared():
    old, other = model(val_r2=0.9), "promoted_other_target"
    assert codes(model(val_r2=0.1, target="z"), old) == [other]
    assert codes(model(val_accuracy=0.9), old) == [other]
    assert codes(model(val_r2=0.9, target="Y"), old) == []
    assert codes(old, model(val_r2=0.9, target=None, seed=None)) == []  # it was not recorded
    assert codes(model(val_r2=0.2, target="z"), model(val_r2=0.201, target="z"), old) == []


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("held_out", [60, 1000])
def test_a_nightly_job_on_sound_data_is_left_in_peace(held_out, gated):
    """Each night has new held-out rows with heavy tails, and a tenth of new training rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40 * held_out, 5))
    y = X.sum(axis=1) + rng.standard_t(4, size=len(X))
    earlier, before = [], None
    for night in range(60):
        start = night * held_out // 2
        train, held = np.split(np.arange(start, start + 6 * held_out), [5 * held_out])
        fitted = LinearRegression().fit(X[train], y[train])
        new = model(
            held_out,
            f"ds_{night}",
            val_r2=fitted.score(X[held], y[held]),
            val_mae=oracle.mean_absolute_error(y[held], fitted.predict(X[held])),
            against=before.score(X[held], y[held]) if gated and before else None,
        )
        assert codes(new, *earlier) == [], night
        earlier, before = [new, *earlier], fitted


@given(st.lists(st.booleans(), max_size=30))
def test_rollbacks_pop_what_moves_push(forward):
    record, stack = AliasRecord("prod", None, []), []
    for goes_forward in forward:
        if goes_forward:
            stack.append(model())
            record = record.moved("set", stack[-1], "write", "admin")
        elif len(stack) > 1:
            stack.pop()
            record = record.moved(
                "rollback", standing_moves(record.history)[1].standing, "write", "admin"
            )
        assert [stored.standing for stored in standing_moves(record.history)] == stack[::-1]
        assert record.model == (stack[-1].model if stack else None)


def test_the_history_and_the_retained_models_are_bounded():
    record, models = AliasRecord("prod", None, []), [model() for _ in range(KEPT_MOVES + 5)]
    for new in models:
        record = record.moved("set", new, "write", "admin")
    assert [stored.move.number for stored in record.history] == list(range(KEPT_MOVES + 5, 5, -1))
    assert recent_models(record.history) == [new.model for new in models[:-11:-1]]
