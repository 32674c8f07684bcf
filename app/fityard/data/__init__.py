"""Datasets in memory and on disk, and the compilation of the kernels that work on them.

A `dataset.Dataset` is a `table.Table`, whose columns have names and types, or a `matrix.Matrix`,
whose features have numbers. A reader in `formats` writes one into an `arrays.ArrayFolder`. From
then on it never changes, and every process opens it through memory maps, so that opening copies
nothing. An encoder in `features` turns it into the arrays that a solver takes.

`compiled` has the decorators for every numba kernel in the project, and `kernel_cache` keeps their
code on disk. Nothing here knows of HTTP, Redis or pydantic.
"""
