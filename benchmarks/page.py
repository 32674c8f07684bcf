"""Put a suite's table into docs/benchmarks.md, after the mark `<!-- suite -->`."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def with_table(page: str, suite: str, table: str, machine: str) -> str:
    """Return the page's text with a suite's table, and the line under it, replaced."""
    mark = f"<!-- {suite} -->\n"
    if mark not in page:
        raise ValueError(f"{PAGE.name} has no line {mark.strip()}. Add it where the table belongs.")
    old = re.escape(mark) + r"(\|.*\n)*(\nMeasured on .*\n)?"
    return re.sub(old, lambda _: f"{mark}{table}\n\nMeasured on {machine}.\n", page)
