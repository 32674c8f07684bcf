"""What installed packages add through entry points. docs/extending.md shows how to write one."""

from collections.abc import Collection
from importlib.metadata import entry_points
from typing import Any

from fityard.errors import CannotStart


def load_plugins(group: str, built_in: Collection[str]) -> dict[str, Any]:
    """Import what each entry point of `group` names, and return it under the entry's name.

    A plug-in that is broken stops the start, since its stored models would otherwise seem lost.
    """
    loaded: dict[str, Any] = {}
    for entry in sorted(entry_points(group=group), key=lambda entry: entry.name):
        package = entry.dist.name if entry.dist else entry.module
        remedy = f"Correct or uninstall the package {package}."
        if entry.name in built_in or entry.name in loaded:
            raise CannotStart(f"The algorithm {entry.name!r} is offered twice. {remedy}")
        try:
            loaded[entry.name] = entry.load()
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise CannotStart(
                f"The plug-in {entry.value} does not load ({cause}). {remedy}"
            ) from None
    return loaded
