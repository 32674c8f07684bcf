"""The kinds of encoder, and how a stored one comes back."""

from collections.abc import Mapping
from typing import Any

from fityard.data.arrays import Array
from fityard.features.ids import IdEncoder
from fityard.features.tables import TableEncoder
from fityard.features.texts import TextEncoder

Encoder = IdEncoder | TableEncoder | TextEncoder
KINDS: dict[str, type[Encoder]] = {"ids": IdEncoder, "table": TableEncoder, "text": TextEncoder}


def restore_encoder(description: dict[str, Any], arrays: Mapping[str, Array]) -> Encoder:
    return KINDS[description["kind"]].restore(description, arrays)
