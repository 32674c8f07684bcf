"""The Arrow file that holds a table's cells."""

from collections.abc import Iterable, Mapping
from itertools import chain

import pyarrow as pa

from fityard.data.arrays import Array, ArrayFolder
from fityard.data.table import CELLS_FILE


def write_batches(
    batches: Iterable[pa.RecordBatch], folder: ArrayFolder, name: str = CELLS_FILE
) -> bool:
    """Store the batches as the folder's table, if the disk has room. Say whether there were any."""
    batches = iter(batches)
    if (first := next(batches, None)) is None:
        return False
    path = folder.path / name
    path.unlink(missing_ok=True)  # a map of it stays readable
    # A file of Python's would take the GIL for each column of each batch.
    stream = pa.output_stream(str(path), compression=None, buffer_size=1 << 16)
    with stream, pa.ipc.new_file(stream, first.schema) as writer:
        for batch in chain([first], batches):
            folder.require_room(batch.get_total_buffer_size())
            writer.write_batch(batch)
    return True


def rewrite(cells: pa.Table, converted: Mapping[str, Array], folder: ArrayFolder) -> None:
    """Store `cells` in place of the table, with `converted` for the columns of those names."""
    for name, values in converted.items():
        cells = cells.set_column(
            cells.schema.get_field_index(name), name, pa.array(values, from_pandas=True)
        )
    write_batches(cells.to_batches(), folder)
