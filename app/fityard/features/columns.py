"""Finding a table's columns by name, and choosing those that become features."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import islice

from fityard.data.table import ColumnType, folded, match_column
from fityard.errors import BadInput, quoted, suggestion
from fityard.schemas.base import Notice


def names_in(target: str | list[str] | None) -> list[str]:
    """Return a job's `target` as a list of names, which may be empty."""
    return [target] if isinstance(target, str) else target or []


def require_column(name: str, known: Collection[str], code: str, owner: str) -> str:
    """Return the `known` column that matches `name`, or raise BadInput with `code`.

    `owner` is what the message says lacks the column, as in "The data".
    """
    if (found := match_column(name, known)) is None:
        advice = suggestion(name, known)
        if code == "missing_column":  # the name is the model's, so it is the data that must change
            has = ", ".join(islice(known, 30)) or "none"
            advice = f"The model needs it: add it, or rename a column. It has: {has}."
        raise BadInput(code, f"{owner} has no column {quoted(name)}. {advice}")
    return found


def require_columns(names: Collection[str], types: Mapping[str, ColumnType]) -> list[str]:
    """Return what a table with the columns `types` calls each of a model's columns."""
    if all(map(types.__contains__, names)):
        return list(names)
    # A wide table is searched once, and not for each name.
    alike = defaultdict(list)
    for name in types:
        alike[folded(name)].append(name)
    return [
        match_column(name, alike[folded(name)])
        or require_column(name, types, "missing_column", "The data")
        for name in names
    ]


def text_columns(
    names: list[str], types: Mapping[str, ColumnType], owner: str = "The data"
) -> list[str]:
    """Find a model's text columns. A file of plain text stands for them, whatever their names."""
    if types == {"text": "text"}:
        return ["text"]
    return [require_column(name, types, "missing_column", owner) for name in names]


def default_features(
    names: Iterable[str], identifiers: Collection[str], target: str | list[str] | None
) -> tuple[list[str], list[Notice]]:
    """Return the features of a job that lists none, and a warning for what is left out."""
    others = [name for name in names if name not in names_in(target)]
    warnings = [identifier_warning(name) for name in others if name in identifiers]
    return [name for name in others if name not in identifiers], warnings


def identifier_warning(name: str) -> Notice:
    """Return the warning that an id column is not used as a feature."""
    detail = (
        f"The column {quoted(name)} only names the rows, like an id or the index of R and pandas. "
        "It is not a feature unless `features` lists it."
    )
    return Notice(code="index_column", detail=detail)
