"""JSON Lines: an object a line. Its keys are the columns, in the order that they appear."""

import json
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json

from fityard.data.arrays import ArrayFolder
from fityard.data.table import Table
from fityard.errors import BadInput, quoted
from fityard.formats.parallel import map_ahead
from fityard.formats.source import Source
from fityard.formats.tables import typed
from fityard.formats.tables.cells import Cells, require_width, store_table
from fityard.formats.tables.kept import Literal, mixed_column

MAX_DEPTH = 100
MAX_CELLS_A_BLOCK = 1 << 24  # rows with keys of their own would make a block's table huge
LIST = object()  # stands for any list, since a column of lists is left out


def sniff(lines: list[bytes]) -> bool:
    """Say whether the first line opens an object, or an array of them, which `read` explains."""
    return lines[0].lstrip().startswith((b'{"', b"{ ", b"{}", b"[{"))


def read(source: Source, folder: ArrayFolder, threads: int) -> Table:
    """Store JSON Lines as a table. A first pass finds the columns, which any row may add to."""

    def tables(string_columns: Collection[str] = ()) -> Iterator[pa.Table]:
        blocks = _numbered_blocks(source)
        return map_ahead(lambda part: _parse(*part, source, string_columns), blocks, threads)

    found: dict[str, set[pa.DataType]] = {}  # each column's types, over all blocks
    rows = 0
    for table in tables():
        for field in table.schema:
            found.setdefault(field.name, set()).add(field.type)
        require_width(len(found), source)
        rows += len(table)
        source.check_unpacked_size(rows * len(found) * 8)
    usable = {name: all(map(typed.is_usable, kinds)) for name, kinds in found.items()}
    typed.warn_of_lists((name for name in found if not usable[name]), source)
    parents = {name[:k] for name in found for k, sign in enumerate(name) if sign == "."}
    names = [name for name in found if usable[name]]
    if not names:
        raise source.no_rows()

    def pieces(numeric: list[bool], _: str) -> Iterator[pa.Table]:
        string_columns = {name for name, number in zip(names, numeric, strict=True) if not number}
        for table in tables(string_columns & set(source.expected or string_columns)):
            present = set(table.column_names)
            nulls = pa.chunked_array([pa.nulls(len(table))])
            columns = (table[name] if name in present else nulls for name in names)
            yield pa.table([*map(typed.as_string_or_float, columns, numeric)], names)

    def as_written(positions: list[int]) -> Iterator[list[pa.Array]]:
        for _, block in _numbered_blocks(source):
            rows = [_as_written(line) for line in block.splitlines() if line.strip()]
            yield [mixed_column([row.get(names[k]) for row in rows]) for k in positions]

    def line_of(row: int) -> int:
        lines = (line for block in source.blocks() for line in block.splitlines())
        return next(islice((n for n, line in enumerate(lines, 1) if line.strip()), row, None))

    # An object that is null in some rows leaves a column of its own name, which is then empty.
    shown = ["" if n in parents and found[n] == {pa.null()} else n.strip() for n in names]
    booleans = [name.strip() for name in names if found[name] - {pa.null()} == {pa.bool_()}]
    decimal = source.options.decimal
    cells = Cells(
        shown, pieces, line_of, decimal, typed=True, booleans=booleans, as_written=as_written
    )
    return store_table(cells, source, folder, threads)


def _numbered_blocks(source: Source) -> Iterator[tuple[int, bytes]]:
    line = 1
    for block in source.blocks():
        if not block.isspace():
            yield line, block
        line += len(block.splitlines())


