"""The Lasso and the elastic net, for one alpha or along a cross-validated path.

    minimise  |y - Xw|² / 2n + alpha l1_ratio |w|₁ + alpha (1 - l1_ratio) |w|² / 2

`solver` turns the parameters into a `path.Request` and passes it to one of two methods. Each is a
`path.Method`: it fills a `path.Path` step by step, and stops by the duality gap of `certificate`.

- `descent` follows the path on the CPU. `problems` chooses how each fold's data is held: as a
  Gram matrix, as the counts of `table_problem`, or as the columns of `column_problems`. A working
  set of dense columns is solved by `active_set`, which updates a factor with `cholesky`. Any other,
  and the elastic net's, is solved by `blocks`, with the loops of `kernels`.
- `admm` advances all alphas and folds at once, on the CPU or a GPU.

Classes and counts replace the first term by a loss of `linear.losses`. `family_solver` passes their
request to `family_path`, which has a `newton` for each fold. That solves the `quadratics` of a
working set of the columns in `design`.
"""
