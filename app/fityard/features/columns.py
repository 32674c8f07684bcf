"""Finding a table's columns by name, and choosing those that become features."""

from collections.abc import Collection, Mapping

from fityard.data.table import ColumnType
from fityard.errors import BadInput, quoted, suggestion
from fityard.schemas.base import Notice


def names_in(target: str | list[str] | None) -> list[str]:
    return [target] if isinstance(target, str) else target or []


def find_column(name: str, known: Collection[str]) -> str | None:
    """Return the column of that name, or the only one that differs in case or outer space."""
    if name in known:
        return name
    alike = [other for other in known if other.casefold() == name.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def require_column(name: str, known: Collection[str], code: str, owner: str) -> str:
    if (found := find_column(name, known)) is None:
        raise BadInput(code, f"{owner} has no column {quoted(name)}. {suggestion(name, known)}")
    return found


def text_columns(
    names: list[str], types: Mapping[str, ColumnType], owner: str = "The data"
) -> list[str]:
    """Find a model's text columns. A file of plain text stands for them, whatever their names."""
    if types == {"text": "text"}:
        return ["text"]
    return [require_column(name, types, "missing_column", owner) for name in names]


def default_features(
    types: Mapping[str, ColumnType], index: str | None, target: str | list[str] | None
) -> tuple[list[str], list[Notice]]:
    """Return the features of a job that lists none, and a warning for what is left out."""
    others = [name for name in types if name not in names_in(target)]
    dates = [name for name in others if types[name] == "date" and name != index]
    warnings = []
    if index in others:
        warnings.append(index_warning(index))
    if dates:
        detail = (
            f"Dates are left out: {', '.join(map(quoted, dates[:10]))}. "
            "To use one as a category, upload with the option types=NAME:category."
        )
        warnings.append(Notice(code="dates_left_out", detail=detail))
    return [name for name in others if name != index and types[name] != "date"], warnings


def index_warning(name: str) -> Notice:
    detail = (
        f"The first column, {quoted(name)}, has no name in the file, like the row index of R and "
        "pandas. It is not a feature unless `features` lists it."
    )
    return Notice(code="index_column", detail=detail)
