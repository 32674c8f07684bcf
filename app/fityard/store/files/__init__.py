"""Stored files. No other package knows where a file lies, or what it is called.

`artifacts` declares the interface through which every stored file is put, opened, listed and
deleted. `local` implements it on a folder, and `bucket` on an object store, which it reaches
through `s3` and keeps a `cache` of. `folder` holds a process's scratch space and its back end.
`dataset_files`, `model_files`, `snapshots` and `outputs` each choose the keys and the format of
one kind of file, and `owners` tells which record a file belongs to.

A file is stored first, and a record in Redis then makes it visible. A deletion takes the record
first. A crash in between leaves a file that nobody can reach, which the janitor removes.
"""
