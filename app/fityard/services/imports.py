"""Storing an export from outside as a model of this service."""

import json
from hashlib import sha256
from typing import IO

from fityard.algorithms.archive import packed
from fityard.schemas.access import ADMIN
from fityard.schemas.aliases import MODEL_PREFIX
from fityard.schemas.base import now
from fityard.schemas.models import UNKNOWN, ModelInfo
from fityard.services.export_reader import read_export
from fityard.store.models import CHUNK_BYTES, StagedModel
from fityard.store.store import Store

ID_DIGITS = 16


def import_model(
    store: Store, file: IO[bytes], max_unpacked: int, owner: str = ADMIN
) -> tuple[ModelInfo, bool]:
    """Store an export as a model of `owner`. Return its record, and whether that is new."""
    trained, info, summary, header, arrays = read_export(file, max_unpacked)
    info.owner = owner
    content, summary_json = packed(header, arrays), json.dumps(summary)
    # The id follows from all that is stored. The file's own id could be claimed by any file.
    digest = sha256(content)
    digest.update((info.model_dump_json(exclude={"created_at"}) + summary_json).encode())
    name = MODEL_PREFIX + digest.hexdigest()[:ID_DIGITS]
    # Retention counts from now, or an old model would go as soon as it came.
    arrival = {"id": name, "bytes": len(content), "created_at": now(), "imported": True}
    origin = {"imported_from": None if info.id == UNKNOWN else info.id}
    # Two imports of one file would mix their chunks in Redis, whereas a file appears at once.
    in_file = trained.model.grows_with_rows or len(content) > CHUNK_BYTES
    staged = StagedModel(name, content, in_file)
    return store.models.add(info.model_copy(update=arrival | origin), summary_json, staged)
