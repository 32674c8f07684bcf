"""`store.json`, which holds the format of the stored files and the id that they share with Redis.

To the wrong Redis every file looks like an orphan, and a backup of it looks empty. So the janitor
and backups first check that both ids agree. Commands check the format before they load the rest
of the store, which is why this module imports little.
"""

import json
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING

from fityard.errors import CannotStart, Conflict
from fityard.schemas.versions import FORMATS, require_readable
from fityard.store.files.artifacts import Artifacts
from fityard.store.files.local import LocalArtifacts
from fityard.store.files.owners import owned_artifacts
from fityard.store.redis import keys

if TYPE_CHECKING:
    from fityard.store.store import Store

IDENTITY_KEY = "store.json"


def require_known_format(data_dir: Path) -> None:
    """Refuse the data folder of a newer release, before anything is started on it or written."""
    root = data_dir.expanduser().resolve()
    try:
        _stored_id(LocalArtifacts(root))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        pass  # the folder is new, or its first use will say what is wrong with it
    except Conflict as error:
        raise CannotStart(f"{root}: {error}") from None
    except (ValueError, KeyError, TypeError):
        raise CannotStart(
            f"{root / IDENTITY_KEY} is damaged. Delete it, and it is written anew."
        ) from None


def paired(store: "Store") -> bool:
    """Tell whether the files and Redis belong together.

    The files take Redis's id if there are none yet, or if they have no id and Redis has the record
    of at least one of them.
    """
    if not store.redis.exists(keys.STORE_ID):  # asked first, since a full Redis refuses any SET
        store.redis.set(keys.STORE_ID, token_hex(8), nx=True)
    redis_id, files_id = _id_of_redis(store), id_of_files(store)
    if redis_id is None:  # Redis was emptied just now
        return False
    if files_id == redis_id:
        return True
    files = owned_artifacts(store.folder.artifacts)
    known = (store.redis.exists(keys.record(file.kind, file.owner)) for file in files)
    if files and (files_id is not None or not any(known)):
        return False
    with store.folder.staging() as staged:
        fresh = staged.path / IDENTITY_KEY
        fresh.write_text(json.dumps({"format": FORMATS["store"], "id": redis_id}))
        store.folder.artifacts.put(IDENTITY_KEY, fresh)
    return True


def api_uses_another_folder(store: "Store") -> bool | None:
    """Tell whether the API keeps its files elsewhere, or return None until a dataset shows it."""
    redis_id = _id_of_redis(store)
    if redis_id and redis_id == id_of_files(store):
        return False
    newest = store.redis.zrange(keys.index("dataset"), -20, -1)
    if not (redis_id and newest):
        return None
    return not any(store.datasets.files.exist(name.decode()) for name in newest)


def wrong_redis_message(store: "Store") -> str:
    """Say what to do when the files and Redis are not `paired`."""
    return (
        f"The files in {store.folder.place} belong to another Redis. Check FITYARD_REDIS_URL. If "
        "that Redis is lost for good, delete store.json there; its files will then be swept."
    )


def _id_of_redis(store: "Store") -> str | None:
    identity = store.redis.get(keys.STORE_ID)
    return identity.decode() if identity else None


def id_of_files(store: "Store") -> str | None:
    """Return the id in `store.json`, if there is one. Raise Conflict if its format is newer."""
    try:
        return _stored_id(store.folder.artifacts)
    except FileNotFoundError:
        return None


def _stored_id(artifacts: Artifacts) -> str:
    with artifacts.reader(IDENTITY_KEY) as file:
        identity = json.load(file)
    require_readable(identity["format"], "store")
    return str(identity["id"])
