"""The `fityard` command, which `main` assembles with Typer from the commands of other modules.

`roles` and `backups` run and look after a service. `train`, `models` and `records` call one: they
turn flags into the arguments of `fityard.Client`, and `remote` turns its errors into one line and
an exit status. Results go to stdout, and progress and warnings to stderr (`display`).

A command's docstring is its --help. Heavy modules are imported within the commands that need them,
so that the command starts quickly.
"""
