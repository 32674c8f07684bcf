"""The input columns of a stored model, from its encoder and its profile."""

import numpy as np

from fityard.algorithms.archive import Trained
from fityard.data.dates import iso_text
from fityard.evaluation.profiles import input_columns, read_profile
from fityard.features.ids import IdEncoder
from fityard.features.table_columns import NO_LEVEL, Category, Column, Number
from fityard.features.texts import TextEncoder
from fityard.schemas.inputs import ModelInput

MOST_FEATURES = 1000  # of a matrix. A wider one is sent as sparse rows, and not from a form


def inputs_of(trained: Trained) -> list[ModelInput] | None:
    """Describe the columns of a JSON row, in the order in which a list gives them.

    A matrix with a vocabulary takes one text. A wider matrix than MOST_FEATURES gives None, and so
    does a model that reads no columns.
    """
    encoder = trained.encoder
    if isinstance(encoder, TextEncoder):
        return [ModelInput(name=name, type="text") for name in encoder.columns]
    if isinstance(encoder, IdEncoder):
        if encoder.words:
            return [ModelInput(name="text", type="text")]
        if not 0 < encoder.width <= MOST_FEATURES:
            return None
    means = np.zeros(encoder.width)
    if trained.profile is not None:
        average = read_profile(trained.profile, encoder).average
        means[average.features] = average.means
    if isinstance(encoder, IdEncoder):
        return [
            ModelInput(name=encoder.name(feature), type="number", typical=mean or None)
            for feature, mean in enumerate(means.tolist())
        ]
    typical, first = {}, 0
    for column in encoder.columns:
        if isinstance(column, Category) and trained.profile is not None:
            shares = means[first : first + len(column.levels)]
            if column.omitted and shares.sum() < 0.5:
                typical[column.name] = column.omitted[0]
            elif shares.any():
                typical[column.name] = column.levels[shares.argmax()]
        first += column.width
    return [_input(column, typical.get(name)) for name, column in input_columns(encoder).items()]


def _input(column: Column, commonest: str | None) -> ModelInput:
    found = ModelInput(name=column.name, type=column.type, missing_share=column.missing_share)
    if isinstance(column, Category):
        found.levels = [] if column.known == [NO_LEVEL] else sorted(column.known)
        found.other_levels = None if column.may_have_omitted else column.pooled
        found.typical = commonest
    elif isinstance(column, Number) and not column.unused and column.part is None:
        if column.type == "number":
            found.range, found.typical = column.range, column.fill
        else:
            found.range = None if column.range is None else list(map(iso_text, column.range))
            found.typical = iso_text(float(np.floor(column.fill)))
    return found
