"""The one training loop, which every algorithm runs under.

`trainer.train` has a `solver.Solver` make steps. After each step it calls those extensions whose
trigger fires, in the order of their phase. Guards come first, then those that add metrics, act on
them, record them, publish them and take a snapshot. A run always ends with a named reason.

Each module imports only those after it: trainer, solver, run, stepper and triggers. `extensions`,
`stopping` and `overflow` hold the extensions that jobs use. Nothing here knows of jobs or files.
"""
