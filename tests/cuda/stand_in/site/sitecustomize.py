"""With this folder on PYTHONPATH, a worker's engine takes the stand-in for a GPU."""

import sys

if "fityard_workers.engine.process" in sys.orig_argv:
    from fityard_workers.backends import cuda
    from tests.cuda.stand_in.strict_cupy import StrictCupy

    stand_in = StrictCupy()
    sys.modules["cupy"], sys.modules["cupy.cublas"] = stand_in, stand_in.cublas
    cuda.has_driver = lambda: True
    timed = cuda.gflops  # it computes on the CPU, and `auto` would never choose so slow a card
    cuda.gflops = lambda device, dtype: 1000 * timed(device, dtype)
