"""Tables without a header, whose columns c1, c2, … are known only by their place."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from fityard.data.table import Table
from fityard.errors import BadInput
from fityard.schemas.base import Notice

UNNAMED = re.compile(r"c[1-9][0-9]{0,5}")
SHOWN_NAMES = 30


@dataclass(frozen=True)
class Positions:
    """How many columns a training file without a header had, and which were its targets."""

    width: int
    targets: list[str]

    @classmethod
    def of(cls, table: Table, targets: list[str]) -> Self | None:
        """Return the positions of a training table, or None if its columns have names."""
        if not all(map(UNNAMED.fullmatch, table.types)):
            return None
        return cls(max(map(_place, table.types)), targets)

    def require_in_place(self, table: Table, features: Collection[str]) -> None:
        """Refuse a table that may lack the target, if its features would then have moved."""
        if _unnamed_width(table) != self.width - len(self.targets) or not self._moves(features):
            return
        others = [f"c{k + 1}" for k in range(self.width) if f"c{k + 1}" not in self.targets]
        names = ",".join(others[:SHOWN_NAMES]) + (",…" if len(others) > SHOWN_NAMES else "")
        raise BadInput(
            "missing_column",
            f"The data has {len(others)} columns without names, but the training file had "
            f"{self.width}, with the target in {', '.join(self.targets[:10])}. If only the target "
            f"is lacking, read the file with the option names={names}, or give it a column of any "
            "values in that place.",
        )

    def warnings(self, table: Table, features: Collection[str]) -> list[Notice]:
        """Warn of a width that neither the training file, nor the lack of a target, explains."""
        width = _unnamed_width(table)
        if width in (None, self.width, self.width - len(self.targets), len(features)):
            return []
        detail = (
            f"The data has {width} columns without names, but the training file had {self.width}. "
            "They are counted from the left. If that is wrong, set the option `names`."
        )
        return [Notice(code="column_count", detail=detail)]

    def _moves(self, features: Collection[str]) -> bool:
        """Say whether leaving out the targets would move a feature to another place."""
        last_feature = max(map(_place, features))
        return any(_place(target) < last_feature for target in self.targets)


def _place(name: str) -> int:
    return int(name[1:])


def _unnamed_width(table: Table) -> int | None:
    unnamed = all(name == f"c{k + 1}" for k, name in enumerate(table.types))
    return len(table.types) if unnamed else None
