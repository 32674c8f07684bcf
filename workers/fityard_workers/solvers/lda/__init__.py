"""Latent Dirichlet allocation by collapsed Gibbs sampling, on threads or on Spark.

`layout` cuts the documents into P shards and the words into P columns, and unrolls the word counts
into tokens. `sweep` samples those P × P blocks a diagonal at a time, with the loops of `kernels`
and `simd`, and measures the fit with `scores`. `solver` steps a sampler, and turns its final counts
into the model, by `word_topics` and `coherence`. A warm start adds the counts of an `earlier`
model. Between sweeps, the `priors` may be learnt from the counts.

There are two samplers, and they give the same model:

- `cpu` holds every shard in this process, and samples a diagonal's blocks on threads.
- `spark` is the driver of the Spark jobs in `segments`. Their tasks each hold some shards, pass
  columns round a ring of sockets, and leave their state in `checkpoints`.
"""
