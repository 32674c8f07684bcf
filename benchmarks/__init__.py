"""Speed and memory, each beside its peer in the same run. docs/benchmarks.md gives the method.

A suite is a module whose `run(quick)` yields the rows of one table. It draws its data from
`generators`, measures with `timing`, and drives a real service through `harness`. `__main__` prints
the rows, and `page` puts them into the docs.

Both sides of a row get the same repeats, warm-up and stopping rule, and the row's quality comes
from the run that was timed. `timing.take_turns` holds the first and the last of these.
"""
