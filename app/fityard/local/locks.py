"""One `serve` to a data folder, and no two Redis servers on its files."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from fityard.errors import CannotStart

EXIT_SECONDS = 60.0  # how long the children of a killed `serve` may take to end


class FolderInUse(CannotStart):
    """Another `fityard serve` holds the data folder."""

    pass


def _take(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(root: Path) -> Iterator[int]:
    """Hold the folder, and yield a descriptor for the children to inherit.

    They hold that second lock for as long as they live. So after a `serve` was killed, the next
    one waits until its Redis has closed the files, and its API the port.
    """
    with ExitStack() as files:
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            own, inherited = (
                files.enter_context((root / name).open("a"))
                for name in ("serve.lock", "children.lock")
            )
        except OSError as error:
            raise CannotStart(
                f"Cannot use {root}: {error.strerror}. Pass another --data-dir."
            ) from None
        if not _take(own):
            raise FolderInUse(
                f"Another `fityard serve` uses {root}. Stop it, or pass another --data-dir."
            )
        deadline = time.monotonic() + EXIT_SECONDS
        while not _take(inherited):
            if time.monotonic() > deadline:
                raise CannotStart(
                    f"Processes of an earlier `fityard serve` still use {root}. Stop those that "
                    f"`fuser {inherited.name}` lists."
                )
            time.sleep(0.05)
        yield inherited.fileno()
