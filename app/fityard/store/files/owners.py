"""Which record each stored file belongs to. A file's name begins with that record's id."""

import re
from typing import NamedTuple

from fityard.store.files.artifacts import (
    DATASETS,
    MODELS,
    OUTPUTS,
    SNAPSHOTS,
    WORK,
    Artifact,
    Artifacts,
)
from fityard.store.redis import keys

OWNER_KINDS: dict[str, keys.Kind] = {
    DATASETS: "dataset",
    MODELS: "model",
    SNAPSHOTS: "job",
    OUTPUTS: "job",
    WORK: "job",
}


class Owned(NamedTuple):
    """An artifact, with the kind and the id of the record that should name it."""

    artifact: Artifact
    kind: keys.Kind
    owner: str


def owned_artifacts(artifacts: Artifacts) -> list[Owned]:
    """List all that the service has stored. Files that others put beside it are left out."""
    return [
        Owned(artifact, kind, owner[0])
        for group, kind in OWNER_KINDS.items()
        for artifact in artifacts.list(group)
        if (owner := re.match(keys.ID, artifact.name))
    ]
