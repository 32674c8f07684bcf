"""An alias's history, as it is stored in the alias's own record, and where a rollback leads."""

from collections.abc import Sequence

from pydantic import BaseModel, TypeAdapter

from fityard.evaluation.promotion import Standing
from fityard.schemas.aliases import AliasMove

KEPT_MOVES = 100
RETAINED_MODELS = 10  # of each alias, which retention spares


class StoredMove(BaseModel):
    """A move as users see it, with what the service needs to judge later ones."""

    move: AliasMove
    standing: Standing
    key: str | None = None  # a digest of the Idempotency-Key of a rollback


MOVES = TypeAdapter(list[StoredMove])


def standing_moves(history: Sequence[StoredMove]) -> list[StoredMove]:
    """Return the moves that no rollback has undone. Both lists have the newest first.

    The first one set the present model, and a rollback goes to the second.
    """
    standing, undone = [], 0
    for stored in history:
        if stored.move.kind == "rollback":
            undone += 1
        elif undone:
            undone -= 1
        else:
            standing.append(stored)
    return standing


def with_move(history: Sequence[StoredMove], latest: StoredMove) -> list[StoredMove]:
    """Add a move, and forget the oldest ones."""
    return [latest, *history][:KEPT_MOVES]


def recent_models(history: Sequence[StoredMove]) -> list[str]:
    """Return the latest different models that the alias has named."""
    return list(dict.fromkeys(stored.move.model for stored in history))[:RETAINED_MODELS]
