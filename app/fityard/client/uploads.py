"""Sending a file, unless the service has it."""

from pathlib import PurePosixPath
from typing import Any

import httpx

from fityard.client.connection import SLOW, Connection
from fityard.client.files import Outgoing
from fityard.schemas.base import Page
from fityard.schemas.datasets import DatasetInfo, ReadOptions

Options = dict[str, Any]


def known_dataset(
    connection: Connection, file: Outgoing, options: Options, vocabulary: Outgoing | None = None
) -> DatasetInfo | None:
    """Find a dataset of these bytes that was read in the same way."""
    reply = connection.call("GET", "/datasets", params={"sha256": file.sha256, "limit": 1000})
    candidates = connection.parsed(Page[DatasetInfo], reply).items
    if not candidates or not set(options) <= set(ReadOptions.model_fields):
        return None
    try:
        # By way of a query, the options become what the service would see.
        query = {"name": file.file_name} | dict(httpx.QueryParams(options))
        wanted = ReadOptions.model_validate(query).model_dump(exclude_none=True)
    except ValueError:  # the service will say what is wrong
        return None
    matches = [
        info
        for info in candidates
        if info.options is not None
        and info.vocabulary_sha256 == (vocabulary.sha256 if vocabulary else None)
        and (info.options == wanted or ("name" not in options and _renamed(info.options, wanted)))
    ]
    # Another owner's could be deleted at any time. A service of release 0.2 records no owners.
    if matches and "owner" in matches[0].model_fields_set and connection.session.role != "read":
        matches = [info for info in matches if info.owner == connection.session.name]
    # The oldest, so that a request that is repeated names the same dataset.
    return matches[-1] if matches else None


def _renamed(theirs: Options, ours: Options) -> bool:
    """Say whether two sets of options differ only in a name, and not in its extensions."""
    first, second = (
        one | {"name": PurePosixPath(one.get("name", "").lower()).suffixes[-2:]}
        for one in (theirs, ours)
    )
    return first == second


def send(
    connection: Connection, file: Outgoing, options: Options, vocabulary: Outgoing | None
) -> DatasetInfo:
    """Upload a file, as a raw body or with its vocabulary as multipart, and return its dataset."""

    def parts() -> dict[str, Any]:
        assert vocabulary is not None
        return {"files": {"file": file.as_part(), "vocabulary": vocabulary.as_part()}}

    named = ({"name": file.file_name} if file.file_name else {}) | options
    body = parts if vocabulary else file.as_body
    reply = connection.call("POST", "/datasets", body, params=named, timeout=SLOW)
    return connection.parsed(DatasetInfo, reply)
