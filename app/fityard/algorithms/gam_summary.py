"""What the summary of an additive model shows: its curves, levels and surfaces in their units."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from fityard.algorithms import regression
from fityard.algorithms.additive import ALONE, Axis
from fityard.algorithms.coefficients import largest
from fityard.algorithms.decision import ClassifierSummary
from fityard.algorithms.regression import Sample
from fityard.data.arrays import Array
from fityard.data.blocks import WORDS
from fityard.evaluation.side_splits import thinned
from fityard.features.encoders import Encoder
from fityard.features.examples import TrainingSet
from fityard.features.names import shortened
from fityard.features.table_columns import Category, DateLevels, Number
from fityard.features.tables import TableEncoder
from fityard.schemas.encodings import Part
from fityard.schemas.models import Label

if TYPE_CHECKING:
    from fityard.algorithms.gam_model import AdditiveModel

SPREAD_ROWS = 2000
SHOWN_LEVELS, SURFACE_POINTS, SHOWN_WORDS = 200, 16, 100
MOST_NUMBERS = 100_000
LONGEST_LEVEL = 100
DIGITS = 5  # of a term's largest effect
NO_VALUE, OTHER = "(missing)", "(other)"


class Points(BaseModel):
    """The values of one column at which a term's effects are given."""

    column: str
    part: Part | None = Field(None, description="Of a date.")
    type: Literal["number", "date", "level"]
    values: list[float] | list[str] = Field(description="Knots, ISO dates in UTC, or levels.")


class Term(Points):
    """What one column adds to the score. A curve is straight between its values."""

    label: Label | None = Field(None, description="The class, in a multinomial model.")
    spread: float = Field(description="The effect's standard deviation over training rows.")
    effects: list[float]
    missing: float | None = Field(None, description="A missing number's effect, if any trained.")
    trend: float | None = Field(None, description="The slope beyond the values, by unit or day.")


class Pair(BaseModel):
    """What two columns add to the score together, beyond their own terms."""

    x: Points
    y: Points
    label: Label | None = None
    spread: float
    effects: list[list[float]] = Field(description="A row for each of x's values.")


class Word(BaseModel):
    """What each occurrence of a word adds to the score."""

    feature: str
    label: Label | None = None
    coefficient: float


class GamSummary(ClassifierSummary):
    """An additive model. Effects add to the prediction, the log odds or the log of the count."""

    kind: Literal["gam"] = "gam"
    family: str
    offset: str | None = None
    classes: list[Label] | None = Field(None, description="A binomial model scores the second.")
    intercept: float | list[float] = Field(description="A multinomial has one for each class.")
    terms: list[Term] = Field(description="Largest spread first.")
    pairs: list[Pair] = Field(description="Largest spread first.")
    words: list[Word] = Field(description="The 100 largest.")
    left_out: int = Field(description="The smallest terms and pairs that only the export holds.")
    sample: Sample | None = Field(None, description="Null for classes.")


def summary_of(model: "AdditiveModel", data: TrainingSet) -> GamSummary:
    """Describe as many terms as fit MOST_NUMBERS, the largest first."""
    labels: list[Label | None] = [None]
    if model.family == "multinomial":
        labels = model.classes.tolist()
    spreads, numbers = _spreads(model, data), 0
    terms, pairs = [], []
    for place in np.argsort(-spreads, axis=None, kind="stable").tolist():
        if numbers > MOST_NUMBERS:
            break
        term, output = divmod(place, len(labels))
        (a, b), start = model.terms.members[term], model.terms.starts[term]
        heights = model.heights[output, start : model.terms.starts[term + 1]]
        heights = _rounded(heights).reshape(model.terms.shapes[term])
        own = {"label": labels[output], "spread": spreads.flat[place]}
        if b == ALONE:
            trend = model.trend_slope[output] if a == model.trend_axis else None
            fields = _term(model.terms.axes[a], heights[:, 0], data.encoder)
            terms.append(Term(**fields, **own, trend=trend))
            numbers += 2 * len(terms[-1].effects)
        else:
            (x, rows), (y, columns) = (_side(model.terms.axes[k], data.encoder) for k in (a, b))
            pairs.append(Pair(x=x, y=y, **own, effects=heights[np.ix_(rows, columns)].tolist()))
            numbers += len(rows) * len(columns)
    return GamSummary(
        family=model.family,
        offset=model.offset,
        intercept=model.intercept.tolist() if len(labels) > 1 else model.intercept.item(),
        terms=terms,
        pairs=pairs,
        words=_words(model, data, labels),
        left_out=spreads.size - len(terms) - len(pairs),
        **_of_rows(model, data),
    )


