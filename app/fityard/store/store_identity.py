"""To the wrong Redis every file looks like an orphan. So the folder and its Redis share an id."""

import re
from pathlib import Path
from secrets import token_hex

from fityard.store.files.folder import DataFolder
from fityard.store.redis import keys
from fityard.store.store import Store

OWNERS: dict[str, keys.Kind] = {"datasets": "dataset", "models": "model", "snapshots": "job"}


def owned_files(folder: DataFolder) -> list[tuple[Path, keys.Kind, str]]:
    """Return each file or folder that a record should own, with that record's kind and id."""
    return [
        (path, kind, owner[0])
        for name, kind in OWNERS.items()
        for path in (folder.root / name).iterdir()
        if (owner := re.match(keys.ID, path.name))
    ]


def paired(store: Store) -> bool:
    """A folder is paired anew if it is empty, or has no id and Redis knows some of its files."""
    if not store.redis.exists(keys.STORE_ID):  # asked first, since a full Redis refuses any SET
        store.redis.set(keys.STORE_ID, token_hex(8), nx=True)
    theirs, ours = store.redis.get(keys.STORE_ID).decode(), store.folder.identity()
    if ours == theirs:
        return True
    files = owned_files(store.folder)
    known = (store.redis.exists(keys.record(kind, owner)) for _, kind, owner in files)
    if files and (ours is not None or not any(known)):
        return False
    store.folder.mark(theirs)
    return True


def is_elsewhere(store: Store) -> bool | None:
    """Tell whether the API keeps its files in another folder. None while there is no dataset."""
    theirs = store.redis.get(keys.STORE_ID)
    if theirs and theirs.decode() == store.folder.identity():
        return False
    newest = store.redis.zrange(keys.index("dataset"), -20, -1)
    if not (theirs and newest):
        return None
    return not any((store.folder.root / "datasets" / name.decode()).exists() for name in newest)


def mismatch(folder: DataFolder) -> str:
    return (
        f"The files in {folder.root} belong to another Redis. Check FITYARD_REDIS_URL. If that "
        "Redis is lost for good, delete store.json there; its files will then be swept."
    )
