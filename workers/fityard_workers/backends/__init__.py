"""What a solver can compute on: CPU threads, a GPU, or a Spark cluster.

A worker asks `probe` which back ends work on its machine, and takes only jobs for those. For each
fit, the engine puts the chosen one into the solver's `Task`. Nothing here knows an algorithm.

    cpu     `threads` runs kernels side by side, `blas` limits the threads of matrix products, and
            `intrinsics` has building blocks for kernels
    cuda    `cuda` lends the GPU as a `device.Device`, and `cuda_kernels` compiles its kernels
    spark   `spark` runs jobs on a cluster, and `java` finds a Java for it
"""
