"""The service's own overhead."""

import statistics
from collections.abc import Iterator

from benchmarks.harness import Row, best_of, duration, service
from tests.support.samples import classes, libsvm_text


def run(quick: bool) -> Iterator[Row]:
    with service() as serve:
        dataset = serve.api.upload(libsvm_text(*classes(rows=270, features=13, density=1)))
        times = [best_of(1, lambda: serve.api.train("ipm_pa", dataset))[0] for _ in range(200)]
        median = statistics.median(times)
        yield Row("tiny job, submit to done", duration(median), "", "", "15 ms", median < 0.015)

        starts = []
        for _ in range(3):
            serve.stop()
            starts.append(best_of(1, serve.start)[0])
        median = statistics.median(starts)
        yield Row("second `serve`, to ready", duration(median), "", "", "3 s", median < 3)
