"""A multilayer perceptron, for classes or numbers, on the CPU or a GPU.

`solver` has `fitting` run one epoch for each step. There `batches` scales the rows and brings them
to the device, `network` runs them forward, `losses` turns the outputs into their gradient,
`network` propagates that back, and `optimizers` moves the parameters. At the end `scaling` folds
the scales into the first and last layers, so the model takes rows as they are.

Only `operations` computes differently on the two devices: it calls `kernels.py` or `kernels.cu`.
"""
