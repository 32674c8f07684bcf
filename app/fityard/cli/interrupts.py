"""The signals that end a command, which then cancels what it has started."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP  # a CI runner cancels with these


def interrupt_on_stop_signals() -> None:
    """Let each stop signal raise KeyboardInterrupt, unless it is ignored, as under nohup."""
    for number in STOP_SIGNALS:
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


@contextmanager
def deferred_interrupt() -> Iterator[None]:
    """Hold back one stop signal until the block ends. A second one interrupts at once.

    A job cannot be cancelled until its submission has returned its id.
    """
    came: list[int] = []

    def remember(number: int, _: object) -> None:
        if came:
            raise KeyboardInterrupt
        came.append(number)

    taken = [n for n in STOP_SIGNALS if signal.getsignal(n) == signal.default_int_handler]
    for number in taken:
        signal.signal(number, remember)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.default_int_handler)
    if came:
        raise KeyboardInterrupt
