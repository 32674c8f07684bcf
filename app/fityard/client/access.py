"""The part of `fityard.Client` that says who the caller is, and makes and revokes keys."""

from collections.abc import Iterator

from fityard.client.arguments import given, json_body, path_of
from fityard.client.records import Records
from fityard.schemas.access import KeyInfo, NewKey, Role, Session


class Access(Records):
    """All but `session` need the role `admin`."""

    def session(self) -> Session:
        """Return the name and the role of this client's token.

        >>> client.session().role
        'admin'
        """
        return self._connection.session

    def create_key(self, name: str, role: Role, max_running: int | None = None) -> NewKey:
        """Make a key. Only this answer has its `token`."""
        body = json_body(given({"name": name, "role": role, "max_running": max_running}))
        return self._fetch(NewKey, "POST", "/keys", content=body)

    def keys(self) -> Iterator[KeyInfo]:
        """Yield the keys, newest first."""
        return self._pages(KeyInfo, "/keys")

    def revoke_key(self, name: str) -> None:
        """Revoke a key. Its things stay, and its jobs go on."""
        self._connection.call("DELETE", path_of("keys", name))
