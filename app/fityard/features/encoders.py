"""The two kinds of encoder, and how a stored one comes back."""

from collections.abc import Mapping
from typing import Any

from fityard.data.arrays import Array
from fityard.features.ids import IdEncoder
from fityard.features.tables import TableEncoder

Encoder = IdEncoder | TableEncoder


def restore_encoder(description: dict[str, Any], arrays: Mapping[str, Array]) -> Encoder:
    kind = TableEncoder if description["kind"] == "table" else IdEncoder
    return kind.restore(description, arrays)
