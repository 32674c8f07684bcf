"""Reading a file for a model, in the way that its training file was read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fityard.algorithms.archive import Trained
from fityard.data.dataset import Dataset
from fityard.data.table import Habit
from fityard.features.encoders import Encoder
from fityard.features.tables import TableEncoder
from fityard.features.texts import TextEncoder
from fityard.schemas.base import Notice
from fityard.schemas.datasets import ColumnType, Format
from fityard.services.datasets import DatasetService, Upload


@contextmanager
def file_for(
    trained: Trained, upload: Upload, datasets: DatasetService
) -> Iterator[tuple[Dataset, list[Notice]]]:
    """Yield the rows of `upload`, with the warnings that reading them gave."""
    with datasets.borrowed(upload, *_hints(trained.encoder)) as read:
        yield read


def _hints(encoder: Encoder) -> tuple[dict[str, ColumnType] | None, list[Format], Sequence[Habit]]:
    """Return the model's columns, the formats to take where two fit a file, and its habits."""
    if not isinstance(encoder, TextEncoder | TableEncoder):
        return None, ["libsvm", "text"], ()  # LIBSVM's reader takes LDA-C to the same counts
    prefer: list[Format] = ["text"] if len(encoder.columns) == 1 else []
    if isinstance(encoder, TextEncoder):
        return dict.fromkeys(encoder.columns, "text"), prefer, ()
    return encoder.types, prefer, encoder.habits
