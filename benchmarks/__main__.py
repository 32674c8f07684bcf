import argparse
import importlib
import re
import time
from pathlib import Path

import psutil

from benchmarks.harness import HEADER, hardware

SUITES = ["service", "polling", "load", "ipm_pa", "tables", "lasso", "trend_filter", "lda"]
SUITES += ["spark", "mlp", "trainer", "growth", "kdda"]
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def record(suite: str, table: str) -> None:
    """Replace the table that follows the suite's mark."""
    pattern = rf"(<!-- {suite} -->\n)(\|.*\n)*"
    PAGE.write_text(re.sub(pattern, lambda found: f"{found[1]}{table}\n", PAGE.read_text()))


parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("suites", nargs="*", help=f"from {', '.join(SUITES)}; by default all but kdda")
mode = parser.add_mutually_exclusive_group()
mode.add_argument("--quick", action="store_true", help="less data; the targets are for all of it")
mode.add_argument("--write", action="store_true", help="put the tables into docs/benchmarks.md")
arguments = parser.parse_args()
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"there is no suite {unknown.pop()}")
print(hardware())
verdicts = []
for suite in arguments.suites or SUITES[:-1]:
    print(f"\n## {suite}\n\n{HEADER}", flush=True)
    lines, started = [HEADER], time.monotonic()
    psutil.cpu_times_percent()
    for row in importlib.import_module(f"benchmarks.{suite}").run(arguments.quick):
        print(row, flush=True)
        lines.append(str(row))
        verdicts += [] if row.met is None else [bool(row.met)]
    stolen = getattr(psutil.cpu_times_percent(), "steal", 0)
    print(f"\n{time.monotonic() - started:.0f} s, of which the host took {stolen:.0f}% for others")
    if arguments.write:
        record(suite, "\n".join(lines))
print(f"\n{sum(verdicts)} of {len(verdicts)} targets are met.")
