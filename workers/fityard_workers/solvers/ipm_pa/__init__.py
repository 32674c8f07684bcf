"""Passive-Aggressive classification with Iterative Parameter Mixing.

`cpu` holds the solver, which turns the parameters into a `shards.Plan`. In each epoch `shards`
shuffles the rows and cuts them into shards. Each shard learns on its own copy of the weights, with
the passes of `kernels`, and several times an epoch `mixing` makes the copies one again. The model
is the running average of those mixed weights, or the last of them.

Rows stay sparse. `fityard.data.pairs` expands each with its pairs and the intercept as it is read.
"""
