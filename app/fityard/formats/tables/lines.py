"""The lines of a text file that the options `skip_rows`, `drop_lines` and `skip_footer` leave."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from fityard.errors import BadInput
from fityard.formats.source import BLOCK_BYTES, Source


def count_lines(block: bytes) -> int:
    """Count line ends as `bytes.splitlines` knows them: LF, CR and CRLF."""
    return block.count(b"\n") + block.count(b"\r") - block.count(b"\r\n")


def last_filled_line(blocks: Iterable[bytes]) -> int:
    """Return the number of the last line that is not blank, or 0."""
    above = last = 0
    for block in blocks:
        if filled := block.rstrip():
            last = above + count_lines(filled) + 1
        above += count_lines(block)
    return last


def last_kept_line(source: Source, last: int) -> int:
    """Return where `skip_footer` ends a file or sheet whose last filled line is `last`."""
    footer = source.options.skip_footer or 0
    if footer >= last > 0:
        raise _beyond_the_end(source, "skip_footer", last)
    return last - footer


def require_dropped_lines_exist(source: Source, count: int) -> None:
    """Refuse an option `drop_lines` that goes beyond the `count` lines of a file."""
    if max(source.options.dropped_lines(), default=0) > count:
        raise _beyond_the_end(source, "drop_lines", count)


def _beyond_the_end(source: Source, option: str, count: int) -> BadInput:
    return BadInput(
        "invalid_field",
        f"{option}: The last {source.unit.lower()} of {source.title} is number {count}. "
        "Give a smaller number.",
    )


@dataclass(frozen=True)
class Lines:
    """A choice of lines, which can be streamed any number of times."""

    source: Source
    skipped: int  # lines at the top
    last: int | None  # the last line to keep; None is the file's own

    @classmethod
    def of(cls, source: Source) -> "Lines":
        """Return the lines that the options leave. `skip_footer` costs a pass to count them."""
        last = None
        if source.options.skip_footer:
            last = last_kept_line(source, last_filled_line(source.blocks()))
        return cls(source, source.options.skip_rows or 0, last)

    @cached_property
    def _dropped(self) -> set[int]:
        return self.source.options.dropped_lines()

    @cached_property
    def _furthest(self) -> int:
        """The last line that is skipped or dropped."""
        return max(self._dropped | {self.skipped})

    @cached_property
    def _gaps(self) -> list[int]:
        """For each dropped line, the position among the kept ones of the line that follows it."""
        below = sorted(line - self.skipped for line in self._dropped if line > self.skipped)
        return [line - earlier for earlier, line in enumerate(below)]

    def number(self, position: int) -> int:
        """Return the file's number for a kept line. Both count from 1."""
        return self.skipped + position + bisect_right(self._gaps, position)

    def blocks(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """Yield the kept lines, in blocks that each end with a line feed."""
        above = 0  # lines before this block, counted only for as long as it matters
        for block in self.source.blocks(size):
            if above < self._furthest or self.last is not None:
                count = count_lines(block)
                if above < self._furthest or not self._keeps(above + count):
                    block = self._kept(block, above + 1)
                above += count
            if block:
                yield block
        require_dropped_lines_exist(self.source, above)

    def _keeps(self, line: int) -> bool:
        in_footer = self.last is not None and line > self.last
        return line > self.skipped and line not in self._dropped and not in_footer

    def _kept(self, block: bytes, first: int) -> bytes:
        lines = block.splitlines(keepends=True)
        # Without a footer, only the first lines need a look.
        count = len(lines) if self.last is not None else self._furthest - first + 1
        chosen = [text for line, text in enumerate(lines[:count], first) if self._keeps(line)]
        kept = b"".join(chosen + lines[count:])
        return kept + b"\n" if kept.endswith(b"\r") else kept
