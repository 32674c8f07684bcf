"""Addresses that users give, and the operator's prefixes under which they must lie.

Both are compared in parsed form, and what is then contacted is built anew from those parts.
"""

import re
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

DEFAULT_PORTS = {"http": 80, "https": 443, "s3": None}
# No user, password or fragment: parsers disagree on where the host lies beside those.
FORM = re.compile(
    r"(?P<scheme>[a-z0-9]+)://(?P<host>[a-z0-9._-]+|\[[0-9a-f:.]+\])(:(?P<port>\d{1,5}))?(?P<rest>/.*)?",
    re.IGNORECASE | re.ASCII,
)


class Address(NamedTuple):
    """An object or a folder, on a web server or in a bucket, whose name is then the `host`."""

    scheme: str
    host: str
    port: int | None
    segments: tuple[str, ...]  # of the path, decoded
    query: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raise ValueError for an address that a server might take for another."""
        match = FORM.fullmatch(text) if text.isprintable() else None
        if match is None or (scheme := match["scheme"].lower()) not in DEFAULT_PORTS:
            raise ValueError(
                "Write it as in s3://bucket/key or https://host/path, with no password"
            )
        path, query = match["rest"] or "", ""
        if scheme == "s3":  # a key is taken as it stands
            segments = path.removesuffix("/").split("/")[1:]
        else:
            path, _, query = path.partition("#")[0].partition("?")
            segments = [unquote(part) for part in path.removesuffix("/").split("/")[1:]]
        for segment in segments:
            climbs = not segment.partition(";")[0].strip(". ")
            if (
                climbs
                or not segment.isprintable()
                or re.search(r"[/\\]|%(2[ef5]|5c)", segment.lower())
            ):
                raise ValueError("Write its path in full, without `..`, `//` or hidden slashes")
        port = int(match["port"]) if match["port"] else DEFAULT_PORTS[scheme]
        if port is not None and (scheme == "s3" or not 0 < port < 65_536):
            raise ValueError("Give a port from 1 to 65535, and none for a bucket")
        return cls(scheme, match["host"].lower(), port, tuple(segments), query)

    def lies_under(self, prefix: "Address") -> bool:
        """Tell whether this is `prefix`, or continues it by whole segments."""
        same_server = (self.scheme, self.host, self.port) == (
            prefix.scheme,
            prefix.host,
            prefix.port,
        )
        return same_server and self.segments[: len(prefix.segments)] == prefix.segments

    @property
    def shown(self) -> str:
        """The address without its query, which may hold a signature."""
        port = "" if self.port == DEFAULT_PORTS[self.scheme] else f":{self.port}"
        segments = self.segments
        if self.scheme != "s3":
            segments = tuple(quote(segment, safe="=+,@:") for segment in segments)
        return f"{self.scheme}://{self.host}{port}/{'/'.join(segments)}"

    @property
    def url(self) -> str:
        return f"{self.shown}?{self.query}" if self.query else self.shown
