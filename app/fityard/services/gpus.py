"""Whether the cards at hand are fast enough for `backend: auto`."""

from fityard.schemas.service import WorkerInfo

CORE_GFLOPS = {"float64": 25.0, "float32": 50.0}  # about what a core with AVX2 does
LEAST_GAIN = 2.0  # the card must also pay for the transfer, and for ADMM's extra work


def gpus_are_faster(workers: list[WorkerInfo], dtype: object) -> bool:
    """Tell whether every card multiplies in `dtype` well ahead of the largest CPU worker.

    Any of the cards may get the job. A worker of release 0.2 has not timed its card, which passes.
    """
    precision = "float32" if dtype == "float32" else "float64"
    threads = max((worker.threads for worker in workers if "cpu" in worker.backends), default=0)
    needed = LEAST_GAIN * threads * CORE_GFLOPS[precision]
    return all(worker.gpu.gflops[precision] >= needed for worker in workers if worker.gpu)
