"""Readers of files with numbered features: LIBSVM, LDA-C, UCI bag of words and NumPy's npz.

Each writes the arrays of a `data.matrix.Matrix` into a folder, and returns the matrix mapped from
there. The text formats are parsed a block at a time by compiled kernels, on threads, into
compressed sparse rows (CSR). An npz file gives dense rows.

A feature's id is its number in the file, and its column is its place in the matrix. The array
`feature_ids` gives the id of each column. `compaction` builds it where ids may have gaps, and
`vocabulary` gives the ids words.
"""
