"""The engine: a long-lived process that keeps its kernels warm and runs one job at a time."""

import faulthandler
import gc
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from fityard import logs
from fityard.errors import CannotStart
from fityard.settings import load_settings
from fityard.store.store_identity import require_known_format
from fityard_workers.engine.channel import Channel
from fityard_workers.engine.messages import Assignment, Ready, StopRequest

IDLE_SECONDS = 5.0  # after which the encodings that trials share are let go


def _listen(worker: Channel, assignments: SimpleQueue[Assignment], stop: StopRequest) -> None:
    """Kernels release the GIL, so this hears of a stop, or of the worker's death, at once."""
    try:
        while True:
            message = worker.receive()
            if isinstance(message, Assignment):
                stop.message = None
                assignments.put(message)
            else:
                stop.message = message
    finally:
        os.killpg(0, signal.SIGKILL)  # the group is ours alone: this process and its children


def main(descriptor: int, threads: int, private: Path, backends: list[Any]) -> None:
    settings = load_settings(needs_redis=False)
    logs.configure("engine", settings)
    faulthandler.enable()  # a crash in a kernel then leaves a traceback
    with suppress(OSError):  # if memory runs out, Linux should kill us, and not Redis
        Path("/proc/self/oom_score_adj").write_text("1000")
    # The worker decides when we end. Dying of a signal sent to us both would count as a crash.
    signal.signal(signal.SIGTERM, lambda *_: None)
    worker, stop = Channel(socket.socket(fileno=descriptor)), StopRequest()
    assignments: SimpleQueue[Assignment] = SimpleQueue()
    Thread(target=_listen, args=(worker, assignments, stop), daemon=True).start()

    gc.disable()  # nothing that loads is garbage
    from fityard.store.files.folder import DataFolder
    from fityard_workers.backends.probe import PROBES
    from fityard_workers.backends.spark import Spark
    from fityard_workers.engine.predict import PredictionJob
    from fityard_workers.engine.train import TrainingJob
    from fityard_workers.engine.trial import SharedWork, TrialJob
    from fityard_workers.engine.warm_up import prepare_for, warm_up

    require_known_format(settings.data_dir)
    # While a bucket is away the job waits, until it is cancelled or the worker wants it back.
    folder = DataFolder.of(settings, keep_waiting=lambda: stop.message is None)
    folder.take_temporary_files()
    spark = Spark(settings.spark_master or f"local[{threads}]", settings.spark_conf, private)
    cold = warm_up(memory_is_limited=settings.max_job_bytes is not None)
    gc.freeze()  # numba leaves many objects, and a full collection would pause a small job
    gc.enable()
    worker.send(Ready({backend: PROBES[backend]() for backend in backends}))
    shared = SharedWork()
    while True:
        try:
            assignment = assignments.get(timeout=IDLE_SECONDS)
        except Empty:
            shared.keep_for(None)
            assignment = assignments.get()
        job = assignment.job
        prepare_for(job, cold)
        shared.keep_for(job.sweep if job.trial else None)
        if job.trial:
            worker.send(TrialJob(assignment, folder, spark, worker.send, stop, shared).run())
        elif job.kind == "predict":
            worker.send(PredictionJob(assignment, folder, worker.send, stop).run())
        else:
            worker.send(TrainingJob(assignment, folder, spark, worker.send, stop).run())


if __name__ == "__main__":
    if os.getpgrp() != os.getpid():
        sys.exit("The engine is started by a worker. Run `fityard worker`.")
    try:
        main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:])
    except CannotStart as error:
        sys.exit(str(error))
