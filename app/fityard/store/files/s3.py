"""Requests to an S3 server, through obstore. Every failure of the server becomes StoreAway.

The endpoint, the region and the credentials come from the usual AWS_* variables.
"""

import logging
import math
import os
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from fityard.errors import StoreAway, StoreRefuses

PIECE_BYTES, PIECES_AT_ONCE, FILES_AT_ONCE = 16 << 20, 4, 4
MOST_PARTS = 10_000  # of one upload, as S3 has it
REST_SECONDS = 1.0  # after a failure, so that a row of requests waits out only one timeout
REFUSALS = re.compile(r"NoSuchBucket|AccessDenied|InvalidAccessKeyId|SignatureDoesNotMatch")
Result = TypeVar("Result")
log = logging.getLogger(__name__)


class StoredObject(NamedTuple):
    key: str
    size: int
    stored_at: float  # in seconds since the epoch


class S3:
    """The objects under `url`, as in s3://bucket/prefix.

    A transfer fails once it has stalled for `timeout` seconds, and any other request after a
    quarter of that. It is then repeated for as long as `keep_waiting` returns True.
    """

    def __init__(
        self, url: str, timeout: float, keep_waiting: Callable[[], bool] = lambda: False
    ) -> None:
        self.url, self._keep_waiting = url, keep_waiting
        self._bulk, self._quick = _connect(url, timeout), _connect(url, timeout / 4)
        self._failure: StoreAway | None = None
        self._failed_at = -math.inf

    def upload(self, files: Mapping[str, Path]) -> None:
        """Store files under their keys. Each object appears whole, or not at all."""

        def upload(key: str, path: Path) -> None:
            size = path.stat().st_size
            part = max(PIECE_BYTES, size // MOST_PARTS + 1)
            self._call(
                lambda: self._bulk.put(key, path, chunk_size=part, max_concurrency=PIECES_AT_ONCE)
            )

        with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
            list(pool.map(upload, files, files.values()))

    def download(self, objects: Mapping[Path, StoredObject]) -> None:
        """Write objects that never change to their paths, several pieces at a time."""

        def fetch(path: Path, start: int) -> None:
            key, size, _ = objects[path]
            with path.open("r+b") as file:
                file.seek(start)
                file.write(self.read(key, start, min(start + PIECE_BYTES, size)))

        pieces = []
        for path, stored in objects.items():
            path.touch()
            pieces += [(path, start) for start in range(0, stored.size, PIECE_BYTES)]
        with ThreadPoolExecutor(2 * PIECES_AT_ONCE) as pool:
            list(pool.map(lambda piece: fetch(*piece), pieces))

    def read(self, key: str, start: int, stop: int) -> memoryview:
        """Return a part of an object."""
        if start == stop:  # S3 has no way to ask for that
            return memoryview(b"")
        return memoryview(self._call(lambda: self._bulk.get_range(key, start=start, end=stop)))

    def stream(self, key: str, file: IO[bytes]) -> None:
        """Write an object to an empty file in one request, so that its bytes are of one version."""

        def request() -> None:
            file.seek(0)
            file.truncate()
            for piece in self._bulk.get(key).stream(1 << 20):
                file.write(piece)

        self._call(request)

    def find(self, key: str) -> StoredObject | None:
        """Describe an object, or return None if there is none."""
        try:
            found = self._call(lambda: self._quick.head(key))
        except FileNotFoundError:
            return None
        return StoredObject(key, found["size"], found["last_modified"].timestamp())

    def under(self, group: str, most: int | None = None) -> list[StoredObject]:
        """List the objects whose keys continue `group` after a slash, or the first `most`."""

        def request() -> list[StoredObject]:
            found: list[StoredObject] = []
            for page in self._quick.list(group, chunk_size=1000):
                found += (
                    StoredObject(one["path"], one["size"], one["last_modified"].timestamp())
                    for one in page
                )
                if most is not None and len(found) >= most:
                    break
            return sorted(found)[:most]

        return self._call(request)

    def copy(self, source: str, key: str) -> None:
        self._call(lambda: self._bulk.copy(source, key))

    def delete(self, keys: list[str]) -> None:
        if keys:
            self._call(lambda: self._quick.delete(keys))

    def _call(self, request: Callable[[], Result]) -> Result:
        while True:
            if self._failure is None or time.monotonic() > self._failed_at + REST_SECONDS:
                try:
                    result = request()
                except (BaseError, FileNotFoundError) as error:
                    if isinstance(error, FileNotFoundError) and "NoSuchBucket" not in str(error):
                        raise
                    self._note_failure(error)
                else:
                    self._note_success()
                    return result
            if (failure := self._failure) and not self._keep_waiting():
                raise type(failure)(failure.code, failure.detail)
            time.sleep(0.1)

    def _note_failure(self, error: Exception) -> None:
        if self._failure is None:
            log.warning("The object store %s fails: %s", self.url, str(error).partition("\n")[0])
        self._failed_at = time.monotonic()
        refusal = REFUSALS.search(str(error))
        if refusal or isinstance(error, PermissionDeniedError | UnauthenticatedError):
            self._failure = StoreRefuses(
                "store_unavailable",
                f"The object store refuses {self.url} ({refusal[0] if refusal else 'denied'}). "
                "Check that the bucket exists, and the service's AWS_* variables.",
            )
        else:
            detail = f"The object store does not answer for {self.url}. Try again shortly."
            self._failure = StoreAway("store_unavailable", detail)

    def _note_success(self) -> None:
        if self._failure is not None:
            log.warning("The object store %s works again", self.url)
        self._failure = None


def _connect(url: str, timeout: float) -> S3Store:
    """Only a stall times out, since a large object may take any time."""
    stall = timedelta(seconds=timeout)
    names = "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"
    is_plain = any(os.environ.get(name, "").startswith("http://") for name in names)
    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    return S3Store(
        bucket,
        prefix=prefix.strip("/") or None,
        client_options={
            "allow_http": is_plain,
            "connect_timeout": stall,
            "read_timeout": stall,
            "timeout": timedelta(days=1),
        },
        retry_config={"max_retries": 3, "retry_timeout": stall / 2},
    )
