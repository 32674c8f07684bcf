"""`python -m fityard_workers`, which `fityard worker` executes."""

import argparse
import sys
from typing import get_args

from fityard import logs
from fityard.errors import CannotStart, suggestion
from fityard.machine import usable_cores
from fityard.schemas.jobs import Backend
from fityard.settings import load_settings
from fityard.store.store_identity import require_known_format
from fityard_workers.worker.engine_handle import EngineDied, EngineHandle


def main() -> None:
    parser = argparse.ArgumentParser(prog="fityard worker")
    parser.add_argument("--backends", type=lambda text: text.replace(",", " ").split(), default=[])
    parser.add_argument("--threads", type=int, default=usable_cores())
    arguments = parser.parse_args()
    for name in arguments.backends:
        if name not in get_args(Backend):
            raise CannotStart(f"Unknown back end {name!r}. {suggestion(name, get_args(Backend))}")
    settings = load_settings(needs_redis=True)
    logs.configure("worker", settings)
    require_known_format(settings.data_dir)
    engine = EngineHandle(arguments.threads, arguments.backends or get_args(Backend))
    try:
        from fityard_workers.worker.worker import Worker  # loads while the engine warms up

        Worker(settings, engine).run(arguments.backends)
    except EngineDied as death:
        raise CannotStart(f"The engine did not start: {death}.") from None
    finally:
        engine.kill()


if __name__ == "__main__":
    try:
        main()
    except CannotStart as error:
        print(error, file=sys.stderr)
        sys.exit(2)
