"""Checks of an export that comes from outside, before any of it reaches a kernel.

Kernels index without bounds checks, so a model whose arrays do not fit its encoding would read
beyond them. `unpacking` opens the file, `encoding` checks the encoder's description, `parts` checks
single arrays, `models` says which of them each algorithm needs, and `export` runs them in order.
"""