def _of_rows(model: "AdditiveModel", data: TrainingSet) -> dict[str, Any]:
    """Return the fields that show how well the model predicts."""
    if len(model.classes):
        shared = model.decision.summary(data, lambda held: model.scores(held.X, held.rows))
        return shared | {"classes": model.classes.tolist()}
    shown = regression.sampled(data)
    actual, predicted = shown.targets.tolist(), model.values(shown.X, shown.rows).tolist()
    return {"sample": Sample(held_out=bool(data.held_out), actual=actual, predicted=predicted)}


def _spreads(model: "AdditiveModel", data: TrainingSet) -> Array:
    """Return (terms, outputs): the standard deviation of each term over some training rows."""
    terms, outputs = model.terms, len(model.heights)
    X, rows = model.blocks_of(data.train.X, thinned(data.train.rows, SPREAD_ROWS))
    positions = terms.locate(X, rows, np.empty((len(terms.axes), len(rows))))
    unit = np.abs(model.heights).max(initial=0) or 1.0  # so that no square overflows
    heights, spreads = model.heights / unit, np.empty((len(terms.members), outputs))
    for term in range(len(spreads)):
        effects = np.zeros((outputs, len(rows)))
        terms.add(positions, heights, effects, term)
        spreads[term] = effects.std(axis=1) * unit
    return spreads


def _rounded(heights: Array) -> Array:
    size = np.abs(heights).max()
    if not 1e-100 < size < 1e100:
        return heights
    return heights.round(DIGITS - 1 - int(np.floor(np.log10(size))))


def _points(axis: Axis, encoder: Encoder) -> tuple[Points, bool]:
    """Name the slots of an axis in their order. Tell too whether training had missing numbers."""
    if not isinstance(encoder, TableEncoder):
        name = encoder.name(axis.column)
        return Points(column=name, type="number", values=axis.points.tolist()), False
    column = encoder.columns[axis.column]
    name, has_gaps = shortened(column.name), bool(column.missing_share)
    if isinstance(column, Number):
        if column.type != "date" or column.part:
            values = axis.points.tolist()
            return Points(column=name, part=column.part, type="number", values=values), has_gaps
        seconds = (axis.points * 86400).round().astype("datetime64[s]")
        dates = np.datetime_as_string(seconds, "s" if (axis.points % 1).any() else "D")
        return Points(column=name, type="date", values=dates.tolist()), has_gaps
    assert isinstance(column, Category | DateLevels)
    levels, last = [OTHER] * axis.size, NO_VALUE if has_gaps else None
    for level, slot in zip(column.levels, axis.points.astype(int).tolist(), strict=False):
        levels[slot] = shortened(level, LONGEST_LEVEL)
    if len(axis.points) >= axis.size:  # the rare levels share the last slot
        last = OTHER
    elif isinstance(column, Category) and column.omitted:
        last = shortened(column.omitted[0], LONGEST_LEVEL)
    part = column.part if isinstance(column, DateLevels) else None
    named = levels[:-1] if last is None else [*levels[:-1], last]
    return Points(column=name, part=part, type="level", values=named), False


def _term(axis: Axis, heights: Array, encoder: Encoder) -> dict[str, Any]:
    """Return the fields of a `Term`. Of very many levels it keeps those with the largest effect."""
    points, has_gaps = _points(axis, encoder)
    shown = np.arange(len(points.values))
    if not axis.is_curve and len(shown) > SHOWN_LEVELS:
        shown = np.sort(largest(heights[shown], SHOWN_LEVELS)).astype(np.intp)
    return _at(points, shown).model_dump() | {
        "effects": heights[shown].tolist(),
        "missing": heights[-1] if has_gaps else None,
    }


def _side(axis: Axis, encoder: Encoder) -> tuple[Points, Array]:
    """Return one side of a surface, thinned if it is a curve, and the slots that it shows."""
    points, _ = _points(axis, encoder)
    shown = np.arange(len(points.values))
    if axis.is_curve and len(shown) > SURFACE_POINTS:
        shown = np.linspace(0, shown[-1], SURFACE_POINTS).round().astype(np.intp)
    return _at(points, shown), shown


def _at(points: Points, shown: Array) -> Points:
    return points.model_copy(update={"values": [points.values[slot] for slot in shown.tolist()]})


def _words(model: "AdditiveModel", data: TrainingSet, labels: list[Label | None]) -> list[Word]:
    if not model.coef.size:
        return []
    spans = model.blocks_of(data.train.X, data.train.rows)[0].spans_of(WORDS)
    features = np.concatenate([np.arange(first, stop) for first, stop in spans])
    places = (divmod(place, len(features)) for place in largest(model.coef.ravel(), SHOWN_WORDS))
    return [
        Word(
            feature=data.encoder.name(features[k]),
            label=labels[row],
            coefficient=model.coef[row, k],
        )
        for row, k in places
    ]
