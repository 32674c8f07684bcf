"""Passive-Aggressive classification with Iterative Parameter Mixing.

`cpu` holds the solver, which turns the parameters into a `schedule.Plan`. In each epoch `shards`
shuffles the rows and cuts them into shards. Each shard learns on its own copy of the weights, with
the passes of `kernels`, and several times an epoch `mixing` makes the copies one again. The model
is the running average of those mixed weights, or the last of them.

On Spark, `spark` stands in for `shards`. Each `spark_task` works out its own part of the
`visit_order`, prepares those `batch_rows`, and owns a `feature_range` of the weights. The model is
the same, bit for bit.

Rows stay sparse. `fityard.data.pairs` expands each with its pairs and the intercept as it is read.
"""
