"""What a warm start takes over from an earlier model, and where that lies in the new one.

Features and classes are only ever added. So each of the earlier model's has a place in the new
model, and they keep their order.
"""

from dataclasses import dataclass

import numpy as np

from fityard.data.arrays import Array
from fityard.errors import BadInput, quoted
from fityard.features.classes import MAX_CLASSES, label_words
from fityard.features.encoders import Encoder
from fityard.features.levels import UNSEEN, LevelFinder, Matching
from fityard.schemas.base import Notice

SHOWN = 3


@dataclass(frozen=True)
class Origin:
    """The encoding of the model that a job starts from."""

    encoder: Encoder
    classes: Array  # its sorted labels; empty unless it is a classifier
    most_features: int | None = None  # the encoder stays as it is if it would outgrow this

    def classes_with(self, labels: Array, matching: Matching) -> Array:
        """Return the sorted classes, with those of a dataset's `labels` that are none of them."""
        classes = self.classes
        # Beside a third class, true no longer stands for y, so one addition may call for another.
        while len(new := labels[_unseen(labels, classes, matching)]):
            if classes.dtype.kind in "OU":
                classes = np.array(sorted([*classes.tolist(), *label_words(new)]), object)
            elif classes.dtype.kind != "b" and new.dtype.kind in "iuf":
                classes = np.union1d(classes, new)
            else:
                raise BadInput(
                    "labels_differ",
                    f"init: The model has the labels {self.classes[:10].tolist()}, and "
                    f"{quoted(label_words(new)[0])} is of another kind. Write the classes as "
                    "before, or train without `init`.",
                )
        if len(classes) > MAX_CLASSES:
            raise BadInput(
                "too_many_classes",
                f"init: The model and the dataset have {len(classes)} classes between them, and a "
                f"classifier takes at most {MAX_CLASSES}. Merge classes, or train without `init`.",
            )
        return classes

    def class_places(self, classes: Array) -> Array:
        """Return the position of each of its classes among those that `classes_with` gave."""
        places = {label: place for place, label in enumerate(classes.tolist())}
        return np.array([places[label] for label in self.classes.tolist()], np.intp)


def _unseen(labels: Array, classes: Array, matching: Matching) -> Array:
    """Mark the labels that `targets.class_numbers` would not find among the classes."""
    from_number = labels.dtype.kind in "iuf"
    if from_number and classes.dtype.kind in "iuf":
        return ~np.isin(labels, classes)
    finder = LevelFinder(label_words(classes), matching)
    return np.equal(finder.find_all(label_words(labels), from_number), UNSEEN)


@dataclass(frozen=True)
class Growth:
    """A job's features and classes, and the places that an earlier model's have among them."""

    encoder: Encoder
    feature_places: Array  # (earlier features,)
    classes: Array
    class_places: Array  # (earlier classes,)

    def by_feature(self, earlier: Array) -> Array:
        """Turn (earlier features, ...) values into (features, ...), with zeros for the new ones."""
        grown = np.zeros((self.encoder.width, *earlier.shape[1:]), earlier.dtype)
        grown[self.feature_places] = earlier
        return grown

    def by_class(self, earlier: Array, new: Array | float) -> Array:
        """Turn (..., earlier classes) values into (..., classes), with `new` for the others."""
        grown = np.full((*earlier.shape[:-1], len(self.classes)), new, earlier.dtype)
        grown[..., self.class_places] = earlier
        return grown

    def class_warnings(self, totals: Array) -> list[Notice]:
        """Tell of new classes, and of earlier ones whose total among the training rows is 0."""
        warnings = []
        if len(new := np.delete(self.classes, self.class_places)):
            detail = (
                f"init: The model gains classes: {_listed(new)}. If they are old ones under other "
                "labels, write them as before."
            )
            warnings.append(Notice(code="new_classes", detail=detail))
        if len(absent := self.classes[self.class_places[totals[self.class_places] == 0]]):
            detail = (
                f"init: The training rows lack classes: {_listed(absent)}. The model keeps them, "
                "but each epoch makes it predict them less. Add rows of them, or lower epochs."
            )
            warnings.append(Notice(code="absent_classes", detail=detail))
        return warnings


def _listed(classes: Array) -> str:
    return f"{len(classes)}, such as {', '.join(map(quoted, label_words(classes[:SHOWN])))}"
