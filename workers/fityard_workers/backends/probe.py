"""Which back ends work on this machine."""

from collections.abc import Callable

from fityard_workers.backends import cuda, spark
from fityard_workers.backends.finding import Card, Finding


def _probe_cuda() -> Finding:
    if reason := cuda.obstacle():
        return Finding(reason)
    try:
        with cuda.gpu() as device:
            speeds = {dtype: cuda.gflops(device, dtype) for dtype in ("float64", "float32")}
            return Finding(gpu=Card(name=cuda.card_name(device), gflops=speeds))
    except Exception as error:  # such as a card that another program has filled
        return Finding(f"a test product failed with {type(error).__name__}: {error}")


PROBES: dict[str, Callable[[], Finding]] = {
    "cpu": Finding,
    "cuda": _probe_cuda,
    "spark": lambda: Finding(spark.obstacle()),
}
