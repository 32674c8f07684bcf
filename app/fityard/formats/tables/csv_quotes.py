"""Finding where the whole rows of a block end, when a quoted cell may span lines.

Counting quotes cannot tell, since a cell such as 27" has a quote and is not quoted.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

ANY_QUOTED = r'"(?:[^"]|"")*"(?:[^"MARK\r\n][^MARK\r\n]*)?'
PLAINLY_QUOTED = r'"(?:[^"MARK\r\n]|"")*" *'  # it ends where it would without its quotes


def rest_after_rows(text: bytes, delimiter: str, quoted: str = ANY_QUOTED) -> bytes:
    """Return `text` from the first row that is not whole, or whose quotes do not fit `quoted`."""
    if b'"' not in text:
        return b""
    cell = rf' *(?:{quoted}|[^ "MARK\r\n][^MARK\r\n]*)?'
    rows = rf"\A(?:(?:{cell}[MARK])*{cell}[\r\n])*".replace("MARK", re.escape(delimiter))
    # Arrow's expressions take one pass over the bytes, and release the GIL.
    rest = pc.replace_substring_regex(pa.array([text], pa.binary()), rows, "")
    return bytes(rest[0].as_py())
