"""An answer as a `Predictions` document.

Each field that grows with the rows is written to a part of its own, so that only one slab is in
memory at a time. The document is its parts, one after another.
"""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from fityard.algorithms.outputs import listed
from fityard.data.arrays import row_spans
from fityard.formats.parallel import map_ahead
from fityard.formats.tables.kept import MIXED
from fityard.services.kept import Kept
from fityard.services.rendering.effects import effect_members
from fityard.services.rendering.spelling import SPELLING_THREADS, as_bytes, cell_texts, is_literal
from fityard.services.slabs import Answer, AnsweredRows

BY_ROW = ("predictions", "scores", "probabilities")
KEPT_ROWS = 1 << 15


class Part(Protocol):
    """Where a stretch of the document goes."""

    def write(self, piece: bytes, /) -> object: ...


def write_json(answer: Answer, new_part: Callable[[], Part]) -> None:
    """Write the document. Its parts follow each other in the order in which they were made."""
    lists: dict[str, Part] = {}

    def extend(name: str, members: bytes) -> None:
        if name in lists:
            lists[name].write(b",")
        else:
            opening = b"," if lists else b"{"
            lists[name] = new_part()
            lists[name].write(b'%b"%b":[' % (opening, name.encode()))
        lists[name].write(members)

    for rows, explanations in _with_explanations(answer.slabs):
        slab = listed(rows.predicted)
        for name in BY_ROW:
            if (values := getattr(slab, name)) is not None:
                extend(name, _members(values))
        if (effects := rows.effects) is not None:
            extend("explanations", explanations)
            if not isinstance(effects.base, float):
                extend("base", _members(effects.base.tolist()))
    for last in lists.values():
        last.write(b"]")
    if slab.classes is not None:
        lists["predictions"].write(b',"classes":' + to_json(slab.classes))
    if effects is not None and isinstance(effects.base, float):
        last.write(b',"base":' + to_json(effects.base))
    if answer.kept is not None:
        _write_kept(answer.kept, last)
    last.write(b',"warnings":%b}' % to_json(answer.warnings()))


def _with_explanations(slabs: Iterator[AnsweredRows]) -> Iterator[tuple[AnsweredRows, bytes]]:
    """Pair each slab with its effects as JSON, which take longer to spell than to find."""

    def spell(rows: AnsweredRows) -> tuple[AnsweredRows, bytes]:
        return rows, b"" if rows.effects is None else effect_members(rows.effects)

    return map_ahead(spell, slabs, SPELLING_THREADS)


def _members(values: Any) -> bytes:
    """Return a list as JSON without its brackets."""
    return to_json(values, inf_nan_mode="null")[1:-1]


def _write_kept(kept: Kept, part: Part) -> None:
    part.write(b',"kept":{')
    for position, name in enumerate(kept.names):
        part.write(b"%b%b:[" % (b"," if position else b"", to_json(name)))
        for span in row_spans(len(kept), KEPT_ROWS):
            part.write((b"," if span.start else b"") + _kept_members(kept.column(name, span)))
        part.write(b"]")
    part.write(b"}")


def _kept_members(column: pa.Array) -> bytes:
    texts = cell_texts(column)
    if column.type == MIXED:
        cells = zip(texts.to_pylist(), column.field("literal").to_pylist(), strict=True)
        return b",".join(
            text.encode() if text and literal else to_json(text) for text, literal in cells
        )
    if not is_literal(column.type):
        return _members(texts.to_pylist())
    if pa.types.is_floating(column.type):
        texts = pc.if_else(pc.is_finite(column), texts, None)
    return as_bytes(texts.fill_null("null"), ",")
