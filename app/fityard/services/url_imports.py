"""Fetching a dataset's file from an address under one of the operator's prefixes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import httpx

from fityard.addresses import Address
from fityard.errors import BadInput, StoreRefuses, TooLarge, Unavailable, quoted
from fityard.formats.parts import is_part, join_parts
from fityard.formats.source import Source
from fityard.schemas.datasets import DatasetInfo, ReadOptions
from fityard.services.datasets import DatasetService, Upload
from fityard.settings import Settings, listed
from fityard.store.files.folder import DataFolder
from fityard.store.files.s3 import S3, StoredObject

MOST_OBJECTS = 20_000  # in one folder
LONGEST_NAME = 255


class UrlImports:
    """Makes datasets of objects, of folders of parts, and of files on web servers."""

    def __init__(self, settings: Settings, folder: DataFolder, datasets: DatasetService) -> None:
        self._settings, self._folder, self._datasets = settings, folder, datasets
        self._prefixes = [Address.parse(text) for text in listed(settings.import_prefixes)]

    def allowed(self, url: str) -> Address:
        """Return the parsed address, or refuse it without contacting anything."""
        try:
            address = Address.parse(url)
        except ValueError as error:
            raise BadInput("invalid_field", f"query.url: {error}.") from None
        if not any(address.lies_under(prefix) for prefix in self._prefixes):
            known = ", ".join(prefix.shown for prefix in self._prefixes) or "nowhere"
            raise BadInput(
                "url_not_allowed",
                f"query.url: This service imports from {known}, and {quoted(address.shown, 200)} "
                "lies elsewhere. Upload the file, or ask for it in FITYARD_IMPORT_PREFIXES.",
            )
        return address

    def ingest(
        self, address: Address, options: ReadOptions, owner: str
    ) -> tuple[DatasetInfo, bool]:
        """Fetch and store what lies at an `allowed` address. Tell whether the dataset is new."""
        name = options.name or (address.host, *address.segments)[-1][-LONGEST_NAME:]
        with self._folder.incoming() as file:
            if address.scheme == "s3":
                options = self._from_bucket(address, options, file)
            else:
                self._from_web(address, file)
            return self._datasets.ingest(
                Upload(file, options.model_copy(update={"name": name})), owner
            )

    def _require_room(self, total: int, more: int) -> None:
        if total > (limit := self._settings.max_upload_bytes):
            detail = (
                f"url: It has over {limit} bytes. Import less, or raise FITYARD_MAX_UPLOAD_BYTES."
            )
            raise TooLarge("too_large", detail)
        self._folder.require_room(more)

    def _from_web(self, address: Address, file: IO[bytes]) -> None:
        """A redirect is not followed, since it may lead beyond the prefixes."""
        timeout, shown = self._settings.store_timeout_seconds, quoted(address.shown, 200)
        try:
            # A body that comes compressed stays so, since the readers bound its unpacking.
            headers = {"Accept-Encoding": "identity"}
            with httpx.stream("GET", address.url, headers=headers, timeout=timeout) as reply:
                cause = f"url: {shown} answers {reply.status_code}"
                if reply.is_server_error or reply.status_code == 429:
                    raise Unavailable("url_unavailable", f"{cause}. Try again shortly.")
                if reply.status_code != 200:
                    raise BadInput("url_unreadable", f"{cause}. Give the file's own address.")
                announced = int(reply.headers.get("content-length", 0))
                self._require_room(announced, announced)
                for piece in reply.iter_raw(1 << 20):
                    self._require_room(file.tell() + len(piece), len(piece))
                    file.write(piece)
        except httpx.TransportError as error:
            detail = f"url: {shown} cannot be fetched ({type(error).__name__}). Check its server."
            raise Unavailable("url_unavailable", detail) from None

    def _from_bucket(self, address: Address, options: ReadOptions, file: IO[bytes]) -> ReadOptions:
        """Write an object, or the joined parts of a folder. Return the options that read it."""
        s3 = S3(f"s3://{address.host}", self._settings.store_timeout_seconds)
        key, shown = "/".join(address.segments), quoted(address.shown, 200)
        try:
            if key and (found := s3.find(key)) and found.size:  # an empty one may mark a folder
                self._require_room(found.size, found.size)
                s3.stream(key, file)
                return options
            return self._from_parts(s3, self._parts_under(s3, key), options, file)
        except FileNotFoundError:
            detail = f"url: There is no data at {shown}, or it went just now. Check the address."
        except StoreRefuses:
            detail = f"url: The service may not read {shown}. Check the bucket and its rights."
        raise BadInput("url_unreadable", detail)

    def _parts_under(self, s3: S3, key: str) -> dict[str, StoredObject]:
        """Return the parts by their paths within the folder `key`."""
        objects = s3.under(key, MOST_OBJECTS + 1)
        if len(objects) > MOST_OBJECTS:
            detail = f"url: The folder has over {MOST_OBJECTS} objects. Write fewer, larger parts."
            raise TooLarge("too_large", detail)
        named = {one.key.removeprefix(key).lstrip("/"): one for one in objects}
        parts = {name: one for name, one in named.items() if one.size and is_part(name)}
        if tables := [name for name in named if name.startswith(("_delta_log/", ".hoodie/"))]:
            raise BadInput(
                "url_unreadable",
                f"url: {quoted(tables[0])} shows a versioned table, whose folder also holds "
                "outdated rows. Export its present rows to a plain folder.",
            )
        if not parts:
            raise FileNotFoundError(key)
        size = sum(one.size for one in parts.values())
        self._require_room(size, 2 * size)  # the parts, and the file that joins them
        return parts

    def _from_parts(
        self, s3: S3, parts: dict[str, StoredObject], options: ReadOptions, file: IO[bytes]
    ) -> ReadOptions:
        with self._folder.staging() as staged:
            # A key never becomes a path.
            paths: dict[str, Path] = {name: staged.path / str(k) for k, name in enumerate(parts)}
            s3.download({paths[name]: one for name, one in parts.items()})

            @contextmanager
            def opened(name: str) -> Iterator[Source]:
                own = options.model_copy(update={"name": name[-LONGEST_NAME:]})
                with paths[name].open("rb") as part:
                    yield self._datasets.workspace.source(Upload(part, own), staged)

            return join_parts(list(parts), opened, file)
