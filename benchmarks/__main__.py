import argparse
import importlib

from benchmarks.harness import HEADER, hardware

SUITES = [
    "service",
    "polling",
    "trainer",
    "ipm_pa",
    "tables",
    "lasso",
    "trend_filter",
    "lda",
    "mlp",
    "spark",
]

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("suites", nargs="*", help=f"from {', '.join(SUITES)}; by default all")
parser.add_argument("--quick", action="store_true", help="a tenth of the data; targets are for all")
arguments = parser.parse_args()
print(hardware())
for suite in arguments.suites or SUITES:
    print(f"\n## {suite}\n\n{HEADER}", flush=True)
    for row in importlib.import_module(f"benchmarks.{suite}").run(arguments.quick):
        print(row, flush=True)
