"""Loading kernels when a process starts, without waiting for those that are not compiled yet.

Compiling them all takes about a minute, and a first request needs only a few. So it compiles its
own, while a child of the lowest priority fills the cache with the rest. A thread could not do that,
since numba compiles one kernel at a time in a process, and holds the GIL meanwhile.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from numba.core.event import Event, Listener, install_listener

from fityard.data.kernel_cache import can_be_saved

BEHIND = "--behind"
log = logging.getLogger(__name__)


class _NotCached(BaseException):
    """It is no Exception, so that no handler on the way takes it for a fault."""


class _OnlyFromTheCache(Listener):
    """Stops the thread that made it as soon as numba would compile for that thread."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def on_start(self, event: Event) -> None:
        if threading.get_ident() == self._thread:
            raise _NotCached

    def on_end(self, event: Event) -> None:
        pass


def load_or_compile_behind(warm_up: Callable[[], None], module: str) -> bool:
    """Run `warm_up` and return True, or leave that to `python -m module` if it would compile."""
    if not can_be_saved():  # then a child's work would be of no use to this process
        warm_up()
        return True
    with suppress(_NotCached), install_listener("numba:compile", _OnlyFromTheCache()):
        warm_up()
        return True
    log.info("Compiling kernels in the background. Until then, each request compiles its own.")
    child = subprocess.Popen([sys.executable, "-P", "-m", module, BEHIND], stdin=subprocess.PIPE)
    threading.Thread(target=child.wait, daemon=True).start()
    return False


def yield_to_parent() -> None:
    """In such a child, take only idle cores, and end when the parent does."""
    if BEHIND not in sys.argv:
        return

    def follow() -> None:
        os.read(0, 1)  # the parent never writes, and its end closes the pipe
        os._exit(0)

    os.nice(19)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer
    threading.Thread(target=follow, daemon=True).start()
