"""What the service knows of each algorithm: its parameters, its checks and its trained model.

The code that trains is not here. It is a solver in `fityard_workers.solvers`, so the API can check
a job and predict without it. `base` defines the two classes that each algorithm provides:

    request -> Algorithm.complete -> parameters with every default   (in the API)
    dataset -> Algorithm.examples -> arrays -> solver -> Model       (in a worker)
    Model and encoder -> archive.Trained -> npz bytes                (stored, and exported)
    npz bytes -> Model.restore -> Model.predict                      (in the API)

Each algorithm has a module of its name, and `registry` lists them with those of plug-ins.
`classification`, `regression` and `linear` hold what several share.
"""
