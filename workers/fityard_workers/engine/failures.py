"""What a job says of the exception that ended it."""

import logging

from fityard.errors import FityardError
from fityard.schemas.base import Notice
from fityard.store.files.folder import NO_ROOM

log = logging.getLogger(__name__)


def cause_of(error: Exception, job: str) -> Notice:
    """Return a job's `error`. One that is no fault of its input is logged too."""
    if isinstance(error, FityardError):
        return Notice(code=error.code, detail=error.detail)
    log.error("%s failed", job, exc_info=error, extra={"job_id": job})
    if isinstance(error, MemoryError):
        detail = f"The worker ran out of memory ({error}). Use a smaller job or a larger worker."
        return Notice(code="out_of_memory", detail=detail)
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        detail = "The data folder's disk is full. Make room, and run the job again."
        return Notice(code="no_room", detail=detail)
    detail = f"{type(error).__name__}: {error}. The worker's log has the traceback."
    return Notice(code="internal_error", detail=detail)
