"""Turning the bytes of a file into a dataset, in the same way for an upload and for a prediction.

The caller wraps an open file and the user's options in a `source.Source`, which decompresses and
decodes it, and passes that to `registry.read`. The registry detects the format and calls its
reader:

    file -> Source -> registry.read -> a reader in tables/   -> data.table.Table
                                    -> a reader in matrices/ -> data.matrix.Matrix

A reader streams blocks of the file into an `ArrayFolder` and returns a dataset that is mapped from
there, so a file may be larger than memory. It raises `BadInput` with the line at fault, and leaves
its warnings and the options that it detected on the `Source`.

To add a format, write a module with a function `read`, and list it in `registry.READERS` and in
`schemas.datasets.Format`.
"""
