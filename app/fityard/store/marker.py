"""The data folder's own format and id. `serve` reads them without loading the store."""

import json
from contextlib import suppress
from pathlib import Path

from fityard.errors import CannotStart, Conflict
from fityard.schemas.versions import require_readable

MARKER = "store.json"


def require_known_format(root: Path) -> None:
    """Called before anything is started on the folder, or written to it."""
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        try:
            require_readable(json.loads((root / MARKER).read_text())["format"], "store")
        except Conflict as error:
            raise CannotStart(f"{root}: {error}") from None
        except (ValueError, KeyError, TypeError):
            raise CannotStart(
                f"{root / MARKER} is damaged. Delete it, and it is written anew."
            ) from None
