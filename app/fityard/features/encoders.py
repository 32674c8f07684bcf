"""The kinds of encoder, and restoring one from a stored model.

An encoder maps a dataset to a design matrix whose columns were fixed in training. Each has:

    width, name(column)    the number of features, and the name of each
    transform(dataset)     the (rows, width) matrix, dense or sparse
    dataset_of(rows)       a dataset of the rows in a JSON request
    describe(), arrays()   what a model stores of it: the export's `encoding`, and arrays
    restore(...)           the encoder, from those two
"""

from collections.abc import Mapping
from typing import Any

from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Encoded
from fityard.features.ids import IdEncoder
from fityard.features.tables import TableEncoder
from fityard.features.texts import TextEncoder

Encoder = IdEncoder | TableEncoder | TextEncoder
KINDS: dict[str, type[Encoder]] = {"ids": IdEncoder, "table": TableEncoder, "text": TextEncoder}


def encoded(encoder: Encoder, dataset: Dataset, in_blocks: bool) -> Encoded:
    """Encode a dataset. With `in_blocks`, a table's encoder gives `Blocks` and not a matrix."""
    if in_blocks and isinstance(encoder, TableEncoder):
        return encoder.blocks(dataset)
    return encoder.transform(dataset)


def restore_encoder(description: dict[str, Any], arrays: Mapping[str, Array]) -> Encoder:
    """Rebuild the encoder whose `describe` and `arrays` gave these."""
    return KINDS[description["kind"]].restore(description, arrays)