def _parse(
    first_line: int, block: bytes, source: Source, string_columns: Collection[str]
) -> pa.Table:
    """Parse a block into a flat table: with Arrow if its rows are regular, else line by line.

    Mixed types, deep nesting and faults need the slow way. So do floats in the `string_columns`,
    since Arrow would not keep their spelling.
    """
    lines = [line for line in block.splitlines() if line.strip()]
    shallow = all(len(x) < MAX_DEPTH or x.count(b"{") + x.count(b"[") < MAX_DEPTH for x in lines)
    first, last = (_object(line, None, source).keys() for line in (lines[0], lines[-1]))
    if (
        shallow
        and first
        and first == last
        and len(lines) * block.count(b'":') <= 100 * MAX_CELLS_A_BLOCK
    ):
        try:
            table = typed.flattened(_by_arrow(block))
            table.validate(full=True)
            whole = len(table) == len(lines) and len(set(table.column_names)) == table.num_columns
            floats = (field.name for field in table.schema if field.type == pa.float64())
            if whole and not any(name in string_columns for name in floats):
                return table
        except pa.ArrowException:
            pass
    numbered = enumerate(block.splitlines(), first_line)
    rows = [_object(line, number, source) for number, line in numbered if line.strip()]
    names = list(dict.fromkeys(name for row in rows for name in row))
    if len(names) * len(rows) > MAX_CELLS_A_BLOCK:
        raise source.malformed(
            first_line,
            f"the next {len(rows)} rows have {len(names)} different keys. "
            "A table's rows share their keys; upload sparse data as LIBSVM.",
        )
    columns = {name: _column([row.get(name) for row in rows]) for name in names}
    return pa.table(columns or {"": pa.nulls(len(rows))})


def _by_arrow(block: bytes) -> pa.Table:
    """Parse a block with Arrow, and keep as written the strings that it would make timestamps."""
    options = arrow_json.ReadOptions(use_threads=False, block_size=len(block) + 1)
    table = arrow_json.read_json(pa.BufferReader(block), options)
    if (schema := pa.schema(_without_times(pa.struct(table.schema)))) == table.schema:
        return table
    as_written = arrow_json.ParseOptions(explicit_schema=schema)
    return arrow_json.read_json(pa.BufferReader(block), options, as_written)


def _without_times(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_times(field.type)) for field in kind])
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _column(values: list[Any]) -> pa.Array:
    """Return one key's values as booleans or strings, or as a column of lists if any is one."""
    if LIST in values:
        return pa.nulls(len(values), pa.list_(pa.null()))
    if all(value is None or isinstance(value, bool) for value in values):
        return pa.array(values)
    texts = [json.dumps(value) if isinstance(value, bool) else value for value in values]
    return pa.array(texts, pa.string())


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(row := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {quoted(next(k for k in row if keys.count(k) > 1))} comes twice")
    return row


def _object(line: bytes, number: int | None, source: Source) -> dict[str, Any]:
    """Return a line's flat cells, with numbers as written. Without `number`, a fault gives {}."""
    try:
        spelt = str if source.options.decimal != "," else lambda text: text.replace(".", ",")
        as_written: dict[str, Any] = {
            "parse_int": str,
            "parse_float": spelt,
            "parse_constant": lambda word: None if word == "NaN" else word,
        }
        row = json.loads(line.decode(), object_pairs_hook=_unique_keys, **as_written)
        if not isinstance(row, dict):
            raise ValueError("it is not an object")
        return _unique_keys(list(_flat(row, "", 1)))
    except (ValueError, RecursionError) as error:
        if number is None:
            return {}
        raise _fault(error, line, number, source) from None


def _as_written(line: bytes) -> dict[str, Any]:
    """Return the flat cells of a line that has been parsed before, each in its own type."""
    row = json.loads(line, parse_int=Literal, parse_float=Literal, parse_constant=lambda _: None)
    return dict(_flat(row, "", 1))


def _flat(row: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each field, with names like `address.city` for inner ones."""
    if depth > MAX_DEPTH:
        raise RecursionError
    for key, value in row.items():
        name = (prefix + key).encode(errors="replace").decode()
        if isinstance(value, dict):
            yield from _flat(value, f"{name}.", depth + 1)
        elif isinstance(value, str):
            yield name, value.encode(errors="replace").decode()  # half an emoji is valid JSON
        else:
            yield name, LIST if isinstance(value, list) else value


def _fault(error: Exception, line: bytes, number: int, source: Source) -> BadInput:
    if isinstance(error, UnicodeDecodeError) or b"\0" in line:
        return source.not_text()
    cause = (
        f"it is nested over {MAX_DEPTH} deep" if isinstance(error, RecursionError) else str(error)
    )
    if isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg} at character {error.colno}"
    return source.malformed(
        number,
        f"{cause}, in {quoted(line.decode(errors='replace'))}. JSON Lines has one whole object on "
        "each line; `jq -c '.[]'` makes that of an array.",
    )
