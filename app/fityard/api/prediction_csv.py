"""Predictions as CSV, for a spreadsheet."""

import csv
import io

from fityard.schemas.models import Label, Predictions

CSV = "text/csv"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def wants_csv(accept: str) -> bool:
    """CSV must be asked for by name, and rank no lower than JSON."""
    ranks = {}
    for entry in accept.lower().split(","):
        media_type, *parameters = (part.strip() for part in entry.split(";"))
        rank = next((p[2:] for p in parameters if p.startswith("q=")), "1")
        ranks[media_type] = float(rank) if rank.replace(".", "", 1).isdecimal() else 0.0
    return ranks.get(CSV, 0) >= max(ranks.get("application/json", 0), 1e-9)


def _cell(value: Label) -> Label:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return (
        f"'{value}"
        if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS)
        else value
    )


def as_csv(result: Predictions) -> str:
    rows = [row if isinstance(row, list) else [row] for row in result.predictions]
    several = bool(rows) and isinstance(result.predictions[0], list)
    header = [f"prediction_{k}" for k in range(len(rows[0]))] if several else ["prediction"]
    header += [f"score_{label}" for label in result.classes or []]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    for position, row in enumerate(rows):
        writer.writerow([*map(_cell, row), *(result.scores[position] if result.scores else ())])
    return text.getvalue()
