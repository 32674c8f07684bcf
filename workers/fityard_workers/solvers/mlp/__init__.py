"""A multilayer perceptron, for classes or numbers, on the CPU or a GPU.

`solver` has `fitting` run one epoch for each step. There `batches` scales the rows and brings them
to the device, `network` runs them forward, `losses` turns the outputs into their gradient,
`network` propagates that back, and `optimizers` moves the parameters. At the end `scaling` folds
the scales into the first and last layers, so the model takes rows as they are.

Sparse rows and a table's categories cost by their cells: `sparse_batches` lists the columns that a
batch touches, and `lazy` updates only their rows of the first layer.

Only `operations` computes differently on the two devices: it calls numba's kernels or `kernels.cu`.
"""
