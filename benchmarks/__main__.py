"""`python -m benchmarks` runs suites, prints their tables, and can put them into the docs."""

import argparse
import importlib
import time

import psutil

from benchmarks.harness import HEADER, Row, hardware
from benchmarks.page import PAGE, with_table

DEFAULT_SUITES = ["service", "polling", "load", "ipm_pa", "ingest", "tables", "lasso"]
DEFAULT_SUITES += ["families", "batch", "sweeps", "bucket", "teams"]
DEFAULT_SUITES += ["trend_filter", "lda", "spark", "spark_linear"]
DEFAULT_SUITES += ["mlp", "trainer", "checks", "growth", "quality"]
SUITES = [
    *DEFAULT_SUITES,
    "auto",
    "ebm",
    "kdda",
    "table_memory",
    "predict",
]  # `tables` has the last two


def run_suite(suite: str, quick: bool, write: bool) -> list[Row]:
    """Print a suite's rows as they come, and return them."""
    print(f"\n## {suite}\n\n{HEADER}", flush=True)
    rows, started = [], time.monotonic()
    psutil.cpu_times_percent()  # the next call reports on the time since this one
    for row in importlib.import_module(f"benchmarks.{suite}").run(quick):
        print(row, flush=True)
        rows.append(row)
    stolen = getattr(psutil.cpu_times_percent(), "steal", 0)
    host = f"the host took {stolen:.0f}% of the time for others"
    print(f"\n{time.monotonic() - started:.0f} s; {host}")
    if write:
        table = "\n".join([HEADER, *map(str, rows)])
        PAGE.write_text(with_table(PAGE.read_text(), suite, table, f"{hardware()}; {host}"))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "suites", nargs="*", help=f"from {', '.join(SUITES)}; by default not auto, ebm or kdda"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="less data; the targets need all of it")
    mode.add_argument("--write", action="store_true", help="put the tables into docs/benchmarks.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    print(hardware())
    rows = []
    for suite in arguments.suites or DEFAULT_SUITES:
        rows += run_suite(suite, arguments.quick, arguments.write)
    verdicts = [row.met for row in rows if row.met is not None]
    print(f"\n{sum(verdicts)} of {len(verdicts)} targets are met.")


if __name__ == "__main__":
    main()
