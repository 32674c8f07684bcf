"""Training a model and going on from it, as the engine does but without the service."""

from dataclasses import replace

from fityard.algorithms.archive import Trained
from fityard.algorithms.registry import ALGORITHMS
from fityard.evaluation.splits import split_rows
from fityard.features.encoders import encoded
from fityard.features.origin import Origin
from fityard_workers.backends.threads import Threads
from fityard_workers.engine.fit import fit, resources_for
from fityard_workers.solvers.registry import SOLVERS
from fityard_workers.training.solver import Task


class Runs:
    """Fits of one algorithm. `params` need only hold what submission would decide."""

    def __init__(self, name, selection, **params):
        self.algorithm, self.selection = ALGORITHMS[name], selection
        self.params = self.algorithm.params(**params).model_dump()

    def data(self, dataset, init=None, validation=0):
        selection = self.selection
        if init is not None:
            origin = Origin(init.encoder, init.classes, self.algorithm.most_features(self.params))
            selection = replace(selection, origin=origin)
        split = split_rows(dataset, selection, validation, seed=0)
        return self.algorithm.examples(self.params, dataset, selection, split)

    def train(self, dataset, init=None, validation=0, threads=1, **params):
        """Return the model as it is after being stored. Its metrics are left in `metrics`."""
        data, params = self.data(dataset, init, validation), self.params | params
        with resources_for("cpu", threads) as resources:
            fitted = fit(self.algorithm, params, data, resources, earlier=init and init.model)
        self.metrics = fitted.metrics
        trained = Trained(self.algorithm.name, params, data.encoder, fitted.model)
        return Trained.from_npz(trained.to_npz())

    def solver(self, data, init, **others):
        """Return the solver of a warm start, before its first step."""
        task = Task(data, 0, "cpu", Threads(1), init=init.model.grown(data.growth))
        params = self.algorithm.params(**self.params)
        return SOLVERS[self.algorithm.name](params, replace(task, **others))


def answers(encoder, model, dataset):
    return model.predict(encoded(encoder, dataset, model.reads_blocks))
