"""A trained Lasso of any family, and its summary."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, cast

import numpy as np
from pydantic import BaseModel, Field

from fityard.algorithms import families, regression
from fityard.algorithms.classification import class_scores
from fityard.algorithms.coefficients import largest
from fityard.algorithms.decision import ClassifierSummary, Decision
from fityard.algorithms.linear import (
    SHOWN_COEFFICIENTS,
    Coefficient,
    LinearRegressor,
    feature_names,
    linear_values,
)
from fityard.algorithms.outputs import Outputs
from fityard.algorithms.regression import Sample
from fityard.data.arrays import Array
from fityard.data.matrix import Encoded
from fityard.features.examples import NOTHING, Examples, TrainingSet
from fityard.features.origin import Growth
from fityard.schemas.base import Metrics
from fityard.schemas.models import Label

SHOWN_LINES, SHOWN_ALPHAS = 20, 200


class PathArrays(NamedTuple):
    """The fits along a path of penalties, under the names that the export gives them."""

    alphas: Array  # (alphas,), falling
    coef_path: Array  # (alphas, *coef.shape)
    cv_mse: Array | None  # (alphas,), of a cross-validated gaussian
    cv_deviance: Array | None = None  # the same, of another family
    intercept_path: Array | None = None  # (alphas, *intercept.shape), of another family


class PathLine(BaseModel):
    """One feature's effect at each of the path's `alphas`."""

    feature: str
    label: Label | None = Field(None, description="The class, in a multinomial model.")
    effects: list[float] = Field(description="The coefficient times the feature's deviation.")


class PathSummary(BaseModel):
    """How the fit changes as the penalty falls. Each list has a value for each of `alphas`."""

    alphas: list[float]
    nonzeros: list[int]
    cv_mse: list[float] | None
    cv_deviance: list[float] | None = None
    lines: list[PathLine] = Field(description="The features whose effect grows largest.")


class ClassCoefficient(Coefficient):
    """The coefficient of one feature for one class of a multinomial model."""

    label: Label


class LassoSummary(ClassifierSummary):
    """A Lasso model: its coefficients, its penalty, and the path if one was fitted."""

    kind: Literal["lasso"] = "lasso"
    family: str = "gaussian"
    offset: str | None = None
    classes: list[Label] | None = Field(None, description="A binomial model scores the second.")
    intercept: float | list[float] = Field(description="A multinomial has one for each class.")
    features: int
    nonzeros: int
    coefficients: list[ClassCoefficient | Coefficient] = Field(
        description="Largest effect first; at most 200."
    )
    sample: Sample | None = Field(None, description="Null for classes.")
    alpha: float
    path: PathSummary | None


@dataclass(frozen=True)
class LassoModel(LinearRegressor):
    """A linear model with its penalty, and the path from which that was chosen, if any.

    With an `offset`, encoded rows have that column after their features.
    """

    reads_blocks = True

    alpha: float = 0.0
    path: PathArrays | None = None
    family: str = "gaussian"
    offset: str | None = None

    def arrays(self) -> dict[str, Array]:
        path = self.path._asdict() if self.path else {}
        own = {name: array for name, array in path.items() if array is not None}
        return super().arrays() | {"alpha": np.array(self.alpha)} | own

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], params: dict[str, Any]) -> Self:
        path = None
        if "alphas" in arrays:
            others = map(arrays.get, PathArrays._fields[2:])
            path = PathArrays(arrays["alphas"], arrays["coef_path"], *others)
        family, offset = params.get("family", "gaussian"), params.get("offset")
        names, spread = arrays["feature_names"], arrays["feature_std"]
        rest = names, spread, float(arrays["alpha"]), path, family, offset
        if "classes" not in arrays:
            return cls(arrays["coef"], float(arrays["intercept"]), *rest)
        deciding = arrays["classes"], Decision.restore(arrays)
        return cast(Self, LassoClassifier(arrays["coef"], arrays["intercept"], *rest, *deciding))

    def grown(self, growth: Growth) -> Self:
        if self.offset is None:
            features = slice(None)
        else:
            features, growth = slice(-1), replace(growth, feature_places=growth.feature_places[:-1])
        coef, spread = (growth.by_feature(v.T)[features].T for v in (self.coef, self.spread))
        names = feature_names(growth.encoder)[features]
        return replace(self, coef=coef, spread=spread, names=names, path=None)

    def _predictor(self, X: Encoded, rows: Array) -> Array:
        """Return the linear predictor, as (len(rows),) or (len(rows), classes)."""
        coef = self.coef if self.offset is None else np.append(self.coef, 1.0)
        return linear_values(X, rows, coef.T, self.intercept)

    def _values(self, X: Encoded, rows: Array) -> Array:
        return families.mean_of(self.family, self._predictor(X, rows))

    def evaluate(self, examples: Examples) -> Metrics:
        predictor = self._predictor(examples.X, examples.rows)
        return families.regression_metrics(self.family, predictor, examples)

    def baseline(self, data: TrainingSet) -> Metrics:
        return families.regression_baseline(self.family, data)

    def summary(self, data: TrainingSet) -> LassoSummary:
        return LassoSummary(**self._penalty_summary(), **self.linear_summary(data))

    def _penalty_summary(self) -> dict[str, Any]:
        path = self._path_summary(self.path) if self.path else None
        return {"family": self.family, "offset": self.offset, "alpha": self.alpha, "path": path}

    def _named(self, place: int) -> dict[str, Any]:
        """Say what one of the flattened coefficients belongs to."""
        return {"feature": self.names[place]}

    def _path_summary(self, path: PathArrays) -> PathSummary:
        """Thin the path to SHOWN_ALPHAS even steps and the chosen alpha, for a chart."""
        spaced = np.linspace(0, len(path.alphas) - 1, SHOWN_ALPHAS).round().astype(int)
        shown = np.union1d(spaced, np.flatnonzero(path.alphas == self.alpha))
        coefs = path.coef_path[shown]
        effects = (coefs * self.spread).reshape(len(shown), -1)
        return PathSummary(
            alphas=path.alphas[shown].tolist(),
            nonzeros=np.count_nonzero(coefs.reshape(len(shown), -1), axis=1).tolist(),
            cv_mse=None if path.cv_mse is None else path.cv_mse[shown].tolist(),
            cv_deviance=None if path.cv_deviance is None else path.cv_deviance[shown].tolist(),
            lines=[
                PathLine(**self._named(j), effects=effects[:, j].tolist())
                for j in largest(np.abs(effects).max(axis=0), SHOWN_LINES)
            ],
        )


@dataclass(frozen=True)
class LassoClassifier(LassoModel):
    """A binomial model scores `classes[1]`. A multinomial has a row of `coef` for each class."""

    intercept: Any  # a number, or (classes,)
    classes: Array = field(default_factory=lambda: NOTHING)
    decision: Decision = field(default_factory=Decision)

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"classes": self.classes} | self.decision.arrays()

    def grown(self, growth: Growth) -> Self:
        model = super().grown(growth)
        model = replace(model, classes=growth.classes, decision=self.decision.grown(growth))
        if self.family == "binomial":
            return model
        intercept = growth.by_class(self.intercept, self.intercept.min())
        return replace(model, coef=growth.by_class(model.coef.T, 0.0).T, intercept=intercept)

    def scores(self, X: Encoded, rows: Array) -> Array:
        """Return (len(rows), classes). For two classes, those are ∓ the log odds."""
        return class_scores(self._predictor(X, rows).reshape(len(rows), np.size(self.intercept)))

    def outputs(self) -> int:
        return 2 * len(self.classes)

    def predict_arrays(self, X: Encoded) -> Outputs:
        scores = self.scores(X, np.arange(len(X)))
        regression.require_finite(scores, "score")
        return self.decision.outputs(scores, self.classes)

    def evaluate(self, examples: Examples) -> Metrics:
        return self.decision.metrics(self.scores(examples.X, examples.rows), examples)

    def baseline(self, data: TrainingSet) -> Metrics:
        return self.decision.baseline(data)

    def _named(self, place: int) -> dict[str, Any]:
        if self.family == "binomial":
            return super()._named(place)
        number, column = divmod(place, len(self.names))
        return {"feature": self.names[column], "label": self.classes.tolist()[number]}

    def summary(self, data: TrainingSet) -> LassoSummary:
        effects = (self.coef * self.spread).ravel()
        kind = Coefficient if self.family == "binomial" else ClassCoefficient
        return LassoSummary(
            classes=self.classes.tolist(),
            intercept=np.asarray(self.intercept).tolist(),
            features=len(self.names),
            nonzeros=int(np.count_nonzero(self.coef)),
            coefficients=[
                kind(**self._named(j), coefficient=self.coef.flat[j], effect=effects[j])
                for j in largest(effects, SHOWN_COEFFICIENTS)
            ],
            **self._penalty_summary(),
            **self.decision.summary(data, lambda held: self.scores(held.X, held.rows)),
        )
