"""The declarations at the top of an ARFF file, and the way that ARFF writes a value."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from fityard.data.table import ColumnType, folded
from fityard.errors import BadInput, quoted
from fityard.formats.source import Source
from fityard.formats.tables.cells import require_width
from fityard.formats.tables.csv_body import require_text
from fityard.formats.tables.lines import Lines, count_lines

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# Without quotes a value may hold spaces and inner quotes, which Weka never writes but people do.
VALUE = rf"""{QUOTED}|[^\s,'"%{{}}](?:[^,\t%{{}}]*[^\s,%{{}}])?"""
LISTED = re.compile(rf" *({VALUE})? *(\s*,\s*|\t\s*|$)")
ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
UNCOMMENTED = re.compile(rf"""(?:(?<![^\s,{{])(?:{QUOTED})|[^%])*+""")
ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)")
PLAIN_TYPE = re.compile(r"(?i)(numeric|integer|real|string|date)\b\s*(.*)")
JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
JAVA_FIELDS = {
    **{"y": "%Y", "yy": "%y", "yyyy": "%Y", "M": "%m", "MM": "%m", "MMM": "%b", "MMMM": "%B"},
    **{"d": "%d", "dd": "%d", "D": "%j", "DDD": "%j", "E": "%a", "EEE": "%a", "EEEE": "%A"},
    **{"H": "%H", "HH": "%H", "h": "%I", "hh": "%I", "a": "%p", "m": "%M", "mm": "%M"},
    **{"s": "%S", "ss": "%S", "SSS": "%f", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z"},
}


class Attribute(NamedTuple):
    """A column, as its line `@attribute` declares it."""

    name: str
    type: ColumnType
    levels: list[str] | None = None  # of a nominal attribute, in the declared order
    date_pattern: str | None = None  # as Java writes one; None is ISO 8601


def unquoted(value: str) -> str:
    """Return a value without its quotes, and with its backslash escapes resolved."""

    def meaning(escape: re.Match[str]) -> str:
        if len(escape[1]) > 1:
            return chr(int(escape[1][1:], 16))
        return ESCAPED.get(escape[1], escape[1])

    if not value.startswith(("'", '"')):
        return value
    # Java escapes a character beyond the basic plane as two halves.
    halves = ESCAPE.sub(meaning, value[1:-1]).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "replace")


def numbered_blocks(source: Source, skipped: int = 0) -> Iterator[tuple[int, bytes]]:
    """Yield the blocks below the `skipped` lines, each with the number of its first line."""
    line = skipped + 1
    for block in Lines(source, skipped, None).blocks():
        yield line, block
        line += count_lines(block)


def statements(first_line: int, block: bytes, source: Source) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that holds more than a comment."""
    for number, line in enumerate(block.splitlines(), first_line):
        if line.lstrip().startswith(b"%"):  # old files have comments in any encoding
            continue
        require_text(line, source)
        text = line.decode()
        if "%" in text and (kept := UNCOMMENTED.match(text)):
            text = kept[0]
        if text := text.strip():
            yield number, text


def split_values(text: str) -> list[str]:
    """Cut a list at its commas or tabs. The values keep their quotes."""
    values, position = [], 0
    while found := LISTED.match(text, position):
        values.append(found[1] or "")
        if not found[2]:
            return values
        position = found.end()
    raise ValueError(
        f"{quoted(text[position:])} does not begin with a value. Put a text in single quotes, "
        "and write an inner one as \\'."
    )


def iso_date(text: str, java_pattern: str) -> str:
    """Write a date as ISO 8601 does, in UTC. A ValueError says what is wrong with it."""
    pattern = _strptime_pattern(java_pattern)
    try:
        moment = datetime.strptime(text, pattern)
        if moment.tzinfo:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
        # Java takes a year of two digits to lie at most 20 years ahead.
        if "%y" in pattern and moment.year > datetime.now(UTC).year + 20:
            moment = moment.replace(year=moment.year - 100)
    except (ValueError, OverflowError, re.error):  # the last, for a field that comes twice
        raise ValueError(f"is not a date like {quoted(java_pattern)}") from None
    return moment.isoformat()


@lru_cache
def _strptime_pattern(java: str) -> str:
    """Translate a pattern of Java's SimpleDateFormat, such as `yyyy-MM-dd'T'HH:mm`."""

    def translated(field: re.Match[str]) -> str:
        if field[2] is None:
            return (field[0] if field[1] is None else field[1] or "'").replace("%", "%%")
        if field[0] not in JAVA_FIELDS:
            raise ValueError(f"has the date pattern {quoted(java)}, whose {field[0]} is unknown")
        return JAVA_FIELDS[field[0]]

    return JAVA_FIELD.sub(translated, java)


def read_header(source: Source) -> tuple[list[Attribute], int]:
    """Return the attributes, and the number of the line `@data`."""
    attributes: list[Attribute] = []
    lines = (found for block in numbered_blocks(source) for found in statements(*block, source))
    for number, line in lines:
        if line.lower() == "@data" and attributes:
            return attributes, number
        if declaration := ATTRIBUTE.fullmatch(line):
            try:
                attributes.append(_attribute(unquoted(declaration[1]).strip(), declaration[2]))
            except ValueError as error:
                raise source.malformed(number, str(error)) from None
            require_width(len(attributes), source)
        elif not line.lower().startswith("@relation"):
            raise source.malformed(
                number,
                f"{quoted(line)} is not expected here. ARFF has @relation, an @attribute for each "
                "column, and then @data. Correct it, or set the option `format`.",
            )
    raise BadInput(
        "malformed_file",
        f"There is no line @data in {source.title}. Check that it is a whole ARFF file.",
    )


def _attribute(name: str, kind: str) -> Attribute:
    """Parse the type of an attribute. A ValueError says what is wrong with it."""
    if kind.startswith("{") and kind.endswith("}"):
        levels = [unquoted(value) for value in split_values(kind[1:-1].strip())]
        # A category would merge levels that differ only in case or spacing.
        distinct = len(set(map(folded, levels))) == len(set(levels))
        return Attribute(name, "category" if distinct else "code", levels)
    if not (plain := PLAIN_TYPE.fullmatch(kind)):
        raise ValueError(
            f"{quoted(kind)} is no type that a column can have. Use numeric, integer, real, "
            "string, date or {a,b}."
        )
    if plain[1].lower() == "date":
        return Attribute(name, "date", date_pattern=unquoted(plain[2]) or None)
    return Attribute(name, "text" if plain[1].lower() == "string" else "number")
